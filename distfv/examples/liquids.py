"""Viscous flows made of formulas, for benchmarks and self-tests."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from distfv.grid import Grid
from distfv.kernels.lattice.derivation import LATTICES
from distfv.maps import Map, as_map
from distfv.models.flow import Body, Flow, FlowSide, Scalar
from distfv.models.lattice.problem import SOUND, LatticeFlow


def cube(ndim: int, cells: int, side: float = 1) -> Grid:
    return Grid(((0.0, side),) * ndim, (max(round(cells ** (1 / ndim)), 1),) * ndim)


def cavity(cells: int, real: str, ndim: int = 2, viscosity: float = 0.01) -> Flow:
    lid = FlowSide("wall", {"u": Map("lid", 1.0)})
    return Flow(cube(ndim, cells), viscosity, boundaries={"north": lid}, real=real)


def taylor_green(cells: int, real: str) -> Flow:
    grid = cube(3, cells, 2 * np.pi)
    velocity = {
        "u": as_map(grid, "u", lambda x, y, z: np.sin(x) * np.cos(y) * np.cos(z)),
        "v": as_map(grid, "v", lambda x, y, z: -np.cos(x) * np.sin(y) * np.cos(z)),
    }
    return Flow(grid, 1 / 1600, velocity, {"default": FlowSide("periodic")}, real=real)


def warm_wake(real: str, cells: tuple[int, ...] = (21, 14, 9), viscosity: float = 20) -> Flow:
    """Every feature at once: each type of side, two bodies, a force and a buoyant scalar."""
    grid = Grid(tuple((0.0, 2.0 * n) for n in cells), cells)

    def ball(*centre: float) -> Map:
        def distance(*place: Any) -> Any:
            pairs = zip(place, np.multiply(centre[: len(cells)], cells), strict=True)
            return np.sqrt(sum((x - 2 * x0) ** 2 for x, x0 in pairs)) - min(cells[:2]) / 3

        return as_map(grid, "distance", distance)

    stream = {"u": as_map(grid, "u", lambda x, y, *_: 1 + y / cells[1])}
    sides = {
        "default": FlowSide("periodic"),
        "west": FlowSide("inflow", stream, Map("scalar", 0.2)),
        "east": FlowSide("open"),
        "south": FlowSide("wall", {"u": Map("u", 0.5)}, Map("scalar", 1.0)),
        "north": FlowSide("slip"),
    }
    return Flow(
        grid,
        viscosity,
        stream,
        sides,
        [Body("hot", ball(0.5, 0.5, 0.1), 2.0), Body("cold", ball(0.2, 0.9, 0.5))],
        [Map("force", 0.01)] * grid.ndim,
        Scalar(viscosity / 2, buoyancy=0.05),
        gauges={"behind": tuple(1.7 * n for n in cells)},
        real=real,
    )


def lattice_cavity(name: str, cells: int, real: str) -> LatticeFlow:
    """At a relaxation rate of 1.8 and a lid speed of 0.05 cells a step."""
    grid = cube(ndim := LATTICES[name][0], cells)
    flow = cavity(cells, real, ndim, (1 / 1.8 - 0.5) / 3 / 0.05 * grid.spacing[0])
    return LatticeFlow(flow, [1e6], name, mach=0.05 / SOUND)


def lattice_wake(real: str, cells: tuple[int, ...] = (21, 14, 9), **choices: Any) -> LatticeFlow:
    """The wake without its scalar."""
    flow = warm_wake(real, cells, 0.6)
    sides = {name: replace(side, scalar=None) for name, side in flow.boundaries.items()}
    bodies = [replace(body, scalar=None) for body in flow.bodies]
    return LatticeFlow(
        replace(flow, boundaries=sides, bodies=bodies, scalar=None), [10.0], **choices
    )


#: Each makes a problem from a number of cells and a precision.
BENCHMARKS: dict[str, Callable[[int, str], Flow | LatticeFlow]] = {
    "cavity": cavity,
    "taylor-green": taylor_green,
    **{name.lower(): partial(lattice_cavity, name) for name in LATTICES},
}

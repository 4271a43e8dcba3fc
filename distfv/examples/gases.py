"""Flows of a gas made of formulas, for benchmarks and self-tests."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from distfv.examples.synthetic import formula
from distfv.grid import Grid
from distfv.kernels.laws.fluids import Euler
from distfv.kernels.laws.scheme import Scheme
from distfv.maps import Map
from distfv.models.laws.problem import Problem, Side

#: Density, u, v and pressure in the south-west, south-east, north-west and north-east.
_QUADRANTS = np.array(
    [
        [0.138, 1.206, 1.206, 0.029],
        [0.5323, 0, 1.206, 0.3],
        [0.5323, 1.206, 0, 0.3],
        [1.5, 0, 0, 1.5],
    ]
)


def four_quadrants(ndim: int, cells: int, real: str) -> Problem:
    """Configuration 3 of Liska and Wendroff (2003), the same at every z."""
    grid = Grid(((0.0, 1.0),) * ndim, (max(round(cells ** (1 / ndim)), 1),) * ndim)

    def value(column: int, x: Any, y: Any, *_: Any) -> Any:
        return _QUADRANTS[(x > 0.5) + 2 * (y > 0.5), column]

    names = ("density", "u", "v", "pressure")
    initial = {name: formula(grid, partial(value, k)) for k, name in enumerate(names)}
    return Problem(grid, Euler(), initial, {"default": "open"}, real=real)


def wind_tunnel(
    real: str, cells: tuple[int, ...] = (20, 14, 12), scheme: Scheme | None = None
) -> Problem:
    """Every feature at once: gravity, a scalar, each type of side, and a void that needs care."""
    grid = Grid(tuple((0.0, 8.0 * n) for n in cells), cells)

    def rough(*place: Any) -> Any:
        return sum((k + 1.3) * x * x for k, x in enumerate(place)) % 7 / 7

    initial = {
        "density": formula(grid, lambda *place: 0.2 + rough(*place)),
        "u": formula(grid, lambda x, *_: np.where(x < 4 * cells[0], -4.0, 4.0)),
        "pressure": Map("pressure", 0.01),
        "dye": formula(grid, rough),
    }
    sides: dict[str, Side] = {
        "default": "periodic",
        "west": {"density": 1.0, "u": 2.0, "pressure": 1.0, "dye": 1.0},
        "east": "open",
    }
    sides |= dict.fromkeys(grid.sides[-2:], "wall") if len(cells) > 1 else {}
    gauges = {"middle": tuple(4.0 * n for n in cells)}
    return Problem(
        grid, Euler(1.4, 0.01, ("dye",)), initial, sides, scheme or Scheme(), gauges, real
    )


#: Each makes a problem from a number of cells and a precision.
BENCHMARKS: dict[str, Callable[[int, str], Problem]] = {
    "euler": partial(four_quadrants, 2),
    "euler-3d": partial(four_quadrants, 3),
}

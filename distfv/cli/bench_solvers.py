"""Benchmarks of the linear solvers: a random source in a cube whose sides are at zero."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from distfv.errors import SimulationError
from distfv.examples.liquids import cube
from distfv.linalg.diffusion import Diffusion
from distfv.linalg.solver import LinearSystem, Settings, Solving
from distfv.maps import Map
from distfv.parallel.transports import Transport
from distfv.runs.summary import machinery

#: The dimensions and the settings of each. "cg" is cut short, and timed by the iteration.
SOLVES = {
    "cg": (3, Settings(preconditioner="jacobi", max_iterations=100)),
    "multigrid": (2, Settings()),
    "multigrid-3d": (3, Settings()),
}
#: The vectors that an iteration of "cg" reads or writes. Its operator adds 4 bytes a cell.
_STREAMS = 5


def measure_solve(
    name: str,
    cells: int,
    real: str,
    transport: Transport,
    graphs: bool,
    timed: Callable[..., float],
    repeats: int,
) -> dict[str, Any]:
    """Collective. An update is one iteration of one unknown."""
    ndim, settings = SOLVES[name]
    grid, noise = cube(ndim, cells), np.random.default_rng(transport.world.rank)
    system = LinearSystem(grid, Diffusion(), settings, transport, real, graphs)
    system.load([Map("source", lambda box: noise.standard_normal(box.shape))])
    found = timed_solves(system, bool(settings.max_iterations), timed, repeats)
    each = found["seconds"] / found["steps"]
    rate = grid.box.size / each
    moved = {"bandwidth": rate * (_STREAMS * np.dtype(real).itemsize + 4) / 1e9}
    return {
        "cells": grid.box.size,
        **found,
        "rate": rate / 1e6,
        "phase_seconds": {"solve": dict.fromkeys(("least", "mean", "most"), each)},
        "checksum": "",
        **(moved if name == "cg" else {}),
        **machinery(transport),
    }


def timed_solves(
    system: Solving, is_cut_short: bool, timed: Callable[..., float], repeats: int
) -> dict[str, Any]:
    """Collective: the median of some solves from zero, after one to warm up."""

    def solve() -> None:
        with suppress(*[SimulationError] * is_cut_short):
            system.krylov.solve(system.aim)

    def once() -> float:
        system.krylov.x.clear()
        return timed(solve)

    seconds, found = np.median([once() for _ in range(repeats + 1)][1:]), system.krylov.latest
    return {"steps": found.iterations, "residual": found.residual, "seconds": seconds}

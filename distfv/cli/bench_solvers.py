"""Benchmarks of the linear solvers: a random source in a cube whose sides are at zero."""

from contextlib import suppress
from typing import Any

import numpy as np

from distfv.cli.timing import Bench, solver_figures
from distfv.errors import SimulationError
from distfv.examples.liquids import cube
from distfv.linalg.diffusion import Diffusion
from distfv.linalg.solver import LinearSystem, Settings, Solving
from distfv.maps import Map
from distfv.runs.summary import machinery

#: The dimensions and the settings of each. "cg" is cut short, and timed by the iteration.
SOLVES = {
    "cg": (3, Settings(preconditioner="jacobi", max_iterations=100)),
    "multigrid": (2, Settings()),
    "multigrid-3d": (3, Settings()),
}
#: The vectors that an iteration of "cg" reads or writes. Its operator adds 4 bytes a cell.
_STREAMS = 5


def measure_solve(bench: Bench, name: str) -> dict[str, Any]:
    """Collective. An update is one iteration of one unknown."""
    (ndim, settings), transport = SOLVES[name], bench.open_transport()
    grid, noise = cube(ndim, bench.cells), np.random.default_rng(bench.world.rank)
    system = LinearSystem(
        grid, Diffusion(), settings, transport, bench.real, bench.execution.graphs
    )
    system.load([Map("source", lambda box: noise.standard_normal(box.shape))])
    found = timed_solves(bench, system, "solve", grid.box.size, bool(settings.max_iterations))
    if name == "cg":
        found["bandwidth"] = found["rate"] * (_STREAMS * np.dtype(bench.real).itemsize + 4) / 1e3
    return {"cells": grid.box.size, **found, **machinery(transport)}


def timed_solves(
    bench: Bench, system: Solving, phase: str, unknowns: int, is_cut_short: bool
) -> dict[str, Any]:
    """Collective: the figures of solves from zero."""

    def solve() -> None:
        with suppress(*[SimulationError] * is_cut_short):
            system.krylov.solve(system.aim)

    seconds, last = bench.median(solve, system.krylov.x.clear), system.krylov.latest
    return solver_figures(phase, unknowns, last.iterations, seconds) | {"residual": last.residual}

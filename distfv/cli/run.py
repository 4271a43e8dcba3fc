"""The run command."""

import platform
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import mpi4py
import netCDF4
import numpy as np

from distfv import __version__
from distfv.case.build import Job
from distfv.cli.main import STARTED
from distfv.cli.opening import describe_ranks, open_job, shared_backend
from distfv.cli.progress import Progress
from distfv.errors import InputError, SimulationError
from distfv.io.folder import Folder
from distfv.io.netcdf import FORMAT_VERSION
from distfv.io.results import Results
from distfv.models.schedules import Every
from distfv.models.shallow_water.simulation import Simulation, read_start
from distfv.parallel.world import World, mpi_library

_MOST_READINGS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Request:
    case: str
    folder: Path
    overrides: Sequence[str]
    backend: str
    overwrite: bool


def run_case(world: World, request: Request) -> None:
    folder = Folder(request.folder)

    def refuse_to_overwrite() -> None:
        if world.is_root and folder.results and not request.overwrite:
            raise InputError(
                f"{folder.path} already holds results: add --overwrite to replace them"
            )

    with world.together():
        refuse_to_overwrite()
    with open_job(world, request.case, request.overrides) as job:
        backend = shared_backend(world, request.backend, job.flood.real)
        simulation = Simulation(read_start(job.flood, world), backend)
    with world.together():
        if world.is_root:
            folder.claim()
            refuse_to_overwrite()
    outside = job.flood.grid.box.size - simulation.cells
    holes = f" ({outside:,} without data)" if outside else ""
    print(f"{job.case.model}, {job.case.precision}: {job.flood.grid}{holes}")
    print(describe_ranks(world, backend))
    _Run(job, simulation, folder).complete()


class _Run:
    def __init__(self, job: Job, simulation: Simulation, folder: Folder) -> None:
        self._job, self._simulation, self._folder = job, simulation, folder
        self._world, self._end = simulation.subdomain.world, job.case.time.end
        self._frame_times = Every(job.case.output.interval, self._end)
        self._gauge_times = Every(job.case.output.gauge_interval or self._end / 1000, self._end)
        self._gauge_rows = 0
        compiling = simulation.backend.compile_seconds
        self._seconds: Counter[str] = Counter()
        self._seconds.update(
            {
                "setup": time.perf_counter() - STARTED - compiling,
                "compile": compiling,
                "stepping": 0,
            }
        )
        with self._timing("output"):
            self._results = Results(folder, simulation, job.timeline.start)

    def complete(self) -> None:
        try:
            self._step_to_end()
        except SimulationError as error:
            self._finish("failed", str(error))
            error.args = (f"{error}. The results so far are in {self._folder.path}",)
            raise
        summary = self._finish("finished")
        seconds = summary["seconds"]
        rate = summary["cells"] * summary["steps"] / max(seconds["stepping"], 1e-9) / 1e6
        print(
            f"finished {self._end:g} s in {summary['steps']} steps and {seconds['total']:.1f} s "
            f"({rate:.0f} M cell-steps/s), volume error {summary['volume']['error']:.0e}\n"
            f"results are in {self._folder.path}"
        )

    def _step_to_end(self) -> None:
        simulation = self._simulation
        self._write_due()
        simulation.check()
        with Progress(simulation, self._end) as progress:
            while simulation.time < self._end:
                with self._timing("stepping"):
                    simulation.advance(self._frame_times[self._results.frames])
                self._write_due()
                simulation.check()
                if self._world.roots(progress.is_due):
                    progress.show()

    def _write_due(self) -> None:
        simulation, results = self._simulation, self._results
        # The step that broke the state is not a result.
        now = simulation.time - simulation.stepper.has_collapsed * simulation.stepper.step
        with self._timing("output"):
            if gauges := len(simulation.flood.gauges):
                due = range(self._gauge_rows, bisect_right(self._gauge_times, now))
                for first in range(0, len(due), chunk := _MOST_READINGS_AT_ONCE // gauges):
                    results.write_gauges([self._gauge_times[k] for k in due[first : first + chunk]])
                self._gauge_rows += len(due)
            if now >= self._frame_times[results.frames]:
                results.write_fields()

    def _finish(self, status: str, message: str | None = None) -> dict[str, Any]:
        simulation, world = self._simulation, self._world
        with self._timing("output"):
            self._results.finish()
            volume, checksum = simulation.ledger.balance()[0], simulation.checksum()
        summary = {
            "format_version": FORMAT_VERSION,
            "status": status,
            **({"message": message} if message else {}),
            "steps": simulation.stepper.steps,
            "time": simulation.time,
            "cells": simulation.flood.grid.box.size,
            "cells_with_data": simulation.cells,
            "ranks": world.size,
            "backend": simulation.backend.name,
            "device": simulation.backend.device,
            "transport": simulation.transport.name,
            "precision": self._job.case.precision,
            "checksum": checksum,
            "seconds": {**self._seconds, "total": time.perf_counter() - STARTED},
            "volume": {**asdict(volume), "error": volume.error},
            "versions": {
                "distfv": __version__,
                "python": platform.python_version(),
                "mpi": mpi_library(),
                **{module.__name__: module.__version__ for module in (np, mpi4py, netCDF4)},
            },
            "case": self._job.case.model_dump(mode="json", exclude_none=True),
        }
        with world.together():
            if world.is_root:
                self._folder.write_summary(summary)
        return summary

    @contextmanager
    def _timing(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds.update({phase: time.perf_counter() - start})

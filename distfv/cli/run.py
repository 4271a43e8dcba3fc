"""The run command: opens the case and the folder, and decides whether to start or to go on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import netCDF4

from distfv.case.build import Job
from distfv.case.fingerprint import differences, fingerprint
from distfv.cli.driver import Driver
from distfv.cli.opening import describe_run, open_job, shared_backend
from distfv.cli.stopping import wall_limit
from distfv.errors import InputError
from distfv.io.checkpoint import read_record, restore
from distfv.io.folder import Folder
from distfv.models.execution import Execution
from distfv.models.shallow_water.balance import read_start
from distfv.models.shallow_water.simulation import Simulation
from distfv.parallel.world import World


@dataclass(frozen=True)
class Request:
    case: str
    folder: Path
    overrides: Sequence[str]
    backend: str
    execution: Execution
    resume: bool
    overwrite: bool
    max_wall: float | None


def run_case(world: World, request: Request) -> int:
    """Returns the exit status."""
    with open_job(world, request.case, request.overrides) as job:
        folder = Folder(request.folder, [region.name for region in job.case.output.region])
        with world.together():
            inputs = _fingerprint(job, folder) if world.is_root else {}
            # A folder that is not there yet is claimed later, so that bad input leaves none behind.
            is_finished = world.is_root and folder.path.exists() and _claim(folder, request, inputs)
        if world.roots(is_finished):
            print(f"{folder.path} is finished already")
            return 0
        backend = shared_backend(world, request.backend, job.flood.real)
        duration = job.case.time.end if request.execution.skip_dry else None
        simulation = Simulation(read_start(job.flood, world, duration), backend, request.execution)
    with world.together():
        if world.is_root and not folder.is_claimed and _claim(folder, request, inputs):
            raise InputError(f"another job has just written to {folder.path}")

    outside = job.flood.grid.box.size - simulation.cells
    holes = f" ({outside:,} without data)" if outside else ""
    print(f"{job.case.model}, {job.case.precision}: {job.flood.grid}{holes}")
    print(describe_run(simulation))
    written = None
    if world.roots(request.resume and folder.checkpoint.exists()):
        written = restore(folder.checkpoint, simulation)
        print(f"resuming from t = {simulation.time:.8g} s, step {simulation.stepper.steps}")
    return Driver(job, simulation, folder, inputs, written, wall_limit(request.max_wall)).run()


def _fingerprint(job: Job, folder: Folder) -> dict[str, str]:
    digests, files = fingerprint(job.case, job.folder)
    places: list[Any] = [*job.case.gauge, *job.case.section]
    files |= {(job.folder / place.observed.file).resolve() for place in places if place.observed}
    for path in folder.results:
        if path.resolve() in files:
            raise InputError(
                f"the case reads {path}, which this run would replace: choose another folder"
            )
    return digests


def _claim(folder: Folder, request: Request, inputs: Mapping[str, str]) -> bool:
    """Take the folder if the request may write to it. Returns whether its run is finished."""
    folder.claim()
    if not folder.results or request.overwrite:
        return False
    if not request.resume:
        raise InputError(
            f"{folder.path} already holds results: "
            "add --resume to go on, or --overwrite to replace them"
        )
    try:
        summary = json.loads(folder.summary.read_text()) if folder.summary.exists() else {}
        status, earlier = summary.get("status"), summary.get("fingerprint")
        if status != "finished" and folder.checkpoint.exists():
            earlier = read_record(folder.checkpoint)[0]["fingerprint"]
        elif status == "stopped":
            raise InputError(f"{folder.checkpoint} is missing: restore it, or add --overwrite")
        elif earlier is None:
            with netCDF4.Dataset(folder.fields) as fields:
                earlier = json.loads(fields.fingerprint)
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"{folder.path} holds results that cannot be resumed: {error}") from error
    if changed := differences(earlier, inputs):
        raise InputError(
            f"the checkpoint or results in {folder.path} are of another case, which differs in "
            f"{', '.join(changed)}. Undo that, choose another folder, or use --overwrite"
        )
    return bool(status == "finished")

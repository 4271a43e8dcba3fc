"""The folder of a run's results: the names in it, and the claim that one job has on it."""

import errno
import fcntl
import json
import math
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import netCDF4

from distfv.errors import InputError
from distfv.io.files import publish, scratch_name, writing
from distfv.models.shallow_water.outputs import MAXIMA, MORE_MAXIMA

PICTURES = (
    "flood.png",
    "hazards.png",
    "mesh.png",
    "gauges.png",
    "flows.png",
    "forces.png",
    "ledger.png",
    "flood.gif",
    "flow.png",
    "flow.gif",
    "slices.png",
    "report.html",
)


class Folder:
    """`regions` are the names of those that a run is about to write."""

    def __init__(self, path: Path, regions: Sequence[str] = ()) -> None:
        self.path, self._regions = path, regions
        self.fields, self.maxima = self.frames(None), path / "maxima.nc"
        self.blocks, self.block_maxima = path / "blocks.nc", path / "blocks-maxima.nc"
        self.gauges, self.flows = path / "gauges.csv", path / "flows.csv"
        self.forces = path / "forces.csv"
        self.ledger, self.observations = path / "ledger.csv", path / "observations.csv"
        self.summary, self.checkpoint = path / "summary.json", path / "checkpoint.nc"
        self.mesh = path / "solution.vtu"
        self._lock: IO[str] | None = None

    def frames(self, region: str | None) -> Path:
        return self.path / (f"fields-{region}.nc" if region else "fields.nc")

    def geotiff(self, name: str) -> Path:
        return self.path / f"{name}.tif"

    @property
    def results(self) -> list[Path]:
        """The files here that a run would replace."""
        return [path for path in self._named if path.exists()]

    @property
    def _named(self) -> list[Path]:
        """In the order of deletion: what is left at any moment can still be resumed."""
        regions = [*self._regions]
        with suppress(OSError, AttributeError), netCDF4.Dataset(self.fields) as fields:
            regions += re.findall(r"[\w-]+", fields.regions)
        geotiffs = [self.geotiff(quantity.name) for quantity in MAXIMA + MORE_MAXIMA]
        tables = [self.gauges, self.flows, self.forces, self.ledger, self.observations]
        frames = map(self.frames, [*dict.fromkeys(regions), None])
        maps = [self.maxima, self.block_maxima, self.mesh, *geotiffs]
        return [self.summary, self.checkpoint, *maps, *tables, self.blocks, *frames]

    @property
    def is_claimed(self) -> bool:
        return self._lock is not None

    def claim(self) -> None:
        """Create the folder, and keep other jobs out until it is released or this process ends."""
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = (self.path / ".lock").open("w")
        for _ in range(30):  # the ranks of a job that was just killed take a moment to go
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno in (errno.EAGAIN, errno.EACCES):  # other errors mean no locks here
                    time.sleep(0.1)
                    continue
            return
        raise InputError(f"another job is writing to {self.path}")

    def release(self) -> None:
        if self._lock:
            self._lock.close()
        self._lock = None

    def clear(self) -> None:
        """Delete an earlier run's results and pictures, and nothing else."""
        if results := self.results:
            for path in [*results, *(self.path / name for name in PICTURES)]:
                path.unlink(missing_ok=True)

    def remove_scratch(self) -> None:
        for path in self._named:
            with suppress(OSError):
                scratch_name(path).unlink()

    def write_summary(self, summary: dict[str, Any]) -> None:
        with writing(self.summary):
            scratch_name(self.summary).write_text(json.dumps(_finite(summary), indent=2) + "\n")
        publish(self.summary)


def _finite(item: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(item, dict):
        return {key: _finite(value) for key, value in item.items()}
    return None if isinstance(item, float) and not math.isfinite(item) else item

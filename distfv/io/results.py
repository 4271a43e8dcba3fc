"""Writes a simulation's results. Every method is collective."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import netCDF4

from distfv.errors import InputError
from distfv.io import gauge_table
from distfv.io.files import flush_to_disk, publish, scratch_name, writing
from distfv.io.folder import Folder
from distfv.io.netcdf import create_file
from distfv.io.shared_file import SharedFile
from distfv.models.quantities import Quantity
from distfv.models.shallow_water.fields import FIELDS, MAXIMA
from distfv.models.shallow_water.simulation import Simulation


@dataclass
class Written:
    """How far the files that grow have got."""

    frames: int = 0
    field_bytes: int = 0
    gauge_times: int = 0
    gauge_bytes: int = 0


class Results:
    """Starts the files afresh, or goes on from what had been `written` at a checkpoint."""

    def __init__(
        self,
        folder: Folder,
        simulation: Simulation,
        start: datetime | None,
        fingerprint: Mapping[str, str],
        written: Written | None = None,
    ) -> None:
        self._folder, self._simulation = folder, simulation
        self._world, self._flood = simulation.subdomain.world, simulation.flood
        self.written = written or Written()
        with self._world.together():
            if self._world.is_root and written:
                self._rewind()
            elif self._world.is_root:
                folder.clear()
                about = {"fingerprint": json.dumps(fingerprint)}
                grid, real = self._flood.grid, self._flood.real
                create_file(scratch_name(folder.fields), grid, FIELDS, real, about, True, start)
                publish(folder.fields)
                gauge_table.start_table(folder.gauges, [quantity.name for quantity in FIELDS])
        self._fields = self._shared(folder.fields)

    def write_fields(self) -> None:
        """Append the present state as a frame."""
        frame = self.written.frames
        for quantity in FIELDS:
            if not (quantity.static and frame):
                self._fields.write(
                    quantity.name, partial(self._simulation.read, quantity.name), frame
                )
        self._fields.end_frame(frame, self._simulation.time)
        self.written.frames += 1

    def write_gauges(self, times: Sequence[float]) -> None:
        """Append readings at times within the latest batch of steps."""
        readings, names = self._simulation.gauges(times), [*self._flood.gauges]
        with self._world.together():
            if self._world.is_root:
                gauge_table.append_readings(self._folder.gauges, names, times, readings)
        self.written.gauge_times += len(times)

    def secure(self) -> Written:
        """Put all that has been written safely on the disk, so that a checkpoint may rely on it."""
        self._fields.flush()
        with self._world.together():
            if self._world.is_root:
                with writing(self._folder.gauges):
                    flush_to_disk(self._folder.gauges)
                self.written.field_bytes = self._folder.fields.stat().st_size
                self.written.gauge_bytes = self._folder.gauges.stat().st_size
        return self.written

    def finish(self) -> None:
        """Close the fields and write the maxima."""
        self.secure()
        self._fields.close()
        path, grid = self._folder.maxima, self._flood.grid
        with self._world.together():
            if self._world.is_root:
                about = {"wet_depth": self._flood.wet_depth, "until": self._simulation.time}
                create_file(scratch_name(path), grid, MAXIMA, self._flood.real, about)
        maxima = self._shared(scratch_name(path))
        for quantity in MAXIMA:
            maxima.write(quantity.name, partial(self._simulation.read, quantity.name))
        maxima.close()
        with self._world.together():
            if self._world.is_root:
                publish(path)
                for quantity in MAXIMA if grid.crs and grid.ndim == 2 else ():
                    self._write_geotiff(quantity)

    def _write_geotiff(self, quantity: Quantity) -> None:
        from distfv.io.geotiff import write_geotiff

        path = self._folder.geotiff(quantity.name)
        with netCDF4.Dataset(self._folder.maxima) as maxima:
            maxima.set_auto_mask(False)
            write_geotiff(scratch_name(path), self._flood.grid, quantity, maxima[quantity.name])
        publish(path)

    def _shared(self, path: Path) -> SharedFile:
        return SharedFile(path, self._simulation.subdomain, self._flood.real)

    def _rewind(self) -> None:
        """Drop the rows written after the checkpoint. Later frames will be written again, alike."""
        folder, written = self._folder, self.written
        for path, size in (
            (folder.fields, written.field_bytes),
            (folder.gauges, written.gauge_bytes),
        ):
            if path.stat().st_size < size:
                raise InputError(f"{path} has lost results from before the checkpoint")
        folder.summary.unlink(missing_ok=True)
        os.truncate(folder.gauges, written.gauge_bytes)

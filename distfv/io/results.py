"""Writes a simulation's results through the first rank. Every method is collective."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from numpy.typing import NDArray

from distfv.grid import Box
from distfv.io import gauge_table
from distfv.io.files import publish, scratch_name, writing
from distfv.io.folder import Folder
from distfv.io.netcdf import GridFile
from distfv.models.quantities import Quantity
from distfv.models.shallow_water.simulation import FIELDS, MAXIMA, Simulation


class Results:
    def __init__(self, folder: Folder, simulation: Simulation, start: datetime | None) -> None:
        self._folder, self._simulation = folder, simulation
        self._world, self._flood = simulation.subdomain.world, simulation.flood
        self.frames = 0
        with self._world.together():
            if self._world.is_root:
                folder.clear()
                self._fields = GridFile.create(
                    folder.fields, self._flood.grid, FIELDS, self._flood.real, True, start
                )
                gauge_table.start_table(folder.gauges, [quantity.name for quantity in FIELDS])

    def write_fields(self) -> None:
        """Append the present state as a frame."""

        def write(name: str, box: Box, values: NDArray[Any]) -> None:
            self._fields.write(name, self.frames, box, values)

        for quantity in FIELDS:
            if not (quantity.static and self.frames):
                self._collect(quantity, partial(write, quantity.name))
        with self._world.together():
            if self._world.is_root:
                self._fields.end_frame(self.frames, self._simulation.time)
        self.frames += 1

    def write_gauges(self, times: Sequence[float]) -> None:
        """Append readings at times within the latest batch of steps."""
        readings = self._simulation.gauges(times)
        with self._world.together():
            if self._world.is_root:
                gauge_table.append_readings(
                    self._folder.gauges, [*self._flood.gauges], times, readings
                )

    def finish(self) -> None:
        """Close the fields and write the maxima."""
        folder, grid, real = self._folder, self._flood.grid, self._flood.real
        paths, geotiffs = [folder.maxima], {}
        with self._world.together():
            if self._world.is_root:
                self._fields.close()
                about = {"wet_depth": self._flood.wet_depth, "until": self._simulation.time}
                maxima = GridFile.create(
                    scratch_name(folder.maxima), grid, MAXIMA, real, attributes=about
                )
                for quantity in MAXIMA if grid.crs and grid.ndim == 2 else ():
                    from distfv.io.geotiff import GeoTiff

                    paths.append(folder.geotiff(quantity.name))
                    geotiffs[quantity.name] = GeoTiff(scratch_name(paths[-1]), grid, quantity, real)

        def write(name: str, box: Box, values: NDArray[Any]) -> None:
            maxima.write(name, 0, box, values)
            if geotiffs:
                geotiffs[name].write(box, values)

        for quantity in MAXIMA:
            self._collect(quantity, partial(write, quantity.name))
        with self._world.together():
            if self._world.is_root:
                maxima.close()
                for geotiff in geotiffs.values():
                    geotiff.close()
                for path in paths:
                    with writing(path):
                        publish(path)

    def _collect(self, quantity: Quantity, write: Callable[[Box, NDArray[Any]], None]) -> None:
        read = partial(self._simulation.read, quantity.name)
        self._simulation.subdomain.collect(read, self._flood.real, write)

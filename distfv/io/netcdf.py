"""CF netCDF files of a grid's quantities, written slab by slab.

They use the classic format. Its records only ever grow at the end, so a file stays readable while
it is being written and after a crash, and it needs no file locks.
"""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray

from distfv import __version__
from distfv.grid import AXES, Box, Grid
from distfv.io.files import writing
from distfv.models.quantities import Quantity

FORMAT_VERSION = 1


class GridFile:
    """An open file. Quantities that are not static have a time dimension, if it `has_time`."""

    def __init__(self, path: Path, dataset: netCDF4.Dataset) -> None:
        self.path, self._dataset = path, dataset
        dataset.set_fill_off()
        dataset.set_auto_maskandscale(False)

    @staticmethod
    def create(
        path: Path,
        grid: Grid,
        quantities: Sequence[Quantity],
        real: str,
        has_time: bool = False,
        start: datetime | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> "GridFile":
        is_huge = grid.box.size * np.dtype(real).itemsize >= 2**32 - 4
        with writing(path):
            dataset = netCDF4.Dataset(
                path, "w", format="NETCDF3_64BIT_DATA" if is_huge else "NETCDF3_64BIT_OFFSET"
            )
            file = GridFile(path, dataset)
            dataset.setncatts(
                {
                    "Conventions": "CF-1.8",
                    "source": f"distfv {__version__}",
                    "format_version": np.int32(FORMAT_VERSION),
                    **(attributes or {}),
                    "room": " " * 16384,
                }
            )
            axes = file._define_axes(grid)
            # Each later definition now fits in the header, where it would have moved all the data.
            dataset.delncattr("room")
            if has_time:
                file._define_time(start)
            mapping = file._define_crs(grid.crs) if grid.crs else {}
            for quantity in quantities:
                dimensions = ("time", *axes) if has_time and not quantity.static else axes
                variable = dataset.createVariable(
                    quantity.name, real, dimensions, fill_value=np.nan
                )
                variable.setncatts(
                    {"units": quantity.units, "long_name": quantity.description, **mapping}
                )
            for axis, centres in zip(axes[::-1], grid.centres(grid.box), strict=True):
                dataset[axis][:] = centres.ravel()
        return file

    def write(self, name: str, frame: int, box: Box, values: NDArray[Any]) -> None:
        variable = self._dataset[name]
        window = tuple(map(slice, box.lo, box.hi))[::-1]
        with writing(self.path):
            variable[(frame, *window) if "time" in variable.dimensions else window] = values

    def end_frame(self, frame: int, time: float) -> None:
        """Make a frame visible to readers."""
        with writing(self.path):
            self._dataset["time"][frame] = time
            self._dataset.sync()

    def close(self) -> None:
        with writing(self.path):
            self._dataset.close()

    def _define_axes(self, grid: Grid) -> tuple[str, ...]:
        for axis, cells, bounds in zip(AXES, grid.cells, grid.bounds, strict=False):
            self._dataset.createDimension(axis, cells)
            described = {"units": "m", "axis": axis.upper(), "long_name": f"{axis} of cell centre"}
            if axis != "z":
                described["standard_name"] = f"projection_{axis}_coordinate"
            variable = self._dataset.createVariable(axis, "f8", (axis,))
            variable.setncatts(described | {"outer_edges": bounds})
        return tuple(AXES[: grid.ndim])[::-1]

    def _define_time(self, start: datetime | None) -> None:
        self._dataset.createDimension("time", None)
        units = f"seconds since {start.astimezone(UTC).replace(tzinfo=None)}" if start else "s"
        variable = self._dataset.createVariable("time", "f8", ("time",))
        variable.setncatts({"units": units, "axis": "T", "long_name": "time since the start"})

    def _define_crs(self, crs: str) -> dict[str, str]:
        import pyproj

        self._dataset.createVariable("crs", "i4").setncatts(pyproj.CRS(crs).to_cf())
        self._dataset["crs"].assignValue(0)
        return {"grid_mapping": "crs"}

"""CF netCDF files of a grid's quantities, written slab by slab.

They use the classic format. Its records only ever grow at the end, so a file stays readable while
it is being written and after a crash, and it needs no file locks.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from distfv import __version__
from distfv.grid import AXES, Box, Grid
from distfv.io.files import writing
from distfv.mesh import Mesh
from distfv.models.quantities import Quantity

#: Of results and checkpoints alike.
FORMAT_VERSION = 1

_ANGLES = {"lon": ("degrees_east", "longitude"), "lat": ("degrees_north", "latitude")}

#: The dimensions of a quantity, and the values of the coordinates that have been defined.
Axes = tuple[tuple[str, ...], Mapping[str, Any]]

#: Files that could not be closed. The library frees such a file but keeps its number, and would
#: crash if Python, collecting the object, closed it again.
_BROKEN: list[netCDF4.Dataset] = []


def create_file(
    path: Path,
    cells: Grid | Mesh,
    quantities: Sequence[Quantity],
    real: str,
    attributes: Mapping[str, Any],
    has_time: bool = False,
    start: datetime | None = None,
    tables: Mapping[str, NDArray[np.float64]] | None = None,
) -> None:
    """Quantities that are not static have a time dimension, if the file `has_time`."""
    grid = cells.grid if isinstance(cells, Mesh) else cells
    count = len(cells) * cells.size**grid.ndim if isinstance(cells, Mesh) else grid.box.size
    is_huge = count * np.dtype(real).itemsize >= 2**32 - 4
    form: Any = "NETCDF3_64BIT_DATA" if is_huge else "NETCDF3_64BIT_OFFSET"
    with writing(path):
        dataset = netCDF4.Dataset(path, "w", format=form)
        dataset.set_fill_off()
    file = GridFile(path, dataset)
    with file.writing():
        standard = {"Conventions": "CF-1.8", "source": f"distfv {__version__}"}
        dataset.setncatts({**standard, "format_version": np.int32(FORMAT_VERSION), **attributes})
        dataset.room = " " * 8192
        axes, coordinates = (
            _define_blocks(dataset, cells)
            if isinstance(cells, Mesh)
            else _define_axes(dataset, cells)
        )
        # Each later definition now fits in the header, where it would have moved all the data.
        dataset.delncattr("room")
        if has_time:
            _define_time(dataset, start)
        mapping = _define_crs(dataset, grid.crs) if grid.crs else {}
        if isinstance(cells, Mesh):
            mapping["coordinates"] = " ".join(coordinates)
        for name, table in (tables or {}).items():
            dataset.createDimension(f"{name}_entry", len(table))
            dataset.createVariable(name, "f8", (f"{name}_entry",))[:] = table
        for quantity in quantities:
            dimensions = ("time", *axes) if has_time and not quantity.static else axes
            variable = dataset.createVariable(quantity.name, real, dimensions, fill_value=np.nan)
            variable.setncatts(
                {"units": quantity.units, "long_name": quantity.description, **mapping}
            )
        for name, values in coordinates.items():
            dataset[name][:] = values
    file.close()


class GridFile:
    """A file that is open for writing."""

    def __init__(self, path: Path, dataset: netCDF4.Dataset) -> None:
        self.path, self._dataset = path, dataset
        dataset.set_auto_maskandscale(False)

    @staticmethod
    def open(path: Path, comm: Any = None) -> "GridFile":
        """With an MPI communicator, opening, `sync` and `close` are collective."""
        with writing(path):
            if comm:
                # Data sieving locks the file, and a rank whose write fails never unlocks it.
                hints = MPI.Info.Create({"romio_ds_write": "disable"})
                together: dict[str, Any] = {"parallel": True, "comm": comm, "info": hints}
                # PnetCDF never fills, and the format only tells netCDF to use it.
                dataset = netCDF4.Dataset(path, "r+", format="NETCDF3_64BIT_OFFSET", **together)
                hints.Free()
            else:
                dataset = netCDF4.Dataset(path, "r+")
                dataset.set_fill_off()
        return GridFile(path, dataset)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            with writing(self.path):
                yield
        except BaseException:
            _BROKEN.append(self._dataset)
            raise

    def write(self, name: str, frame: int, box: Box, values: NDArray[Any]) -> None:
        variable = self._dataset[name]
        window = tuple(map(slice, box.lo, box.hi))[::-1]
        with self.writing():
            variable[(frame, *window) if "time" in variable.dimensions else window] = values

    def write_time(self, frame: int, time: float) -> None:
        with self.writing():
            self._dataset["time"][frame] = time

    def sync(self) -> None:
        with self.writing():
            self._dataset.sync()

    def close(self) -> None:
        self.sync()
        with self.writing():
            self._dataset.close()


def _define_axes(dataset: netCDF4.Dataset, grid: Grid) -> Axes:
    for axis, name, cells, bounds in zip(AXES, grid.axes, grid.cells, grid.bounds, strict=False):
        dataset.createDimension(name, cells)
        units, standard = _ANGLES.get(name, ("m", f"projection_{axis}_coordinate"))
        described = {"units": units, "axis": axis.upper(), "long_name": f"{name} of cell centre"}
        if grid.ndim == 3:  # ParaView would take X and Y for angles, and wrap the grid on a globe
            del described["axis"]
        else:
            described["standard_name"] = standard
        dataset.createVariable(name, "f8", (name,)).setncatts(described | {"outer_edges": bounds})
    centres = (x.ravel() for x in grid.centres(grid.box))
    return grid.axes[::-1], dict(zip(grid.axes, centres, strict=True))


def _define_blocks(dataset: netCDF4.Dataset, mesh: Mesh) -> Axes:
    """Each block has its level, and the centres of its columns and rows."""
    grid, names = mesh.grid, ("column", "row")[: mesh.grid.ndim]
    dataset.createDimension("block", len(mesh))
    dataset.createVariable("block_level", "i4", ("block",)).long_name = "level of refinement"
    coordinates: dict[str, Any] = {"block_level": mesh.levels}
    firsts, steps = grid.points(mesh.blocks), np.outer(grid.spacing, 0.5**mesh.levels)
    for axis, (name, dimension) in enumerate(zip(grid.axes, names, strict=True)):
        dataset.createDimension(dimension, mesh.size)
        about: dict[str, Any] = {
            "units": _ANGLES.get(name, "m")[0],
            "long_name": f"{name} of cell centre",
        }
        about |= {"outer_edges": grid.bounds[axis], "base_spacing": grid.spacing[axis]}
        dataset.createVariable(name, "f8", ("block", dimension)).setncatts(about)
        coordinates[name] = firsts[axis, :, None] + np.outer(steps[axis], np.arange(mesh.size))
    return ("block", *names[::-1]), coordinates


def _define_time(dataset: netCDF4.Dataset, start: datetime | None) -> None:
    dataset.createDimension("time", None)
    units = f"seconds since {start.astimezone(UTC).replace(tzinfo=None)}" if start else "s"
    variable = dataset.createVariable("time", "f8", ("time",))
    variable.setncatts({"units": units, "axis": "T", "long_name": "time since the start"})


def _define_crs(dataset: netCDF4.Dataset, crs: str) -> dict[str, str]:
    import pyproj

    dataset.createVariable("crs", "i4").setncatts(pyproj.CRS(crs).to_cf())
    dataset["crs"].assignValue(0)
    return {"grid_mapping": "crs"}

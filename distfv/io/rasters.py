"""Opens rasters for reading by windows: netCDF through netCDF4, and all else through GDAL."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pyproj
import rasterio
from affine import Affine
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.grid import Box
from distfv.io.tables import NUMBER

_NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf")
_ASCII_HEADER = re.compile(r"\s*($|n(cols|rows)|[xy]ll|cellsize|d[xy]|nodata)", re.IGNORECASE)
_AXIS_NAMES = (
    {"x", "xx", "lon", "longitude", "easting", "projection_x_coordinate", "degrees_east"},
    {"y", "yy", "lat", "latitude", "northing", "projection_y_coordinate", "degrees_north"},
)
_METRES = {"km": 1e3, "kilometer": 1e3, "kilometre": 1e3, "cm": 1e-2, "mm": 1e-3}
_METRES |= {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us survey foot": 1200 / 3937}


@dataclass(frozen=True)
class Raster:
    """`transform` takes (column, row) to (x, y), with pixel corners at whole numbers."""

    name: str
    box: Box
    transform: Affine
    crs: pyproj.CRS | None
    #: What turns its values into metres upward, if they are heights.
    to_metres: float
    _read: Callable[[slice, slice], Any]

    def read(self, box: Box) -> NDArray[np.float64]:
        """The values in any box of pixels, NaN where there are none."""
        values = np.full(box.shape, np.nan)
        if part := box & self.box:
            try:
                found = self._read(*part.within(self.box))
            except (OSError, RuntimeError) as error:
                reason = error.__cause__ or error
                raise InputError(f"{self.name} is damaged or cut short: {reason}") from error
            values[part.within(box)] = np.ma.filled(found, np.nan)
        return values

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        width, height = self.box.extent
        x, y = zip(*(self.transform @ (i, j) for i in (0, width) for j in (0, height)), strict=True)
        return min(x), min(y), max(x), max(y)


def open_raster(path: Path, variable: str | None = None) -> Raster:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with path.open("rb") as file:
        is_netcdf = file.read(4).startswith((b"CDF", b"\x89HDF"))
    if is_netcdf or path.suffix.lower() in _NETCDF_SUFFIXES:
        return _open_netcdf(path, variable)
    if variable:
        raise InputError(f"{path} is not a netCDF file, so it has no variable {variable!r}")
    return _open_gdal(path)


def _metres(units: str | None) -> float:
    units = (units or "").strip().lower()
    return _METRES.get(units, _METRES.get(units.removesuffix("s"), 1.0))


def _open_gdal(path: Path) -> Raster:
    # GDAL would read ASCII grids in single precision, and keep a whole raster in its cache.
    options = {"AAIGRID_DATATYPE": "Float64", "GDAL_CACHEMAX": 64 << 20}
    try:
        with rasterio.Env(**options), warnings.catch_warnings():
            warnings.simplefilter("error", rasterio.errors.NotGeoreferencedWarning)
            dataset = rasterio.open(path.resolve())
    except rasterio.errors.NotGeoreferencedWarning:
        raise InputError(f"{path} does not say where its pixels are: georeference it") from None
    except rasterio.errors.RasterioError as error:
        raise InputError(f"{path} cannot be read as a raster: {error}") from error
    if not dataset.count or dataset.transform.is_degenerate:
        raise InputError(f"{path} has no band of values, or its cells have no size")
    if dataset.driver == "AAIGrid":
        _check_ascii(path, dataset.width * dataset.height)

    def read(rows: slice, columns: slice) -> Any:
        window = rasterio.windows.Window.from_slices(rows, columns)
        with rasterio.Env(**options):
            values = dataset.read(1, window=window, masked=True).astype(np.float64)
        scale, offset = dataset.scales[0], dataset.offsets[0]
        return values if (scale, offset) == (1, 0) else values * scale + offset

    crs = pyproj.CRS(dataset.crs.to_wkt()) if dataset.crs else None
    box = Box((0, 0), (dataset.width, dataset.height))
    return Raster(str(path), box, dataset.transform, crs, _metres(dataset.units[0]), read)


def _check_ascii(path: Path, cells: int) -> None:
    """GDAL would take a word for a height of zero, and ignore values beyond the header's count."""
    count, is_header = 0, True
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if is_header := is_header and bool(_ASCII_HEADER.match(line)):
                continue
            words = line.split()
            count += len(words)
            if line.encode().translate(None, b"0123456789+-.,eE \t\n"):
                for word in words:
                    if not NUMBER.fullmatch(word) and word.lower() not in ("nan", "-nan"):
                        raise InputError(f"{path}, line {number}: {word[:40]!r} is not a number")
    if count != cells:
        raise InputError(f"{path} is damaged or cut short: it has {count} values for {cells} cells")


def _open_netcdf(path: Path, name: str | None) -> Raster:
    try:
        dataset = netCDF4.Dataset(path.resolve())
    except OSError as error:
        raise InputError(f"{path} cannot be read as netCDF: {error.strerror}") from error
    variable = _choose_variable(path, dataset, name)
    label = f"{path}?{variable.name}"
    x, y = _find_axes(label, dataset, variable)
    for dimension, size in zip(variable.dimensions, variable.shape, strict=True):
        if size != 1 and dimension not in (x.name, y.name):
            raise InputError(f"{label} has {size} entries along {dimension!r}, but a map has one")

    def read(rows: slice, columns: slice) -> Any:
        window = {x.name: columns, y.name: rows}
        values = variable[tuple(window.get(d, 0) for d in variable.dimensions)].astype(np.float64)
        is_transposed = variable.dimensions.index(x.name) < variable.dimensions.index(y.name)
        return values.T if is_transposed else values

    (x0, dx), (y0, dy) = _edge_and_spacing(label, x), _edge_and_spacing(label, y)
    sign = -1 if str(getattr(variable, "positive", "")).lower() == "down" else 1
    return Raster(
        label,
        Box((0, 0), (x.size, y.size)),
        Affine(dx, 0, x0, 0, dy, y0),
        _netcdf_crs(label, dataset, variable, x),
        sign * _metres(str(getattr(variable, "units", ""))),
        read,
    )


def _choose_variable(path: Path, dataset: Any, name: str | None) -> Any:
    auxiliary = {
        word
        for variable in dataset.variables.values()
        for key in ("bounds", "coordinates")
        for word in str(getattr(variable, key, "")).split()
    }
    maps = [
        key
        for key, variable in dataset.variables.items()
        if variable.ndim >= 2 and np.issubdtype(variable.dtype, np.number) and key not in auxiliary
    ]
    if name in maps or (name is None and len(maps) == 1):
        return dataset[name or maps[0]]
    if not maps:
        raise InputError(f"{path} has no variable with two dimensions")
    problem = f"has no map {name!r}" if name else "has several maps"
    raise InputError(
        f'{path} {problem}: name one of {", ".join(maps)}, as in "{path.name}?{maps[0]}"'
    )


def _axis_words(coordinate: Any) -> set[str]:
    keys = ("name", "axis", "standard_name", "units")
    return {str(getattr(coordinate, key, "")).lower() for key in keys}


def _find_axes(label: str, dataset: Any, variable: Any) -> tuple[Any, Any]:
    """The coordinate variables of x and y: by their names if they tell, or else as (..., y, x)."""
    axes = [
        dataset[d] for d in variable.dimensions if d in dataset.variables and dataset[d].ndim == 1
    ]
    x, y = ([a for a in axes if _axis_words(a) & names] for names in _AXIS_NAMES)
    if len(x) == len(y) == 1:
        return x[0], y[0]
    if [a.name for a in axes[-2:]] == list(variable.dimensions[-2:]):
        return axes[-1], axes[-2]
    raise InputError(
        f"{label} needs a 1-D coordinate variable for each of its x and y dimensions; "
        "curvilinear grids cannot be read"
    )


def _edge_and_spacing(label: str, coordinate: Any) -> tuple[float, float]:
    stored = np.ma.getdata(coordinate[:])
    if len(stored) < 2:
        raise InputError(f"{label} needs at least two values of {coordinate.name!r}")
    # The shortest decimal that gives a single-precision value is what its writer meant.
    first, last = float(str(stored[0])), float(str(stored[-1]))
    spacing = (last - first) / (len(stored) - 1)
    tolerance = 0.01 * abs(spacing) + 2 * float(np.spacing(abs(stored).max()))
    if not spacing or not (abs(stored - np.linspace(first, last, len(stored))) <= tolerance).all():
        raise InputError(f"{label}: the values of {coordinate.name!r} are not evenly spaced")
    scale = _metres(str(getattr(coordinate, "units", "")))
    return (first - spacing / 2) * scale, spacing * scale


def _netcdf_crs(label: str, dataset: Any, variable: Any, x: Any) -> pyproj.CRS | None:
    mapping = str(getattr(variable, "grid_mapping", ""))
    if mapping in dataset.variables:
        try:
            return pyproj.CRS.from_cf(dataset[mapping].__dict__)
        except (pyproj.exceptions.CRSError, KeyError) as error:
            raise InputError(f"{label}: cannot read the CRS in {mapping!r}: {error}") from error
    in_degrees = any(word.startswith(("lon", "degree")) for word in _axis_words(x))
    return pyproj.CRS("EPSG:4326") if in_degrees else None

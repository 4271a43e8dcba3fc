"""Rasters that GDAL reads: GeoTIFF, ESRI ASCII grids, plain or gzipped, and many more."""

import gzip
import re
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio

from distfv.errors import InputError
from distfv.grid import Box
from distfv.io.rasters.raster import Raster
from distfv.io.tables import NUMBER

_ASCII_HEADER = re.compile(r"\s*($|n(cols|rows)|[xy]ll|cellsize|d[xy]|nodata)", re.IGNORECASE)


def open_gdal(path: Path) -> Raster:
    # GDAL would read ASCII grids in single precision, and keep a whole raster in its cache.
    options = {"AAIGRID_DATATYPE": "Float64", "GDAL_CACHEMAX": 64 << 20}
    options["CPL_VSIL_GZIP_WRITE_PROPERTIES"] = "NO"
    is_zipped = path.suffix.lower() == ".gz"
    try:
        with rasterio.Env(**options), warnings.catch_warnings():
            warnings.simplefilter("error", rasterio.errors.NotGeoreferencedWarning)
            dataset = rasterio.open(f"/vsigzip/{path.resolve()}" if is_zipped else path.resolve())
    except rasterio.errors.NotGeoreferencedWarning:
        raise InputError(f"{path} does not say where its pixels are: georeference it") from None
    except rasterio.errors.RasterioError as error:
        raise InputError(f"{path} cannot be read as a raster: {error}") from error
    if not dataset.count or dataset.transform.is_degenerate:
        raise InputError(f"{path} has no band of values, or its cells have no size")
    if dataset.driver == "AAIGrid":
        try:
            _check_ascii(path, dataset.width * dataset.height, gzip.open if is_zipped else open)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is damaged or cut short: {error}") from error

    def read(rows: slice, columns: slice, band: int) -> Any:
        window = rasterio.windows.Window.from_slices(rows, columns)
        with rasterio.Env(**options):
            values = dataset.read(band + 1, window=window, masked=True).astype(np.float64)
        scale, offset = dataset.scales[band], dataset.offsets[band]
        return values if (scale, offset) == (1, 0) else values * scale + offset

    crs = pyproj.CRS(dataset.crs.to_wkt()) if dataset.crs else None
    box = Box((0, 0), (dataset.width, dataset.height))
    heights = [axis for axis in (crs.axis_info if crs else ()) if axis.direction in ("up", "down")]
    units = dataset.units[0] or (heights[0].unit_name if heights else "")
    is_down = bool(heights) and heights[0].direction == "down"
    return Raster(str(path), box, dataset.transform, crs, read, units, is_down, dataset.count)


def _check_ascii(path: Path, cells: int, opened: Any) -> None:
    """GDAL would take a word for a height of zero, and ignore values beyond the header's count."""
    count, is_header = 0, True
    with opened(path, "rt", encoding="utf-8-sig", errors="replace") as lines:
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

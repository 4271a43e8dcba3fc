"""Opens rasters for reading by windows, whatever their format."""

import re
from pathlib import Path

from distfv.errors import InputError
from distfv.io.rasters.gdal import open_gdal
from distfv.io.rasters.netcdf import is_netcdf, open_netcdf
from distfv.io.rasters.raster import Raster
from distfv.io.rasters.text import open_geoclaw, open_xyz

__all__ = ["Raster", "open_raster"]

_GEOCLAW = re.compile(rb"\s*\d+\s+(ncols|mx)\b", re.IGNORECASE)
_ESRI = re.compile(rb"\W*n(cols|rows)\b", re.IGNORECASE)


def open_raster(path: Path, variable: str | None = None) -> Raster:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if is_netcdf(path):
        return open_netcdf(path, variable)
    if variable:
        raise InputError(f"{path} is not a netCDF file, so it has no variable {variable!r}")
    with path.open("rb") as file:
        head = file.read(200).removeprefix(b"\xef\xbb\xbf")
    if _GEOCLAW.match(head):
        return open_geoclaw(path)
    if path.suffix.lower() in (".xyz", ".csv", ".tsv", ".txt", ".dat") and not _ESRI.match(head):
        return open_xyz(path)
    return open_gdal(path)

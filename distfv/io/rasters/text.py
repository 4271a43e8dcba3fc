"""Rasters in text that GDAL does not read: GeoClaw's grids, and x-y-z tables in any order."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
from affine import Affine
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.grid import Box
from distfv.io.points import check_size, read_points
from distfv.io.rasters.raster import Raster


def _in_memory(
    path: Path, values: NDArray[Any], first: Sequence[float], steps: Sequence[float], **more: Any
) -> Raster:
    """`values` are by (band, row, column), at nodes of which `first` is the south-western."""
    transform = Affine.translation(*first) @ Affine.scale(*steps) @ Affine.translation(-0.5, -0.5)
    box, crs = Box((0, 0), values.shape[:0:-1]), more.pop("crs", None)
    return Raster(
        str(path), box, transform, crs, lambda r, c, k: values[k, r, c], bands=len(values), **more
    )


def open_geoclaw(path: Path) -> Raster:
    """Topography of types 2 and 3, and moving topography of type 3: each value precedes its key."""
    check_size(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file, warnings.catch_warnings():
        warnings.simplefilter("error")
        lines = [file.readline().lower().split() for _ in range(6)]
        is_moving = "mt" in lines[2]
        lines += [file.readline().split() for _ in range(3 * is_moving)]
        try:
            head = [float(words[0]) for words in lines]
            values = np.fromstring(file.read(), sep=" ")
            if is_moving:
                frames, first, steps = int(head[2]), head[3:5], head[6:8]
            else:
                frames, first = 1, head[2:4]
                steps = [
                    head[4],
                    float(lines[4][1])
                    if len(lines[4]) > 2 and lines[4][1][0].isdigit()
                    else head[4],
                ]
                if "corner" in lines[2][-1]:
                    first = [x + step / 2 for x, step in zip(first, steps, strict=True)]
                values[values == head[5]] = np.nan
            values = values.reshape(frames, int(head[1]), int(head[0]))
        except (ValueError, IndexError, OverflowError, DeprecationWarning) as error:
            raise InputError(f"{path} is not a whole GeoClaw grid: {error}") from error
    if not (values.size and min(steps) > 0):
        raise InputError(f"{path} has no cells, or its cells have no size")
    return _in_memory(path, values[:, ::-1], first, steps, dimension="time")


def open_xyz(path: Path) -> Raster:
    """Points that are missing from the grid have no data."""
    points = read_points(path, 3)
    x, y, z = points.columns
    (columns, dx), (rows, dy) = _lattice(path, "x", x), _lattice(path, "y", y)
    shape = (1, int(rows.max()) + 1, int(columns.max()) + 1)
    if shape[1] * shape[2] > 100 * len(z):
        raise InputError(f"{path} has scattered points; interpolate them onto a regular grid")
    values = np.full(shape, np.nan)
    values[0, rows, columns] = z
    if (differs := ~np.isnan(z) & (values[0, rows, columns] != z)).any():
        k = differs.argmax()
        raise InputError(f"{path} has two values at x = {x[k]:.10g}, y = {y[k]:.10g}")
    crs = pyproj.CRS("EPSG:4326") if points.is_geographic else None
    return _in_memory(path, values, (x.min(), y.min()), (dx, dy), crs=crs, units=points.units)


def _lattice(path: Path, axis: str, x: NDArray[np.float64]) -> tuple[NDArray[np.int64], float]:
    """The number of each coordinate on an even lattice, and its spacing."""
    known = np.unique(x)
    gaps = np.diff(known)
    gaps = gaps[gaps > 1e-3 * gaps.mean()] if len(gaps) else gaps
    if not len(gaps):
        raise InputError(f"{path} needs at least two values of {axis}")
    # Counting gap by gap keeps rounded coordinates from adding up to a miscount.
    step = (known[-1] - known[0]) / np.rint(gaps / gaps.min()).sum()
    places = (x - known[0]) / step
    if abs(places - np.rint(places)).max() > 0.05:
        raise InputError(
            f"{path}: the values of {axis} are not evenly spaced; interpolate onto a grid"
        )
    return np.rint(places).astype(np.int64), float(step)

"""Puts a raster's values on a grid, the same whichever box of the grid is asked for."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pyproj
from affine import Affine
from numpy.typing import NDArray
from rasterio.warp import Resampling, reproject

from distfv.grid import Box, Grid
from distfv.io.rasters import Raster

Bounds = tuple[float, float, float, float]

#: GDAL needs a CRS even to go from a plane to the same plane.
_ANY_PLANE = "EPSG:3857"


def grid_transform(grid: Grid) -> Affine:
    (dx, dy), ((west, _), (south, _)) = grid.spacing, grid.bounds
    return Affine(dx, 0, west, 0, dy, south)


def projection(source: pyproj.CRS | None, target: str | None) -> pyproj.Transformer | None:
    """The way from one CRS to another, or None if they are the same or either is unknown."""
    if source is None or target is None or source.equals(target, ignore_axis_order=True):
        return None
    if source.is_engineering:
        return None
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def bounds_in(raster: Raster, crs: str | None) -> Bounds:
    way = projection(raster.crs, crs)
    return way.transform_bounds(*raster.bounds) if way else raster.bounds


def resampler(raster: Raster, grid: Grid) -> Callable[[Box], NDArray[np.float64]]:
    """Copies pixels that are the grid's cells, averages smaller ones, and interpolates larger."""
    way = projection(raster.crs, grid.crs)
    to_pixels = ~raster.transform @ grid_transform(grid)
    whole = Affine(*map(round, to_pixels[:6]))
    drift = math.dist(to_pixels @ grid.cells, whole @ grid.cells)
    drift += math.dist(to_pixels @ (0, 0), whole @ (0, 0))
    if (
        way is None
        and (abs(whole.a), whole.b, whole.d, abs(whole.e)) == (1, 0, 0, 1)
        and drift < 1e-4
    ):
        return lambda box: _copy(raster, whole, box)
    return _Warp(raster, grid, way)


def _copy(raster: Raster, to_pixels: Affine, box: Box) -> NDArray[np.float64]:
    corners = np.array([to_pixels @ box.lo, to_pixels @ box.hi], int)
    values = raster.read(Box(tuple(corners.min(0).tolist()), tuple(corners.max(0).tolist())))
    return values[:: int(to_pixels.e), :: int(to_pixels.a)]


class _Warp:
    """GDAL's rounding depends on the window, so it is always given the same chunks of the grid."""

    def __init__(self, raster: Raster, grid: Grid, way: pyproj.Transformer | None) -> None:
        self._raster, self._grid, self._way = raster, grid, way
        middle = tuple(n // 2 for n in grid.cells)
        columns, rows = self._pixels(Box.of(middle))
        pixels = [
            math.hypot(*(float(a[end] - a[0, 0]) for a in (columns, rows)))
            for end in ((0, -1), (-1, 0))
        ]
        ratio = max(pixels) if all(map(math.isfinite, pixels)) else 1.0
        self._method = Resampling.average if ratio > 1.01 else Resampling.bilinear
        self._chunk_extent = [max(int(n / max(ratio / 4, 1)), 1) for n in (512, 128)]
        self._chunk = lru_cache(maxsize=64)(self._compute)

    def __call__(self, box: Box) -> NDArray[np.float64]:
        values, extent = np.empty(box.shape), self._chunk_extent
        lo = tuple(i // n * n for i, n in zip(box.lo, extent, strict=True))
        hi = tuple(-(-i // n) * n for i, n in zip(box.hi, extent, strict=True))
        for chunk in (Box(lo, hi) & self._grid.box).tiles(extent):
            part = chunk & box
            values[part.within(box)] = self._chunk(chunk)[part.within(chunk)]
        return values

    def _pixels(self, box: Box) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The column and row of a lattice of points that spans a box."""
        i: Any
        j: Any
        i, j = np.meshgrid(*(np.linspace(a, b, 9) for a, b in zip(box.lo, box.hi, strict=True)))
        x, y = grid_transform(self._grid) @ (i, j)
        if self._way:
            x, y = self._way.transform(x, y, direction="INVERSE")
        with np.errstate(invalid="ignore"):
            columns, rows = ~self._raster.transform @ (x, y)
        return columns, rows

    def _compute(self, chunk: Box) -> NDArray[np.float64]:
        pixels, nothing = np.array(self._pixels(chunk)), np.full(chunk.shape, np.nan)
        if not np.isfinite(pixels).all():
            return nothing
        lo, hi = np.floor(pixels.min((1, 2))).astype(int), np.ceil(pixels.max((1, 2))).astype(int)
        window = Box(tuple(lo.tolist()), tuple(hi.tolist())).grown(2)
        if not window & self._raster.box:
            return nothing
        source = self._raster.read(window)

        def warped(values: NDArray[np.float64]) -> NDArray[np.float64]:
            result: NDArray[np.float64] = reproject(
                values,
                nothing.copy(),
                src_transform=self._raster.transform @ Affine.translation(*window.lo),
                src_crs=self._raster.crs.to_wkt() if self._way and self._raster.crs else _ANY_PLANE,
                dst_transform=grid_transform(self._grid) @ Affine.translation(*chunk.lo),
                dst_crs=self._grid.crs if self._way else _ANY_PLANE,
                src_nodata=np.nan,
                dst_nodata=np.nan,
                resampling=self._method,
            )[0]
            return result

        values, known = warped(source), ~np.isnan(source)
        if self._method == Resampling.average and not known.all():
            values[warped(known.astype(np.float64)) < 0.499] = np.nan  # a cell needs half its data
        return values

"""Finds the cells whose centres lie in the polygons of a GeoJSON file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.grid import Box, Grid
from distfv.io.resample import projection


class Polygons:
    """Coordinates are in the CRS that the file names, or else the grid's, or else degrees."""

    def __init__(self, path: Path, grid: Grid) -> None:
        self._grid = grid
        shapes, crs = _read(path)
        (west, east), (south, north) = grid.bounds
        area = shapely.box(west, south, east, north)
        if crs is None and not shapely.intersects(shapes, area).any():
            crs = pyproj.CRS("EPSG:4326")  # as the GeoJSON standard has it
        if way := projection(crs, grid.crs):
            shapes = shapely.transform(shapes, lambda xy: np.column_stack(way.transform(*xy.T)))
        shapes = shapes[np.isfinite(shapely.bounds(shapes)).all(axis=1)]
        if not shapely.intersects(shapes, area).any():
            raise InputError(
                f"no polygon in {path} touches the grid: check its coordinates and CRS"
            )
        self._tree = shapely.STRtree(shapes)

    def __call__(self, box: Box) -> NDArray[np.bool_]:
        x, y = (centres.ravel() for centres in self._grid.centres(box))
        inside = np.zeros(box.shape, bool)
        near = self._tree.geometries[self._tree.query(shapely.box(x[0], y[0], x[-1], y[-1]))]
        shapely.prepare(near)
        for shape, (west, south, east, north) in zip(near, shapely.bounds(near), strict=True):
            columns = slice(x.searchsorted(west), x.searchsorted(east, "right"))
            rows = slice(y.searchsorted(south), y.searchsorted(north, "right"))
            inside[rows, columns] |= shapely.intersects_xy(shape, x[columns], y[rows, None])
        return inside


def _read(path: Path) -> tuple[NDArray[Any], pyproj.CRS | None]:
    try:
        document = json.loads(path.read_bytes())
        shapes = [shapely.geometry.shape(geometry) for geometry in _geometries(document)]
        named = document.get("crs")
        crs = pyproj.CRS(named["properties"]["name"]) if named else None
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"{path} cannot be read as GeoJSON: {error!r}") from error
    for shape in shapes:
        if "Polygon" not in shape.geom_type:
            raise InputError(f"{path} holds a {shape.geom_type}, but only polygons can cover cells")
    if not shapes:
        raise InputError(f"{path} holds no polygon")
    return shapely.get_parts(shapes), crs


def _geometries(item: Any) -> Iterator[Any]:
    if "features" in item or "geometries" in item:
        for member in item.get("features", item.get("geometries")):
            yield from _geometries(member)
    elif "geometry" not in item:
        yield item
    elif item["geometry"]:
        yield from _geometries(item["geometry"])

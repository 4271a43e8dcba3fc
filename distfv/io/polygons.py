"""Reads polygons from GIS files and x-y lists, and finds the cells whose centres they hold."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.grid import Box, Grid
from distfv.io.points import read_points
from distfv.io.resample import projection

_GIS_SUFFIXES = (".geojson", ".json", ".shp", ".gpkg", ".zip", ".fgb")


class Polygons:
    """Those of a file that touch a grid, in its coordinates, with the values of an `attribute`."""

    def __init__(
        self, path: Path, grid: Grid, layer: str | None = None, attribute: str | None = None
    ) -> None:
        self._grid = grid
        shapes, values, crs = read_shapes(path, layer, attribute)
        (west, east), (south, north) = grid.bounds
        area = self._area = shapely.box(west, south, east, north)
        # GeoJSON that names no CRS should be in degrees, but often is in the grid's metres.
        if crs and crs.is_geographic and not grid.radius:
            is_degrees = abs(shapely.total_bounds(shapes)).max() <= 360
            crs = crs if is_degrees and not shapely.intersects(shapes, area).any() else None
        if way := projection(crs, grid.crs):
            shapes = shapely.transform(shapes, lambda xy: np.column_stack(way.transform(*xy.T)))
        if grid.radius:
            turns = [
                shapely.transform(shapes, lambda xy, k=k: np.add(xy, (k, 0)))
                for k in (-360, 0, 360)
            ]
            shapes, values = np.stack(turns, 1).ravel(), values.repeat(3)
        touches = np.isfinite(shapely.bounds(shapes)).all(axis=1)
        touches[touches] = shapely.intersects(shapes[touches], area)
        if not touches.any():
            raise InputError(
                f"no polygon in {path} touches the grid: check its coordinates and CRS"
            )
        self._tree, self.values = shapely.STRtree(shapes[touches]), values[touches]

    @property
    def bounds(self) -> tuple[tuple[float, float], ...]:
        """Along x and y."""
        west, south, east, north = shapely.total_bounds(self._tree.geometries).tolist()
        return (west, east), (south, north)

    @property
    def inner_point(self) -> tuple[float, ...]:
        """One that is on the grid, and in or on a polygon."""
        part = shapely.make_valid(self._tree.geometries[0]).intersection(self._area)
        return tuple(part.representative_point().coords[0])

    def __call__(self, box: Box) -> NDArray[np.bool_]:
        return self.numbers(box) >= 0

    def touch(self, box: Box, size: int) -> NDArray[np.bool_]:
        """Which blocks of a box they overlap, however thin they are."""
        half = np.array(self._grid.refined(box.level).spacing) * 0.499  # an edge alone will not do
        x, y = (centres.ravel() for centres in self._grid.centres(box))
        firsts, lasts = x[::size] - half[0], np.r_[x[size - 1 : -1 : size], x[-1]] + half[0]
        lows, highs = y[::size] - half[1], np.r_[y[size - 1 : -1 : size], y[-1]] + half[1]
        blocks = shapely.box(firsts, lows[:, None], lasts, highs[:, None])
        touched = np.zeros(blocks.shape, bool)
        near = self._tree.geometries[
            self._tree.query(shapely.box(firsts[0], lows[0], lasts[-1], highs[-1]))
        ]
        touched.flat[shapely.STRtree(blocks.ravel()).query(near, "intersects")[1]] = True
        return touched

    def numbers(self, box: Box) -> NDArray[np.int64]:
        """The last polygon that holds each cell, or -1."""
        x, y = (centres.ravel() for centres in self._grid.centres(box))
        numbers = np.full(box.shape, -1)
        near = np.sort(self._tree.query(shapely.box(x[0], y[0], x[-1], y[-1])))
        shapes = self._tree.geometries[near]
        shapely.prepare(shapes)
        for k, shape, (west, south, east, north) in zip(
            near, shapes, shapely.bounds(shapes), strict=True
        ):
            columns = slice(x.searchsorted(west), x.searchsorted(east, "right"))
            rows = slice(y.searchsorted(south), y.searchsorted(north, "right"))
            numbers[rows, columns][shapely.intersects_xy(shape, x[columns], y[rows, None])] = k
        return numbers


def read_shapes(
    path: Path, layer: str | None = None, attribute: str | None = None
) -> tuple[NDArray[Any], NDArray[Any], pyproj.CRS | None]:
    """Single polygons, the attribute of each, and their CRS."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix.lower() in _GIS_SUFFIXES:
        shapes, values, crs = _read_gis(path, layer, attribute)
    elif layer or attribute:
        raise InputError(f"{path} is a list of points, which has no layers or attributes")
    else:
        points = read_points(path, 2)
        shapes = _rings(path, points.columns.T)
        values = np.zeros(len(shapes))
        crs = pyproj.CRS("EPSG:4326") if points.is_geographic else None
    for _ in range(2):  # a collection may hold multipolygons
        shapes, owners = shapely.get_parts(shapes, return_index=True)
        values = values[owners]
    for shape in shapes[shapely.get_dimensions(shapes) < 2][:1]:
        raise InputError(f"{path} holds a {shape.geom_type}, but only polygons can cover cells")
    if not len(shapes):
        raise InputError(f"{path} holds no polygon")
    return shapes, values, crs


def _read_gis(
    path: Path, layer: str | None, attribute: str | None
) -> tuple[NDArray[Any], NDArray[Any], pyproj.CRS | None]:
    import pyogrio

    try:
        with warnings.catch_warnings(action="ignore"):
            names = [name for name, shape in pyogrio.list_layers(path.resolve()) if shape]
            if layer not in names and (layer or len(names) != 1):
                example = f', as in "{path.name}?{names[0]}"' if names else ""
                raise InputError(f"{path} has the layers {names}: name one{example}")
            about, _, shapes, columns = pyogrio.raw.read(
                path.resolve(), layer or names[0], force_2d=True
            )
        shapes = shapely.from_wkb(shapes, on_invalid="fix")
    except (RuntimeError, ValueError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path} cannot be read as polygons: {error}") from error
    fields = {name.lower(): column for name, column in zip(about["fields"], columns, strict=True)}
    if attribute and attribute.lower() not in fields:
        raise InputError(f"{path} has no attribute {attribute!r}, only {[*about['fields']]}")
    values = fields[attribute.lower()] if attribute else np.zeros(len(shapes))
    return shapes, values, pyproj.CRS(about["crs"]) if about["crs"] else None


def _rings(path: Path, points: NDArray[np.float64]) -> NDArray[Any]:
    """A ring ends where it returns to its first point, or with the list."""
    rings: list[list[list[float]]] = [[]]
    for point in points.tolist():
        if len(rings[-1]) > 2 and point == rings[-1][0]:
            rings.append([])
        else:
            rings[-1].append(point)
    if 0 < len(rings[-1]) < 3:
        raise InputError(f"{path} ends with a polygon of fewer than three points")
    return np.array([shapely.Polygon(ring) for ring in rings if ring])

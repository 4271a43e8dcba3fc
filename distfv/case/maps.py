"""Turns the layers of a map into its values on the grid."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from distfv.case.classes import ClassTable
from distfv.case.formula import evaluate
from distfv.case.schema.values import Layer
from distfv.errors import InputError
from distfv.grid import AXES, Box, Grid
from distfv.io.units import metres_per
from distfv.maps import Map

if TYPE_CHECKING:
    from distfv.io.polygons import Polygons
    from distfv.io.rasters import Raster

#: Lays one layer over the values beneath it, in a box.
Coat = Callable[[Box, Any], Any]


@contextmanager
def about(key: str) -> Iterator[None]:
    """Put a key of the case before the message of an error in its value."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from error
    except OSError as error:
        raise InputError(f"{key}: {error.filename}: {error.strerror}") from error


def address(text: str, folder: Path) -> tuple[Path, str | None]:
    """The file and the variable or layer that "topo.nc?z" names."""
    name, mark, part = text.rpartition("?")
    return (folder / name, part) if mark and not (folder / text).exists() else (folder / text, None)


def results_file(text: str, folder: Path, name: str = "fields.nc") -> Path:
    """A file of an earlier run, given as itself or as its folder."""
    return folder / text / name if (folder / text).is_dir() else folder / text


def layer_raster(layer: Layer, folder: Path) -> "Raster":
    """One band, with what the layer says of it in place of what the file does."""
    import pyproj

    from distfv.io.rasters import open_raster

    assert layer.file is not None
    raster = open_raster(*address(layer.file, folder))
    if (layer.band or 1) > raster.bands or (
        raster.bands > 1 and raster.dimension and not layer.band
    ):
        raise InputError(
            f"{raster.name} has {raster.bands} entries along {raster.dimension or 'band'!r}, "
            "but a map has one: choose it as in { file = ..., band = 1 }"
        )
    try:
        crs = pyproj.CRS(layer.crs) if layer.crs else raster.crs
    except pyproj.exceptions.CRSError as error:
        raise InputError(str(error)) from error
    return replace(
        raster.band((layer.band or 1) - 1),
        crs=crs,
        units=layer.units or raster.units,
        is_positive_down=layer.positive == "down" if layer.positive else raster.is_positive_down,
    )


def overlapping(raster: "Raster", grid: Grid) -> "Raster":
    """The raster, placed on a grid that it must not miss."""
    from distfv.io.resample import bounds_in, pixels_under, placed, projection

    if grid.ndim != 2:
        raise InputError("rasters need a 2-D grid")
    raster = placed(raster, grid)
    if raster.crs and raster.crs.is_geographic and not grid.radius:
        # It may reach far beyond the region of the grid's projection.
        west, south, east, north = raster.bounds
        is_near = (
            pixels_under(raster, grid, grid.box, projection(raster.crs, grid.crs)) & raster.box
        )
    else:
        west, south, east, north = bounds_in(raster, grid.crs)
        is_near = grid.touching([(west, east), (south, north)])
    (x0, x1), (y0, y1) = grid.bounds
    if not is_near:
        raise InputError(
            f"{raster.name} spans x = {west:.10g} to {east:.10g} "
            f"and y = {south:.10g} to {north:.10g}, "
            f"which misses the grid at x = {x0:.10g} to {x1:.10g} and y = {y0:.10g} to {y1:.10g}"
        )
    return raster


def read_polygons(text: str, grid: Grid, folder: Path, attribute: str | None = None) -> "Polygons":
    from distfv.io.polygons import Polygons

    if grid.ndim != 2:
        raise InputError("polygons need a 2-D grid")
    path, layer = address(text, folder)
    return Polygons(path, grid, layer, attribute)


def build_map(
    key: str,
    layers: Sequence[Layer],
    grid: Grid,
    folder: Path,
    is_height: bool = False,
    extreme: str | None = None,
) -> Map:
    """Rasters of heights are converted to metres upward, where they say that they are not.

    With an `extreme`, "min" or "max", a cell has that of the pixels that it touches.
    """
    if layers[-1].value is not None:
        return Map(key, layers[-1].value)
    with about(key):
        coats = [_coat(layer, grid, folder, is_height, extreme) for layer in layers]

    def values(box: Box) -> Any:
        result: Any = np.nan
        with about(key):
            for coat in coats:
                result = coat(box, result)
        return result

    def formula(*points: Any) -> Any:
        with about(key):
            return evaluate(layers[-1].expr or "", dict(zip(AXES, points, strict=False)))

    return Map(key, values, formula=formula if layers[-1].expr and not grid.radius else None)


def _coat(layer: Layer, grid: Grid, folder: Path, is_height: bool, extreme: str | None) -> Coat:
    if layer.file is not None:
        return _raster_coat(layer, grid, folder, is_height, extreme)
    if layer.expr is not None:
        return _formula_coat(layer.expr, grid)
    if layer.polygons is not None:
        return _polygon_coat(
            layer, read_polygons(layer.polygons, grid, folder, layer.attribute), folder
        )
    return lambda box, beneath: layer.value


def _formula_coat(text: str, grid: Grid) -> Coat:
    def coat(box: Box, beneath: Any) -> Any:
        centres = grid.centres(box)
        names = dict(zip(AXES, centres, strict=False)) | dict(zip(grid.axes, centres, strict=True))
        values = evaluate(text, names)
        if not np.isfinite(values).all():
            first = int(np.broadcast_to(np.isfinite(values), box.shape).argmin())
            raise InputError(f"the formula is not finite in {grid.describe(box.cell(first))}")
        return values

    return coat


def _polygon_coat(layer: Layer, polygons: "Polygons", folder: Path) -> Coat:
    if layer.add is not None:
        return lambda box, beneath: np.where(polygons(box), beneath + layer.add, beneath)
    if layer.set is not None:
        values = np.full(len(polygons.values), layer.set)
    elif layer.classes is not None:
        values = ClassTable(layer, folder).of_attributes(polygons.values)
    else:
        try:
            values = polygons.values.astype(float)
        except (TypeError, ValueError):
            raise InputError(
                f"the attribute {layer.attribute!r} is no number: give classes"
            ) from None
    values = np.r_[values, np.nan]  # for the cells in no polygon

    def coat(box: Box, beneath: Any) -> Any:
        found = values[polygons.numbers(box)]
        return np.where(np.isnan(found), beneath, found)

    return coat


def _raster_coat(
    layer: Layer, grid: Grid, folder: Path, is_height: bool, extreme: str | None
) -> Coat:
    from distfv.io.resample import Resampler

    raster, scale = overlapping(layer_raster(layer, folder), grid), layer.scale
    if layer.classes is not None:
        table, name = ClassTable(layer, folder), raster.name
        raster = raster.mapped(lambda classes, _: table.of_pixels(classes, name))
    elif is_height:
        scale *= _to_metres(raster, layer)
    elif layer.units or layer.positive:
        raise InputError("units and positive go only with heights; use scale")
    if extreme and scale < 0:
        extreme = "min" if extreme == "max" else "max"
    read = Resampler(raster, grid, layer.classes is not None, extreme).of(raster)

    def coat(box: Box, beneath: Any) -> Any:
        values = read(box) * scale
        return np.where(np.isnan(values), beneath, values)

    return coat


def _to_metres(raster: "Raster", layer: Layer) -> float:
    """What turns a raster's values into metres upward."""
    size = metres_per(raster.units)
    if size is None and layer.units:
        raise InputError(f"{layer.units!r} is no unit of length")
    if size is None and raster.crs and "foot" in raster.crs.axis_info[0].unit_name:
        raise InputError(
            f"{raster.name} is laid out in feet, and does not say what its heights are in: "
            'write { file = ..., units = "ft" } or "m"'
        )
    return (size or 1.0) * (-1 if raster.is_positive_down else 1)

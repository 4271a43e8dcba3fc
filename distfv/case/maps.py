"""Turns the layers of a map into its values on the grid."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from distfv.case.formula import evaluate
from distfv.case.schema import Layer
from distfv.errors import InputError
from distfv.grid import AXES, Box, Grid
from distfv.models.inputs import Map

if TYPE_CHECKING:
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


def raster_address(text: str, folder: Path) -> tuple[Path, str | None]:
    """The file and the variable that "topo.nc?z" names."""
    name, mark, variable = text.rpartition("?")
    return (
        (folder / name, variable)
        if mark and not (folder / text).exists()
        else (folder / text, None)
    )


def layer_raster(layer: Layer, folder: Path) -> "Raster":
    from distfv.io.rasters import open_raster

    assert layer.file is not None
    return open_raster(*raster_address(layer.file, folder))


def build_map(
    key: str, layers: Sequence[Layer], grid: Grid, folder: Path, is_height: bool = False
) -> Map:
    """Rasters of heights are converted to metres upward, where they say that they are not."""
    if layers[-1].value is not None:
        return Map(key, layers[-1].value)
    with about(key):
        if grid.ndim != 2 and any(layer.file or layer.polygons for layer in layers):
            raise InputError("rasters and polygons need a 2-D grid")
        coats = [_coat(layer, grid, folder, is_height) for layer in layers]

    def values(box: Box) -> Any:
        result: Any = np.nan
        with about(key):
            for coat in coats:
                result = coat(box, result)
        return result

    return Map(key, values)


def _coat(layer: Layer, grid: Grid, folder: Path, is_height: bool) -> Coat:
    if layer.file is not None:
        return _raster_coat(layer, grid, folder, is_height)
    if layer.expr is not None:
        return _formula_coat(layer.expr, grid)
    if layer.polygons is not None:
        from distfv.io.polygons import Polygons

        inside = Polygons(folder / layer.polygons, grid)
        if layer.set is not None:
            return lambda box, beneath: np.where(inside(box), layer.set or 0.0, beneath)
        return lambda box, beneath: np.where(inside(box), beneath + layer.add, beneath)
    return lambda box, beneath: layer.value


def _formula_coat(text: str, grid: Grid) -> Coat:
    def coat(box: Box, beneath: Any) -> Any:
        values = evaluate(text, dict(zip(AXES, grid.centres(box), strict=False)))
        if not np.isfinite(values).all():
            first = int(np.broadcast_to(np.isfinite(values), box.shape).argmin())
            raise InputError(f"the formula is not finite in {grid.describe(box.cell(first))}")
        return values

    return coat


def _raster_coat(layer: Layer, grid: Grid, folder: Path, is_height: bool) -> Coat:
    from distfv.io.resample import bounds_in, resampler

    raster = layer_raster(layer, folder)
    if raster.crs and raster.crs.is_geographic and grid.crs is None:
        raise InputError(f"{raster.name} is in degrees: give grid.crs, a projection in metres")
    west, south, east, north = bounds_in(raster, grid.crs)
    (x0, x1), (y0, y1) = grid.bounds
    if not (west < x1 and x0 < east and south < y1 and y0 < north):
        raise InputError(
            f"{raster.name} spans x = {west:.10g} to {east:.10g} "
            f"and y = {south:.10g} to {north:.10g}, "
            f"which misses the grid at x = {x0:.10g} to {x1:.10g} and y = {y0:.10g} to {y1:.10g}"
        )
    read, scale = resampler(raster, grid), layer.scale * (raster.to_metres if is_height else 1)

    def coat(box: Box, beneath: Any) -> Any:
        values = read(box) * scale
        return np.where(np.isnan(values), beneath, values)

    return coat

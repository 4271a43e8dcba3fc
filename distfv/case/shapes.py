"""From the keys of a shape to the distance from its surface, which is negative inside."""

import math
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from distfv.case.maps import about, build_map
from distfv.case.schema.bodies import Shape
from distfv.errors import InputError
from distfv.grid import Grid
from distfv.maps import Map

#: Of arrays of x, y and z.
Distance = Callable[[Any, Any, Any], Any]

#: Distances are exact within so many cells of a surface, and may be too small beyond.
_NEAR = 4


def build_shape(key: str, shape: Shape, grid: Grid, folder: Path) -> Map:
    if shape.distance and shape.model_fields_set & set(Shape.model_fields) == {"distance"}:
        return build_map(f"{key}.distance", shape.distance, grid, folder)
    distance = _placed(key, shape, grid, folder, _NEAR * max(grid.spacing))

    def formula(*points: Any) -> Any:
        return distance(*[*points, 0.0, 0.0][:3])

    return Map(key, lambda box: formula(*grid.centres(box)), formula=formula)


def _placed(key: str, shape: Shape, grid: Grid, folder: Path, near: float) -> Distance:
    if shape.at and len(shape.at) < grid.ndim:
        raise InputError(f"{key}.at: needs {grid.ndim} coordinates")
    near, origin, axes = (
        near / shape.scale + shape.smooth,
        [*(shape.at or ()), 0, 0, 0],
        _axes(shape),
    )
    joined, common, cut = (
        [
            _placed(f"{key}.{word}[{k}]", x, grid, folder, near)
            for k, x in enumerate(getattr(shape, word))
        ]
        for word in ("join", "intersect", "subtract")
    )
    if shape.given(*shape.rivals):
        joined.insert(0, _solid(key, shape, grid, folder, near))

    def least(a: Any, b: Any) -> Any:
        if not shape.smooth:
            return np.minimum(a, b)
        return np.minimum(a, b) - np.maximum(shape.smooth - abs(a - b), 0) ** 2 / (4 * shape.smooth)

    def distance(*points: Any) -> Any:
        offsets = [(x - x0) / shape.scale for x, x0 in zip(points, origin, strict=False)]
        own = [sum(k * x for k, x in zip(axis, offsets, strict=True) if k) for axis in axes]
        inside = -reduce(least, (part(*own) for part in joined))
        others = [*(-part(*own) for part in common), *(part(*own) for part in cut)]
        return -shape.scale * reduce(least, others, inside)

    return distance


def _axes(shape: Shape) -> Any:
    """The directions of a shape's own."""
    if not shape.rotate:
        return np.eye(3)
    from scipy.spatial.transform import Rotation

    angles = shape.rotate if isinstance(shape.rotate, tuple) else (0, 0, shape.rotate)
    return Rotation.from_euler("xyz", angles, degrees=True).as_matrix().T.round(15)


def _solid(key: str, shape: Shape, grid: Grid, folder: Path, near: float) -> Distance:
    if radius := shape.sphere:
        return lambda x, y, z: np.sqrt(x * x + y * y + z * z) - radius
    if sides := shape.box:
        if len(sides) < grid.ndim:
            raise InputError(f"{key}.box: needs {grid.ndim} lengths")
        return lambda *point: _beyond(
            *(abs(x) - side / 2 for x, side in zip(point, sides, strict=False))
        )
    if rod := shape.cylinder:
        half = (rod.length or math.inf) / 2
        return lambda x, y, z: _beyond(np.sqrt(x * x + y * y) - rod.radius, abs(z) - half)
    if ring := shape.torus:
        return lambda x, y, z: (
            np.sqrt((np.sqrt(x * x + y * y) - ring.radius) ** 2 + z * z) - ring.tube
        )
    if shape.stl:
        from distfv.io.meshes import Surface

        with about(f"{key}.stl"):
            surface = Surface(folder / shape.stl)
        return lambda *point: surface.distance(np.broadcast_arrays(*point), near)
    if not (formula := build_map(f"{key}.distance", shape.distance or [], grid, folder).formula):
        raise InputError(f"{key}.distance: only a formula can be moved, turned or combined")
    return lambda *point: formula(*point[: grid.ndim])


def _beyond(*gaps: Any) -> Any:
    """The distance to where some slabs overlap at right angles, from those to each."""
    outside = np.sqrt(sum(np.maximum(gap, 0) ** 2 for gap in gaps))
    return outside + np.minimum(reduce(np.maximum, gaps), 0)

"""Closed surfaces of triangles, read from STL files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.errors import InputError

#: Every rank holds the whole surface.
MAX_BYTES = 256 << 20


class Surface:
    def __init__(self, path: Path) -> None:
        try:
            import igl
            import trimesh
        except ImportError as error:
            raise InputError("STL files need `pip install trimesh libigl`") from error
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than a surface may be, {MAX_BYTES >> 20} MB")
        try:
            with path.open("rb") as file:
                mesh = trimesh.load_mesh(file, "stl")
        except (ValueError, IndexError, ImportError) as error:
            raise InputError(f"{path} cannot be read as STL: {error}") from error
        if not len(mesh.faces):
            raise InputError(f"{path} holds no triangles: it is not STL, or has been cut short")
        if loose := (np.unique(mesh.edges_sorted, axis=0, return_counts=True)[1] % 2).sum():
            raise InputError(f"{path} is not closed, so it has no inside: {loose} edges are loose")
        self._igl, self._bounds = igl, mesh.bounds
        self._points, self._faces = np.array(mesh.vertices), np.array(mesh.faces, np.int64)
        if not mesh.is_winding_consistent:
            self._faces = igl.bfs_orient(self._faces)[0]

    def distance(self, coordinates: Sequence[Any], near: float) -> NDArray[np.float64]:
        """Negative inside. Points further than `near` from its bounds get the distance to those."""
        points, (low, high) = np.stack(coordinates, axis=-1).astype(float), self._bounds
        found = np.linalg.norm(points - points.clip(low, high), axis=-1)
        if len(asked := points[is_near := found <= near]):
            squares = self._igl.point_mesh_squared_distance(asked, self._points, self._faces)[0]
            turns = self._igl.fast_winding_number(self._points, self._faces, asked)
            found[is_near] = np.sqrt(squares) * np.where(abs(turns) > 0.5, -1, 1)
        return found

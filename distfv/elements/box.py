"""A grid's cells as elements, perhaps moved by a smooth map. Each rank makes only its own."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.elements.mesh import Mesh, Metric, check_degree, chunks
from distfv.errors import InputError
from distfv.grid import Grid
from distfv.kernels.elements.basis import Matrix, lobatto
from distfv.linalg.nodes import Integers
from distfv.parallel.decomposition import decompose
from distfv.parallel.world import World


class BoxMesh(Mesh):
    """With fewer than three axes, the elements are of unit length along the others.

    `deform` takes arrays of the coordinates, and returns where those points go.
    """

    def __init__(
        self,
        world: World,
        grid: Grid,
        periodic: Sequence[bool] = (),
        deform: Callable[..., Any] | None = None,
        order: int = 1,
    ) -> None:
        with world.together():
            check_degree("order", order)
            if grid.radius:
                raise InputError("only the flood model runs on the sphere")
        self.world, self.grid, self.ndim, self.total = world, grid, grid.ndim, grid.box.size
        self.bounds, self.order = grid.bounds, order if deform else 1
        self.is_affine = self.is_aligned = deform is None
        self.periodic = (*periodic, False, False, False)[:3]
        self.window = window = decompose(grid.box, world.size)[world.rank]
        stored = 24 * (self.order + 1) ** 3 * (deform is not None)
        world.require_memory(window.size * (64 + stored), f"a mesh of {grid}")

        indices = [np.broadcast_to(x, window.shape).ravel() for x in window.ranges()]
        self.numbers = np.ravel_multi_index(indices[::-1], grid.box.shape)
        self._indices = [*indices, *[np.zeros(window.size, np.int64)] * (3 - grid.ndim)]
        self._starts = [*(low for low, _ in grid.bounds), 0.0, 0.0][:3]
        self._steps = [*grid.spacing, 1.0, 1.0][:3]
        self.groups = {}
        for side, name in enumerate(grid.sides):
            if not self.periodic[axis := side // 2]:
                is_there = indices[axis] == grid.edge(name).lo[axis]
                self.groups[name] = 6 * np.flatnonzero(is_there) + side
        self.boundary = np.concatenate([np.zeros(0, np.int64), *self.groups.values()])
        self._shapes = None
        if deform:
            with world.together():
                self._shapes = self._deformed(deform)
            self.check()

    def shapes(self, cells: Any) -> NDArray[np.float64]:
        if self._shapes is not None:
            return self._shapes[cells]
        points = self._straight(cells, [lobatto(self.order + 1)[0]] * 3)
        return np.stack(np.broadcast_arrays(*points), axis=1)

    def points(self, cells: Any, places: Sequence[Matrix]) -> list[NDArray[np.float64]]:
        if self._shapes is None:
            return self._straight(cells, places)[: self.ndim]
        return super().points(cells, places)

    def metric(self, cells: Any, places: Sequence[Matrix]) -> Metric:
        if not self.is_aligned:
            return super().metric(cells, places)
        volume = math.prod(self._steps)
        return Metric(
            np.full((1, 1, 1, 1), volume), np.diag(volume / np.array(self._steps)).tolist()
        )

    def labels(self, degree: int, wraps: bool = True) -> tuple[Integers, int]:
        is_small = math.prod(degree * cells + 1 for cells in self.grid.cells) < 2**31
        labels, size = np.zeros((self.count, 1, 1, 1), np.int32 if is_small else np.int64), 1
        for axis, cells in enumerate(self.grid.cells):
            length = cells * degree + (not (wraps and self.periodic[axis]))
            along = (degree * self._indices[axis][:, None] + np.arange(degree + 1)) % length
            labels, size = (
                labels + _on_axis((size * along).astype(labels.dtype), axis),
                size * length,
            )
        return labels, size

    def is_image(self, cells: Any, places: Sequence[Matrix]) -> Any:
        found: Any = False
        for a in np.flatnonzero(self.periodic).tolist():
            is_last = self._indices[a][cells, None] == self.grid.cells[a] - 1
            found = found | _on_axis(is_last & (places[a] == 1), a)
        return found

    def name(self, cell: int) -> str:
        return f"element ({', '.join(map(str, self.window.cell(cell)))})"

    def _straight(self, cells: Any, places: Sequence[Matrix]) -> list[NDArray[np.float64]]:
        return [
            _on_axis(self._starts[a] + (self._indices[a][cells, None] + x) * self._steps[a], a)
            for a, x in enumerate(places)
        ]

    def _deformed(self, deform: Callable[..., Any]) -> NDArray[np.float64]:
        shapes = np.empty((self.count, 3, *[self.order + 1] * 3))
        for cells in chunks(self.count, (self.order + 1) ** 3):
            shapes[cells] = self.shapes(cells)
            given = shapes[cells, : self.ndim].swapaxes(0, 1)
            try:
                for target, moved in zip(given, deform(*given.copy()), strict=True):
                    target[...] = moved
            except InputError:
                raise
            except Exception as error:  # on one rank alone, it would leave the others waiting
                axes = ", ".join(self.grid.axes)
                raise InputError(
                    f"deform must take arrays ({axes}) and return as many, but raised {error!r}"
                ) from error
            if not (is_finite := np.isfinite(given).all(axis=(0, 2, 3, 4))).all():
                cell = cells.start + int(is_finite.argmin())
                raise InputError(f"deform is not finite in {self.describe(cell)}")
        return shapes


def _on_axis(values: NDArray[Any], axis: int) -> NDArray[Any]:
    """From (cell, place) to a shape that broadcasts to (cell, z, y, x)."""
    return values.reshape(len(values), *[1] * (2 - axis), values.shape[1], *[1] * axis)

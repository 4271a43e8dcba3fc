"""The parts of a domain in which nothing holds a value, so that each has a free constant."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.linalg.conductances import Conductances
from distfv.linalg.space import Space


class FloatingRegions:
    """Arrays are of this rank's box. Every method is collective."""

    def __init__(self, space: Space, network: Conductances) -> None:
        self._world, layout = space.world, space.layout
        is_open = layout.view(network.is_open, layout.box)
        is_held = np.logical_or.reduce([*network.held]) | (network.mass != 0)
        (has_holes,) = self._world.anyone(not is_open.all())
        #: Each cell's region, or one number for all. Closed cells are in region 0.
        self.numbers: Any = 1
        self._count = 2
        if has_holes:
            self.numbers, self._count = _label(space, is_open)
        self._sizes = self._sums(is_open)
        self.is_floating = (self._sums(layout.view(is_held, layout.box)) == 0) & (self._sizes > 0)

    def __bool__(self) -> bool:
        return bool(self.is_floating.any())

    def imbalances(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Each floating region's sum, as a share of the sum of the sizes of its terms."""
        sums, sizes = self._sums(values), self._sums(abs(values))
        return np.divide(
            sums, sizes, out=np.zeros(self._count), where=self.is_floating & (sizes > 0)
        )

    def remove_means(self, values: NDArray[Any]) -> None:
        if self:
            values -= (self.is_floating * self._sums(values) / self._sizes.clip(1))[self.numbers]

    def _sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        if np.ndim(self.numbers):
            sums = np.bincount(self.numbers.ravel(), values.ravel(), self._count).astype(float)
        else:
            sums = np.array([0, values.sum(dtype=float)])
        self._world.add_up(sums)
        return sums


def _label(space: Space, is_open: NDArray[np.bool_]) -> tuple[NDArray[np.int32], int]:
    """Each rank numbers its own regions, and then all join those that meet at a seam."""
    from scipy import ndimage, sparse

    layout, world = space.layout, space.world
    mine, count = ndimage.label(is_open) if is_open.size else (is_open.astype(int), 0)
    starts = np.cumsum([0, *world.everyones(count)])
    flat = layout.zeros(np.float64)
    layout.view(flat, layout.box)[...] = (mine + starts[world.rank]) * is_open
    (flat,), seams = space.field([flat], np.float64).get().astype(np.int64), []
    for axis, low in enumerate(layout.box.lo):
        cells = layout.indices(layout.box & layout.box.spanning(axis, low, low + 1))
        seams.append(flat[np.array([cells, cells - layout.strides[axis]])])
    pairs = np.hstack(seams)
    pairs = np.hstack(world.everyones(np.unique(pairs[:, pairs.all(axis=0)], axis=1)))
    graph = sparse.coo_array((np.ones(pairs.shape[1]), pairs), shape=(starts[-1] + 1,) * 2)
    total, joined = sparse.csgraph.connected_components(graph, directed=False)
    return joined[layout.view(flat, layout.box)], total

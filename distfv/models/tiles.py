"""Finds the boxes that a step must compute, leaving out tiles that water cannot have reached.

Water advances at most one cell a step, since a dry cell has none to give. So the tiles that have
ever been wet, with their neighbours, hold every change for as many steps as a tile is wide. A cell
that was never wet is zero in both state buffers, so leaving it out changes no bit.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array
from distfv.backends.stencil import Boxes, clipped
from distfv.grid import Box
from distfv.kernels.tiles import find_marks

Mask = NDArray[np.bool_]


def dilated(mask: Mask) -> Mask:
    """A mask with its neighbours, diagonal ones included."""
    for axis in range(mask.ndim):
        rows = np.moveaxis(mask, axis, 0)
        grown = rows.copy()
        grown[1:] |= rows[:-1]
        grown[:-1] |= rows[1:]
        mask = np.moveaxis(grown, 0, axis)
    return mask


def rectangles(mask: Mask) -> Boxes:
    """Boxes that cover a mask once: runs along x, joined where they repeat along the last axis."""
    changes = np.argwhere(np.diff(mask, axis=-1, prepend=False, append=False))[:, ::-1]
    lo, hi = changes[0::2], changes[1::2] + ([0] + [1] * (mask.ndim - 1))
    if mask.ndim > 1 and len(lo):
        order = np.lexsort((lo[:, -1], hi[:, 0], *lo[:, :-1].T))
        lo, hi = lo[order], hi[order]
        repeats = (lo[1:, :-1] == lo[:-1, :-1]).all(axis=1) & (hi[1:, 0] == hi[:-1, 0])
        repeats &= lo[1:, -1] == hi[:-1, -1]
        lo, hi = lo[np.r_[True, ~repeats]], hi[np.r_[~repeats, True]]
    return np.stack([lo, hi], axis=1)


class ActiveTiles:
    """The tiles of one rank. Row 0 of `marks` is positive wherever water has ever been.

    Water can also come from outside into the `gates`, and appear in the `springs`. Tiles without
    a cell of the `domain`, which is given in slabs, are never computed.
    """

    def __init__(
        self,
        marks: Array,
        domain: Iterable[tuple[Box, Mask]],
        gates: Iterable[Box],
        springs: list[NDArray[np.int64]],
    ) -> None:
        assert marks.layout is not None
        backend, self._box = marks.backend, marks.layout.box
        #: The side of a tile, and so the number of steps for which an update holds.
        self.size = backend.tile
        shape = [-(-n // self.size) for n in self._box.shape]
        self._wet, self._gates, self._domain = np.zeros((3, *shape), bool)
        self._wet[self._tile_of(springs)] = True
        for gate in filter(None, (gate & self._box for gate in gates)):
            self._gates[self._tiles_in(gate)] = True
        for slab, inside in domain:
            tiles = self._tile_of([i.ravel() for i in slab.ranges()])
            starts = [np.unique(numbers, return_index=True)[1] for numbers in tiles]
            self._domain[self._tiles_in(slab)] |= reduce(
                lambda mask, axis: np.logical_or.reduceat(mask, starts[axis], axis),
                range(len(starts))[::-1],
                inside,
            )
        self._active = self._domain.copy()
        self._find = backend.stencil(
            find_marks, [], marks.dtype.name, marks=marks, largest=backend.array(np.zeros(1))
        )
        #: Whether nothing can change any more.
        self.is_settled = False

    @property
    def boxes(self) -> Boxes:
        return self._in_cells(rectangles(self._active))

    def update(self, everywhere: bool = False) -> bool:
        """Look for new water, or expect it `everywhere`. Returns whether the boxes changed."""
        if everywhere:
            self._wet[...] = True
        watched = np.argwhere(self._active & ~self._wet)
        self._find.set_boxes(self._in_cells(np.stack([watched, watched + 1], axis=1)[..., ::-1]))
        self._find()
        self._wet[tuple(watched.T)] = self._find.maxima() > 0
        before, self._active = self._active, (dilated(self._wet) | self._gates) & self._domain
        self.is_settled = np.array_equal(dilated(self._wet) & self._domain, self._domain)
        return not np.array_equal(before, self._active)

    def _tile_of(self, cells: Iterable[NDArray[np.int64]]) -> tuple[NDArray[np.int64], ...]:
        return tuple((i - lo) // self.size for i, lo in zip(cells, self._box.lo, strict=True))[::-1]

    def _tiles_in(self, box: Box) -> tuple[slice, ...]:
        cells = box.within(self._box)
        return tuple(slice(s.start // self.size, -(-s.stop // self.size)) for s in cells)

    def _in_cells(self, tiles: Boxes) -> Boxes:
        return clipped(tiles * self.size + self._box.lo, self._box)

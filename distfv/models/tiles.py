"""Finds the boxes that a step must compute, leaving out tiles that water cannot have reached.

Water advances at most one cell a step, since a dry cell has none to give. So the tiles that have
ever been wet, with their neighbours, hold every change for as many steps as a tile is wide. A cell
that was never wet is zero in both state buffers, so leaving it out changes no bit.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array
from distfv.backends.layout import Cells
from distfv.backends.stencil import INCLUSIVE, Boxes, clipped, rectangles
from distfv.grid import Box
from distfv.kernels.tiles import find_marks
from distfv.parallel.patchwork import Patchwork

Mask = NDArray[np.bool_]

#: The fewest cells around wet blocks that are computed, so that updates are not too frequent.
_MARGIN = 16


def dilated(mask: Mask) -> Mask:
    """A mask with its neighbours, diagonal ones included."""
    for axis in range(mask.ndim):
        rows = np.moveaxis(mask, axis, 0)
        grown = rows.copy()
        grown[1:] |= rows[:-1]
        grown[:-1] |= rows[1:]
        mask = np.moveaxis(grown, 0, axis)
    return mask


class Activity(ABC):
    """The tiles of one rank. Row 0 of `marks` is positive wherever water has ever been.

    Water can also come from outside into the gates, and appear in springs, whose tiles count as
    wet. Tiles without a cell of the domain are never computed.
    """

    #: The number of steps for which an update holds.
    size: int

    def __init__(self, marks: Array, wet: Mask, gates: Mask, domain: Mask) -> None:
        self._wet, self._gates, self._domain, self._active = wet, gates, domain, domain.copy()
        largest = marks.backend.array(np.zeros(1))
        self._find = marks.backend.stencil(
            find_marks, [], marks.dtype.name, marks=marks, largest=largest
        )
        #: Whether nothing can change any more.
        self.is_settled = False

    @property
    def boxes(self) -> Boxes:
        tiles = np.argwhere(self._active)
        return self._spanning(tiles[rectangles(self._places(tiles))])

    def update(self, everywhere: bool = False) -> bool:
        """Look for new water, or expect it `everywhere`. Returns whether the boxes changed."""
        if everywhere:
            self._wet[...] = True
        watched = np.argwhere(self._active & ~self._wet)
        self._find.set_boxes(self._spanning(np.stack([watched, watched], axis=1)))
        self._find()
        self._wet[tuple(watched.T)] = self._find.maxima() > 0
        near = self._near(self._wet) & self._domain
        before, self._active = self._active, near | self._gates & self._domain
        self.is_settled = np.array_equal(near, self._domain)
        return not np.array_equal(before, self._active)

    @abstractmethod
    def _near(self, mask: Mask) -> Mask:
        """Some tiles with their neighbours."""

    @abstractmethod
    def _places(self, tiles: Cells) -> Cells:
        """Where tiles, given as indices of the masks, lie by (tile, axis)."""

    @abstractmethod
    def _spanning(self, ends: Cells) -> Boxes:
        """The cells from a first tile to a last."""


class ActiveTiles(Activity):
    """Of a uniform grid, whose `domain` is given in slabs."""

    def __init__(
        self, marks: Array, domain: Iterable[tuple[Box, Mask]], gates: Iterable[Box], springs: Cells
    ) -> None:
        assert marks.layout is not None
        self._box, self.size = marks.layout.box, marks.backend.tile
        super().__init__(marks, *self._masks(domain, gates, springs))

    def _masks(
        self, domain: Iterable[tuple[Box, Mask]], gates: Iterable[Box], springs: Cells
    ) -> Mask:
        masks = np.zeros((3, *(-(-n // self.size) for n in self._box.shape)), bool)
        masks[0][self._tile_of(springs)] = True
        for gate in filter(None, (gate & self._box for gate in gates)):
            masks[1][self._tiles_in(gate)] = True
        for slab, inside in domain:
            tiles = self._tile_of([i.ravel() for i in slab.ranges()])
            starts = [np.unique(numbers, return_index=True)[1] for numbers in tiles]
            masks[2][self._tiles_in(slab)] |= reduce(
                lambda mask, axis: np.logical_or.reduceat(mask, starts[axis], axis),
                range(len(starts))[::-1],
                inside,
            )
        return masks

    def _near(self, mask: Mask) -> Mask:
        return dilated(mask)

    def _places(self, tiles: Cells) -> Cells:
        return tiles[:, ::-1]

    def _spanning(self, ends: Cells) -> Boxes:
        return clipped((ends[..., ::-1] + INCLUSIVE) * self.size + self._box.lo, self._box)

    def _tile_of(self, cells: Iterable[NDArray[np.int64]]) -> tuple[NDArray[np.int64], ...]:
        return tuple((i - lo) // self.size for i, lo in zip(cells, self._box.lo, strict=True))[::-1]

    def _tiles_in(self, box: Box) -> tuple[slice, ...]:
        cells = box.within(self._box)
        return tuple(slice(s.start // self.size, -(-s.stop // self.size)) for s in cells)


class ActiveBlocks(Activity):
    """Of a refined grid, whose tiles are its blocks. `gates` are cells, like the springs."""

    def __init__(self, marks: Array, patchwork: Patchwork, gates: Cells, springs: Cells) -> None:
        mesh, blocks = patchwork.mesh, patchwork.mine
        # Through coarser cells, water passes a block in half as many steps as that is wide.
        self._rings, homes = max(_MARGIN // mesh.size, 1), patchwork.homes(mesh.blocks[:, blocks])
        self.size = self._rings * mesh.size // 2
        # Tiles of two patches must not seem to touch.
        tiles = (
            mesh.blocks[:, blocks] - patchwork.firsts[:, patchwork.patch_of[blocks]]
        ) // mesh.size
        tiles[-1] += patchwork.patch_of[blocks] << 32
        order = np.lexsort(tiles)
        blocks, self._tiles = blocks[order], tiles.T[order]
        self._boxes = np.stack([homes.T[order], (homes[:, order] + mesh.extents[:, blocks]).T], 1)
        tile_of = np.full(len(mesh), -1)
        tile_of[blocks] = np.arange(len(blocks))
        pairs = tile_of[mesh.touching(blocks)]
        self._pairs, masks = pairs[:, pairs[1] >= 0], np.zeros((2, len(blocks)), bool)
        masks[1, pairs[0, pairs[1] < 0]] = True
        for mask, cells in zip(masks, (springs, gates), strict=True):
            mask[tile_of[mesh.find(cells[:, patchwork.holds(cells)])]] = True
        super().__init__(
            marks, masks[0], self._grown(masks[1], self._rings - 1), np.ones(len(blocks), bool)
        )

    def _near(self, mask: Mask) -> Mask:
        return self._grown(mask, self._rings)

    def _grown(self, mask: Mask, rings: int) -> Mask:
        mask = mask.copy()
        for _ in range(rings):
            mask[self._pairs[0, mask[self._pairs[1]]]] = True
        return mask

    def _places(self, tiles: Cells) -> Cells:
        return self._tiles[tiles[:, 0]]

    def _spanning(self, ends: Cells) -> Boxes:
        return self._boxes[ends[..., 0], [0, 1]]

"""What lies around one rank's patches of a mesh, and so where their ghost cells get values.

A ghost cell is a *copy* of a cell on its own level; or is *lent* by a coarser cell, its parent; or
is *covered* by finer ones. The parents that touch finer cells are *cut*.
"""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from distfv.grid import Box, Index
from distfv.levels import Cells, children, first_child, parents
from distfv.mesh import Mesh


@dataclass(frozen=True)
class Stars:
    """Cells, and by (axis, lower or upper) their neighbours. One that is absent is the cell."""

    centres: Cells
    #: By (axis of the index, axis, end, cell).
    arms: Cells
    is_covered: NDArray[np.bool_]

    @staticmethod
    def around(mesh: Mesh, centres: Cells) -> "Stars":
        steps = np.multiply.outer(np.eye(len(centres), dtype=int), [-1, 1])[..., None]
        arms = mesh.folded(centres[:, None, None] + steps)
        is_covered = _is_covered(mesh, arms)
        is_there = is_covered | (mesh.find(arms) >= 0)
        return Stars(centres, np.where(is_there, arms, centres[:, None, None]), is_covered)

    @property
    def leaves(self) -> Cells:
        """All the cells of the mesh that they consist of."""
        fine = children(self.arms[:, self.is_covered]).reshape(len(self.centres), -1)
        return np.hstack([self.centres, self.arms[:, ~self.is_covered], fine])


class Surroundings:
    """Arrays have an entry for each ghost cell of each patch, unless they say otherwise."""

    def __init__(self, mesh: Mesh, patches: list[Box], width: int) -> None:
        ndim = mesh.grid.ndim
        rings = [_ring(patch.extent, width) for patch in patches]
        #: The number of its patch, and its offset from that patch's first cell.
        self.patch = np.repeat(np.arange(len(patches)), [ring.shape[1] for ring in rings])
        self.offset = np.hstack([np.zeros((ndim, 0), np.int64), *rings])
        lo, hi = (
            np.array([(x.lo, x.hi) for x in patches], np.int64)
            .reshape(-1, 2, ndim)
            .T.swapaxes(0, 1)
        )
        ghosts = lo[:, self.patch] + self.offset
        #: The cell on the grid that it stands for.
        self.cell = cell = mesh.folded(ghosts)
        is_on_grid = (cell == ghosts)[~np.array(mesh.periodic)].all(axis=0)
        is_level = mesh.find(cell) >= 0
        #: Those that are behind a side, and beside a cell of their level, are none of these.
        self.is_copy = is_level & is_on_grid
        self.is_lent, self.is_covered = np.zeros((2, len(is_level)), bool)
        self.is_lent[~is_level] = mesh.find(parents(cell[:, ~is_level])) >= 0
        self.is_covered[~is_level] = _is_covered(mesh, cell[:, ~is_level])
        self.is_gap = ~(is_level | self.is_lent | self.is_covered)
        # By (axis, ghost): the way out of its patch, if it shares a face with it.
        outside = np.minimum(self.offset, 0) + np.maximum(ghosts - hi[:, self.patch] + 1, 0)
        self.way = outside * ((abs(outside).sum(axis=0) == 1) & is_on_grid)
        #: By (patch, end, axis): whether ghost cells on that side are of another level or a side.
        self.is_bordered = np.zeros((len(patches), 2, ndim), bool)
        is_odd = ~(self.is_copy | self.is_gap)
        for axis in reversed(range(ndim)):  # a corner goes with the last axis
            ends = outside[axis, chosen := is_odd & (outside[axis] != 0)] > 0
            self.is_bordered[self.patch[chosen], 1 * ends, axis], is_odd = True, is_odd & ~chosen
        #: The cell of its patch with which it shares that face.
        self.inner = ghosts - self.way

        facing = np.flatnonzero(self.is_covered & self.way.any(axis=0))
        cut = self.inner[:, facing[np.lexsort(self.inner[:, facing])]]
        self.cut = Stars.around(mesh, cut[:, np.diff(cut, prepend=-1).any(axis=0)])

        # Only ghost cells that are near to cells of their own level are ever read.
        covered = np.flatnonzero(self.is_covered)
        arms = Stars.around(mesh, cell[:, covered]).arms
        #: The covered ghost cells that need values.
        self.averaged = covered[(mesh.find(arms) >= 0).any(axis=(0, 1))]
        lent = np.flatnonzero(self.is_lent)
        families = np.vstack([self.patch[lent], self.offset[::-1, lent] + 4 >> 1])
        keys = np.ravel_multi_index(families, families.max(axis=1, initial=0) + 1)
        _, firsts, lender = np.unique(keys, return_index=True, return_inverse=True)
        lenders, is_near = parents(cell[:, lent[firsts]]), np.zeros(len(firsts), bool)
        for way in itertools.product((-1, 0, 1), repeat=ndim):
            near = mesh.folded(lenders[:, ~is_near] + np.array(way)[:, None])
            is_near[~is_near] = _is_covered(mesh, near)
        #: The parents of the lent ones that do. A parent lends to each patch separately.
        self.lenders = Stars.around(mesh, lenders[:, is_near])
        #: Those ghost cells, each with the number of its lender, and its number as a child.
        self.lent, self.lender = (
            lent[is_near[lender]],
            (is_near.cumsum() - 1)[lender[is_near[lender]]],
        )
        self.child = 2 ** np.arange(ndim) @ (ghosts[:, self.lent] & 1)

    @property
    def sources(self) -> Cells:
        """The cell of the mesh whose maps each ghost cell has, if it is not in a gap."""
        sources = self.cell.copy()
        sources[:, self.is_lent] = parents(self.cell[:, self.is_lent])
        sources[:, self.is_covered] = first_child(self.cell[:, self.is_covered])
        return sources

    @property
    def needed(self) -> Cells:
        """The cells of the mesh whose state the ghost cells follow from. Some come twice."""
        fine = children(self.cell[:, self.averaged]).reshape(len(self.cell), -1)
        return np.hstack([self.cell[:, self.is_copy], fine, self.lenders.leaves])


def _is_covered(mesh: Mesh, cells: Cells) -> NDArray[np.bool_]:
    return mesh.find(first_child(cells)) >= 0


@cache
def _ring(extent: Index, width: int) -> Cells:
    """The offsets of the ghost cells around a box, in memory order."""
    box = Box((0,) * len(extent), extent)
    is_ghost = np.ones((padded := box.grown(width)).shape, bool)
    is_ghost[box.within(padded)] = False
    return np.array(np.nonzero(is_ghost)[::-1]) - width

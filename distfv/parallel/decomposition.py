"""Cuts a grid into one box for each rank."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from distfv.grid import Box


@dataclass(frozen=True)
class Work:
    """The positive cost of a cell, in equal blocks that cover `box`."""

    box: Box
    costs: NDArray[np.float64]

    def edges(self, axis: int, part: Box) -> NDArray[np.float64]:
        """Where the blocks begin and end along an axis, cut to a part of the box."""
        edges = np.linspace(self.box.lo[axis], self.box.hi[axis], self.costs.shape[-1 - axis] + 1)
        return np.clip(edges, part.lo[axis], part.hi[axis])

    def within(self, part: Box) -> NDArray[np.float64]:
        """The work that each block has in a part of the box."""
        work = self.costs
        for axis in range(work.ndim):
            work = work * np.diff(self.edges(axis, part)).reshape(-1, *[1] * axis)
        return work


def decompose(
    box: Box, ranks: int, work: Work | None = None, axes: Sequence[int] | None = None
) -> list[Box]:
    """Boxes of nearly equal work, or size, by halving the ranks and the longest axis together.

    Any count suits any grid; with more ranks than cells, some boxes are empty. With `axes`,
    only those are cut.
    """
    if ranks == 1 or not box:
        return [box] * ranks
    work = work or Work(box, np.ones((1,) * len(box.lo)))
    # Of equal axes, cut the slowest: rows then stay long, and halos are contiguous.
    axis = max(axes or range(len(box.lo)), key=lambda a: (box.extent[a], a))
    layers = np.moveaxis(work.within(box), -1 - axis, 0)
    running = np.r_[0, layers.reshape(len(layers), -1).sum(axis=1).cumsum()]
    first = ranks // 2
    cut = round(float(np.interp(running[-1] * first / ranks, running, work.edges(axis, box))))
    below, above = box.spanning(axis, box.lo[axis], cut), box.spanning(axis, cut, box.hi[axis])
    return decompose(below, first, work, axes) + decompose(above, ranks - first, work, axes)

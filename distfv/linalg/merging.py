"""How the cells of one multigrid level, and their conductances, make those of the next."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.grid import Box, Index
from distfv.linalg.conductances import Conductances
from distfv.linalg.space import Space
from distfv.parallel.subdomain import Subdomain

#: Axes merge together while their spacings are within this factor.
_ALIKE = 1.45


@dataclass
class Merging:
    """`fine_spans` is the number of the finest grid's cells in a fine one, along each axis."""

    finest: Subdomain
    fine: Subdomain
    fine_spans: Index

    def __post_init__(self) -> None:
        fine, cells = self.fine, np.array(self.fine.grid.cells)
        steps = np.where(cells > 1, np.multiply(self.finest.grid.spacing, self.fine_spans), np.inf)
        self.ratios = ratios = 1 + (steps <= _ALIKE * steps.min())
        self.spans = tuple((ratios * self.fine_spans).tolist())

        def merged(index: Index) -> Index:
            return tuple((-(-np.array(index) // ratios)).tolist())

        windows = [Box(merged(box.lo), merged(box.hi)) for box in fine.windows]
        grid = replace(fine.grid, cells=merged(fine.grid.cells))
        self.coarse = replace(fine, grid=grid, windows=windows)
        #: The coarse cells that this rank's fine ones lie in, which may be a neighbour's.
        lo = tuple((np.array(fine.box.lo) // ratios).tolist())
        self.parents = Box(lo, self.coarse.box.hi) if fine.box else fine.box
        self.splits_pairs = any((box.lo % ratios).any() for box in fine.windows if box)
        self.strides = tuple(float(fine.layout.strides[a]) for a in np.flatnonzero(ratios > 1))

    def first_children(self, box: Box) -> NDArray[Any]:
        """The places of those of some coarse cells."""
        firsts = (ratio * i for ratio, i in zip(self.ratios, box.ranges(), strict=True))
        places = self.fine.layout.index(firsts).ravel()
        return places.astype(np.int32 if self.fine.layout.size < 2**31 else np.int64)

    def families(self) -> NDArray[Any]:
        """The places of this rank's coarse cells, and of their first children."""
        firsts = self.first_children(self.coarse.box)
        return np.array([self.coarse.layout.indices(self.coarse.box), firsts], firsts.dtype)

    def coarsened(self, network: Conductances, space: Space) -> Conductances:
        """Collective."""
        ndim, layout, rows = len(self.spans), self.coarse.layout, []
        for axis, weight in enumerate(network.weights):
            fine, coarse = (self._widths(axis, spans) for spans in (self.fine_spans, self.spans))
            apart, further = (x + np.roll(x, 1) for x in (fine, coarse))
            is_first = np.arange(len(fine)) % self.ratios[axis] == 0
            joins = weight * is_first * (len(coarse) > 1)
            rows.append(self._summed(network.shares[axis], axis, joins * apart, further))
            rows.append(self._summed(network.held[axis], axis, weight * fine, coarse))
        ones = np.ones(self.fine.grid.cells[0])
        rows.append(self._summed(network.mass * network.is_open, 0, ones, ones))
        *pairs, mass = space.field(rows, np.float64).get()
        return Conductances(
            self.coarse, np.ones(layout.size, bool), [1.0] * ndim, pairs[::2], pairs[1::2], mass
        )

    def _widths(self, axis: int, spans: Index) -> NDArray[Any]:
        """Of a level's cells, in those of the finest."""
        cells = self.finest.grid.cells[axis]
        return np.minimum(spans[axis], cells - np.arange(0, cells, spans[axis]))

    def _summed(self, values: Any, axis: int, times: Any, over: Any) -> NDArray[np.float64]:
        """Over each coarse cell's children, with factors along an axis for them and for it."""
        result, box = self.coarse.layout.zeros(np.float64), self.coarse.box
        if not (box and values.any()):
            return result
        sums = self.coarse.layout.view(result, box)
        children = (
            Box(*(tuple((self.ratios * end).tolist()) for end in (box.lo, box.hi)))
            & self.fine.grid.box
        )
        fine = self.fine.layout.view(values, children)
        factors = np.broadcast_to(times[children.ranges()[axis]], children.shape)
        for offsets in itertools.product(*map(range, self.ratios[::-1])):
            some = tuple(map(slice, offsets, [None] * len(offsets), self.ratios[::-1]))
            sums[tuple(map(slice, fine[some].shape))] += fine[some] * factors[some]
        sums /= over[box.ranges()[axis]]
        return result

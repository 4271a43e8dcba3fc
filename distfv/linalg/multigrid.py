"""Geometric multigrid, for any size of grid and any cuts.

Cells merge in pairs, counted from the grid's corner, down to one cell; an odd one stays single.
Residuals are summed and corrections copied. A coarse face has the conductance of its fine faces,
scaled by the distances between centres. Axes that are much more weakly coupled than the others
wait for them. A coarse cell belongs to the rank of its first child, so ranks drop out as the grid
shrinks, no rank gathers a level, and the cycle does not depend on the cuts.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Guard, Launch
from distfv.grid import Box, Index
from distfv.kernels.linalg.operators import Couplings
from distfv.kernels.linalg.smoothing import (
    chebyshev_weights,
    prolong,
    restrict,
    smooth_down,
    smooth_up,
)
from distfv.linalg.conductances import GHOST, Conductances
from distfv.linalg.space import Space
from distfv.parallel.subdomain import Subdomain

#: The smallest eigenvalue of A / diagonal that the smoother damps, by the number of dimensions.
_ROUGH = {1: 0.5, 2: 0.4, 3: 0.4}
#: Axes merge together while their spacings are within this factor.
_ALIKE = 1.45


class Multigrid:
    """A V-cycle in the precision `real`. Building one is collective.

    `spans` is the number of the finest grid's cells that this level's cells span along each axis.
    """

    def __init__(
        self,
        space: Space,
        network: Conductances,
        couplings: Couplings,
        real: str,
        finest: Subdomain | None = None,
        spans: Index | None = None,
    ) -> None:
        self.real, subdomain = real, space.subdomain
        self._space = space = Space(subdomain, space.transport, real)
        self._level = network.level(space, couplings)
        self._x, self._left = space.vector(), space.vector()
        self._coarser: Multigrid | None = None
        finest, spans = finest or subdomain, spans or (1,) * subdomain.grid.ndim
        if subdomain.grid.box.size > 1:
            self._merging = merging = _Merging(finest, subdomain, spans)
            coarse = Space(merging.coarse, space.transport, real)
            network = merging.coarsened(network, coarse)
            couplings = Couplings((1,) * len(spans), coarse.field(network.shares, real))
            self._coarser = Multigrid(coarse, network, couplings, real, finest, merging.spans)
            self._corrections: dict[Guard | None, list[Launch]] = {}

    def bind(self, r: Array, u: Array, guard: Guard | None) -> list[Launch]:
        space = self._space
        weights = chebyshev_weights(_ROUGH[space.subdomain.grid.ndim], 2, GHOST)
        named = {"level": self._level, "weights": weights, "r": r, "x": self._x}
        return [
            *space.exchange(r, GHOST),
            space.stencil(smooth_down, guard, left=self._left, **named),
            *self._correction(guard),
            *space.exchange(self._x, GHOST),
            space.stencil(smooth_up, guard, u=u, **named),
        ]

    def _correction(self, guard: Guard | None) -> list[Launch]:
        if not self._coarser:
            return []
        if guard not in self._corrections:
            self._corrections[guard] = self._plan_correction(self._coarser, guard)
        return self._corrections[guard]

    def _plan_correction(self, coarser: "Multigrid", guard: Guard | None) -> list[Launch]:
        merging, space, left = self._merging, self._space, self._left
        r, u = coarser._space.vector(), coarser._space.vector()

        def transfer(
            function: Any, cells: Any, strides: Any = merging.strides, **arrays: Array
        ) -> Launch:
            named = {"cells": space.backend.array(cells), "strides": strides, **arrays}
            return space.backend.items(function, cells.shape[1], guard, **named)

        families = merging.families()
        solving = [transfer(restrict, families, fine=left, coarse=r), *coarser.bind(r, u, guard)]
        if not merging.splits_pairs:
            return [*solving, transfer(prolong, families, fine=self._x, coarse=u)]
        # A rank may own no coarse cell, so corrections cross a seam in the first children. Nothing
        # may wrap round, or an odd grid's last cell would gain a child.
        closed = replace(space.subdomain, periodic=(False,) * len(space.subdomain.periodic))
        crossing = Space(closed, space.transport, self.real).exchange(left, 1)
        firsts = merging.first_children(merging.parents)
        return [
            *crossing,
            *solving,
            transfer(restrict, families[::-1], (), fine=u, coarse=left),
            *crossing,
            transfer(prolong, np.array([firsts, firsts]), fine=self._x, coarse=left),
        ]


@dataclass
class _Merging:
    """How the cells of one level make those of the next."""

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


def cycle_precision(network: Conductances, real: str, contrast: float = 1) -> str:
    """Single, unless its rounding would spoil the smoothest errors of so stiff a problem."""
    grid = network.subdomain.grid
    lengths = [n * step for n, step in zip(grid.cells, grid.spacing, strict=True)]
    stiffness = max(lengths) / min(grid.spacing) * math.sqrt(contrast)
    return "float32" if stiffness < 3e4 else real

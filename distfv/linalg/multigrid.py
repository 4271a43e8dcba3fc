"""Geometric multigrid, for any size of grid and any cuts.

Cells merge in pairs, counted from the grid's corner, down to one cell; an odd one stays single.
Residuals are summed and corrections copied. A coarse face has the conductance of its fine faces,
scaled by the distances between centres. Axes that are much more weakly coupled than the others
wait for them. A coarse cell belongs to the rank of its first child, so ranks drop out as the grid
shrinks, no rank gathers a level, and the cycle does not depend on the cuts.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from distfv.backends.base import Array, Guard, Launch
from distfv.grid import Index
from distfv.kernels.linalg.operators import Couplings
from distfv.kernels.linalg.smoothing import (
    chebyshev_weights,
    prolong,
    restrict,
    smooth_down,
    smooth_up,
)
from distfv.linalg.conductances import GHOST, Conductances
from distfv.linalg.merging import Merging
from distfv.linalg.space import Space
from distfv.parallel.subdomain import Subdomain

#: The smallest eigenvalue of A / diagonal that the smoother damps, by the number of dimensions.
_ROUGH = {1: 0.5, 2: 0.4, 3: 0.4}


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
            self._merging = merging = Merging(finest, subdomain, spans)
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


def cycle_precision(network: Conductances, real: str, contrast: float = 1) -> str:
    """Single, unless its rounding would spoil the smoothest errors of so stiff a problem."""
    grid = network.subdomain.grid
    lengths = [n * step for n, step in zip(grid.cells, grid.spacing, strict=True)]
    stiffness = max(lengths) / min(grid.spacing) * math.sqrt(contrast)
    return "float32" if stiffness < 3e4 else real

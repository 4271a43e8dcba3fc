"""Extends the terrain behind each side of the grid, and binds the kernels that fill its ghosts."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Launch
from distfv.backends.layout import Cells
from distfv.kernels.limiters import generalised_minmod
from distfv.kernels.shallow_water import Kind
from distfv.kernels.sides import Outside, level_side, open_side, reflect
from distfv.models.ghosts import Ghosts, side_ghosts
from distfv.models.inputs import Series
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import Forcing, StepLimit

#: An open side holds the outside fully at its starting state once the depth changes by 1/8 a cell.
_ANCHOR = 8.0


class Sides:
    """Fills the ghost cells of `start` off the grid. Building one is collective."""

    def __init__(self, start: Start) -> None:
        self._start, self._flood = start, start.flood
        self._groups: list[tuple[Ghosts, Cells, NDArray[np.float64] | None]] = []
        #: The level behind each side that has one, measured from the datum.
        self.levels: dict[str, Series] = {
            side: boundary.level.transformed(offset=-start.datum)
            for side, boundary in self._flood.boundaries.items()
            if boundary.level is not None
        }
        lowest = dict.fromkeys(self.levels, math.inf)
        for ghosts in side_ghosts(start.subdomain):
            self._extend(ghosts)
            if ghosts.side in lowest:
                beds = start.bed[ghosts.edge[start.kind[ghosts.edge] != Kind.NODATA]]
                lowest[ghosts.side] = min(lowest[ghosts.side], float(beds.min(initial=math.inf)))
        everyones = start.subdomain.world.everyones(lowest)
        self.limits = [
            self._limit(level, min(one[side] for one in everyones))
            for side, level in self.levels.items()
        ]

    def bind(self, state: Array, forcing: Forcing) -> list[Launch]:
        backend, launches = state.backend, []
        for ghosts, cells, outside in self._groups:
            named: dict[str, Any] = {"state": state, "cells": backend.array(cells)}
            if outside is None:
                launches.append(
                    backend.items(reflect, len(cells[0]), normal=1 + ghosts.axis, **named)
                )
                continue
            named |= {"axis": ghosts.axis, "sign": ghosts.sign, "gravity": self._flood.gravity}
            if level := self.levels.get(ghosts.side):
                named |= {
                    "levels": forcing.midpoints,
                    "series": backend.array(np.array([forcing.number[level]])),
                    "incoming": self._flood.boundary(ghosts.side).type == "wave",
                }
            function = level_side if level else open_side
            launches.append(
                backend.items(function, len(cells[0]), outside=backend.array(outside), **named)
            )
        return launches

    def _extend(self, ghosts: Ghosts) -> None:
        start, side = self._start, self._flood.boundary(ghosts.side).type
        source = ghosts.mirror if side == "wall" else ghosts.edge
        for field in (start.bed, start.kind, start.manning, *start.state):
            if isinstance(field, np.ndarray):
                field[ghosts.cells] = field[source]
        inner = np.where(start.kind[ghosts.inner] == Kind.NODATA, ghosts.edge, ghosts.inner)
        cells = np.stack([ghosts.cells, source, inner])
        if side == "wall":
            self._groups.append((ghosts, cells, None))
            return
        h = start.state[0, ghosts.edge].astype(np.float64)
        outside = np.zeros((len(Outside), len(h)))
        outside[Outside.BED], outside[Outside.DEPTH] = start.bed[ghosts.edge], h
        outside[Outside.OUTWARD] = ghosts.sign * start.state[1 + ghosts.axis, ghosts.edge]
        if side == "open":
            self._continue_slope(ghosts, inner, outside)
        valid = start.kind[ghosts.edge] != Kind.NODATA
        start.kind[ghosts.cells[valid]] = Kind.BEYOND
        self._groups.append((ghosts, cells[:, valid], outside[:, valid]))

    def _continue_slope(self, ghosts: Ghosts, inner: Cells, outside: NDArray[np.float64]) -> None:
        """Land goes on at its slope. Under water, the bed slopes no more than the surface."""
        start, h = self._start, outside[Outside.DEPTH]
        rise, h_inner = outside[Outside.BED] - start.bed[inner], start.state[0, inner]
        submerged = np.where(h_inner > 0, generalised_minmod(rise, rise + (h - h_inner), 2) / 2, 0)
        start.bed[ghosts.cells] += ghosts.layer * np.where(h > 0, submerged, rise)
        outside[Outside.ANCHOR] = np.where((h > 0) | (rise == 0), _ANCHOR, 0)
        outside[Outside.CARRY] = (h > 0) | (rise <= 0)

    def _limit(self, level: Series, bed: float) -> StepLimit:
        """Steps must resolve the waves outside, which the domain may not hold yet."""
        flood = self._flood
        rate = np.sqrt(flood.gravity * np.maximum(level.peaks - bed, 0)) * flood.rate_per_speed
        with np.errstate(divide="ignore"):
            return StepLimit(level, flood.courant / rate)

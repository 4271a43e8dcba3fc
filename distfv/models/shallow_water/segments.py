"""The stretches of the grid's sides that each boundary holds, as every rank knows them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.layout import Cells
from distfv.errors import InputError
from distfv.grid import SIDES
from distfv.levels import level_of
from distfv.models.inputs import Profile, Series
from distfv.models.shallow_water.problem import Boundary
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import StepLimit


class Segment:
    """`along` numbers its cells among those of the `side`. Building one is collective."""

    def __init__(
        self, start: Start, axis: int, end: int, boundary: Boundary, along: Cells, side: Cells
    ) -> None:
        self._flood, self.datum = start.flood, start.datum
        self.axis, self.sign, self.side = axis, 2 * end - 1, SIDES[axis][end]
        self.boundary, self.along, self.centres = boundary, along, _centres(start, axis, side)
        self._side = side
        #: Of a segment that is forced, NaN where there is no data.
        self.beds = np.zeros(0)
        is_needed = boundary.is_needed or boundary.discharge or boundary.span != Boundary().span
        if is_needed or boundary.level:
            self.beds = start.beds(self.cells(along))
        with start.share.world.together():
            if is_needed and np.isnan(self.beds).all():
                message = f"{boundary.name} holds no cell with terrain data"
                if len(self.centres):
                    ends = f"{self.centres[0]:.10g} to {self.centres[-1]:.10g}"
                    message += f"; the {self.side} side's cells lie from {ends}"
                raise InputError(message)

    def cells(self, along: Cells) -> NDArray[np.int64]:
        """Some of its cells, by (axis, cell)."""
        return self._side[:, along]

    def sizes(self, along: Cells) -> tuple[Any, Any]:
        """Of some of its cells, across the side and along it, in metres."""
        lengths = (*self._flood.grid.lengths_in(self.cells(along)[-1]), 1.0)
        return lengths[self.axis], lengths[1 - self.axis]

    @cached_property
    def series(self) -> list[Series]:
        """Its level, or the number of its profile's frame; and how far its ramp has got."""
        level, ramp = self.boundary.level, self.boundary.ramp
        if level is None:
            return []
        if isinstance(level, Profile):
            level = Series.between(level.times, np.arange(len(level.times)))
        else:
            level = level.transformed(offset=-self.datum)
        return [level, Series.between([0, ramp], [0, 1]) if ramp else Series.constant(1)]

    @property
    def limits(self) -> list[StepLimit]:
        """Steps must resolve the waves outside, which the domain may not hold yet."""
        flood, level = self._flood, self.boundary.highest
        if level is None:
            return []
        levels, rate = level_of(self.cells(self.along)[-1]), np.zeros(len(level.times))
        for finer in np.unique(levels).tolist():
            depth = (
                level.peaks
                - self.datum
                - np.fmin.reduce(self.beds[levels == finer], initial=np.inf)
            )
            speed = np.sqrt(flood.gravity * np.maximum(depth, 0))
            if isinstance(profile := self.boundary.level, Profile):
                speed += np.fmax.reduce(abs(profile.values[1:]), None, initial=0)
            rate = np.maximum(rate, speed * flood.rate_per_speed(finer))
        with np.errstate(divide="ignore"):
            return [StepLimit(level, flood.courant / rate)]


def _centres(start: Start, axis: int, side: Cells) -> NDArray[np.float64]:
    return start.flood.grid.points(side)[1 - axis] if len(side) == 2 else np.zeros(side.shape[1])


def find_segments(start: Start) -> Iterator[Segment]:
    """Collective."""
    for axis, pair in enumerate(SIDES[: start.flood.grid.ndim]):
        for end, side in enumerate(pair):
            centres = _centres(start, axis, cells := start.share.along(axis, end))
            boundaries, holder = start.flood.segments(side), np.zeros(len(centres), int)
            for number, boundary in enumerate(boundaries):
                holder[(boundary.span[0] <= centres) & (centres <= boundary.span[1])] = number
            for number, boundary in enumerate(boundaries):
                yield Segment(start, axis, end, boundary, np.flatnonzero(holder == number), cells)

"""What a model is given: maps, which vary in space, and series, which vary in time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from distfv.grid import Box
from distfv.kernels.series import Knot, integral_to, value_at


@dataclass(frozen=True)
class Map:
    """A constant, or the values in any box of cells, NaN where there are none.

    A cell's value must not depend on the box that is asked for. `name` is for messages.
    """

    name: str
    source: float | Callable[[Box], ArrayLike]

    def __call__(self, box: Box) -> NDArray[np.float64]:
        values = self.source(box) if callable(self.source) else self.source
        return np.broadcast_to(np.asarray(values, np.float64), box.shape)


@dataclass(frozen=True, eq=False)
class Series:
    """Values that are linear between ascending times, the first 0, and then hold the last value.

    A repeated time is a jump.
    """

    times: NDArray[np.float64]
    values: NDArray[np.float64]

    @staticmethod
    def constant(value: float) -> "Series":
        return Series(np.zeros(1), np.full(1, value, np.float64))

    @staticmethod
    def between(times: ArrayLike, values: ArrayLike, end: float) -> "Series":
        """The part of a record that a run from time 0 to `end` needs."""
        t, v = np.asarray(times, np.float64), np.asarray(values, np.float64)
        first, last = np.searchsorted(t, 0, "right"), np.searchsorted(t, end) + 1
        around = slice(max(first - 1, 0), first + 1)
        initial = np.interp(0, t[around], v[around])
        return Series(np.r_[0, t[first:last]], np.r_[initial, v[first:last]])

    def transformed(self, scale: float = 1, offset: float = 0) -> "Series":
        return Series(self.times, self.values * scale + offset)

    @cached_property
    def knots(self) -> NDArray[np.float64]:
        """The table from which kernels evaluate it."""
        spans, rises = np.diff(self.times), np.diff(self.values)
        knots = np.zeros((len(Knot), len(self.times)))
        knots[Knot.TIME], knots[Knot.VALUE] = self.times, self.values
        np.divide(rises, spans, out=knots[Knot.SLOPE, :-1], where=spans > 0)
        knots[Knot.INTEGRAL, 1:] = np.cumsum(spans * (self.values[:-1] + rises / 2))
        return knots

    def interval(self, time: ArrayLike) -> Any:
        return np.searchsorted(self.times, time, "right") - 1

    def at(self, time: float) -> float:
        return float(value_at(self.knots, self.interval(time), time))

    def integral(self, time: float) -> float:
        """The integral from 0 to `time`."""
        return float(integral_to(self.knots, self.interval(time), time))

    @property
    def peaks(self) -> NDArray[np.float64]:
        """The largest value from each time to the next."""
        return np.maximum(self.values, np.r_[self.values[1:], self.values[-1]])

    @property
    def onsets(self) -> NDArray[np.float64]:
        """The times at which it rises from zero."""
        return self.times[:-1][(self.values[:-1] == 0) & (self.values[1:] > 0)]

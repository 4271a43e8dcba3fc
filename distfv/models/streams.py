"""Keeps on the device only those frames of a changing map that the present time lies between."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array
from distfv.grid import Box
from distfv.models.inputs import ChangingMap, Map


class Stream:
    """Frame k lives in row k % 2 of `frames`, or in its only row. Steps must land on `until`."""

    def __init__(
        self, source: ChangingMap, frames: Array, read: Callable[[Map], NDArray[Any]]
    ) -> None:
        self.source, self.frames, self._read = source, frames, read
        #: The weight of row 1.
        self.weight = source.through(np.arange(len(source.times)) % frames.shape[0])
        #: The number of the earlier frame.
        self.interval = -1
        self._loaded = [-1] * frames.shape[0]

    @property
    def since(self) -> float:
        return max(float(self.source.times[self.interval]), 0)

    @property
    def until(self) -> float:
        times = self.source.times
        return float(times[self.interval + 1]) if self.interval + 1 < len(times) else math.inf

    def seek(self, time: float) -> None:
        """Load the frames for the steps after a time."""
        self.load(int(np.searchsorted(self.source.times, time, "right")) - 1)

    def load(self, interval: int) -> None:
        rows, size = self.frames.shape
        for number in range(interval, min(interval + rows, len(self.source.times))):
            if self._loaded[row := number % rows] != number:
                self.frames.set(self._read(self.source.frame(number)), row * size)
                self._loaded[row] = number
        self.interval = interval

    def weights(self, time: Any) -> list[Any]:
        """Of each row, at times within the loaded interval."""
        if self.frames.shape[0] == 1:
            return [np.ones_like(time)]
        first = self.source.times[self.interval]
        later = (time - first) / (self.until - first)
        return [later, 1 - later] if self.interval % 2 else [1 - later, later]

    def cells(self, box: Box, time: Any) -> NDArray[np.float64]:
        parts = (
            w * self.frames.cells(box, row).astype(float)
            for row, w in enumerate(self.weights(time))
        )
        return np.asarray(sum(parts))

"""Keeps on the device only those frames of a changing map that the present time lies between."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array
from distfv.backends.layout import Cells
from distfv.grid import Box
from distfv.kernels.forcing import interpolate_frame
from distfv.maps import Map
from distfv.models.inputs import ChangingMap, Lattice

#: Gives a map as a field in host memory, with zero outside the domain.
Reader = Callable[[Map], NDArray[Any]]


class Stream:
    """Frame k lives in row k % 2 of `frames`, or in its only row. Steps must land on `until`."""

    def __init__(self, source: ChangingMap, frames: Array, read: Reader) -> None:
        self.source, self.frames = source, frames
        self._fill = (
            _interpolating(source.lattice, frames, read) if source.lattice else self._upload
        )
        self._read = read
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
        rows = self.frames.shape[0]
        for number in range(interval, min(interval + rows, len(self.source.times))):
            if self._loaded[row := number % rows] != number:
                self._fill(number, row)
                self._loaded[row] = number
        self.interval = interval

    def weights(self, time: Any) -> list[Any]:
        """Of each row, at times within the loaded interval."""
        if self.frames.shape[0] == 1:
            return [np.ones_like(time)]
        first = self.source.times[self.interval]
        later = (time - first) / (self.until - first)
        return [later, 1 - later] if self.interval % 2 else [1 - later, later]

    def cells(self, box: Box | Cells, time: Any) -> NDArray[np.float64]:
        parts = (
            w * self.frames.cells(box, row).astype(float)
            for row, w in enumerate(self.weights(time))
        )
        return np.asarray(sum(parts))

    def _upload(self, number: int, row: int) -> None:
        self.frames.set(self._read(self.source.frame(number)), row * self.frames.shape[1])


def _interpolating(lattice: Lattice, frames: Array, read: Reader) -> Callable[[int, int], None]:
    """The pixels get a border of zeros, in whose corner lie the cells outside the domain."""
    backend, (height, width) = frames.backend, lattice.shape
    places = backend.array(np.array([read(one.then(lambda x, _: x + 1)) for one in lattice.places]))
    pixels = backend.array(np.zeros((height + 2) * (width + 2)))
    launches = [
        backend.items(
            interpolate_frame,
            frames.shape[1],
            frames=frames,
            row=row,
            places=places,
            pixels=pixels,
            width=float(width + 2),
        )
        for row in range(frames.shape[0])
    ]

    def fill(number: int, row: int) -> None:
        pixels.set(np.pad(_without_gaps(lattice.pixels(number)), 1))
        launches[row]()

    return fill


def _without_gaps(pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Cells at the edge of the data reach one pixel beyond it, which takes its neighbours' mean."""
    if not (gaps := np.isnan(pixels)).any():
        return pixels
    both = np.pad([np.where(gaps, 0, pixels), ~gaps], ((0, 0), (1, 1), (1, 1)))
    both = both[:, :-2] + both[:, 1:-1] + both[:, 2:]
    total, count = both[..., :-2] + both[..., 1:-1] + both[..., 2:]
    return np.where(gaps, total / np.maximum(count, 1), pixels)

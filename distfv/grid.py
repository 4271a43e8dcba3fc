"""Uniform grids, and boxes of their cells.

Tuples run in axis order (x, y, z). NumPy arrays run the other way, so x is contiguous.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

AXES = "xyz"
SIDES = (("west", "east"), ("south", "north"), ("bottom", "top"))

Index = tuple[int, ...]


@dataclass(frozen=True)
class Box:
    """The cells from `lo` up to, but not including, `hi`."""

    lo: Index
    hi: Index

    @staticmethod
    def of(cell: Index) -> "Box":
        """The box of one cell."""
        return Box(cell, tuple(i + 1 for i in cell))

    @property
    def extent(self) -> Index:
        return tuple(max(b - a, 0) for a, b in zip(self.lo, self.hi, strict=True))

    @property
    def shape(self) -> Index:
        """The shape of an array that holds the box."""
        return self.extent[::-1]

    @property
    def size(self) -> int:
        return math.prod(self.extent)

    def __bool__(self) -> bool:
        return self.size > 0

    def __contains__(self, cell: Index) -> bool:
        return all(a <= i < b for a, i, b in zip(self.lo, cell, self.hi, strict=True))

    def __and__(self, other: "Box") -> "Box":
        lo = tuple(map(max, self.lo, other.lo))
        return Box(lo, tuple(map(max, lo, map(min, self.hi, other.hi))))

    def grown(self, width: int) -> "Box":
        """The box with `width` more cells on every side. An empty box stays empty."""
        if not self:
            return self
        return Box(tuple(a - width for a in self.lo), tuple(b + width for b in self.hi))

    def moved(self, by: Sequence[int]) -> "Box":
        lo, hi = (tuple(a + d for a, d in zip(end, by, strict=True)) for end in (self.lo, self.hi))
        return Box(lo, hi)

    def spanning(self, axis: int, start: int, stop: int) -> "Box":
        """The box with its range along one axis replaced."""
        lo, hi = list(self.lo), list(self.hi)
        lo[axis], hi[axis] = start, stop
        return Box(tuple(lo), tuple(hi))

    def within(self, outer: "Box") -> tuple[slice, ...]:
        """Where the box lies in an array that holds `outer`."""
        ranges = zip(self.lo, self.hi, outer.lo, strict=True)
        return tuple(slice(a - origin, b - origin) for a, b, origin in ranges)[::-1]

    def ranges(self) -> list[NDArray[np.int64]]:
        """The cell numbers along each axis, shaped to broadcast over the box."""
        return [
            np.arange(a, b, dtype=np.int64).reshape(-1, *[1] * axis)
            for axis, (a, b) in enumerate(zip(self.lo, self.hi, strict=True))
        ]

    def cell(self, position: int) -> Index:
        """The cell at a flat position in an array that holds the box."""
        local = np.unravel_index(position, self.shape)[::-1]
        return tuple(int(a + i) for a, i in zip(self.lo, local, strict=True))

    def tiles(self, extent: Sequence[int]) -> Iterator["Box"]:
        """Pieces of at most `extent` cells, in memory order."""
        starts = [range(a, b, n) for a, b, n in zip(self.lo, self.hi, extent, strict=True)]
        for corner in itertools.product(*starts[::-1]):
            lo = corner[::-1]
            yield Box(lo, tuple(a + n for a, n in zip(lo, extent, strict=True))) & self

    def slabs(self, cells: int = 1 << 19) -> Iterator["Box"]:
        """Pieces of at most `cells` cells, each contiguous in an array that holds the box."""
        extent = []
        for n in self.extent:
            extent.append(max(min(n, cells), 1))
            cells //= max(n, 1)
        return self.tiles(extent)


@dataclass(frozen=True)
class Grid:
    """Equal cells between outer edges, in metres. `crs` is WKT, where the grid is on a map."""

    bounds: tuple[tuple[float, float], ...]
    cells: Index
    crs: str | None = None

    @property
    def ndim(self) -> int:
        return len(self.cells)

    @property
    def box(self) -> Box:
        return Box((0,) * self.ndim, self.cells)

    @property
    def spacing(self) -> tuple[float, ...]:
        return tuple((b - a) / n for (a, b), n in zip(self.bounds, self.cells, strict=True))

    @property
    def cell_size(self) -> float:
        """The length, area or volume of a cell."""
        return math.prod(self.spacing)

    def centres(self, box: Box) -> list[NDArray[np.float64]]:
        """The coordinates of a box's cell centres, shaped to broadcast over it."""
        axes = zip(self.bounds, self.spacing, box.ranges(), strict=True)
        return [start + (i + 0.5) * step for (start, _), step, i in axes]

    def locate(self, point: Sequence[float]) -> Index | None:
        """The cell that holds a point, or None if the point is off the grid."""
        if not all(a <= x <= b for (a, b), x in zip(self.bounds, point, strict=True)):
            return None
        axes = zip(point, self.bounds, self.spacing, self.cells, strict=True)
        return tuple(min(int((x - start) / step), n - 1) for x, (start, _), step, n in axes)

    def describe(self, cell: Index) -> str:
        """A cell's number and position, for messages."""
        centre = self.centres(Box.of(cell))
        place = ", ".join(f"{AXES[axis]} = {x.item():.10g}" for axis, x in enumerate(centre))
        return f"cell ({', '.join(map(str, cell))}) at {place}"

    def __str__(self) -> str:
        cells = " x ".join(map(str, self.cells))
        return f"{cells} cells of {' x '.join(f'{step:.6g}' for step in self.spacing)} m"

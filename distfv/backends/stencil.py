"""A stencil bound to its arrays, over a list of boxes that may change between launches."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from distfv.backends.layout import ALIGNMENT, Layout
from distfv.codegen.printer import BOX_COLUMNS
from distfv.codegen.schedule import marching_order
from distfv.grid import Box, Index

if TYPE_CHECKING:
    from distfv.backends.base import Array, Backend, Launch

#: Many boxes at once, by (box, low or high end, axis).
Boxes = NDArray[np.int64]


@dataclass(frozen=True)
class Shape:
    """How a stencil is launched: its largest box and, on a GPU, the threads of a group."""

    width: int
    height: int
    length: int
    group: tuple[int, int] = (1, 1)

    def limit(self, ndim: int) -> Index:
        """The largest box, in axis order."""
        return (self.width, *(self.height, self.length)[3 - ndim :])


#: Added to the first and last cell of a box, it gives its ends.
INCLUSIVE = np.array([[0], [1]])


def as_boxes(boxes: Iterable[Box], ndim: int) -> Boxes:
    return np.array([(box.lo, box.hi) for box in boxes], np.int64).reshape(-1, 2, ndim)


def clipped(boxes: Boxes, to: Box) -> Boxes:
    """The parts of some boxes that lie in another."""
    parts = np.clip(boxes, to.lo, np.maximum(to.lo, to.hi))
    return parts[(parts[:, 1] > parts[:, 0]).all(axis=1)]


def peeled(boxes: Boxes, margins: ArrayLike) -> tuple[Boxes, Boxes]:
    """Some boxes without margins, which broadcast to them, and what is taken off each in turn.

    Any may be empty.
    """
    inner, rims = boxes.copy(), list[Boxes]()
    for axis in reversed(range(boxes.shape[-1])):
        (lo, hi), (low, high) = (
            inner[..., axis].T,
            np.broadcast_to(margins, boxes.shape)[..., axis].T,
        )
        first = np.minimum(lo + low, hi)
        last, below, above = np.maximum(hi - high, first), inner.copy(), inner.copy()
        below[:, 1, axis], above[:, 0, axis] = first, last
        inner[..., axis], rims = np.column_stack([first, last]), [*rims, below, above]
    return inner, np.stack(rims, axis=1).reshape(-1, *boxes.shape[1:])


def rectangles(tiles: NDArray[np.int64]) -> NDArray[np.intp]:
    """Covers tiles, given by (tile, axis) in memory order, with runs along x, joined where they
    repeat along the last axis. Returns the numbers of each rectangle's first and last tile.
    """
    if not len(tiles):
        return np.zeros((0, 2), np.intp)
    unit = np.eye(tiles.shape[1], dtype=int)
    breaks = (np.diff(tiles, axis=0) != unit[0]).any(axis=1)
    runs = np.column_stack(
        [np.flatnonzero(np.r_[True, breaks]), np.flatnonzero(np.r_[breaks, True])]
    )
    if len(unit) == 1:
        return runs
    first, last = tiles[runs.T]
    runs = runs[np.lexsort((first[:, -1], last[:, 0], *first[:, :-1].T))]
    breaks = (np.diff(tiles[runs], axis=0) != unit[-1]).any(axis=(1, 2))
    return np.column_stack([runs[np.r_[True, breaks], 0], runs[np.r_[breaks, True], 1]])


def split(boxes: Boxes, limit: Index) -> tuple[Boxes, NDArray[np.int64]]:
    """Nearly equal pieces no larger than `limit`, in order, and where each box's pieces start."""
    starts = np.arange(len(boxes))
    for axis, most in reversed(list(enumerate(limit))):
        extents = boxes[:, 1, axis] - boxes[:, 0, axis]
        size = -(-extents // -(-extents // most))
        if axis == 0:
            size = np.minimum(-(-size // ALIGNMENT) * ALIGNMENT, most)
        counts = -(-extents // size)
        firsts = counts.cumsum() - counts
        boxes, size, starts = np.repeat(boxes, counts, axis=0), size.repeat(counts), firsts[starts]
        boxes[:, 0, axis] += (np.arange(len(boxes)) - firsts.repeat(counts)) * size
        boxes[:, 1, axis] = np.minimum(boxes[:, 1, axis], boxes[:, 0, axis] + size)
    return boxes, starts


class Stencil:
    """Calling it queues the kernel. `bind` makes a launch from a count, boxes and partials."""

    def __init__(
        self,
        backend: "Backend",
        layout: Layout,
        shape: Shape,
        reductions: int,
        bind: Callable[[int, "Array", "Array"], "Launch"],
    ) -> None:
        self.shape = shape
        self._backend = backend
        self._layout = layout
        self._reductions = reductions
        self._bind = bind
        self._capacity = self._count = 0

    def __call__(self) -> None:
        if self._count:
            self._launch()

    def over(self, box: Box) -> "Launch":
        """A launch of the same kernel on other cells."""
        other = Stencil(self._backend, self._layout, self.shape, self._reductions, self._bind)
        other.set_boxes(as_boxes([box], len(box.lo)))
        return other._launch if other._count else other

    def set_boxes(self, boxes: Boxes) -> None:
        """Device memory is allocated only when the list outgrows all earlier ones."""
        layout = self._layout
        boxes, self._starts = split(
            clipped(boxes, layout.box), self.shape.limit(len(layout.box.lo))
        )
        self._count = len(boxes)
        if self._count > self._capacity:
            self._capacity = 2 * self._count
            self._table = self._backend.array(np.zeros(self._capacity * len(BOX_COLUMNS), np.int64))
            self._partials = self._backend.array(
                np.zeros(self._capacity * max(self._reductions, 1))
            )
        if self._count:
            extents = marching_order(
                tuple((boxes[:, 1] - boxes[:, 0]).T), np.ones(self._count, np.int64)
            )
            lines = layout.lines(boxes[:, 0].T)
            self._table.set(np.column_stack([layout.index([*boxes[:, 0].T]), *extents, lines]))
            self._launch = self._bind(self._count, self._table, self._partials)

    def maxima(self) -> NDArray[np.float64]:
        """The latest launch's first reduction, which must be a maximum, for each box alone."""
        if not self._count:
            return np.zeros(0)
        return np.maximum.reduceat(self._backend.read(self._partials, 0, self._count), self._starts)

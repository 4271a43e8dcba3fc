"""One rank's part of a grid."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distfv.backends.layout import Cells, Layout
from distfv.grid import Box, Grid, Index
from distfv.parallel.share import Share
from distfv.parallel.world import World


@dataclass(frozen=True)
class Subdomain(Share):
    """`windows` holds the box of every rank; this rank stores its own and `ghost` layers more."""

    grid: Grid
    periodic: tuple[bool, ...]
    world: World
    windows: Sequence[Box]
    ghost: int

    @property
    def box(self) -> Box:
        return self.windows[self.world.rank]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.box, self.ghost)

    @cached_property
    def patches(self) -> Sequence[tuple[Box, Box]]:
        return [(self.box, self.box)] if self.box else []

    @property
    def total(self) -> int:
        return self.grid.box.size

    @cached_property
    def images(self) -> list[Index]:
        """The shifts by which periodic copies of the grid come within reach of its ghost cells."""
        reach = [
            -(-self.ghost // n) * p for n, p in zip(self.grid.cells, self.periodic, strict=True)
        ]
        steps = [range(-m * n, m * n + 1, n) for m, n in zip(reach, self.grid.cells, strict=True)]
        return list(itertools.product(*steps))

    def holds(self, cells: Cells) -> NDArray[np.bool_]:
        return self.box.holds(cells)

    def places(self, cells: Cells) -> Cells:
        return self.layout.index(cells)

    def cells(self, places: Cells) -> Cells:
        return np.array(self.layout.cells(places))

    def numbers(self, places: Cells) -> Cells:
        return np.ravel_multi_index(self.layout.cells(places)[::-1], self.grid.box.shape)

    def copies(self, cells: Cells) -> tuple[Cells, Cells]:
        images = cells[:, None] + np.transpose(self.images)[..., None]
        is_stored = self.layout.padded.holds(images)
        return np.nonzero(is_stored)[1], self.places(images[:, is_stored])

    def along(self, axis: int, end: int) -> Cells:
        edge = self.grid.edge(self.grid.sides[2 * axis + end])
        return np.reshape(np.broadcast_arrays(*edge.ranges()), (self.grid.ndim, -1))

    def behind(self, axis: int, end: int, cells: Cells) -> Cells:
        if self.grid.ndim != 2:
            return np.zeros_like(cells[0])
        numbers, n = cells[1 - axis], self.grid.cells[1 - axis]
        return numbers % n if self.periodic[1 - axis] else np.clip(numbers, 0, n - 1)

    def rows(self) -> Cells:
        return self.layout.padded.ranges()[-1].ravel()

    def parts(self) -> Iterator[tuple[Box, Box]]:
        for image in self.images:
            for slab in (self.layout.padded & self.grid.box.moved(image)).slabs():
                yield slab.moved([-d for d in image]), slab

    def whole(self, mine: NDArray[Any]) -> NDArray[Any]:
        """Collective: on every rank, the whole grid's values from those in each rank's box."""
        whole = np.empty((*mine.shape[: -self.grid.ndim], *self.grid.box.shape), mine.dtype)
        for box, part in zip(self.windows, self.world.everyones(mine), strict=True):
            window: Any = (..., *box.within(self.grid.box))
            whole[window] = part
        return whole

    def collect(
        self,
        read: Callable[[Box], NDArray[Any]],
        dtype: DTypeLike,
        write: Callable[[Box, NDArray[Any]], None],
        box: Box,
    ) -> None:
        """Pass a box of a distributed field to `write` on the first rank, slab by slab."""
        with self.world.together():
            slabs = self._slabs(read, dtype, box)
            try:
                for slab, values in slabs:
                    write(slab, values)
            finally:
                for _ in slabs:  # if writing fails, the other ranks must still finish sending
                    pass

    def _slabs(
        self, read: Callable[[Box], NDArray[Any]], dtype: DTypeLike, box: Box
    ) -> Iterator[tuple[Box, NDArray[Any]]]:
        world = self.world
        for slab in box.slabs():
            mine = slab & self.box
            if not world.is_root:
                if mine:
                    world.wait([world.comm.Isend(np.ascontiguousarray(read(mine), dtype), 0)])
                continue
            values = np.empty(slab.shape, dtype)
            for rank, window in enumerate(self.windows):
                if (part := slab & window) and rank:
                    received = np.empty(part.shape, dtype)
                    world.wait([world.comm.Irecv(received, rank)])
                    values[part.within(slab)] = received
                elif part:
                    values[part.within(slab)] = read(part)
            yield slab, values

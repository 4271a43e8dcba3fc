"""One rank's part of a grid."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distfv.backends.layout import Layout
from distfv.grid import Box, Grid, Index
from distfv.parallel.world import World


@dataclass(frozen=True)
class Subdomain:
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
    def images(self) -> list[Index]:
        """The shifts by which periodic copies of the grid come within reach of its ghost cells."""
        reach = [
            -(-self.ghost // n) * p for n, p in zip(self.grid.cells, self.periodic, strict=True)
        ]
        steps = [range(-m * n, m * n + 1, n) for m, n in zip(reach, self.grid.cells, strict=True)]
        return list(itertools.product(*steps))

    def numbers(self, places: NDArray[np.int64]) -> NDArray[np.intp]:
        """The flat numbers in the whole grid of the cells at some places in the layout."""
        return np.ravel_multi_index(self.layout.cells(places)[::-1], self.grid.box.shape)

    def owned(self, cells: Iterable[Index]) -> tuple[list[int], list[int]]:
        """The numbers of those of some cells that are this rank's, and their places."""
        mine = {k: self.layout.index(cell) for k, cell in enumerate(cells) if cell in self.box}
        return [*mine], [*mine.values()]

    def places(self, cell: Index) -> list[int]:
        """Where this rank stores a cell of the grid, as its own or as a ghost."""
        copies = (Box.of(cell).moved(image).lo for image in self.images)
        return [self.layout.index(copy) for copy in copies if copy in self.layout.padded]

    def parts(self) -> Iterator[tuple[Box, Box]]:
        """Slabs of the grid that this rank stores, each with the place where it stores it."""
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

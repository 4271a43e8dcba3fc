"""The volume ledger. Its totals are the same on any number of ranks."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Backend, Launch, nothing
from distfv.kernels.shallow_water import Kind
from distfv.kernels.totals import GRAINS, book_crossings, count_water, exact_parts
from distfv.models.shallow_water.sources import Sources
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import Stepper


@dataclass(frozen=True)
class Volume:
    """In m3, or m2 on a 1-D grid. `inflow` includes what has entered through the sides."""

    initial: float
    final: float
    rain: float
    inflow: float
    outflow: float
    infiltration: float = 0.0

    @property
    def error(self) -> float:
        """The water that is unaccounted for, as a share of all that there has been."""
        supplied = math.fsum([self.initial, self.rain, self.inflow])
        missing = supplied - self.outflow - self.infiltration - self.final
        return abs(missing) / supplied if supplied else abs(missing)


def mark_edges(start: Start) -> NDArray[np.int64]:
    """Mark the cells that exchange water with the outside, and return their places."""
    layout, found = start.subdomain.layout, [np.zeros(0, np.int64)]
    last_exit = Kind.NODATA if start.flood.nodata == "outflow" else Kind.BEYOND
    for slab in start.subdomain.box.slabs():
        around = slab.grown(1)
        kind = layout.view(start.kind, around)
        is_exit = (kind >= Kind.BEYOND) & (kind <= last_exit)
        if not is_exit.any():
            continue
        beside = np.zeros(slab.shape, bool)
        for step in np.eye(len(slab.lo), dtype=int):
            for sign in (-1, 1):
                beside |= is_exit[slab.moved((sign * step).tolist()).within(around)]
        beside &= kind[slab.within(around)] == Kind.INNER
        found.append(layout.indices(slab)[beside.ravel()])
    edges = np.concatenate(found)
    start.kind[edges] = Kind.EDGE
    return edges


class Ledger:
    """Counts the water in the domain and books what crosses its edge.

    Rain and inflows are booked from their series, not from the kernels, so the balance checks
    the kernels. Building one, and `balance`, are collective.
    """

    def __init__(
        self,
        start: Start,
        sources: Sources,
        edges: NDArray[np.int64],
        backend: Backend,
        stepper: Stepper,
        buffers: list[Array],
        crossed: Array | None,
    ) -> None:
        self._sources, self._stepper = sources, stepper
        #: The number in the whole grid of each of this rank's edge cells.
        self.edge_numbers = start.subdomain.numbers(edges)
        self._world, self._cell_size = start.subdomain.world, start.flood.grid.cell_size
        with self._world.together():
            self._totals = backend.array(np.zeros(len(GRAINS) + 1))
            #: The depth that has entered (row 0) and left (row 1) through each edge cell.
            self.books = backend.array(np.zeros((2, len(edges))))
            self._count = [
                backend.stencil(
                    count_water,
                    [start.subdomain.box],
                    "float64",
                    state=state,
                    wet_depth=start.flood.wet_depth,
                    totals=self._totals,
                )
                for state in buffers
            ]
            #: The launch that books the latest step.
            self.book: Launch = nothing
            if crossed is not None:
                self.book = backend.items(
                    book_crossings,
                    len(edges),
                    crossed=crossed,
                    cells=backend.array(edges),
                    books=self.books,
                )
        self.initial = self._measure()[0]

    def balance(self) -> tuple[Volume, int]:
        """The ledger so far, and the number of wet cells."""
        held, entered, left, wet = self._measure()
        time = self._stepper.time
        inflow = entered + self._sources.discharged(time)
        return Volume(self.initial, held, self._sources.rained(time), inflow, left), wet

    def _measure(self) -> tuple[float, float, float, int]:
        self._totals.set(np.zeros(self._totals.shape))
        self._count[self._stepper.steps % 2]()
        *depths, wet = self._totals.get()
        with np.errstate(invalid="ignore", over="ignore"):  # a failed run's state is not finite
            booked = [[part.sum() for part in exact_parts(row)] for row in self.books.get()]
            everyones = self._world.everyones(([depths, *booked], wet))
            parts = np.sum([parts for parts, _ in everyones], axis=0)
            held, entered, left = parts[:, ::-1].sum(axis=1) * self._cell_size
        return float(held), float(entered), float(left), int(sum(wet for _, wet in everyones))

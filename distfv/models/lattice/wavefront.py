"""Several steps in one pass over a CPU's memory.

A slab of planes takes a step as soon as its neighbours have taken the one before, while all are
still in the cache:

    step 3      . . # o o o o          # now     o done
    step 2      . # o o o o o   <- the front moves this way
    step 1      # o o o o o o

Planes near a seam wait for the exchange, and catch up afterwards. No bit of a result changes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from distfv.backends.base import Launch, nothing

#: From a parity and a range of planes to the launches for them.
Work = Callable[[int, int, int], Sequence[Launch]]

#: The fewest cells that repay a launch for each thread, and the most steps that repay the cache.
_SLAB_CELLS, _MOST_STEPS = 24_000, 8


@dataclass(frozen=True)
class Planes:
    """From `lo` to `hi`. `seams` says whether each end receives from an exchange.

    Boundaries run `lead` planes ahead, if they read populations that a neighbour's step overwrites.
    """

    lo: int
    hi: int
    seams: tuple[bool, bool]
    lead: int
    cells: int
    bytes: int


class Wavefront:
    """`depth` is the number of steps in a pass. It is 0 if the whole box fits the cache anyway."""

    def __init__(
        self,
        planes: Planes,
        cache_bytes: int,
        threads: int,
        exchanges: Sequence[Sequence[Launch]],
        boundaries: Work,
        update: Work,
    ) -> None:
        self._planes, self._exchanges = planes, exchanges
        self._boundaries, self._update = cache(boundaries), cache(update)
        self._thickness, self._skew = -(-_SLAB_CELLS * threads // planes.cells), 1 + planes.lead
        count, room = planes.hi - planes.lo, cache_bytes // planes.bytes
        depth = min((room - self._thickness - 1) // self._skew + 1, _MOST_STEPS)
        depth = min(depth, count // (4 * self._skew) + 1) if any(planes.seams) else depth
        self.depth = 0 if count <= max(room, self._thickness) else max(depth, 1)
        self._pass = cache(lambda *key: [x for x in self._launches(*key) if x is not nothing])
        for parity in (0, 1) if self.depth else ():
            self._pass(parity, self.depth)

    def run(self, first: int, count: int) -> None:
        for step in range(first, first + count, self.depth):
            for launch in self._pass(step % 2, min(self.depth, first + count - step)):
                launch()

    def _launches(self, parity: int, depth: int) -> Iterator[Launch]:
        planes, skew, lead = self._planes, self._skew, self._planes.lead

        def reach(step: int, more: int) -> tuple[int, int]:
            """The planes that can take a step, or with `more` have their boundaries, unaided."""
            lost = max(step * skew - more, 0)
            return planes.lo + lost * planes.seams[0], planes.hi - lost * planes.seams[1]

        yield from self._exchanges[parity]
        for front in range(planes.lo - lead, planes.hi + (depth - 1) * skew, self._thickness):
            for step in range(depth):
                for work, ahead in ((self._boundaries, lead), (self._update, 0)):
                    (lo, hi), first = reach(step, ahead), front - step * skew + ahead
                    if (lo := max(lo, first)) < (hi := min(hi, first + self._thickness)):
                        yield from work((parity + step) % 2, lo, hi)
        for step in range(1, depth):
            yield from self._exchanges[(parity + step) % 2]
            for work, ahead in ((self._boundaries, lead), (self._update, 0)):
                lo, hi = reach(step, ahead)
                for rim in ((planes.lo, lo), (hi, planes.hi)):
                    yield from work((parity + step) % 2, *rim) if rim[0] < rim[1] else ()

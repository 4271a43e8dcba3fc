"""Unknowns that lie on no grid. Each has one owner, and other ranks may keep it as a ghost.

The halo plan brings each ghost its owner's value. Its transpose takes what a rank has added to its
ghosts back to their owners, who add the parts in the order of the ranks, so that runs repeat.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Guard, Launch
from distfv.backends.layout import Layout
from distfv.grid import Box, Grid
from distfv.kernels.linalg.vectors import clear
from distfv.linalg.space import Space
from distfv.linalg.sparse import SparseMatrix
from distfv.parallel.exchange import Plan, bind_exchange
from distfv.parallel.subdomain import Subdomain
from distfv.parallel.transports import Transport
from distfv.parallel.world import World

Integers = NDArray[np.integer[Any]]

#: Vectors are laid out in rows of this many entries, with no gaps, so that stencils can share them
#: out. Node 0 is at `FIRST`. Place 0 is no node's: it takes what padding adds, which is zero.
_WIDTH = 1008
FIRST: int = Layout(Box((0, 0), (_WIDTH, 1)), 0).index((0, 0))


class Nodes:
    """A rank's nodes: those that it owns, and then its `ghosts`. Every method is collective.

    Over all ranks, nodes are numbered in the order of their owners. `ghosts` has such numbers,
    ascending.
    """

    def __init__(self, world: World, owned: int, ghosts: Integers) -> None:
        self.world, self.owned, self.count = world, owned, owned + len(ghosts)
        self.starts = starts = np.cumsum([0, *world.everyones(owned)])
        self.total, self.ghosts = int(starts[-1]), ghosts
        ends = np.searchsorted(ghosts, starts).tolist()
        #: For each rank, the ghosts here that it owns, and the nodes here that it keeps as ghosts.
        self.borrowed = [slice(owned + a, owned + b) for a, b in pairwise(ends)]
        asked = world.swapped(np.split(ghosts, ends[1:-1]))
        self.lent = [numbers - starts[world.rank] for numbers in asked]

    @cached_property
    def numbers(self) -> Integers:
        return np.r_[self.starts[self.world.rank] + np.arange(self.owned), self.ghosts]

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each owned node to one for each of this rank's."""
        return np.concatenate([values, *self.world.swapped([values[x] for x in self.lent])])

    def summed(self, values: NDArray[Any]) -> NDArray[Any]:
        """The transpose of that."""
        sums, parts = values[: self.owned].copy(), [values[x] for x in self.borrowed]
        for nodes, part in zip(self.lent, self.world.swapped(parts), strict=True):
            sums[nodes] += part
        return sums


def first_come(labels: Integers) -> tuple[Integers, NDArray[np.int32]]:
    """The distinct labels in the order in which they appear, and each one's place among those."""
    flat, known = labels.ravel(), None
    low, high = (int(flat.min()), int(flat.max())) if flat.size else (0, 0)
    if high - low > 16 * flat.size:
        known, flat = np.unique(flat, return_inverse=True)
        low, high = 0, len(known)
    flat, turns = flat - low if low else flat, np.arange(flat.size, dtype=np.int32)
    table = np.empty(high - low + 1, np.int32)
    table[flat[::-1]] = turns[::-1]  # of several values for one place, the last is kept
    distinct = flat[table[flat] == turns]
    table[distinct] = turns[: len(distinct)]
    found = distinct + low if known is None else known[distinct]
    return found, table[flat].reshape(labels.shape)


def share_out(world: World, labels: Integers) -> tuple[Nodes, Integers]:
    """Collective: the nodes with this rank's distinct labels, and which label each has.

    The lowest rank with a label owns its node. Ranks learn of each other from the one that keeps
    the label's range, so that none needs to see all the labels.
    """
    if world.size == 1:
        return Nodes(world, len(labels), np.zeros(0, np.int64)), np.arange(len(labels))
    order = np.argsort(labels)
    ascending, most = labels[order], max(world.everyones(int(labels.max(initial=0))))
    cuts = np.searchsorted(ascending, np.arange(1, world.size) * (most // world.size + 1))
    lists = world.swapped(np.split(ascending, cuts))
    ends = np.cumsum([len(one) for one in lists])[:-1]
    places = first_come(np.concatenate(lists))[1]
    # Lists come in the order of the ranks, so an entry is its label's first if its place is new.
    is_first = np.diff(np.maximum.accumulate(np.r_[-1, places])) > 0
    is_owned = np.empty(len(labels), bool)
    is_owned[order] = np.concatenate(world.swapped(np.split(is_first, ends)))

    start = sum(world.everyones(int(is_owned.sum()))[: world.rank])
    numbers = start - 1 + np.cumsum(is_owned)
    told = world.swapped(np.split(numbers[order], cuts))
    numbers[order] = np.concatenate(
        world.swapped(np.split(np.concatenate(told)[is_first][places], ends))
    )
    ghosts = np.flatnonzero(~is_owned)
    ghosts = ghosts[np.argsort(numbers[ghosts])]
    nodes = Nodes(world, len(labels) - len(ghosts), numbers[ghosts])
    return nodes, np.r_[np.flatnonzero(is_owned), ghosts]


class NodeSpace(Space):
    """Vectors hold the nodes, and then room for what other ranks add. Stencils see those owned."""

    def __init__(
        self, nodes: Nodes, transport: Transport, real: str, rows: int = 1, graphs: bool = True
    ) -> None:
        world, lent = nodes.world, np.concatenate(nodes.lent)
        grid = Grid(((0, 1), (0, 1)), (_WIDTH, (nodes.count + len(lent)) // _WIDTH + 1))
        alone = Subdomain(grid, (False, False), world, [grid.box] * world.size, 0)
        super().__init__(alone, transport, real, rows, graphs)
        self.nodes, (whole, rest) = nodes, divmod(nodes.owned, _WIDTH)
        self._owned = [Box((0, 0), (_WIDTH, whole)), Box((0, whole), (rest, whole + 1))]

        sends, receives, inbox, end = {}, {}, {}, FIRST + nodes.count
        for peer, (mine, theirs) in enumerate(zip(nodes.lent, nodes.borrowed, strict=True)):
            if len(mine) or theirs.stop > theirs.start:
                places = FIRST + mine, FIRST + np.r_[theirs], np.arange(end, end := end + len(mine))
                # No message is empty.
                sends[peer], receives[peer], inbox[peer] = (
                    x if len(x) else np.zeros(1, np.int64) for x in places
                )
        self._plans[1], self._transposed = Plan(sends, receives), Plan(receives, inbox)
        self._adding = SparseMatrix.of_sums(
            self.backend, FIRST + lent, FIRST + nodes.count + np.arange(len(lent))
        )
        self._bound: dict[tuple[Array, bool], tuple[list[Launch], list[Launch]]] = {}

    def stencil(
        self, function: Callable[..., None], guard: Guard | None = None, /, **named: Any
    ) -> Launch:
        return self.backend.stencil(function, self._owned, self.real, guard, **named)

    def clearing(self, vector: Array, guard: Guard | None) -> Launch:
        """Of the ghosts too."""
        return super().stencil(clear, guard, target=vector)

    def halo(self, vector: Array) -> tuple[list[Launch], list[Launch]]:
        """The launches that start filling the ghosts, and those that finish."""
        return self._exchange(vector, False)

    def returning(self, vector: Array, guard: Guard | None) -> tuple[list[Launch], list[Launch]]:
        """The same for adding the ghosts to their owners."""
        starting, finishing = self._exchange(vector, True)
        return starting, [*finishing, self._adding.bind(vector, vector, guard, adds=True)]

    def holding(self, values: Sequence[NDArray[Any]] | NDArray[Any]) -> Array:
        """A vector with these rows for its first nodes."""
        host = self.layout.zeros(self.real, len(values))
        for row, some in zip(host, values, strict=True):
            row[FIRST : FIRST + len(some)] = some
        return self.backend.array(host, self.layout)

    def put(self, vector: Array, values: NDArray[Any]) -> None:
        """By (row, owned node)."""
        for row, some in enumerate(values):
            vector.set(some, row * vector.shape[1] + FIRST)

    def take(self, vector: Array) -> NDArray[np.float64]:
        """The same way round."""
        starts = FIRST + vector.shape[1] * np.arange(vector.shape[0])
        rows = [self.backend.read(vector, k, k + self.nodes.owned) for k in starts.tolist()]
        return np.array(rows, np.float64)

    def _exchange(self, vector: Array, is_back: bool) -> tuple[list[Launch], list[Launch]]:
        if (vector, is_back) not in self._bound:
            plan = self._transposed if is_back else self._plans[1]
            self._bound[vector, is_back] = bind_exchange(plan, vector, self.transport)
        return self._bound[vector, is_back]

"""The launches that give a lattice's fluid what it receives from sides and bodies."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from distfv.backends.base import Array, Launch
from distfv.kernels.lattice import boundaries as kernels
from distfv.kernels.lattice.collision import Collision
from distfv.kernels.lattice.streaming import macroscopic
from distfv.models.lattice.links import Table
from distfv.models.lattice.populations import Populations
from distfv.models.lattice.problem import SOUND
from distfv.models.lattice.start import Start
from distfv.models.totals import Tally
from distfv.parallel.exchange import bind_exchange
from distfv.parallel.transports import Transport


class Boundaries:
    """Lists are by parity. Building one is collective."""

    def __init__(self, start: Start, f: Array, transport: Transport) -> None:
        self._grid, self._subdomain, self._backend = start.problem.grid, start.subdomain, f.backend
        self._box, self._layout, links = start.subdomain.box, start.subdomain.layout, start.links
        strides = tuple(map(float, self._layout.strides[:-1]))
        self.cells = [kernels.Cells(start.problem.lattice, x, f, strides) for x in (0, 1)]
        flat = replace(f, shape=(1, f.shape[0] * f.shape[1]), layout=None)
        self.exchanges = [[*chain(*bind_exchange(plan, flat, transport))] for plan in start.plans]
        #: In order: where each plane's items start, and what binds a range of them.
        self._rules: list[tuple[list[int], list[Callable[[int, int], Launch]]]] = []
        for table in filter(None, (start.wraps, links.sides)):
            self._add_links(table, flat, start.units.speed)
        self._wraps = self._rules[: bool(start.wraps)]
        self._outlets = {name: table.cells for name, table in links.outlets.items()}
        self.tallies = {name: self._add_outlet(name, x) for name, x in links.outlets.items()}
        if bodies := links.bodies:
            places, gaps = map(f.backend.array, (bodies.cells, bodies.columns[0]))
            self.surface = {"places": places, "gaps": gaps}
            self._add(bodies, kernels.bounce, "cells", self.cells, **self.surface)
        is_mirrored = "slip" in start.problem.flow.kinds.values()
        #: Whether any rule reads what is on its way to another cell of the fluid.
        self.reads_ahead = bool(links.outlets or bodies or is_mirrored)

    def expect(self, populations: Populations) -> None:
        """Take the speeds at the open sides to be the usual ones."""
        grid, lattice = self._grid, populations.lattice
        for name, cells in self._outlets.items():
            if len(cells):
                (axis, sign), edge = grid.facing(name), grid.edge(name) & self._box
                leaving = [populations.cells(edge, k) for k in range(len(lattice.velocities))]
                u = macroscopic(Collision(lattice, "", 0), leaving)[axis].ravel()
                self.tallies[name].books.set(
                    sign * u[np.searchsorted(self._layout.indices(edge), cells)]
                )

    def launches(self, parity: int, lo: int, hi: int) -> list[Launch]:
        """For the planes from `lo` to `hi` along the last axis, after the exchange."""
        first = self._box.lo[-1]
        return [
            bind[parity](starts[lo - first], starts[hi - first]) for starts, bind in self._rules
        ]

    def arrivals(self, parity: int) -> list[Launch]:
        """Those that bring what other fluid has sent. They may be repeated."""
        return [
            *self.exchanges[parity],
            *(bind[parity](0, starts[-1]) for starts, bind in self._wraps),
        ]

    def _add_links(self, table: Table, flat: Array, speed: float) -> None:
        (pairs, *pushes), array = table.columns, self._backend.array
        push = array(pushes[0] / speed) if np.any(pushes) else None
        self._add(table, kernels.follow_links, "places", map(array, pairs), f=flat, pushes=push)

    def _add_outlet(self, name: str, table: Table) -> Tally:
        """It forgets a speed in the time that sound takes to cross the grid."""
        axis, sign = self._grid.facing(name)
        usual = self._backend.array(np.zeros((2, len(table.cells))))
        if len(table.cells):
            named = {"axis": axis, "sign": sign, "forgetting": SOUND / self._grid.cells[axis]}
            copied = self._backend.array(table.columns[0])
            self._add(
                table, kernels.let_out, "cells", self.cells, table=copied, usual=usual, **named
            )
        return Tally(usual, self._subdomain.numbers(table.cells))

    def _add(
        self,
        items: Table,
        rule: Callable[..., None],
        key: str,
        each: Iterable[Any],
        /,
        **named: Any,
    ) -> None:
        """`each` has the argument `key` for each parity."""
        planes = np.arange(self._box.lo[-1], self._box.hi[-1] + 1)
        starts = np.searchsorted(items.cells, self._layout.index([*self._box.lo[:-1], planes]))
        binders = [self._backend.ranges(rule, **{key: x}, **named) for x in each]
        self._rules.append((starts.tolist(), binders))

"""The launches that give a lattice's fluid what it receives from sides and bodies."""

from collections.abc import Callable
from dataclasses import replace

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
        backend, subdomain, links, grid = (
            f.backend,
            start.subdomain,
            start.links,
            start.problem.grid,
        )
        self._box, self._layout = subdomain.box, subdomain.layout
        strides = tuple(map(float, self._layout.strides[:-1]))
        self.cells = [kernels.Cells(start.problem.lattice, x, f, strides) for x in (0, 1)]
        flat = replace(f, shape=(1, f.shape[0] * f.shape[1]), layout=None)
        self.exchanges = [
            [x for half in bind_exchange(plan, flat, transport) for x in half]
            for plan in start.plans
        ]
        #: In order: where each plane's items start, and what binds a range of them.
        self._rules: list[tuple[list[int], list[Callable[[int, int], Launch]]]] = []
        for table in (start.wraps, links.sides):
            if table:
                pairs, *pushes = table.columns
                push = backend.array(pushes[0] / start.units.speed) if np.any(pushes) else None
                named = {"f": flat, "pushes": push}
                self._add(
                    table,
                    [
                        backend.ranges(kernels.follow_links, places=backend.array(x), **named)
                        for x in pairs
                    ],
                )
        self._wraps = self._rules[: bool(start.wraps)]
        self.tallies, self._grid = dict[str, Tally](), grid
        self._outlets = {name: table.cells for name, table in links.outlets.items()}
        for name, table in links.outlets.items():
            usual, (axis, sign) = backend.array(np.zeros((2, len(table.cells)))), grid.facing(name)
            self.tallies[name] = Tally(usual, subdomain.numbers(table.cells))
            if len(table.cells):
                # It forgets in the time that sound takes to cross the grid.
                given = {
                    "usual": usual,
                    "forgetting": SOUND / grid.cells[axis],
                    "axis": axis,
                    "sign": sign,
                }
                copied = backend.array(table.columns[0])
                self._add(
                    table,
                    [
                        backend.ranges(kernels.let_out, cells=x, table=copied, **given)
                        for x in self.cells
                    ],
                )
        if bodies := links.bodies:
            self.surface = {
                "places": backend.array(bodies.cells),
                "gaps": backend.array(bodies.columns[0]),
            }
            self._add(
                bodies,
                [backend.ranges(kernels.bounce, cells=x, **self.surface) for x in self.cells],
            )
        is_mirrored = any(side.type == "slip" for side in start.problem.flow.sides.values())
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

    def _add(self, table: Table, binders: list[Callable[[int, int], Launch]]) -> None:
        planes = np.arange(self._box.lo[-1], self._box.hi[-1] + 1)
        starts = np.searchsorted(table.cells, self._layout.index([*self._box.lo[:-1], planes]))
        self._rules.append((starts.tolist(), binders))

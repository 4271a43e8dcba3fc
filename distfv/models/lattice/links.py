"""The links that enter one rank's fluid from beyond it, as tables in the order of their cells.

A link is a cell with the velocity along which it receives. Cells are places in the layout.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.grid import SIDES, Box
from distfv.kernels.lattice.derivation import Key, Lattice
from distfv.models.flow import COMPONENTS, Flow
from distfv.models.lattice.populations import places
from distfv.models.nodes import Nodes, Surfaces

Numbers = NDArray[np.int64]


@dataclass
class Table:
    """Arrays with a last axis that runs over `cells`."""

    cells: NDArray[Any]
    columns: list[NDArray[Any]]

    @staticmethod
    def joined(parts: list[tuple[NDArray[Any], ...]]) -> "Table | None":
        """From parts that each begin with their cells. It empties the list, to save memory."""
        if not sum(len(part[0]) for part in parts):
            return None
        arrays = [np.concatenate(some, axis=-1) for some in zip(*parts, strict=True)]
        parts.clear()
        order = np.argsort(arrays[0], kind="stable")
        cells, *columns = (arrays.pop(0).take(order, -1) for _ in range(len(arrays)))
        return Table(cells, columns)


class Links:
    """Sides lie half a cell from the centres. Pushes are in metres a second."""

    def __init__(
        self, flow: Flow, lattice: Lattice, nodes: Nodes, surfaces: Surfaces | None
    ) -> None:
        self._flow, self._lattice, self._nodes, self._grid = flow, lattice, nodes, flow.grid
        self._layout, self._surfaces = nodes.layout, surfaces
        #: Populations from outside this rank's box: who needs each, its cell, and its velocity.
        self.wanted: list[tuple[Numbers, Numbers, Numbers]] = []
        self._bounced: list[tuple[NDArray[Any], ...]] = []
        self._outlets = {name: self._fluid(self._grid.edge(name)) for name in flow.open_sides}
        self._copied = {name: list[Numbers]() for name in flow.open_sides}
        for k, c in enumerate(lattice.velocities):
            for name, cells in self._outlets.items():
                axis, sign = self._grid.facing(name)
                self._copied[name] += [np.full_like(cells, -1)] * (c[axis] == -sign)
            for box, crossed in self._entries(c):
                self._add(k, box, crossed)
        #: The places of each link's target and source by parity, and its push.
        self.sides = Table.joined(self._bounced)
        #: For each open side, its cells and those that they copy.
        self.outlets = {
            name: Table(cells, [np.array([cells, *self._copied[name]])])
            for name, cells in self._outlets.items()
        }
        #: By velocity, the share of each link before the surface, and the number of its body.
        self.bodies = self._bodies(surfaces) if surfaces else None

    def _entries(self, c: Key) -> Iterator[tuple[Box, list[str]]]:
        """The boxes of cells that receive from outside along `c`, and the sides crossed."""
        box, choices = self._layout.box, []
        for axis, (step, lo, hi) in enumerate(zip(c, box.lo, box.hi, strict=True)):
            first = lo if step > 0 else hi - 1
            is_side = not self._flow.periodic[axis] and first - step in (-1, self._grid.cells[axis])
            edge = (first, first + 1, [SIDES[axis][step < 0]] * is_side)
            choices.append([(lo + (step > 0), hi - (step < 0), []), *[edge] * bool(step)])
        for ranges in [*itertools.product(*choices)][1:]:
            lows, highs, crossed = zip(*ranges, strict=True)
            if part := Box(lows, highs) & box:
                yield part, [*itertools.chain(*crossed)]

    def _add(self, k: int, box: Box, crossed: list[str]) -> None:
        lattice, sides, c = self._lattice, self._flow.sides, np.array(self._lattice.velocities[k])
        if not crossed:
            self._want(self._fluid(box), -c, k)
            return
        cells, along = self._fluid(box), c.copy()
        along[[self._grid.facing(name)[0] for name in crossed]] = 0
        beside = cells - self._step(along)
        is_clear = self._is_fluid(beside)
        walls = [name for name in crossed if sides[name].type in ("wall", "inflow")]
        outlets = [name for name in crossed if sides[name].type == "open"]
        if walls:
            self._bounce(cells, k, cells, lattice.opposite(k), self._pushes(k, box, walls, along))
        elif outlets:
            rows = np.searchsorted(self._outlets[outlets[0]], cells)
            self._copied[outlets[0]][-1][rows] = np.where(is_clear, beside, cells)
            self._want(cells[is_clear], -along, k)
        else:
            mirrored = lattice.velocities.index(tuple(2 * along - c))
            ks = np.where(is_clear, mirrored, lattice.opposite(k))
            self._bounce(cells, k, np.where(is_clear, beside, cells), ks, np.zeros(len(cells)))
            self._want(cells[is_clear], -along, mirrored)

    def _bounce(
        self, cells: Numbers, k: int, sources: Numbers, ks: Any, pushes: NDArray[Any]
    ) -> None:
        lattice, layout = self._lattice, self._layout
        targets = places(lattice, layout, cells - self._step(lattice.velocities[k]), k)
        pairs = np.stack([targets, places(lattice, layout, sources, ks)], axis=1)
        self._bounced.append((cells.astype(pairs.dtype), pairs, pushes.astype(self._flow.real)))

    def _want(self, cells: Numbers, offset: Any, k: int) -> None:
        sources = cells + self._step(offset)
        is_far = ~self._layout.box.holds(self._layout.cells(sources)) & self._is_fluid(sources)
        self.wanted.append((cells[is_far], sources[is_far], np.full(is_far.sum(), k)))

    def _pushes(self, k: int, box: Box, walls: list[str], along: Any) -> NDArray[np.float64]:
        """At the middle of each link. Of two walls, neither drags fluid through the other."""
        grid, c, pushes = self._grid, self._lattice.velocities[k], np.zeros(box.shape)
        for name in walls:
            axis = grid.facing(name)[0]
            for component, source in self._flow.sides[name].velocity.items():
                row = COMPONENTS.index(component)
                if row < grid.ndim and c[row] and (row == axis or len(walls) == 1 or along[row]):
                    for other in np.flatnonzero(c).tolist():
                        source = source.on_faces(grid, other, -c[other])
                    share = 1 if row == axis else 1 / len(walls)
                    pushes += (
                        6 * self._lattice.weights[k] * c[row] * share * source.finite(grid, box)
                    )
        return pushes.ravel()[self._is_fluid(self._layout.indices(box))]

    def _bodies(self, surfaces: Surfaces) -> Table | None:
        velocities, distance, is_solid = (
            self._lattice.velocities,
            surfaces.distance,
            surfaces.is_solid,
        )
        is_near = np.zeros_like(is_solid)
        for c in velocities:
            is_near |= np.roll(is_solid, -self._step(c))
        is_mine = np.zeros_like(is_solid)
        self._nodes.view(is_mine, self._layout.box)[...] = True
        (cells,), is_inside = np.nonzero(is_near & is_mine & ~is_solid), distance < np.inf
        gaps = np.zeros((len(velocities), len(cells)), np.float32)
        owners = np.zeros(gaps.shape, np.uint8)
        for k, step in enumerate(map(self._step, velocities)):
            (cut,) = np.nonzero(is_solid[cells + step])
            near, far, behind = (cells[cut] + n * step for n in (0, 1, -1))
            gap = np.maximum(distance[near] / (distance[near] - distance[far]), 1e-6)
            # Interpolating for a near surface needs fluid behind the cell.
            gaps[k, cut] = np.where(is_inside[behind] & ~is_solid[behind], gap, 0.5)
            owners[k, cut] = surfaces.owners[far]
        return Table(cells, [gaps, owners]) if len(cells) else None

    def _fluid(self, box: Box) -> Numbers:
        cells = self._layout.indices(box & self._layout.box)
        return cells[self._is_fluid(cells)]

    def _is_fluid(self, cells: Numbers) -> NDArray[np.bool_]:
        return self._surfaces.distance[cells] > 0 if self._surfaces else np.ones(len(cells), bool)

    def _step(self, offset: Any) -> int:
        return int(np.dot(offset, self._layout.strides[:-1]))

"""The sides of a flow, as tables of the ghost values behind them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.grid import SIDES, Box
from distfv.maps import Map
from distfv.models.flow import COMPONENTS, ZERO, Flow
from distfv.models.nodes import Nodes
from distfv.models.totals import gains_and_losses

#: Sampling on the grid leaves flows that do balance no further apart than this.
_MOST_IMBALANCE = 0.02


@dataclass
class Rule:
    """Each value in `box` is `factor` times the one `depth` cells further in, plus `constants`."""

    side: str
    row: int
    box: Box
    factor: float
    constants: NDArray[np.float64]
    depth: int = 1


class Sides:
    """Rules apply axis by axis after the halo exchange, which gives the corners."""

    def __init__(self, flow: Flow, nodes: Nodes) -> None:
        self._flow, self._nodes, self._grid = flow, nodes, flow.grid
        self._sides = {name: x for name, x in flow.sides.items() if x.type != "periodic"}
        self.velocity = [rule for name in self._sides for rule in self._of_velocity(name)]
        self.scalar = [rule for name in self._sides for rule in self._of_scalar(name)]
        self.open = flow.open_sides

    def free(self, row: int | None) -> Box:
        """The nodes of a component, or else the cells, that no side fixes."""
        box = self._grid.box
        if row is None or self._flow.periodic[row]:
            return box
        low, high = (side in self.open for side in SIDES[row])
        return box.spanning(row, 1 - low, box.hi[row] + high)

    def inner(self, rule: Rule) -> Box:
        """The values that a rule follows."""
        axis, sign = self._grid.facing(rule.side)
        return rule.box.shifted(axis, -sign * rule.depth)

    def tables(self, rules: Sequence[Rule]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """For each axis: the places and their sources, and the factors and constants."""
        layout = self._nodes.layout
        for pair in SIDES:
            if some := [rule for rule in rules if rule.side in pair and rule.box]:
                places = [
                    np.array([layout.indices(x.box), layout.indices(self.inner(x))])
                    + x.row * layout.size
                    for x in some
                ]
                values = [np.broadcast_arrays(x.factor, x.constants.ravel()) for x in some]
                yield np.hstack(places), np.hstack(values)

    def backflow(self) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """For each open side: its nodes with the two that carry fluid in, and their weights."""
        grid, layout = self._grid, self._nodes.layout
        for name in self.open:
            (axis, sign), places, weights = grid.facing(name), [], []
            on_side = grid.cells[axis] * (sign > 0)
            for row in range(grid.ndim):
                at = on_side - (sign > 0 and row != axis)
                nodes = layout.indices(self.free(row).spanning(axis, at, at + 1) & layout.box)
                normal = nodes + (on_side - at) * layout.strides[axis] + axis * layout.size
                other = normal - layout.strides[row] * (row != axis)
                places.append([nodes + row * layout.size, normal, other])
                # A node on the side has half a cell of fluid.
                weight = -sign / grid.spacing[axis] / (2 if row == axis else 4)
                weights.append(np.full(len(nodes), weight))
            yield np.hstack(places), np.hstack(weights)

    def balance(self) -> None:
        """Collective. Without an open side, what leaves is scaled to match what enters."""
        grid, world, outward = self._grid, self._nodes.stored.world, []
        crossing = [x for x in self.velocity if x.row == grid.facing(x.side)[0]]
        for rule in crossing:
            axis, sign = grid.facing(rule.side)
            if edge := grid.edge(rule.side) & self._nodes.subdomain.box:
                mine = edge.spanning(axis, rule.box.lo[axis], rule.box.hi[axis])
                outward += [
                    sign * rule.constants[mine.within(rule.box)].ravel() / grid.spacing[axis]
                ]
        flows = np.concatenate([[], *outward]) * grid.cell_size
        leaving, entering = gains_and_losses(world, flows)
        if self.open or leaving == entering:
            return
        with world.together():
            if abs(leaving - entering) > _MOST_IMBALANCE * entering:
                raise InputError(
                    f"boundary: {entering:.6g} m{grid.ndim}/s flows in and {leaving:.6g} out, but "
                    'the fluid is incompressible. Make a side "open"'
                )
        for rule in crossing:
            rule.constants[grid.facing(rule.side)[1] * rule.constants > 0] *= entering / leaving

    def _of_velocity(self, name: str) -> Iterator[Rule]:
        side, (axis, sign) = self._sides[name], self._grid.facing(name)
        for row, component in enumerate(COMPONENTS[: self._grid.ndim]):
            is_normal, is_open = row == axis, side.type == "open"
            # The face on a low side is the edge cell's own, and that on an open one is free.
            box = self._layer(name, (sign > 0) + is_open if is_normal else 1, 1)
            if is_open or (side.type == "slip" and not is_normal):
                yield Rule(name, row, box, 1, np.zeros(box.shape))
                continue
            values = self._on_side(side.velocity.get(component, ZERO), name, box, row)
            for body in self._flow.bodies if values.any() else ():
                values *= self._on_side(body.distance, name, box, row) > 0
            yield (
                Rule(name, row, box, 0, values)
                if is_normal
                else Rule(name, row, box, -1, 2 * values)
            )

    def _of_scalar(self, name: str) -> Iterator[Rule]:
        """Both layers go on in a straight line, so that the limiter finds the side's value."""
        if not (scalar := self._flow.scalar):
            return
        side = self._sides[name]
        given = side.scalar or (Map("scalar", scalar.reference) if side.type == "inflow" else None)
        for depth in (1, 2):
            box = self._layer(name, depth, 2)
            values = 2 * depth * self._on_side(given or ZERO, name, box, None)
            yield Rule(name, 0, box, 1 - 2 * depth if given else 1, values, depth)

    def _layer(self, name: str, depth: int, width: int) -> Box:
        """What this rank reads, within `width`, of the layer so many cells off the grid."""
        axis, sign = self._grid.facing(name)
        reach, at = (
            self._nodes.layout.box.grown(width),
            self._grid.edge(name).lo[axis] + sign * depth,
        )
        return reach & reach.spanning(axis, at, at + 1)

    def _on_side(self, source: Map, name: str, box: Box, row: int | None) -> NDArray[np.float64]:
        """A map's values on a side, across from the nodes in a box."""
        grid, (axis, sign) = self._grid, self._grid.facing(name)
        if not box:
            return np.zeros(box.shape)
        cells = [
            i % n if wraps else i.clip(0, n - 1)
            for i, n, wraps in zip(box.ranges(), grid.cells, self._flow.periodic, strict=True)
        ]
        cells[axis] = np.full_like(cells[axis], grid.edge(name).lo[axis])
        around = Box(tuple(int(i.min()) for i in cells), tuple(int(i.max()) + 1 for i in cells))
        source = source.on_faces(grid, axis, sign)
        if row not in (None, axis):
            source = source.on_faces(grid, row, -1)
        within = [i - lo for i, lo in zip(cells, around.lo, strict=True)]
        return source.finite(grid, around)[*within[::-1]]

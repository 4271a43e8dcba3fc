"""Reads one rank's part of a flow into host memory, and checks it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.grid import Box
from distfv.linalg.conductances import GHOST, Conductances, Flat, relative_weights
from distfv.models.flow import COMPONENTS, ZERO, Flow
from distfv.models.incompressible.sides import Rule, Sides
from distfv.models.nodes import Nodes, Surfaces
from distfv.parallel.decomposition import decompose
from distfv.parallel.subdomain import Subdomain
from distfv.parallel.world import World

#: The most fields that are kept for each one that is carried, and for the pressure.
_CARRIED_FIELDS, _PRESSURE_FIELDS = 11, 16


@dataclass
class Carried:
    """What is advected and diffused: the velocity, or the scalar. Lists are by component."""

    diffusivity: float
    values: list[Flat]
    rules: Sequence[Rule]
    #: For the implicit solves, whose sides and bodies are at zero.
    networks: list[Conductances]
    #: Where there are bodies: each node's further weight, what it is drawn to, and closed faces.
    excess: list[Flat] | None = None
    anchor: Flat | None = None
    shares: Sequence[Flat] | None = None


class Start:
    """Building one is collective."""

    def __init__(self, flow: Flow, world: World, windows: Sequence[Box] | None = None) -> None:
        self.flow, grid, axes = flow, flow.grid, range(flow.grid.ndim)
        windows = windows or decompose(grid.box, world.size)
        self.subdomain = Subdomain(grid, flow.periodic, world, windows, GHOST)
        self.nodes = nodes = Nodes(self.subdomain, flow.open_sides)
        fields = _CARRIED_FIELDS * (grid.ndim + bool(flow.scalar)) + _PRESSURE_FIELDS
        #: At most, in bytes on this rank.
        self.memory = nodes.layout.size * fields * np.dtype(flow.real).itemsize
        world.require_memory(self.memory, f"a grid of {grid}")
        with world.together():
            self.gauges = grid.gauge_cells(flow.gauges)
            self.sides = Sides(flow, nodes)
            faces = [Surfaces.of(nodes, flow.bodies, axis) for axis in axes]
            free = [nodes.marked(self.sides.free(axis)) for axis in axes]
            #: Whether each cell's low faces are free to move.
            self.is_free = [x & ~one.is_solid for x, one in zip(free, faces, strict=True)]
            self.velocity = self._velocity(faces)
            self.openness, self.pressure = self._pressure()
            excess = self.velocity.excess or ()
            #: The body that takes each node's momentum, from 1.
            self.owners = [
                one.owners * (x & (e > 0)) for one, x, e in zip(faces, free, excess, strict=False)
            ]
            #: Whether each cell has values to show.
            self.is_fluid = ~Surfaces.of(nodes, flow.bodies, None).is_solid & self.pressure.is_open
            self.scalar = self._scalar()
            self.force = [
                nodes.sampled(x, axis, flow.real) if callable(x.source) else x.source
                for axis, x in enumerate(flow.force)
            ]
        is_touched = [bool(self.extent(k)) for k in range(len(flow.bodies))]
        flow.check_room(nodes.stored, self.is_fluid, self.gauges, is_touched)
        self.sides.balance()
        is_open = nodes.view(self.pressure.is_open, nodes.layout.box)
        #: The number of cells that have a pressure.
        self.cells = sum(world.everyones(int(np.count_nonzero(is_open))))

    def extent(self, body: int) -> Box:
        """Around those of this rank's nodes whose momentum a body takes."""
        box = self.nodes.layout.box
        is_its = np.any([self.nodes.view(x, box) == body + 1 for x in self.owners], axis=0)
        if not is_its.any():
            return Box(box.lo, box.lo)
        cells = np.nonzero(is_its)[::-1]
        ends = Box(tuple(int(i.min()) for i in cells), tuple(int(i.max()) + 1 for i in cells))
        return ends.moved(box.lo)

    def drives(self) -> tuple[float, float, float]:
        """Collective: the sides' top speed in cells a second, the most acceleration, and the range
        of the scalar.
        """
        spacing, scalar, world = self.flow.grid.spacing, self.flow.scalar, self.subdomain.world
        rates = np.zeros((len(spacing), len(self.flow.grid.sides)))
        for rule in self.sides.velocity:
            speed = abs(rule.constants).max(initial=0) / (2 if rule.factor else 1)
            rates[rule.row, self.flow.grid.sides.index(rule.side)] = speed / spacing[rule.row]
        force = [float(np.max(np.abs(x))) for x in self.force]
        values = [scalar.reference] if scalar else [0.0]
        if self.scalar:
            some = [self.scalar.values[0][self.pressure.is_open]]
            some += [x.constants / 2 for x in self.scalar.rules if x.factor == -1]
            values += [end for x in some if x.size for end in (x.min(), x.max())]
        rates, force, high, low = (
            np.max(x, axis=0)
            for x in zip(*world.everyones((rates, force, max(values), -min(values))), strict=True)
        )
        lift = abs(scalar.buoyancy) * (high + low) if scalar else 0
        return float(rates.sum(axis=0).max()), float(math.hypot(*force) + lift), float(high + low)

    def _velocity(self, faces: Sequence[Surfaces]) -> Carried:
        flow, values, networks, excess = self.flow, [], [], []
        for axis, (surfaces, is_free) in enumerate(zip(faces, self.is_free, strict=True)):
            initial = flow.velocity.get(COMPONENTS[axis], ZERO)
            values.append(self.nodes.sampled(initial, axis, flow.real) * is_free)
            if not np.isfinite(values[-1]).all():
                raise InputError(f"{initial.name} is too large")
            rules = [rule for rule in self.sides.velocity if rule.row == axis]
            network, more = self._network(is_free, rules, surfaces if flow.bodies else None)
            networks.append(network)
            excess.append(more)
        return Carried(
            flow.viscosity, values, self.sides.velocity, networks, excess if flow.bodies else None
        )

    def _pressure(self) -> tuple[list[NDArray[np.uint8]], Conductances]:
        nodes, grid = self.nodes, self.flow.grid
        inside, openness, shares, held = nodes.marked(grid.box), [], [], []
        is_open = np.zeros_like(inside)
        for axis, is_free in enumerate(self.is_free):
            shares.append(is_free & inside & nodes.beside(inside, axis, -1))
            outlets = (is_free & ~shares[-1]).astype(np.int8)
            openness.append((is_free + outlets).astype(np.uint8))
            held.append(2 * (outlets + nodes.beside(outlets, axis, 1)) * inside)
            is_open |= inside & (is_free | nodes.beside(is_free, axis, 1))
        network = Conductances(nodes.stored, is_open, relative_weights(grid.spacing), shares, held)
        return openness, network.with_mass(0.0)

    def _scalar(self) -> Carried | None:
        flow, nodes = self.flow, self.nodes
        if not flow.scalar:
            return None
        held = [body for body in flow.bodies if body.scalar is not None]
        surfaces = Surfaces.of(nodes, held, None)
        anchor = np.array([0, *(body.scalar for body in held)], flow.real)[surfaces.owners]
        values = nodes.sampled(flow.scalar.initial, None, flow.real)
        values[surfaces.is_solid] = anchor[surfaces.is_solid]
        is_free = self.pressure.is_open & ~surfaces.is_solid
        rules = [rule for rule in self.sides.scalar if rule.depth == 1]
        network, excess = self._network(is_free, rules, surfaces if flow.bodies else None)
        carried = Carried(flow.scalar.diffusivity, [values], self.sides.scalar, [network])
        if not flow.bodies:
            return carried
        # It diffuses through the faces that fluid crosses, and to sides and bodies that hold it.
        is_fixed = surfaces.is_solid | ~nodes.marked(flow.grid.box)
        shares = [x | is_fixed | nodes.beside(is_fixed, k, -1) for k, x in enumerate(self.is_free)]
        inner = [x & y for x, y in zip(network.shares, shares, strict=True)]
        networks = [replace(network, shares=inner)]
        return replace(carried, networks=networks, excess=[excess], anchor=anchor, shares=shares)

    def _network(
        self, is_free: NDArray[np.bool_], rules: Sequence[Rule], surfaces: Surfaces | None
    ) -> tuple[Conductances, Flat]:
        """That of one component, and its excess."""
        nodes, grid = self.nodes, self.flow.grid
        network = Conductances.of_cells(nodes.stored, is_free, {})
        held, excess = [*network.held], np.zeros(0)
        for rule in rules:
            inner = self.sides.inner(rule) & nodes.layout.padded
            nodes.view(held[grid.facing(rule.side)[0]], inner)[...] += int(1 - rule.factor)
        if surfaces:
            excess = np.where(is_free, np.float32(0), np.float32(np.inf))
            for axis, weight in enumerate(network.weights):
                conductance, count = surfaces.conductance(axis)
                held[axis] = held[axis] + conductance
                excess += weight * (conductance - count)
        return replace(network, held=held), excess

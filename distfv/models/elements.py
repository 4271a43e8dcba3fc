"""Poisson's equation on spectral elements. Its grid is where the solution is sampled."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Backend
from distfv.elements.assembly import Assembly
from distfv.elements.lagrange import Coefficient, Lagrange
from distfv.elements.mesh import chunks, describe_point
from distfv.elements.sampling import Sampler, reach
from distfv.elements.system import ElementSystem
from distfv.errors import InputError
from distfv.kernels.elements.basis import Axis, gauss, transformed
from distfv.models.checksum import numbered_checksum
from distfv.models.poisson import Poisson, SteadyModel
from distfv.parallel.decomposition import decompose
from distfv.parallel.execution import Execution
from distfv.parallel.selection import open_transport
from distfv.parallel.subdomain import Subdomain
from distfv.parallel.world import World


class ElementModel(SteadyModel):
    system: ElementSystem
    #: The solution by (1, owned node), once it has been collected.
    nodal: NDArray[np.float64]

    def __init__(
        self, problem: Poisson, world: World, backend: Backend, execution: Execution
    ) -> None:
        assert problem.elements
        given, transport = problem.elements, open_transport(execution.transport, world, backend)
        self.mesh = mesh = given.mesh(world)
        grid = problem.grid if given.is_placed else replace(problem.grid, bounds=(*mesh.bounds,))
        world.require_memory(16 * grid.box.size // world.size, f"a grid of {grid}")
        subdomain = Subdomain(grid, (False,) * grid.ndim, world, decompose(grid.box, world.size), 0)
        super().__init__(problem, subdomain, transport)
        vector = 8 * mesh.count * given.degree**mesh.ndim
        world.require_memory(
            vector * problem.settings.vectors, f"a solve on {mesh.total:,} elements"
        )
        self.lagrange = lagrange = Lagrange.of(mesh, given.degree)
        self._places, self.overlap = problem.gauges, world.size > 1
        self._gauges = self._place_gauges()
        self.system = ElementSystem(
            Assembly(lagrange, transport, execution.graphs),
            lagrange,
            problem.operator,
            problem.settings,
            "float64",
            quadrature=given.quadrature,
        )
        source = Coefficient(problem.source.name, problem.source)
        self.system.load(self.system.loads([source]), source.name)

    @property
    def title(self) -> str:
        space = self.lagrange
        return f"{self.mesh.total:,} elements of degree {space.degree}, {space.size:,} nodes"

    def survey(self) -> Iterator[tuple[str, str]]:
        """Collective: labelled lines on what it has read."""
        world, system = self.mesh.world, self.system
        yield "elements", self.title
        if not self.mesh.is_aligned:
            ends = np.array(world.everyones(self._extent()))
            spans = zip(self.grid.axes, ends[:, 0].min(0), ends[:, 1].max(0), strict=False)
            yield "mesh", ", ".join(f"{axis} = {a:.10g} to {b:.10g}" for axis, a, b in spans)
            yield "names", ", ".join(self.mesh.groups)
        for name, side, faces in system.sides:
            if count := sum(world.everyones(len(faces))):
                yield "side", f"{name}: {type(side).__name__} on {count:,} faces"
        yield "solver", f"{self._method} with {system.name}"
        for name, place in self._places.items():
            yield "gauge", f"{name}: at {describe_point(place)}"

    def collect(self) -> None:
        self.nodal = self.system.solution()
        self._spread = self.lagrange.nodes.spread(self.nodal[0])
        self._values = self._middles() if self.mesh.is_aligned else self._sampled()

    def gauges(self, times: Sequence[float]) -> NDArray[np.float64]:
        values, mine = np.empty(self.places), (self._gauges.found, self._gauges.read(self._spread))
        for found, part in self.mesh.world.everyones(mine):
            values[found] = part
        return values.reshape(1, -1, 1)

    def checksum(self) -> str:
        nodes, values = self.lagrange.nodes, self.system.space.take(self.system.krylov.x)
        numbers = nodes.starts[nodes.world.rank] + np.arange(nodes.owned)
        return numbered_checksum(nodes.world, [(numbers, values)])

    def summary(self) -> dict[str, Any]:
        sizes = {"degree": self.lagrange.degree, "nodes": self.lagrange.size}
        return {"cells": self.mesh.total, "elements": sizes, **super().summary()}

    def _place_gauges(self) -> Sampler:
        world, ndim, names = self.mesh.world, self.mesh.ndim, [*self._places]
        with world.together():
            for name, place in self._places.items():
                if len(place) != ndim:
                    raise InputError(f"gauge {name!r} needs {ndim} coordinates, not {len(place)}")
        sampler = Sampler(self.lagrange, np.reshape([*self._places.values()], (-1, ndim)))
        lost = np.setdiff1d(range(len(names)), np.concatenate(world.everyones(sampler.found)))
        with world.together():
            for name in (names[k] for k in lost):
                where = describe_point(self._places[name])
                raise InputError(f"gauge {name!r} at {where} is outside the mesh")
        return sampler

    def _extent(self) -> NDArray[np.float64]:
        """The lowest and the highest coordinates of this rank's nodes."""
        points = self.lagrange.coordinates()
        return np.array([points.min(axis=0, initial=np.inf), points.max(axis=0, initial=-np.inf)])

    def _middles(self) -> NDArray[np.float64]:
        """The elements are this rank's cells of the grid."""
        table, values = self.lagrange.table, np.empty(self.mesh.count)
        matrices = [Axis(n - 1, *gauss(1)).values for n in table.shape[:0:-1]]
        for cells in chunks(len(values), table[:1].size or 1):
            values[cells] = transformed(self._spread[table[cells]], matrices).ravel()
        return values.reshape(self.subdomain.box.shape)

    def _sampled(self) -> NDArray[np.float64]:
        """Each rank reads the centres in its elements, and sends them to the rank of their cell."""
        mesh, grid, box = self.mesh, self.grid, self.subdomain.box
        cells, values = [np.zeros((grid.ndim, 0), int)], [np.zeros(0)]
        if mesh.count:
            low, high = (x[:, : grid.ndim] for x in reach(mesh, slice(None)))
            near = grid.touching([*zip(low.min(axis=0), high.max(axis=0), strict=True)])
            for slab in near.slabs():
                centres = np.stack(np.broadcast_arrays(*grid.centres(slab)), axis=-1)
                sampler = Sampler(self.lagrange, centres.reshape(-1, grid.ndim))
                indices = np.unravel_index(sampler.found, slab.shape)[::-1]
                cells.append(np.add(indices, np.array(slab.lo)[:, None]))
                values.append(sampler.read(self._spread))
        found, read = np.hstack(cells), np.concatenate(values)
        masks = (window.holds(found) for window in self.subdomain.windows)
        mine = np.full(box.shape, np.nan)
        for theirs, part in mesh.world.swapped([(found[:, x], read[x]) for x in masks]):
            mine[tuple(theirs - np.array(box.lo)[:, None])[::-1]] = part
        return mine

"""The gauges of a lattice and the forces on its bodies, as they are at present."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Backend
from distfv.kernels.lattice.boundaries import find_impacts, read_cells
from distfv.kernels.lattice.collision import Collision
from distfv.kernels.lattice.streaming import macroscopic
from distfv.kernels.totals import GRAINS, exact_parts
from distfv.linalg.space import run
from distfv.models.flow import FlowReadings
from distfv.models.gauges import gathered
from distfv.models.lattice.boundaries import Boundaries
from distfv.models.lattice.start import Start
from distfv.models.totals import summed


class LatticeReadings(FlowReadings):
    is_momentary = True

    def __init__(
        self, start: Start, boundaries: Boundaries, backend: Backend, parity: Callable[[], int]
    ) -> None:
        super().__init__(flow := start.problem.flow)
        lattice, units, self._world = start.problem.lattice, start.units, start.subdomain.world
        self._parity, self._velocities = parity, np.array(lattice.velocities)
        self._mine, places = start.subdomain.owned(start.gauges.values())
        force = tuple(x[places] if np.ndim(x) else x for x in start.force)
        self._collision = Collision(lattice, "", 0, force=force)
        self._scales = np.r_[[units.speed] * lattice.ndim, units.pressure * flow.density]
        self._newtons = flow.density * flow.grid.cell_size * units.speed / units.step
        self._leaving = backend.array(np.zeros((len(lattice.velocities), len(places))))
        named = {"places": backend.array(np.array(places, np.int64)), "leaving": self._leaving}
        self._reading = [
            backend.items(read_cells, len(places), None, cells=x, **named) for x in boundaries.cells
        ]
        self._weighing = [boundaries.arrivals(x) for x in (0, 1)]
        owners = start.links.bodies.columns[1] if start.links.bodies else np.zeros((1, 0), int)
        self._impacts, self._links = backend.array(np.zeros(owners.shape)), np.nonzero(owners)
        self._owners = owners[self._links] - 1
        for launches, cells in zip(self._weighing, boundaries.cells, strict=True):
            if count := owners.shape[1]:
                given = {"impacts": self._impacts, **boundaries.surface}
                launches.append(backend.items(find_impacts, count, None, cells=cells, **given))

    def gauges(self, times: Sequence[float]) -> NDArray[np.float64]:
        self._reading[self._parity()]()
        values = np.array(macroscopic(self._collision, [*self._leaving.get()]))
        return np.array([gathered(self._world, self._mine, values).T * self._scales] * len(times))

    def flows(self, times: Sequence[float]) -> NDArray[np.float64]:
        run(self._weighing[self._parity()])
        count, ndim = len(self.flow_names), self._velocities.shape[1]
        momenta = self._impacts.get()[self._links] * self._velocities[self._links[0]].T
        with np.errstate(invalid="ignore"):  # a failed run's state is not finite
            parts = [
                [np.bincount(self._owners, x, count) for x in part] for part in exact_parts(momenta)
            ]
        forces = summed(self._world, *np.transpose(parts).reshape(-1, len(GRAINS)))
        return np.array([np.reshape(forces, (count, ndim)) * self._newtons] * len(times))

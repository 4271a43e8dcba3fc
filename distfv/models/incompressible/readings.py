"""The gauges of a flow, and the forces on its bodies."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Launch
from distfv.models.flow import FlowReadings
from distfv.models.gauges import Recorder, gathered
from distfv.models.incompressible.start import Start
from distfv.models.stepper import Stepper


class RecordedReadings(FlowReadings):
    """`forces` has this rank's part of each, by (axis, body), for a unit of mass in each cell."""

    def __init__(
        self, start: Start, fields: Sequence[Array], forces: Array, stepper: Stepper
    ) -> None:
        flow, layout = start.flow, start.nodes.layout
        self._flow, self._world = flow, start.subdomain.world
        super().__init__(flow)
        self._mine, places = start.nodes.stored.owned(start.gauges.values())
        faces = np.add.outer([0, *layout.strides[:-1]], np.array(places, np.int64)).ravel()
        self._recorders = [
            Recorder(faces if k == 0 else places, [x], stepper) for k, x in enumerate(fields)
        ]
        self._forces = Recorder(range(len(flow.bodies)), [forces], stepper)
        self.launches: list[Launch] = [x.launches[0] for x in (*self._recorders, self._forces)]

    def gauges(self, times: Sequence[float]) -> NDArray[np.float64]:
        faces, pressure, *scalar = (x.read(times)[0] for x in self._recorders)
        low, *high = np.split(faces, len(faces) + 1, axis=-1)
        velocity = [(low[axis] + x[axis]) / 2 for axis, x in enumerate(high)]
        values = [*velocity, pressure[1] * self._flow.density, *(x[0] for x in scalar)]
        return np.moveaxis(gathered(self._world, self._mine, np.array(values)), 0, -1)

    def flows(self, times: Sequence[float]) -> NDArray[np.float64]:
        parts = np.sum(self._world.everyones(self._forces.read(times)[0]), axis=0)
        return np.moveaxis(parts, 0, -1) * (self._flow.density * self._flow.grid.cell_size)

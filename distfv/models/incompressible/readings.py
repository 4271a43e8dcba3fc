"""The gauges of a flow, and the forces on its bodies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.kernels.incompressible import sum_force
from distfv.linalg.space import Space
from distfv.models.flow import FlowReadings
from distfv.models.gauges import Recorder, gathered
from distfv.models.incompressible.projection import Projection
from distfv.models.incompressible.stages import Stages
from distfv.models.incompressible.start import Start
from distfv.models.stepper import Stepper


class RecordedReadings(FlowReadings):
    """`carried` is the velocity, and then any scalar. Building one is collective."""

    def __init__(
        self,
        start: Start,
        space: Space,
        projection: Projection,
        carried: Sequence[Stages],
        stepper: Stepper,
    ) -> None:
        super().__init__(flow := start.flow)
        self._flow, self._world, (u, *scalar) = flow, space.world, carried
        self._mine, places = start.nodes.stored.owned(start.gauges.values())
        faces = np.add.outer([0, *space.layout.strides[:-1]], np.array(places, np.int64)).ravel()
        centred = [projection.pressure, *(x.state for x in scalar)]
        self._recorders = [Recorder(faces, [u.state], stepper)]
        self._recorders += [Recorder(places, [x], stepper) for x in centred]
        #: This rank's part of each force, by (axis, body), for a unit of mass in each cell.
        self._sums = space.backend.array(np.zeros((flow.grid.ndim, len(flow.bodies))))
        self._forces = Recorder(range(len(flow.bodies)), [self._sums], stepper)
        named: dict[str, Any] = {
            "faces": projection.faces._replace(openness=None),
            "viscous": u.viscous,
            "u": u.state,
            "p": projection.pressure,
            "owners": space.field(start.owners, np.uint8) if flow.bodies else None,
            "forces": self._sums,
        }
        summing = [
            space.backend.stencil(sum_force, [start.extent(k)], flow.real, body=float(k), **named)
            for k in range(len(flow.bodies))
        ]
        recording = [x.launches[0] for x in (*self._recorders, self._forces)]
        self._record = space.recorded([*summing, *recording])

    def record(self) -> None:
        """Append the present state to the record of the batch."""
        if self.flow_names:
            self._sums.clear()
        self._record()

    def gauges(self, times: Sequence[float]) -> NDArray[np.float64]:
        faces, pressure, *scalar = (x.read(times)[0] for x in self._recorders)
        low, *high = np.split(faces, len(faces) + 1, axis=-1)
        velocity = [(low[axis] + x[axis]) / 2 for axis, x in enumerate(high)]
        values = [*velocity, pressure[1] * self._flow.density, *(x[0] for x in scalar)]
        return np.moveaxis(gathered(self._world, self._mine, np.array(values)), 0, -1)

    def flows(self, times: Sequence[float]) -> NDArray[np.float64]:
        parts = np.sum(self._world.everyones(self._forces.read(times)[0]), axis=0)
        return np.moveaxis(parts, 0, -1) * (self._flow.density * self._flow.grid.cell_size)

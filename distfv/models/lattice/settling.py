"""A start that sets no sound ringing: that of the incompressible model."""

import gc
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Backend
from distfv.backends.layout import Layout
from distfv.grid import Box
from distfv.models.flow import Flow
from distfv.models.incompressible.simulation import FlowSimulation
from distfv.models.incompressible.start import Start as FlowStart
from distfv.models.lattice.problem import LatticeFlow
from distfv.parallel.execution import Execution
from distfv.parallel.subdomain import Subdomain

_USUAL_MACH = 0.1


@dataclass(frozen=True)
class Settled:
    """A starting velocity without divergence, on the faces, and the pressure that keeps it so."""

    layout: Layout
    faces: NDArray[Any]
    pressures: NDArray[Any]
    box: Box

    def pressure(self, box: Box) -> NDArray[Any]:
        return self.layout.view(self.pressures, box).astype(float)

    def velocity(self, box: Box, axis: int) -> NDArray[Any]:
        return (self._face(box, axis) + self._face(box.shifted(axis, 1), axis)) / 2

    def strain(self, box: Box, key: tuple[int, ...]) -> NDArray[Any]:
        """Twice an entry of the rate of strain, times a cell."""
        if 2 in key:
            axis = key.index(2)
            return 2 * (self._face(box.shifted(axis, 1), axis) - self._face(box, axis))
        a, b = np.flatnonzero(key).tolist()
        slopes = (
            self.velocity(box.shifted(across, 1), along)
            - self.velocity(box.shifted(across, -1), along)
            for along, across in ((a, b), (b, a))
        )
        return np.add(*slopes) / 2

    def speed(self) -> float:
        squares = (
            sum(self.velocity(slab, axis) ** 2 for axis in range(len(self.faces)))
            for slab in self.box.slabs()
        )
        return math.sqrt(max(map(np.max, squares), default=0))

    def pressure_range(self) -> tuple[float, float]:
        pressures = self.layout.view(self.pressures, self.box)
        return float(pressures.min(initial=math.inf)), float(pressures.max(initial=-math.inf))

    def _face(self, box: Box, axis: int) -> NDArray[Any]:
        return self.layout.view(self.faces[axis], box).astype(float)


def _lasting_share(flow: Flow, speed: float) -> float:
    """Of the walls' first drag on a flow that slips along them, which acts over half a cell.

    It fades sooner than sound can carry off the pressure that balances it. What lasts is its mean
    over a crossing of sound, by Stokes's first problem, or else the drag of a channel.
    """
    crossing = _USUAL_MACH * max(high - low for low, high in flow.grid.bounds) / speed
    layer = min(math.sqrt(math.pi * flow.viscosity * crossing) / 2, flow.width / 6)
    return flow.grid.spacing[0] / max(2 * layer, flow.grid.spacing[0])


def settle(
    problem: LatticeFlow, subdomain: Subdomain, backend: Backend, execution: Execution, speed: float
) -> Settled | None:
    """Collective. `speed` is the sides'. A flow that starts at rest, with no pressure, has none."""
    flow = problem.flow
    is_pressed = any(
        callable(x.source) or (x.source and (flow.bodies or not wraps))
        for x, wraps in zip(flow.force, flow.periodic, strict=False)
    )
    is_fed = "inflow" in flow.kinds.values()
    if not (is_pressed or is_fed or any(x.source for x in flow.velocity.values())):
        return None
    if is_fed and speed and not any(callable(x.source) for x in flow.velocity.values()):
        flow = replace(flow, viscosity=flow.viscosity * _lasting_share(flow, speed))
    model = FlowSimulation(FlowStart(flow, subdomain.world, subdomain.windows), backend, execution)
    pressures = model.evolving()["pressure"].get()[1].copy()
    settled = Settled(model.stored.layout, model.state.get(), pressures, subdomain.box)
    del model
    gc.collect()  # its memory is needed for the lattice
    return settled

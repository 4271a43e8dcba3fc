"""How long the steps of an incompressible flow may be."""

import math
from collections.abc import Sequence

from distfv.backends.base import Launch
from distfv.models.incompressible.stages import Stages
from distfv.models.incompressible.start import Start
from distfv.models.stepper import Stepper

#: The default cells that fluid may cross in a step, without and with a scalar, whose limiter needs
#: shorter steps.
_COURANT = (1.4, 0.8)
#: An implicit step costs about as much as this many explicit ones.
_IMPLICIT_COST = 2.5
#: Viscosity counts as a speed of this many diffusivities over the domain's width. The slowest
#: modes then decay as accurately in time as they are resolved in space.
_CREEP = 10
#: Sides that start at once make the first steps the least accurate.
_FIRST_SHARE = 0.1
_SLIVER = 0.01
#: Squares of smaller errors would underflow in single precision (m/s).
_LEAST_SPEED = 1e-20


class Pace:
    """Rates are in cells a second. Building one is collective."""

    def __init__(self, start: Start) -> None:
        self._flow, grid = flow, _ = start.flow, start.flow.grid
        self.courant = flow.courant or _COURANT[bool(flow.scalar)]
        self._spacing = min(grid.spacing)
        self._sides, self._acceleration, self.contrast = start.drives()
        diffusivity = max(flow.viscosity, flow.scalar.diffusivity if flow.scalar else 0)
        self._creep = float(_CREEP * diffusivity / (flow.width * self._spacing))

    def rate(self, fastest: float, carried: Sequence[Stages]) -> float:
        """That which sets the step. Diffusion shortens it only if that is cheaper than solving."""
        rate = max(fastest, self._sides) + math.sqrt(self._acceleration / self._spacing)
        rate = max(rate, self._creep)
        explicit = self.courant * max((one.stiffness(fastest) for one in carried), default=0)
        return max(rate, explicit) if explicit < _IMPLICIT_COST * rate else rate

    def is_sliver(self, step: float, rate: float) -> bool:
        """Whether a step, as to a frame just after another, is too short to say anything of the
        pressure: the solver's error would be divided by it.
        """
        return step < _SLIVER * min(
            self.courant / (rate or math.inf), self._flow.max_step or math.inf
        )

    def speed(self, fastest: float, step: float) -> float:
        """A typical one, against which errors are measured."""
        return max(fastest, self._sides) * self._spacing + self._acceleration * step + _LEAST_SPEED

    def bind_tick(self, stepper: Stepper, fastest: float, carried: Sequence[Stages]) -> Launch:
        longest, rate = self._flow.max_step or math.inf, self.rate(fastest, carried)
        return stepper.bind_plain_tick(rate, longest, _FIRST_SHARE, self._flow.min_step)

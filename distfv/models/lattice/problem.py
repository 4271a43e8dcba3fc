"""A viscous flow with the choices of a lattice, and the step that suits them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distfv.errors import InputError
from distfv.grid import Grid
from distfv.kernels.lattice.derivation import LATTICES, Lattice
from distfv.models.flow import Flow
from distfv.models.quantities import Quantity

SOUND = 1 / math.sqrt(3)
#: The largest Reynolds number of a cell for each collision. Beyond it the first two blow up, and
#: only its limiter holds the third.
_MOST_REYNOLDS = {"bgk": 12, "trt": 12, "cumulant": 1000}
#: The range of the default top speed, in cells a step.
_SLOWEST, _FASTEST = 0.02, 0.1
#: Within it, the speed is this many over the cells across the domain, so that the error of
#: compressibility falls as fast as that of the grid; or more, to keep this viscosity.
_CROSSING, _LEAST_VISCOSITY = 3.2, 0.005
#: Up to this relaxation time, the error in where a wall lies only falls as the time grows.
_LONGEST_TIME = 0.75


@dataclass(frozen=True)
class LatticeFlow:
    """`landings` are spans of time, the first of which that is long enough a step should divide.

    The last is the length of the run.
    """

    flow: Flow
    landings: Sequence[float]
    velocities: str | None = None
    collision: str | None = None
    smagorinsky: float = 0.0
    mach: float | None = None
    speed: float | None = None
    is_half: bool = False

    def __post_init__(self) -> None:
        if self.flow.scalar:
            raise InputError('scalar: only model = "incompressible" carries one')
        if max(self.grid.spacing) > min(self.grid.spacing) * (1 + 1e-6):
            raise InputError(f"grid: a lattice needs cells with equal sides, not {self.grid}")
        if self.velocities and LATTICES[self.velocities][0] != self.grid.ndim:
            raise InputError(
                f"lattice.velocities: {self.velocities} does not suit a {self.grid.ndim}-D grid"
            )
        if self.is_half and self.real != "float32":
            raise InputError('lattice.storage: "half" needs precision = "single"')

    @property
    def lattice(self) -> Lattice:
        return Lattice.named(self.velocities or ("D2Q9" if self.grid.ndim == 2 else "D3Q19"))

    @property
    def grid(self) -> Grid:
        return self.flow.grid

    @property
    def real(self) -> str:
        return self.flow.real

    @property
    def quantities(self) -> dict[str, Quantity]:
        return self.flow.quantities

    @property
    def outputs(self) -> list[str]:
        return self.flow.outputs

    def driven_speed(self, force: Sequence[float]) -> float:
        """An estimate of what forces of these sizes along the axes add to the top speed."""
        flow, width, speeds = self.flow, self.flow.width, []
        is_held = flow.bodies or "wall" in flow.kinds.values()
        for size, wraps, (low, high) in zip(force, flow.periodic, self.grid.bounds, strict=False):
            bounds = [size * self.landings[-1]]
            if flow.viscosity and (is_held or any(callable(x.source) for x in flow.force)):
                bounds += [size * width**2 / (8 * flow.viscosity), 30 * math.sqrt(size * width)]
            # Against a wall it makes a pressure, which the lattice feels as it would such a speed.
            speeds.append(min(bounds) if wraps else math.sqrt(size * (high - low)))
        return math.hypot(*speeds)

    def units(self, speed: float, drop: float) -> "Units":
        """For about this top speed and range of pressures. It refuses what the grid cannot hold."""
        flow, spacing, speed = self.flow, self.grid.spacing[0], self.speed or speed
        reynolds = speed * spacing / flow.viscosity if flow.viscosity else math.inf
        collision = self.collision or ("trt" if reynolds <= _MOST_REYNOLDS["trt"] else "cumulant")
        if reynolds > _MOST_REYNOLDS[collision] and not self.smagorinsky:
            raise InputError(self._refusal(collision, speed, reynolds))
        wanted = max(_CROSSING * spacing / flow.width, _LEAST_VISCOSITY * reynolds)
        in_cells = self.mach * SOUND if self.mach else float(np.clip(wanted, _SLOWEST, _FASTEST))
        felt = self.speed or max(speed, math.sqrt(drop))
        steps = [flow.max_step or math.inf, in_cells * spacing / felt if felt else math.inf]
        if flow.viscosity:
            steps.append((_LONGEST_TIME - 0.5) / 3 * spacing**2 / flow.viscosity)
        step = min(steps) if min(steps) < math.inf else 1.0
        if span := next((x for x in self.landings if x >= 10 * step), self.landings[-1]):
            step = span / math.ceil(span / step * (1 - 1e-12))
        time = 0.5 + 3 * flow.viscosity * step / spacing**2
        return Units(collision, spacing, step, time, speed * step / spacing / SOUND)

    def _refusal(self, collision: str, speed: float, reynolds: float) -> str:
        finer = reynolds / _MOST_REYNOLDS[collision]
        others = ['collision = "cumulant"'] * (collision != "cumulant") + ["smagorinsky = 0.15"]
        remedy = f"[lattice] {' or '.join(others)}"
        if math.isinf(finer):
            return f"fluid.viscosity: a lattice is unstable without any. Give some, or {remedy}"
        cells = " x ".join(str(math.ceil(n * finer)) for n in self.grid.cells)
        return (
            f"the grid is too coarse for a stable lattice: at {speed:.3g} m/s, a cell's Reynolds "
            f"number is {reynolds:.3g}, and the {collision} collision holds "
            f"{_MOST_REYNOLDS[collision]}. It needs a resolution of {cells} cells, a spacing of "
            f"{self.grid.spacing[0] / finer:.3g} m; or else {remedy}"
        )


@dataclass(frozen=True)
class Units:
    """A cell in metres and a step in seconds, and what they make of the fluid."""

    collision: str
    spacing: float
    step: float
    relaxation_time: float
    mach: float

    @property
    def speed(self) -> float:
        return self.spacing / self.step

    @property
    def pressure(self) -> float:
        """Over the density, for a unit of the lattice's excess density."""
        return (SOUND * self.speed) ** 2

    def __str__(self) -> str:
        return (
            f"{self.collision} collision, step {self.step:.4g} s, Mach number {self.mach:.3g}, "
            f"relaxation time {self.relaxation_time:.6g}"
        )

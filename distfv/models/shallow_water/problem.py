"""The description of a flood, in SI units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from distfv.grid import SIDES, Grid
from distfv.kernels.shallow_water import rate_per_speed
from distfv.models.inputs import Map, Series

REALS = {"double": "float64", "single": "float32"}

#: No wave on Earth comes near this speed, in m/s. A step that must resolve it has collapsed.
_RUNAWAY_SPEED = 1e4


@dataclass(frozen=True)
class Boundary:
    """What lies behind a side. The types level and wave need a `level`."""

    type: Literal["wall", "open", "periodic", "level", "wave"] = "wall"
    level: Series | None = None


@dataclass(frozen=True)
class Inflow:
    """Water that wells up in the cells whose centres are within `radius` of a point."""

    name: str
    at: tuple[float, ...]
    radius: float
    discharge: Series


@dataclass(frozen=True)
class Flood:
    """Cells where `bed` has no value are outside the domain. `level` overrides `depth`."""

    grid: Grid
    bed: Map = field(default=Map("bed", 0.0))
    nodata: Literal["wall", "outflow"] = "wall"
    manning: Map | None = None
    depth: Map = field(default=Map("depth", 0.0))
    level: Map | None = None
    velocity: Sequence[Map] = ()
    rain: Series | None = None
    inflows: Sequence[Inflow] = ()
    boundaries: Mapping[str, Boundary] = field(default_factory=dict)
    gauges: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    gravity: float = 9.81
    real: str = "float64"
    courant: float = 0.9
    min_step: float | None = None
    wet_depth: float = 0.01

    def boundary(self, side: str) -> Boundary:
        return self.boundaries.get(side, Boundary())

    @property
    def periodic(self) -> tuple[bool, ...]:
        return tuple(self.boundary(low).type == "periodic" for low, _ in SIDES[: self.grid.ndim])

    @property
    def rate_per_speed(self) -> float:
        return float(rate_per_speed(self.grid.spacing))

    @property
    def bytes_per_cell(self) -> int:
        """At most: two states, three maxima, bed, friction, inflow, remainder, crossings, kind."""
        return (2 * (1 + self.grid.ndim) + 8) * np.dtype(self.real).itemsize + 1

    @property
    def shortest_step(self) -> float:
        return self.min_step or self.courant / (_RUNAWAY_SPEED * self.rate_per_speed)

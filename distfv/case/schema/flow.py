"""The keys for a viscous flow."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from distfv.case.schema.bodies import Body
from distfv.case.schema.run import Time
from distfv.case.schema.values import AnyCase, Map, NotNegative, Number, Positive, Sides, Table


class Liquid(Table):
    viscosity: NotNegative
    """Kinematic (m2/s)."""
    density: Positive = 1.0
    """It scales only the pressure, forces and energy that are written (kg/m3)."""
    force: Annotated[list[Map], Field(min_length=2, max_length=3)] | None = None
    """For each unit of mass: a map for each axis (m/s2)."""


class FlowInitial(Table):
    """Any divergence is projected out."""

    u: Map | None = None
    """The velocity along x (m/s)."""
    v: Map | None = None
    """Along y."""
    w: Map | None = None
    """Along z."""
    scalar: Map | None = None
    """By default the scalar's `reference`."""


class Scalar(Table):
    """A temperature, a salinity or a dye."""

    diffusivity: NotNegative
    """m2/s."""
    buoyancy: Number = 0.0
    """The acceleration up the last axis for each unit above `reference` (m/s2)."""
    reference: Number = 0.0
    """The value at which fluid neither rises nor sinks."""


class FlowSide(Table):
    """Text is short for `type`."""

    type: Annotated[Literal["wall", "slip", "inflow", "open", "outflow", "periodic"], AnyCase]
    """A `wall` has no slip. `open` and `outflow` are the same, with a pressure of zero."""
    u: Map | None = None
    """Of an inflow, or of a wall along itself (m/s). Formulas are read on the side."""
    v: Map | None = None
    """Likewise."""
    w: Map | None = None
    """Likewise."""
    scalar: Map | None = None
    """Its value there. By default an inflow has the `reference`, and other sides are insulated."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (given := self.given(*"uvw")) and self.type not in ("wall", "inflow"):
            raise ValueError(f"{given[0]} goes only with a wall or an inflow")
        if self.type == "inflow" and not given:
            raise ValueError("an inflow needs u, v or w")
        if self.scalar and self.type in ("open", "outflow", "periodic"):
            raise ValueError(f"a side that is {self.type} cannot hold the scalar")
        return self


class FlowBoundary(Sides[FlowSide]):
    default: FlowSide = FlowSide(type="wall")
    """The sides that are not named."""


class FlowBody(Body):
    """It also has every key of a [shape](#shape)."""

    scalar: Number | None = None
    """Its value there. By default the body is insulated."""


class FlowTime(Time):
    courant: Annotated[Positive, Field(le=1.7)] | None = None
    """The cells that fluid may cross in a step. By default 1.4, or 0.8 with a scalar."""
    max_step: Positive | None = None
    """No step is longer (s)."""


class FlowSolver(Table):
    tolerance: Annotated[Positive, Field(le=0.01)] | None = None
    """The divergence left, over the top speed a cell. By default 1e-8, or 1e-6 in single."""


class Lattice(Table):
    """Only the [lattice Boltzmann](lattice-boltzmann.md) model reads it."""

    velocities: Annotated[Literal["d2q9", "d3q19", "d3q27"], AnyCase] | None = None
    """By default D2Q9 or D3Q19."""
    collision: Annotated[Literal["cumulant", "bgk", "trt"], AnyCase] | None = None
    """By default TRT where that is stable, and else the cumulant."""
    smagorinsky: Annotated[NotNegative, Field(le=1)] = 0.0
    """The constant of the model of small eddies, such as 0.15."""
    mach: Annotated[Positive, Field(le=0.3)] | None = None
    """Of the top speed. By default from 0.035 on a fine grid to 0.17 on a coarse one."""
    speed: Positive | None = None
    """The top speed (m/s). By default it is estimated from the sides, the start and the force."""
    storage: Annotated[Literal["full", "half"], AnyCase] = "full"
    """`half` keeps populations in 16 bits, with `precision = "single"`."""

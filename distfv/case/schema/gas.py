"""The keys for a compressible gas, and for the schemes that it shares with plain shallow water."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from distfv.case.schema.values import AnyCase, Map, Number, Positive, Sides, Table


class Scheme(Table):
    """What is left out is chosen to suit the rest: see [schemes](schemes.md)."""

    flux: (
        Annotated[
            Literal["lax-friedrichs", "rusanov", "force", "hll", "hllc", "central-upwind", "waf"],
            AnyCase,
        ]
        | None
    ) = None
    """By default HLLC."""
    reconstruction: Annotated[Literal["first-order", "muscl", "weno5"], AnyCase] | None = None
    """By default MUSCL."""
    limiter: (
        Annotated[
            Literal["minmod", "generalised-minmod", "mc", "van-leer", "van-albada", "superbee"],
            AnyCase,
        ]
        | None
    ) = None
    """Of MUSCL or of WAF. By default MC."""
    theta: Annotated[Number, Field(ge=1, le=2)] = 1.5
    """Of the generalised minmod limiter."""
    integrator: Annotated[Literal["hancock", "ssp-rk2", "ssp-rk3"], AnyCase] | None = None
    """By default Hancock's, or SSP-RK3 with WENO5."""
    split: bool | None = None
    """Whether the axes are swept in turn. By default they are, with Hancock's integrator."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.given("theta") and self.limiter != "generalised-minmod":
            raise ValueError('theta goes only with limiter = "generalised-minmod"')
        if self.limiter and self.flux != "waf" and self.reconstruction not in (None, "muscl"):
            raise ValueError("a limiter goes only with MUSCL or WAF")
        return self


class Gas(Table):
    gamma: Annotated[Number, Field(gt=1)] = 1.4
    """The ratio of the specific heats."""
    gravity: Number = 0.0
    """Down the last axis (m/s2)."""


Scalar = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,40}$")]


class GasInitial(Table):
    density: Map
    """kg/m3."""
    pressure: Map
    """Pa."""
    u: Map | None = None
    """The velocity along x (m/s)."""
    v: Map | None = None
    """Along y."""
    w: Map | None = None
    """Along z."""
    scalars: Annotated[dict[Scalar, Map], Field(max_length=8)] = {}
    """Shares of the mass that the flow carries, by their names, as in `{ dye = 1 }`."""


class GasSide(Table):
    """Text is short for `type`."""

    type: Annotated[Literal["wall", "open", "periodic", "inflow"], AnyCase]
    """`open` copies the edge's state outward; `inflow` holds a state outside."""
    density: Positive | None = None
    """For `inflow` (kg/m3)."""
    pressure: Positive | None = None
    """For `inflow` (Pa)."""
    u: Number = 0.0
    """For `inflow` (m/s)."""
    v: Number = 0.0
    """Likewise."""
    w: Number = 0.0
    """Likewise."""
    scalars: dict[Scalar, Number] = {}
    """For `inflow`. Those that are left out are 0."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.type == "inflow" and not (self.density and self.pressure):
            raise ValueError("an inflow needs a density and a pressure")
        if self.type != "inflow" and self.model_fields_set != {"type"}:
            raise ValueError("only an inflow takes a state")
        return self


class GasBoundary(Sides[GasSide]):
    default: GasSide = GasSide(type="wall")
    """The sides that are not named."""

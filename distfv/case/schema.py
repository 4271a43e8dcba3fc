"""The keys of a case file. The case reference in the docs is generated from this."""

import difflib
from datetime import UTC, date, datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from distfv.grid import SIDES

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
Point = Annotated[list[Number], Field(min_length=1, max_length=3)]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_word)
Listed = BeforeValidator(_listed)


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    #: Keys of which only one may be given.
    rivals: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def expand(cls, value: Any) -> Any:
        """The table for which a plain value is short."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Any) -> Any:
        table = cls.expand(value)
        if not isinstance(table, dict):
            raise ValueError(f"must be a table, with keys from: {', '.join(cls.model_fields)}")
        for key in table:
            if key not in cls.model_fields:
                near = difflib.get_close_matches(key.lower(), cls.model_fields, 1, 0.5)
                hint = (
                    f"did you mean {near[0]!r}?"
                    if near
                    else f"known: {', '.join(cls.model_fields)}"
                )
                raise ValueError(f"unknown key {key!r}; {hint}")
        if len(given := [key for key in cls.rivals if table.get(key) is not None]) > 1:
            raise ValueError(f"give only one of {' and '.join(given)}")
        return table


class Layer(Table):
    """One layer of a map. A number is short for `value`, and text for `file`."""

    rivals = ("value", "file", "expr", "polygons")

    value: Number | None = None
    """A constant."""
    file: str | None = None
    """A raster: GeoTIFF, ESRI ASCII, or netCDF with an optional `?variable`."""
    scale: Number = 1.0
    """Multiplies the raster's values; -1 turns depths into elevations."""
    expr: str | None = None
    """A formula of the cell centre."""
    polygons: str | None = None
    """A GeoJSON file."""
    set: Number | None = None
    """The value inside the polygons."""
    add: Number | None = None
    """What is added inside the polygons."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return (
            value
            if isinstance(value, dict)
            else {"file" if isinstance(value, str) else "value": value}
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if all(getattr(self, key) is None for key in self.rivals):
            raise ValueError(f"needs one of {', '.join(self.rivals)}")
        if (self.set is not None) + (self.add is not None) != (self.polygons is not None):
            raise ValueError("polygons need exactly one of set and add, which go with nothing else")
        if self.scale != 1 and self.file is None:
            raise ValueError("scale goes only with file")
        return self


Map = Annotated[list[Layer], Listed, Field(min_length=1)]


class Series(Table):
    """A series. A number is short for `value`, a list for `rows`, and text for `file`."""

    rivals = ("value", "rows", "file")

    value: Number | None = None
    """A constant."""
    rows: Annotated[list[tuple[Number, Number]], Field(min_length=1)] | None = None
    """Pairs of a time in seconds and a value. A repeated time is a jump."""
    file: str | None = None
    """A text table with a column of seconds or dates."""
    column: str | int | None = None
    """The heading or number of the values' column, where the file has several."""
    scale: Number = 1.0
    """Multiplies the values."""
    between: Annotated[Literal["linear", "earlier", "later"], AnyCase] = "linear"
    """Between two rows: a straight line, or the earlier or the later row's value."""
    beyond: Annotated[Literal["error", "hold", "zero"], AnyCase] = "error"
    """Where the run goes beyond the rows: an error, the nearest row's value, or zero."""
    gaps: Annotated[Literal["error", "skip", "zero"], AnyCase] = "error"
    """A row without a value, within the run: an error, left out, or zero."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        short = "file" if isinstance(value, str) else "rows" if isinstance(value, list) else "value"
        return value if isinstance(value, dict) else {short: value}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if all(getattr(self, key) is None for key in self.rivals):
            raise ValueError(f"needs one of {', '.join(self.rivals)}")
        return self


def _pairs(value: Any) -> Any:
    return (
        [value] if isinstance(value, list) and value and not isinstance(value[0], list) else value
    )


class Grid(Table):
    """Whatever is left out comes from the terrain's first raster."""

    rivals = ("cells", "spacing")

    bounds: Annotated[list[tuple[Number, Number]], BeforeValidator(_pairs)] | None = None
    """The outer edges along x and y. One pair makes a 1-D problem."""
    cells: Annotated[list[Annotated[int, Field(gt=0, lt=2**31 - 64)]], Listed] | None = None
    """The number of cells along each axis."""
    spacing: Annotated[list[Positive], Listed] | None = None
    """The size of a cell, or one for each axis. It is adjusted to fit given `bounds`."""
    crs: str | None = None
    """A CRS in metres, such as `"EPSG:32632"`, or `"local"` to ignore those of the rasters."""

    @field_validator("bounds")
    @classmethod
    def _check_bounds(cls, bounds: list[tuple[float, float]]) -> list[tuple[float, float]]:
        if not 1 <= len(bounds) <= 2:
            raise ValueError("shallow water needs one or two pairs")
        if not all(0 < high - low < 1e30 for low, high in bounds):
            raise ValueError("each pair must be [low, high], in that order")
        return bounds


class Terrain(Table):
    elevation: Map = [Layer(value=0)]
    """The bed, positive up (m)."""
    nodata: Annotated[Literal["wall", "outflow"], AnyCase] = "wall"
    """What cells without an elevation are to the water next to them."""


class Fluid(Table):
    gravity: Positive = 9.81
    """m/s2."""


class Friction(Table):
    """Without this table there is no friction."""

    manning: Map
    """Manning's n (s/m^(1/3))."""


class Initial(Table):
    """Without this table the start is dry."""

    rivals = ("level", "depth")

    level: Map | None = None
    """The water level (m). Ground above it is dry."""
    depth: Map | None = None
    """The water depth (m)."""
    u: Map | None = None
    """The velocity along x (m/s)."""
    v: Map | None = None
    """The velocity along y (m/s)."""


class Rain(Table):
    rate: Series
    """Rain on every cell (mm/h)."""


class Inflow(Table):
    """Water that wells up, at rest, evenly over a circle."""

    at: Annotated[Point, Listed]
    """The centre."""
    radius: Annotated[Number, Field(ge=0)] = 0.0
    """It feeds the cell at its centre, and those whose centres are within this distance (m)."""
    discharge: Series
    """m3/s, or m2/s on a 1-D grid."""


class Side(Table):
    """One side. Text is short for `type`."""

    type: Annotated[Literal["wall", "open", "periodic", "level", "wave"], AnyCase]
    """`level` holds the level; `wave` sends a wave in and lets others out."""
    level: Series | None = None
    """The level (m), for the types `level` and `wave`."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.level is not None) != (self.type in ("level", "wave")):
            raise ValueError('the types "level" and "wave" need a level, and the others take none')
        return self


class Boundary(Table):
    default: Side = Side(type="wall")
    """The sides that are not named."""
    west: Side | None = None
    """The side of lowest x."""
    east: Side | None = None
    """The side of highest x."""
    south: Side | None = None
    """The side of lowest y."""
    north: Side | None = None
    """The side of highest y."""

    def side(self, name: str) -> Side:
        return getattr(self, name) or self.default

    @model_validator(mode="after")
    def _check(self) -> Self:
        for low, high in SIDES[:2]:
            if (self.side(low).type == "periodic") != (self.side(high).type == "periodic"):
                raise ValueError(f"{low} and {high} must both be periodic, or neither")
        return self


class Gauge(Table):
    name: Annotated[str, Field(min_length=1, pattern=r"^[^\x00-\x1f]*$")]
    """Its name in `gauges.csv`."""
    at: Annotated[Point, Listed]
    """It reads the cell that holds this point."""


def _moment(value: Any) -> Any:
    moment = datetime.fromisoformat(str(value)) if isinstance(value, str | date) else None
    if moment is None:
        raise ValueError("must be a date and time, such as 2023-08-27T10:00:00")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class Time(Table):
    end: Annotated[Number, Field(ge=0)]
    """The length of the run (s)."""
    start: Annotated[datetime, BeforeValidator(_moment)] | None = None
    """The date at time 0, in UTC unless it has an offset. By default, where dated series begin."""
    courant: Annotated[Positive, Field(le=1)] = 0.9
    """The cells that a signal may cross in a step, summed over the axes."""
    min_step: Positive | None = None
    """A shorter stable step (s) ends the run. By default, the step for signals of 10 km/s."""


class Output(Table):
    interval: Positive | None = None
    """Between frames of `fields.nc` (s). The start and the end are always written."""
    gauge_interval: Positive | None = None
    """Between rows of `gauges.csv` (s). By default a thousandth of the run."""
    checkpoint_interval: Positive | None = None
    """Between checkpoints (s), besides the one for every ten minutes of wall time."""
    wet_depth: Positive = 0.01
    """The depth (m) above which a cell counts as wet, for `arrival_time` and the wet share."""


class Case(Table):
    version: Literal[1] = 1
    """The version of this format."""
    model: Annotated[Literal["shallow-water"], AnyCase] = "shallow-water"
    """The equations."""
    precision: Annotated[Literal["double", "single"], AnyCase] = "double"
    """Of the fields. The clock, coordinates and totals are always double."""
    grid: Grid = Grid()
    terrain: Terrain = Terrain()
    fluid: Fluid = Fluid()
    friction: Friction | None = None
    initial: Initial = Initial()
    rain: Rain | None = None
    inflow: Annotated[list[Inflow], Listed] = []
    boundary: Boundary = Boundary()
    gauge: Annotated[list[Gauge], Listed, Field(max_length=10_000)] = []
    time: Time
    output: Output = Output()

    @field_validator("gauge")
    @classmethod
    def _check_names(cls, gauges: list[Gauge]) -> list[Gauge]:
        seen: set[str] = set()
        for gauge in gauges:
            if gauge.name in seen:
                raise ValueError(f"two gauges are named {gauge.name!r}")
            seen.add(gauge.name)
        return gauges

"""The keys for the grid, the clock and the results."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from distfv.case.schema.values import (
    AnyCase,
    Bounds,
    Listed,
    Moment,
    Name,
    NotNegative,
    Number,
    Observed,
    Point,
    Positive,
    Table,
)
from distfv.models.shallow_water.outputs import MAXIMA, MORE_MAXIMA


class Grid(Table):
    """Whatever is left out comes from the terrain's first raster."""

    rivals = ("cells", "spacing")

    bounds: Bounds | None = None
    """The outer edges along x, y and z; a flood has no z. One pair makes a 1-D problem."""
    cells: Annotated[list[Annotated[int, Field(gt=0, lt=2**31 - 64)]], Listed] | None = None
    """The number of cells along each axis."""
    spacing: Annotated[list[Positive], Listed] | None = None
    """The size of a cell, or one for each axis. It is adjusted to fit given `bounds`."""
    crs: str | None = None
    """Such as `"EPSG:32632"`; `"EPSG:4326"` for the sphere; `"local"` to ignore the rasters'."""
    block: Literal[8, 16, 32, 64, 128] = 8
    """The cells along a side of the blocks in which a flood's grid is refined."""


class Gauge(Table):
    name: Name
    """Its name in `gauges.csv`."""
    at: Point
    """It reads the cell that holds this point."""
    observed: Observed | None = None
    """What was measured there."""


class Section(Table):
    """A line across which the discharge is measured."""

    name: Name
    """Its name in `flows.csv`."""
    line: Annotated[list[tuple[Number, Number]], Field(min_length=2)]
    """Its points. Flow from its left to its right counts as positive."""
    observed: Observed | None = None
    """The discharge that was measured there."""


class Time(Table):
    end: Annotated[Number, Field(ge=0)]
    """The length of the run (s)."""
    start: Moment | None = None
    """The date at time 0, in UTC unless it has an offset. By default, where dated series begin."""
    origin: Number = 0.0
    """The time, in series without dates, at which the run starts (s)."""
    courant: Annotated[Positive, Field(le=1)] | None = None
    """The cells that a signal may cross in a step. By default 0.9, or 0.5 with Runge-Kutta."""
    min_step: Positive | None = None
    """A shorter step ends the run. By default a flood's at 10 km/s, else 1e-9 of the first."""


class FloodTime(Time):
    local_steps: bool = True
    """Whether the coarse levels of a refined grid may take longer steps than the fine ones."""


def _among(*quantities: Any) -> Any:
    def check(names: list[str]) -> list[str]:
        known = [quantity.name for quantity in quantities]
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return [name for name in known if name in names]

    return AfterValidator(check)


Words = Annotated[list[Annotated[str, AnyCase]], Listed]


class Frames(Table):
    interval: Positive | None = None
    """Between frames (s). The start and the end are always written."""
    times: Annotated[list[NotNegative | Moment], Listed] = []
    """Further frames, in seconds or as dates."""
    fields: Annotated[list[str], Listed] | None = None
    """By default the model's own; see [frames](results.md#frames)."""
    level: Annotated[int, Field(strict=True, ge=0)] | None = None
    """Of the maps of a refined grid; at most its finest. See [results](refinement.md#results)."""


class Region(Frames):
    """`[[output.region]]`: part of the grid, with frames of its own in `fields-NAME.nc`."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    """Letters, digits, `-` and `_`."""
    box: Bounds
    """The ranges of x and y."""


class Output(Frames):
    gauge_interval: Positive | None = None
    """Between rows of `gauges.csv` and `flows.csv` (s). By default a thousandth of the run."""
    checkpoint_interval: Positive | None = None
    """Between checkpoints (s), besides the one for every ten minutes of wall time."""
    compress: bool = False
    """Whether the netCDF files and GeoTIFFs are compressed, without loss, once the run ends."""
    pack: Positive | None = None
    """Compresses too, and stores the frames as whole multiples of this, such as 0.001."""
    region: Annotated[list[Region], Listed, Field(max_length=100)] = []
    """Parts of the grid with frames of their own."""


class FloodOutput(Output):
    maxima: Annotated[Words, _among(*MAXIMA, *MORE_MAXIMA)] = [quantity.name for quantity in MAXIMA]
    """The [maps of the whole run](results.md#maps-of-the-whole-run) that are kept."""
    wet_depth: Positive = 0.01
    """The depth (m) above which a cell counts as wet, in the maps and the progress."""

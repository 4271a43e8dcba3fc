"""The fields of a flood on the device, and the results that are read from them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Backend
from distfv.grid import Box
from distfv.kernels.shallow_water import Kind, Peak
from distfv.models.quantities import Quantity
from distfv.models.shallow_water.start import Start

FIELDS = (
    Quantity("depth", "m", "water depth"),
    Quantity("level", "m", "water level, which is the bed where it is dry"),
    Quantity("u", "m s-1", "depth-averaged velocity along x"),
    Quantity("v", "m s-1", "depth-averaged velocity along y"),
    Quantity("bed", "m", "bed elevation", static=True),
)
MAXIMA = (
    Quantity("max_depth", "m", "greatest water depth"),
    Quantity("max_level", "m", "highest water level, which is the bed where it stayed dry"),
    Quantity("max_speed", "m s-1", "greatest depth-averaged speed"),
    Quantity("arrival_time", "s", "time at which the depth first exceeded the wet depth"),
)
_STATE = (FIELDS[0], *FIELDS[2:4])
_PEAKS = (MAXIMA[0], Quantity("max_speed_squared", "m2 s-2", "square of max_speed"), MAXIMA[3])
_REMAINDER = Quantity("remainder", "m", "depth that rounding has so far kept out of the depth")


class Fields:
    """Takes over the memory of `start`. A field that this flood does not need is None."""

    def __init__(self, start: Start, backend: Backend) -> None:
        flood, layout = start.flood, start.subdomain.layout
        self._datum, self._lowest, self._wet_depth = (
            start.datum,
            start.bed_range[0],
            flood.wet_depth,
        )

        def field(host: NDArray[Any]) -> Array:
            return backend.array(host, layout)

        def blank(rows: int | None) -> Array:
            return field(layout.zeros(flood.real, rows))

        is_open = any(side.type not in ("wall", "periodic") for side in flood.boundaries.values())
        is_open |= start.has_nodata and flood.nodata == "outflow"
        is_fed = bool(flood.rain or flood.inflows)
        #: Depth, then velocity along each axis. Steps read the two in turn.
        self.buffers = [field(start.state), blank(len(start.state))]
        self.peaks = blank(len(Peak))
        self.bed = None if start.is_flat else field(start.bed)
        self.manning = (
            field(start.manning) if isinstance(start.manning, np.ndarray) else start.manning
        )
        self.kind = field(start.kind) if is_open or start.has_nodata else None
        self.crossed = blank(1) if is_open else None
        self.inflow = blank(None) if flood.inflows else None
        self.remainder = blank(1) if is_fed and flood.real == "float32" else None

    def evolving(self, state: Array) -> list[tuple[Array, tuple[Quantity, ...]]]:
        """The fields that a restart needs, with the quantity in each of their rows."""
        fields = [(state, _STATE[: state.shape[0]]), (self.peaks, _PEAKS)]
        return [*fields, (self.remainder, (_REMAINDER,))] if self.remainder else fields

    def read(self, state: Array, name: str, box: Box) -> NDArray[Any]:
        """One of `FIELDS` or `MAXIMA` in a box of this rank's cells, NaN where it has no value."""
        match name:
            case "depth" | "u" | "v":
                row = ("depth", "u", "v").index(name)
                values = state.cells(box, row) if row < state.shape[0] else np.zeros(box.shape)
            case "bed":
                values = self._elevation(box)
            case "level":
                values = self._elevation(box) + state.cells(box)
            case "max_depth":
                values = self.peaks.cells(box, Peak.DEPTH)
            case "max_level":
                values = self._elevation(box) + self.peaks.cells(box, Peak.DEPTH)
            case "max_speed":
                values = np.sqrt(self.peaks.cells(box, Peak.SPEED_SQUARED))
            case "arrival_time":
                arrived = self.peaks.cells(box, Peak.DEPTH) > self._wet_depth
                values = np.where(arrived, self.peaks.cells(box, Peak.ARRIVAL), np.nan)
            case _:
                raise KeyError(name)
        if self.kind is None:
            return values
        return np.where(self.kind.cells(box) == Kind.NODATA, np.nan, values)

    def _elevation(self, box: Box) -> NDArray[np.float64]:
        if self.bed is None:
            return np.full(box.shape, self._lowest)
        return self.bed.cells(box) + np.float64(self._datum)

"""Reads what a series of a case names, and makes it rows of rates or values in SI units."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from distfv.case.maps import address
from distfv.case.measures import DEPTH, LEVEL, RAIN, measure_of
from distfv.case.schema.values import Series
from distfv.errors import InputError
from distfv.io.records import Record, read_record

if TYPE_CHECKING:
    from distfv.io.rasters import Raster

_RASTER_SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf", ".grd", ".tif", ".tiff", ".asc")


@dataclass(frozen=True)
class Source:
    """Row k is `factors[k]` times the record's entry `entries[k]`, or its rise if it `is_running`.

    With a `raster`, the record's values are the numbers of its bands.
    """

    record: Record
    raster: "Raster | None"
    times: NDArray[np.float64]
    entries: NDArray[np.int64]
    factors: NDArray[np.float64]
    #: Whether each row holds until the next.
    is_stepped: bool = False
    is_running: bool = False

    @property
    def values(self) -> NDArray[np.float64]:
        values = self.record.values[self.entries]
        return self.factors * (
            values - self.record.values[self.entries - 1] if self.is_running else values
        )

    def frame(self, raster: "Raster", row: int | np.integer) -> "Raster":
        """One row of its raster, which the caller has placed on the grid."""
        entry, factor = self.entries[row], self.factors[row]
        band, before = (raster.band(int(self.record.values[k])) for k in (entry, entry - 1))
        if self.is_running:
            return band.mapped(lambda values, box: factor * (values - before.read(box)))
        return band.mapped(lambda values, _: factor * values)

    def rows(self, chosen: Any) -> "Source":
        return replace(
            self,
            times=self.times[chosen],
            entries=self.entries[chosen],
            factors=self.factors[chosen],
        )


def read_file(
    text: str, column: str | int | None, folder: Path, zone: tzinfo
) -> tuple[Record | None, "Raster | None"]:
    """A record of values; or a raster, with the record of its bands if it changes in time."""
    path, variable = address(text, folder)
    if path.suffix.lower() not in _RASTER_SUFFIXES:
        return read_record(folder / text, column, zone), None
    from distfv.io.rasters import open_raster
    from distfv.io.rasters.netcdf import is_netcdf, read_netcdf_series

    if is_netcdf(path) and (record := read_netcdf_series(path, variable)):
        return record, None
    raster = open_raster(path, variable)
    if raster.bands > 1 and not raster.record:
        raise InputError(f"{raster.name} has {raster.bands} bands but no times: use netCDF")
    return raster.record() if raster.record else None, raster


def read_source(key: str, given: Series, folder: Path, zone: tzinfo) -> Source:
    """A value that does not change in time is a single row, with no line."""
    record, raster = None, None
    if given.rows is not None:
        times, values = np.array(given.rows).T
        record = Record("the list", times, values, np.arange(len(times)) + 1, entry="row")
    elif given.file is not None:
        record, raster = read_file(given.file, given.column, folder, zone)
    if record is None:
        name, units = (raster.name, raster.units) if raster else ("the value", "")
        record = Record(
            name,
            np.zeros(1),
            np.full(1, given.value or 0.0),
            np.zeros(1, int),
            entry="",
            units=units,
        )
    measure = measure_of(key)
    unit = measure.unit(
        given.units or (None if record.units or not given.totals else "mm"), record, given.scale
    )
    record, factor = _ascending(record), unit.size * given.scale
    entries = np.arange(len(record.times))
    source = Source(record, raster, record.times, entries, np.full(len(entries), factor))
    if given.offset and measure is not LEVEL:
        raise InputError("offset goes only with a level")
    if measure is RAIN and unit.powers == DEPTH:
        return _rates_from_totals(source, given.totals)
    if given.totals:
        raise InputError("totals go only with depths of rain, in units such as mm")
    if record.spans is not None and not given.given("between"):
        return _over_spans(source, record.spans)
    return source


def _ascending(record: Record) -> Record:
    steps = np.diff(record.times)
    if len(steps) and (steps < 0).all():  # newest first
        return record.entries(slice(None, None, -1))
    if (steps < 0).any():
        raise InputError(f"{record.place(int((steps < 0).argmax()) + 1)}: time goes backwards")
    return record


def _over_spans(source: Source, spans: NDArray[np.float64]) -> Source:
    starts, ends = np.sort(spans, axis=1).T
    if (apart := abs(starts[1:] - ends[:-1]) > 1e-3 * (ends - starts)[1:]).any():
        place = source.record.place(int(apart.argmax()) + 1)
        raise InputError(f"{place} does not begin where the interval before it ends")
    longer = source.rows(np.r_[np.arange(len(starts)), -1])
    return replace(longer, times=np.r_[starts, ends[-1]], is_stepped=True)


def _rates_from_totals(source: Source, totals: str | None) -> Source:
    record, times = source.record, source.times
    spans = record.spans
    if spans is not None and not totals and len(times) > 1 and np.ptp(spans.min(axis=1)) == 0:
        # Totals since one start, as forecasts give them.
        totals, times = "running", spans.max(axis=1)
    elif spans is None and not totals:
        raise InputError(
            f"{record.name} holds depths of rain, not rates. Say when each fell: write "
            '{ file = ..., totals = "ending" }, "starting" or "running"; or give its true units'
        )
    if totals:
        if len(times) < 2:
            raise InputError(f"{record.name} needs at least two times to hold totals")
        edges = {
            "ending": np.r_[2 * times[0] - times[1], times],
            "starting": np.r_[times, 2 * times[-1] - times[-2]],
        }.get(totals, times)
        spans = np.column_stack([edges[:-1], edges[1:]])
    if totals == "running":
        source = replace(source.rows(slice(1, None)), is_running=True)
    assert spans is not None
    if not (durations := np.ptp(spans, axis=1)).all():
        raise InputError(
            f"{record.place(source.entries[durations.argmin()])}: a total needs a time of its own"
        )
    return _over_spans(replace(source, factors=source.factors / durations), spans)

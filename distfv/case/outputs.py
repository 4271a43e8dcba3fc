"""From the keys for the results to what is written, and when."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from distfv.case import schema
from distfv.case.maps import about
from distfv.case.measures import FLOW, LEVEL, VELOCITY
from distfv.case.schema.run import Frames, Gauge, Region, Section
from distfv.case.series import Timeline
from distfv.case.sources import read_file
from distfv.errors import InputError
from distfv.io.results import Framing, Observation
from distfv.models.schedules import Every
from distfv.models.shallow_water.outputs import QUANTITIES
from distfv.models.shallow_water.problem import Flood


def build_framings(case: schema.Case, flood: Flood, timeline: Timeline) -> list[Framing]:
    """The whole grid, then each region."""
    for key in ("gauge_interval", "checkpoint_interval"):
        _check_interval(f"output.{key}", getattr(case.output, key), case.time.end, flood)
    if flood.uplift and "mean_level" in flood.maxima:
        raise InputError("output.maxima: there is no mean_level over a moving bed; use mean_depth")
    regions = {f"output.region[{k}]": region for k, region in enumerate(case.output.region)}
    frames: dict[str, Frames] = {"output": case.output, **regions}
    return [_framing(key, given, flood, timeline) for key, given in frames.items()]


def _framing(key: str, given: Frames, flood: Flood, timeline: Timeline) -> Framing:
    _check_interval(f"{key}.interval", given.interval, timeline.end, flood)
    name, box, times = None, flood.grid.box, []
    if isinstance(given, Region):
        if len(given.box) != flood.grid.ndim or not (box := flood.grid.touching(given.box)):
            raise InputError(f"{key}.box: misses the grid")
        name = given.name
    for time in given.times:
        if isinstance(time, datetime):
            if timeline.start is None:
                raise InputError(f"time.start: needed, as {key}.times has dates")
            time = (time - timeline.start).total_seconds()
        if not 0 <= time <= timeline.end:
            raise InputError(f"{key}.times: {time:g} s is outside the run, 0 to {timeline.end:g} s")
        times.append(time)
    quantities = [QUANTITIES[name] for name in dict.fromkeys([*given.fields, "bed"])]
    if flood.uplift:
        quantities = [replace(quantity, static=False) for quantity in quantities]
    return Framing(name, box, quantities, Every(given.interval, timeline.end), sorted(times))


def _check_interval(key: str, interval: float | None, end: float, flood: Flood) -> None:
    if interval and end / interval > (1e12 if interval > flood.shortest_step else 1e6):
        raise InputError(f"{key}: {interval:g} s would mean {end / interval:.3g} writes")


def read_observations(case: schema.Case, folder: Path, timeline: Timeline) -> Iterator[Observation]:
    places: list[Gauge | Section] = [*case.gauge, *case.section]
    for place in places:
        if not (given := place.observed):
            continue
        field = given.field if isinstance(place, Gauge) else "discharge"
        with about(f"the observations at {place.name!r}"):
            record, raster = read_file(given.file, given.column, folder, timeline.zone)
            if raster or not record:
                raise InputError(f"{given.file} holds maps, not a series")
            measure = {"discharge": FLOW, "level": LEVEL, "depth": LEVEL}.get(field, VELOCITY)
            values = record.values * measure.unit(given.units, record).size
            times = record.times - timeline.zero(record)
            rows = np.flatnonzero(
                ~np.isnan(values) & (times >= given.since) & (times <= timeline.end)
            )
        rows = rows[np.argsort(times[rows], kind="stable")]
        yield Observation(place.name, field, times[rows], values[rows])

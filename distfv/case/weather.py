"""Rain, wind and the air's pressure: series, or maps that change in time."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from distfv.case import schema
from distfv.case.grids import orientation
from distfv.case.maps import about, build_map, overlapping
from distfv.case.schema.values import Layer, Varying
from distfv.case.series import Timeline
from distfv.case.sources import Source
from distfv.errors import InputError
from distfv.grid import Grid
from distfv.maps import Map
from distfv.models.inputs import ChangingMap, Lattice, Series, sampled
from distfv.models.shallow_water.problem import Air

#: Rain that is negative by less than this, 0.01 mm/h, is the noise of packing.
_NOISE = 1e-5 / 3600
_STANDARD_PRESSURE = 101325.0


class Sky:
    def __init__(self, grid: Grid, folder: Path, timeline: Timeline) -> None:
        self._grid, self._folder, self._timeline = grid, folder, timeline

    def rain(self, given: Varying) -> Series | ChangingMap:
        return self._varying(given, is_rain=True)

    def air(self, case: schema.Case) -> Air:
        air, wind, pressure, fluid = Air(), case.wind, case.pressure, case.fluid
        if wind:
            if wind.speed and wind.direction:
                parts: Any = _components(*map(self._timeline.series, (wind.speed, wind.direction)))
            else:
                parts = [self._varying(x) if x else Series.constant(0) for x in (wind.u, wind.v)]
            density, north = wind.air_density / fluid.density, orientation(self._grid)[1]
            air = Air((parts[0], parts[1]), wind.drag, density, north)
        if pressure:
            reference = pressure.reference or _STANDARD_PRESSURE
            weight = fluid.density * fluid.gravity
            heads = self._pressure(pressure.surface).then(lambda p: (p - reference) / weight)
            air = replace(air, pressure=heads, lifts_sides=pressure.reference is not None)
        return air

    def _pressure(self, given: Varying) -> ChangingMap:
        if "zero" in (given.gaps, given.beyond):
            raise InputError("pressure.surface: a gap in the air's pressure cannot be zero")
        found = self._varying(given)
        peaks = found.values if isinstance(found, Series) else found.peaks
        if given.file and peaks is not None and not (2e4 < peaks.min() <= peaks.max() < 1.2e5):
            raise InputError(
                f"pressure.surface: is between {peaks.min():.6g} and {peaks.max():.6g} Pa, which "
                'is not the air\'s. Give its units, as in { file = ..., units = "hPa" }'
            )
        if isinstance(found, ChangingMap):
            return found
        return ChangingMap(found.times, lambda k: Map("pressure.surface", found.values[k]))

    def _varying(self, given: Varying, is_rain: bool = False) -> Series | ChangingMap:
        key, timeline = self._timeline.key(given), self._timeline
        if given.expr is not None:
            factor, formula = timeline.rows(given).factors[0], Layer(expr=given.expr)
            values = build_map(key, [formula], self._grid, self._folder)
            return ChangingMap.steady(values.then(lambda x, _: x * factor))
        if not timeline.is_gridded(given):
            return timeline.series(given)
        with about(key):
            return _streamed(key, timeline.rows(given), self._grid, given.gaps == "zero", is_rain)


def _components(speed: Series, direction: Series) -> list[Series]:
    """The components are interpolated, so a wind that veers through north does not swing round."""
    angle = np.radians(direction.values)
    bearings = [Series(direction.times, -part(angle)) for part in (np.sin, np.cos)]
    times, (speeds, east, north) = sampled([speed, *bearings])
    size = np.maximum(np.hypot(east, north), 1e-12)
    return [Series(times, speeds * part / size) for part in (east, north)]


def _streamed(key: str, source: Source, grid: Grid, fills_gaps: bool, is_rain: bool) -> ChangingMap:
    """Every frame's pixels under the grid are surveyed now, so that none fails during the run."""
    from distfv.io.resample import Resampler, cell_places, pixels_under, projection

    assert source.raster is not None
    raster = overlapping(source.raster, grid)
    window = pixels_under(raster, grid, grid.box, projection(raster.crs, grid.crs))
    peaks, suspects = np.zeros(len(source.times)), dict[bytes, int]()
    for k in np.flatnonzero(source.factors):
        gaps, place = hashlib.sha1(), source.record.place(source.entries[k])
        peaks[k] = 0 if is_rain else -np.inf
        for slab in (window & raster.box).slabs():
            values = source.frame(raster, k).read(slab)
            if is_rain and (values < -_NOISE).any():
                raise InputError(
                    f"{place} has negative rain, of {np.nanmin(values) * 3.6e6:.3g} mm/h"
                )
            if np.isinf(values).any():
                raise InputError(f"{place} has an infinite value")
            peaks[k] = np.fmax.reduce(values, None, initial=peaks[k])
            gaps.update(np.isnan(values).tobytes())
        suspects.setdefault(gaps.digest(), int(k))
    on_grid = Resampler(raster, grid, is_blocky=is_rain)

    def frame(k: int) -> Map:
        name = f"{key}: {source.record.place(source.entries[k])}"
        remedy = 'Forcing must cover the domain; gaps = "zero" takes what it lacks for zero'
        if not source.factors[k]:
            return Map(name, 0.0)
        return Map(name, on_grid.of(source.frame(raster, k)), remedy)

    def pixels(k: int) -> Any:
        return source.frame(raster, k).read(window) if source.factors[k] else np.zeros(window.shape)

    lattice = None
    if places := cell_places(raster, grid, window, is_rain):
        lattice = Lattice((Map(key, places[0]), Map(key, places[1])), window.shape, pixels)
    checked = [] if fills_gaps else [*suspects.values()]
    found = ChangingMap(source.times, frame, source.is_stepped, peaks, checked, lattice)
    found = found.then(np.nan_to_num) if fills_gaps else found
    return found.then(lambda rates: np.maximum(rates, 0)) if is_rain else found

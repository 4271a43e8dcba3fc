"""The results of an earlier run, as the start of another or as the water around it."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import netCDF4
import numpy as np

from distfv.case import schema
from distfv.case.maps import about, overlapping, results_file
from distfv.case.schema.forcing import Side
from distfv.case.schema.values import find
from distfv.case.series import Timeline
from distfv.errors import InputError
from distfv.grid import Box, Grid
from distfv.maps import Map

if TYPE_CHECKING:
    from distfv.io.rasters import Raster

#: The level of a thinner film, in metres, is just that of the ground, and means nothing elsewhere.
_FILM = 1e-3


class Earlier:
    def __init__(self, text: str, grid: Grid, folder: Path) -> None:
        from distfv.io.rasters import open_raster

        self.path, self._grid = results_file(text, folder).resolve(), grid
        names = ("depth", "u", "v", "bed")
        self._rasters = {name: overlapping(open_raster(self.path, name), grid) for name in names}
        # Where a refined run's cells were merged, dry ground has raised the bed but not the level.
        with netCDF4.Dataset(self.path) as fields:
            is_merged = {"refinement", "level"} <= fields.variables.keys()
        self._level = overlapping(open_raster(self.path, "level"), grid) if is_merged else None
        if not (record := self._rasters["depth"].record):
            raise InputError(f"{self.path} has no times")
        self.record = record()

    def frame_at(self, time: float) -> int:
        """`time` is on the record's clock."""
        times = self.record.times
        k = int(abs(times - time).argmin())
        if abs(times[k] - time) > 2e-3:
            raise InputError(
                f"{self.path} has no frame {time - times[0]:.10g} s after its start; "
                f"the nearest is at {times[k] - times[0]:.10g} s"
            )
        return k

    def water(self, frame: int) -> list["Raster"]:
        """The level and the velocity, without data where it was dry."""
        depth, u, v, bed = self._bands(frame)

        def where_wet(raster: "Raster") -> "Raster":
            return raster.mapped(lambda x, box: np.where(depth.read(box) > _FILM, x, np.nan))

        level = bed.mapped(lambda z, box: z + depth.read(box))
        return [*map(where_wet, (self._level.band(frame) if self._level else level, u, v))]

    def state(self, frame: int, bed: Map) -> list[Map]:
        """Depth and velocity over a bed that may have changed: the level is what is kept."""
        from distfv.io.resample import Resampler

        on_grid, name = Resampler(self._rasters["depth"], self._grid), "initial.results"
        remedy = "The earlier run must cover the domain"
        old_depth, u, v, old_bed = map(on_grid.of, self._bands(frame))
        level, *velocity = map(on_grid.of, self.water(frame))

        def same_cells(box: Box) -> Any:
            h, z = old_depth(box), old_bed(box)
            drop = z - bed(box)
            # A bed that was stored in single precision has not changed by its rounding.
            drop = np.where(abs(drop) <= 2.5e-7 * abs(z), 0, drop)
            return np.where(h > _FILM, np.maximum(h + drop, 0), h)

        def other_cells(box: Box) -> Any:
            return np.fmax(level(box) - bed(box), 0) + 0 * old_depth(box)

        def either(same: Any, other: Any) -> Any:
            return lambda box: (same if on_grid.is_copy(box.level) else other)(box)

        maps = [Map(name, either(*pair)) for pair in zip((u, v), velocity, strict=True)]
        depth = Map(name, either(same_cells, other_cells), remedy)
        return [depth, *(one.then(lambda x, _: np.nan_to_num(x)) for one in maps)]

    def _bands(self, frame: int) -> list["Raster"]:
        return [raster.band(min(frame, raster.bands - 1)) for raster in self._rasters.values()]


class Past:
    """The earlier runs that a case starts from or is nested in, and what they say of its clock."""

    def __init__(self, case: schema.Case, grid: Grid, folder: Path) -> None:
        self._nests: dict[str, Earlier] = {}
        for key, side in find(case.boundary, Side, "boundary"):
            with about(f"{key}.results"):
                if side.results and side.results not in self._nests:
                    self._nests[side.results] = Earlier(side.results, grid, folder)
        self.start, self._hot, self._frame = case.time.start, None, 0
        dated = {text: x.record for text, x in self._nests.items() if x.record.is_dated}
        self.firsts = {text: float(record.times[0]) for text, record in dated.items()}
        if case.initial.results:
            with about("initial.results"):
                self._hot = Earlier(case.initial.results, grid, folder)
                self._choose_frame(self._hot, case.initial.time)

    def _choose_frame(self, hot: Earlier, time: float | None) -> None:
        times = hot.record.times
        if time is not None:
            self._frame = hot.frame_at(times[0] + time)
        elif self.start and hot.record.is_dated:
            self._frame = hot.frame_at(self.start.timestamp())
        elif all(nest.path != hot.path for nest in self._nests.values()):
            self._frame = len(times) - 1
        if hot.record.is_dated and not self.start:
            self.start = datetime.fromtimestamp(times[self._frame], UTC)

    def state(self, bed: Map) -> list[Map]:
        return self._hot.state(self._frame, bed) if self._hot else []

    def nests(self, timeline: Timeline) -> dict[str, tuple[Earlier, float]]:
        """Each with its time at the start of this run."""

        def zero(nest: Earlier) -> float:
            is_continued = self._hot and self._hot.path == nest.path
            return nest.record.times[self._frame] if is_continued else timeline.zero(nest.record)

        return {text: (nest, zero(nest)) for text, nest in self._nests.items()}

"""Reads one rank's terrain and starting state into host memory, and checks them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.grid import Box, Index
from distfv.kernels.shallow_water import Kind
from distfv.models.inputs import Map
from distfv.models.shallow_water.problem import Flood
from distfv.parallel.subdomain import Subdomain


class Start:
    """Flat arrays in the subdomain's layout, filled wherever some rank owns the cell.

    `bed` is measured from `datum`, which keeps single precision fine on high ground. Building one
    is collective.
    """

    def __init__(self, flood: Flood, subdomain: Subdomain) -> None:
        self.flood, self.subdomain = flood, subdomain
        layout, world = subdomain.layout, subdomain.world
        world.require_memory(layout.size * flood.bytes_per_cell, f"a grid of {flood.grid}")
        with world.together():
            self.kind = layout.zeros(np.uint8)
            elevation = self._read_terrain()
            survey = self._survey(elevation)
        counts, lows, highs, slopes = zip(*world.everyones(survey), strict=True)
        #: The number of cells in the domain, the range of their beds, and its steepest slope.
        self.cells: int = sum(counts)
        self.bed_range: tuple[float, float] = min(lows), max(highs)
        self.steepest: float = max(slopes)
        with world.together():
            if not self.cells:
                raise InputError(f"{flood.bed.name} has no data anywhere on the grid")
            self.datum = self._choose_datum()
            if self.datum:
                elevation -= self.datum
            self.bed = elevation if flood.real == "float64" else self._narrowed(elevation)
            del elevation
            self.manning = self._read_manning()
            self.state = self._read_state()
            self.gauges = {
                name: self.locate(f"gauge {name!r}", at) for name, at in flood.gauges.items()
            }

    @property
    def is_flat(self) -> bool:
        return self.bed_range[0] == self.bed_range[1]

    @property
    def has_nodata(self) -> bool:
        return self.cells < self.flood.grid.box.size

    def locate(self, name: str, point: tuple[float, ...]) -> Index:
        """The cell that holds a point. The rank that owns it checks that it is in the domain."""
        grid, place = self.flood.grid, ", ".join(f"{x:.10g}" for x in point)
        if len(point) != grid.ndim:
            raise InputError(f"{name} needs {grid.ndim} coordinates, but is at ({place})")
        if (cell := grid.locate(point)) is None:
            bounds = " by ".join(f"{a:.10g} to {b:.10g}" for a, b in grid.bounds)
            raise InputError(f"{name} at ({place}) is outside the grid, which spans {bounds}")
        if (
            cell in self.subdomain.box
            and self.kind[self.subdomain.layout.index(cell)] == Kind.NODATA
        ):
            raise InputError(f"{name} at ({place}) is in a cell that has no terrain data")
        return cell

    def _read_terrain(self) -> NDArray[np.float64]:
        layout = self.subdomain.layout
        elevation = layout.zeros(np.float64)
        for box, place in self.subdomain.parts():
            values = self.flood.bed(box)
            missing = np.isnan(values)
            # No planet has such relief: it is a no-data marker that the file does not declare.
            self._refuse(self.flood.bed, box, abs(values) > 3e4, values, "beyond any real terrain")
            layout.view(self.kind, place)[missing] = Kind.NODATA
            np.copyto(layout.view(elevation, place), values, where=~missing)
        return elevation

    def _survey(self, elevation: NDArray[np.float64]) -> tuple[int, float, float, float]:
        layout, grid = self.subdomain.layout, self.flood.grid
        count, low, high, steepest = 0, math.inf, -math.inf, 0.0
        for slab in self.subdomain.box.slabs():
            box = slab.grown(1) & grid.box
            z = np.where(layout.view(self.kind, box), np.nan, layout.view(elevation, box))
            count += slab.size - int(np.count_nonzero(layout.view(self.kind, slab)))
            low, high = np.fmin.reduce(z, None, initial=low), np.fmax.reduce(z, None, initial=high)
            for axis, dx in enumerate(grid.spacing):
                rise = np.fmax.reduce(abs(np.diff(z, axis=-1 - axis)), None, initial=0)
                steepest = max(steepest, rise / dx)
        return count, float(low), float(high), float(steepest)

    def _choose_datum(self) -> float:
        if self.flood.real == "float64":
            return 0.0
        return float(round(np.clip(0, *self.bed_range)))

    def _narrowed(self, values: NDArray[np.float64]) -> NDArray[Any]:
        narrow = self.subdomain.layout.zeros(self.flood.real)
        narrow[...] = values
        return narrow

    def _read_manning(self) -> NDArray[Any] | float | None:
        manning, layout = self.flood.manning, self.subdomain.layout
        if manning is None:
            return None
        if not callable(manning.source):
            if manning.source < 0:
                raise InputError(f"{manning.name} is negative")
            return float(manning.source) or None
        field = layout.zeros(self.flood.real)
        for place, values in self._values(manning, signed=False):
            layout.view(field, place)[...] = values
        return field

    def _read_state(self) -> NDArray[Any]:
        flood, layout = self.flood, self.subdomain.layout
        state = layout.zeros(flood.real, 1 + flood.grid.ndim)
        for place, values in self._values(flood.level or flood.depth, signed=bool(flood.level)):
            if flood.level:
                depth = np.maximum((values - self.datum) - layout.view(self.bed, place), 0)
                values = np.where(layout.view(self.kind, place), 0, depth)
            # Memory that is never written takes no room.
            np.copyto(layout.view(state[0], place), values, "same_kind", where=values > 0)
        for row, component in enumerate(flood.velocity, 1):
            for place, values in self._values(component, signed=True):
                wet = layout.view(state[0], place) > 0
                np.copyto(layout.view(state[row], place), values, "same_kind", where=wet)
        return state

    def _values(self, source: Map, signed: bool) -> Iterator[tuple[Box, NDArray[np.float64]]]:
        """A map's values in each slab that this rank stores, and zero outside the domain."""
        largest = np.finfo(self.flood.real).max
        for box, place in self.subdomain.parts():
            values = np.where(self.subdomain.layout.view(self.kind, place), 0, source(box))
            if (missing := np.isnan(values)).any():
                cell = self.flood.grid.describe(box.cell(int(missing.argmax())))
                raise InputError(
                    f"{source.name} has no value in {cell}. "
                    'To fill gaps, put a constant beneath it, as in [0, "file.tif"]'
                )
            self._refuse(source, box, abs(values) > largest, values, "too large")
            if not signed:
                self._refuse(source, box, values < 0, values, "negative")
            yield place, values

    def _refuse(
        self, source: Map, box: Box, bad: NDArray[np.bool_], values: NDArray[Any], reason: str
    ) -> None:
        if bad.any():
            first = int(bad.argmax())
            cell = self.flood.grid.describe(box.cell(first))
            raise InputError(
                f"{source.name} is {values.flat[first]:g} in {cell}, which is {reason}"
            )

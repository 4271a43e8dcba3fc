"""Reads one rank's terrain and starting state into host memory, and checks them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.grid import Index
from distfv.kernels.terrain import Kind
from distfv.models.gauges import gathered
from distfv.models.shallow_water.problem import Flood
from distfv.parallel.reader import MapReader
from distfv.parallel.subdomain import Subdomain

_SEA_DEPTH = 100.0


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
            self.maps = MapReader(subdomain, flood.real, self.kind)
            elevation = self._read_terrain()
            survey = self._survey(elevation)
        counts, lows, highs, slopes = zip(*world.everyones(survey), strict=True)
        #: The number of cells in the domain, the range of their beds, and its steepest slope.
        self.cells = int(np.sum(counts))
        self.bed_range: tuple[float, float] = min(lows), max(highs)
        self.steepest: float = max(slopes)
        #: Of the domain.
        self.area = flood.grid.cell_size * self.cells
        if flood.grid.radius:
            by_row = np.sum(counts, axis=0)
            self.area = flood.grid.cell_size * math.fsum(
                by_row * flood.grid.narrowing(range(len(by_row)))
            )
        with world.together():
            if not self.cells:
                raise InputError(f"{flood.bed.name} has no data anywhere on the grid")
            self.datum = self._choose_datum()
            if self.datum:
                elevation -= self.datum
            self.bed = elevation if flood.real == "float64" else self._narrowed(elevation)
            del elevation
            self.roughness = self._read_roughness()
            self.soil = [*map(self.maps.parameter, flood.soil.maps)] if flood.soil else []
            self.state = self._read_state()
            self.gauges = {
                name: self.locate(f"gauge {name!r}", at) for name, at in flood.gauges.items()
            }
        #: Whether it starts with water as deep as a sea's.
        self.is_deep = max(world.everyones(self._deepest)) >= _SEA_DEPTH

    @property
    def is_flat(self) -> bool:
        return self.bed_range[0] == self.bed_range[1]

    @property
    def has_nodata(self) -> bool:
        return self.cells < self.flood.grid.box.size

    def locate(self, name: str, point: tuple[float, ...], needs_data: bool = True) -> Index:
        """The cell that holds a point. The rank that owns it checks that it is in the domain."""
        cell, place = self.flood.grid.cell_at(name, point), ", ".join(f"{x:.10g}" for x in point)
        if (
            needs_data
            and cell in self.subdomain.box
            and self.kind[self.subdomain.layout.index(cell)] == Kind.NODATA
        ):
            raise InputError(f"{name} at ({place}) is in a cell that has no terrain data")
        return cell

    def beds(self, cells: NDArray[np.int64]) -> NDArray[np.float64]:
        """Collective: the bed in any cells, given by (axis, cell); NaN where there is no data."""
        mine = np.flatnonzero(self.subdomain.box.holds(cells))
        places = self.subdomain.layout.index(cells[:, mine])
        beds = np.where(self.kind[places] == Kind.NODATA, np.nan, self.bed[places].astype(float))
        return gathered(self.subdomain.world, mine, beds)

    def _read_terrain(self) -> NDArray[np.float64]:
        layout = self.subdomain.layout
        elevation = layout.zeros(np.float64)
        for box, place in self.subdomain.parts():
            values = self.flood.bed(box)
            missing = np.isnan(values)
            # No planet has such relief: it is a no-data marker that the file does not declare.
            self.maps.refuse(
                self.flood.bed, box, abs(values) > 3e4, values, "beyond any real terrain"
            )
            layout.view(self.kind, place)[missing] = Kind.NODATA
            np.copyto(layout.view(elevation, place), values, where=~missing)
        return elevation

    def _survey(self, elevation: NDArray[np.float64]) -> tuple[Any, float, float, float]:
        layout, grid = self.subdomain.layout, self.flood.grid
        low, high, steepest = math.inf, -math.inf, 0.0
        count = np.zeros(grid.cells[1] if grid.radius else 1, np.int64)  # on a sphere, by row
        for slab in self.subdomain.box.slabs():
            box = slab.grown(1) & grid.box
            z = np.where(layout.view(self.kind, box), np.nan, layout.view(elevation, box))
            inside = layout.view(self.kind, slab) == Kind.INNER
            if grid.radius:
                count[slab.lo[1] : slab.hi[1]] += np.count_nonzero(inside, axis=1)
            else:
                count += np.count_nonzero(inside)
            low, high = np.fmin.reduce(z, None, initial=low), np.fmax.reduce(z, None, initial=high)
            for axis, dx in enumerate(grid.least_lengths):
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

    def _read_roughness(self) -> NDArray[Any] | float | None:
        roughness = self.maps.parameter(self.flood.friction.values) if self.flood.friction else 0.0
        return None if isinstance(roughness, float) and not roughness else roughness

    def _read_state(self) -> NDArray[Any]:
        flood, layout = self.flood, self.subdomain.layout
        state, self._deepest = layout.zeros(flood.real, 1 + flood.grid.ndim), 0.0
        for place, values in self.maps.slabs(flood.level or flood.depth, signed=bool(flood.level)):
            if flood.level:
                depth = np.maximum((values - self.datum) - layout.view(self.bed, place), 0)
                values = np.where(layout.view(self.kind, place), 0, depth)
            self._deepest = max(self._deepest, values.max())
            # Memory that is never written takes no room.
            np.copyto(layout.view(state[0], place), values, "same_kind", where=values > 0)
        for row, component in enumerate(flood.velocity, 1):
            for place, values in self.maps.slabs(component, signed=True):
                wet = layout.view(state[0], place) > 0
                np.copyto(layout.view(state[row], place), values, "same_kind", where=wet)
        return state

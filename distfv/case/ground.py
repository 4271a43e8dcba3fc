"""From the keys for the ground to its bed, its movements, its friction and its soil."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from distfv.case import schema
from distfv.case.grids import orientation
from distfv.case.maps import about, build_map, read_polygons
from distfv.case.schema import ground as keys
from distfv.case.schema.values import Layer
from distfv.errors import InputError
from distfv.grid import Box, Grid
from distfv.kernels import friction
from distfv.kernels.infiltration import GreenAmpt, Losses
from distfv.maps import Map
from distfv.models.shallow_water.earthquakes import Fault, Movement
from distfv.models.shallow_water.problem import Roughness, Soil

_EARTH_SPIN = 7.292115e-5
_MM, _MM_PER_HOUR = 1e-3, 1e-3 / 3600


class Ground:
    def __init__(self, case: schema.Case, grid: Grid, folder: Path) -> None:
        self._case, self._grid, self._folder = case, grid, folder

    def map(self, key: str, layers: Sequence[Layer] | None, is_height: bool = False) -> Map:
        return build_map(key, layers or [Layer(value=0)], self._grid, self._folder, is_height)

    def bed(self) -> Map:
        terrain = self._case.terrain
        bed = self.map("terrain.elevation", terrain.elevation, is_height=True)
        if terrain.within is None:
            return bed
        with about("terrain.within"):
            inside = read_polygons(terrain.within, self._grid, self._folder)
        return bed.then(lambda z, box: np.where(inside(box), z, np.nan))

    def roughness(self) -> Roughness | None:
        if (given := self._case.friction) is None:
            return None
        (law,) = given.given(*given.rivals)
        return Roughness(getattr(friction, law), self.map(f"friction.{law}", getattr(given, law)))

    def soil(self) -> Soil | None:
        if (given := self._case.infiltration) is None:
            return None

        def maps(**scales: float) -> list[Map]:
            return [
                self.map(f"infiltration.{k}", getattr(given, k)).scaled(x)
                for k, x in scales.items()
            ]

        if not given.conductivity:
            return Soil(Losses, maps(initial=_MM, continuing=_MM_PER_HOUR))
        *others, deficit = maps(conductivity=_MM_PER_HOUR, suction=_MM, deficit=1)
        if callable(deficit.source):
            deficit = deficit.then(lambda values, _: _as_share(values))
        else:
            _as_share(np.array(deficit.source))
        return Soil(GreenAmpt, [*others, deficit])

    def coriolis(self) -> float | None:
        earth, grid = self._case.earth, self._grid
        if grid.radius and earth.latitude is not None:
            raise InputError("earth.latitude: a grid in degrees has latitudes of its own")
        # On the sphere the kernel scales the pole's value to each row.
        latitude = 90 if grid.radius else earth.latitude
        is_rotating = latitude is not None if earth.rotation is None else earth.rotation
        if not is_rotating:
            return None
        if latitude is None:
            latitude = orientation(grid)[0]
        if latitude is None or grid.ndim != 2:
            raise InputError("earth.rotation: needs a 2-D grid with a CRS or an earth.latitude")
        return 2 * _EARTH_SPIN * math.sin(math.radians(latitude))

    def movements(self) -> list[Movement]:
        case = self._case
        uplifts = [
            self.map(f"deformation[{k}].uplift", [Layer(value=0), *one.uplift], is_height=True)
            for k, one in enumerate(case.deformation)
        ]
        north = orientation(self._grid)[1] if case.fault else (0, 1)
        uplifts += [
            self._fault(f"fault[{k}]", one, math.atan2(*north)) for k, one in enumerate(case.fault)
        ]
        events: list[keys.Deformation | keys.Fault] = [*case.deformation, *case.fault]
        return [
            Movement(x, one.time, one.rise_time) for x, one in zip(uplifts, events, strict=True)
        ]

    def _fault(self, name: str, given: keys.Fault, north: float) -> Map:
        grid = self._grid
        strike, dip = math.radians(given.strike) + north, math.radians(given.dip)
        up_dip = given.width / 2 * (given.reference == "centre")
        depth, back = given.depth - up_dip * math.sin(dip), up_dip * math.cos(dip)
        if grid.ndim != 2:
            raise InputError(f"{name}: needs a 2-D grid")
        if depth < -1e-3 * given.width:
            raise InputError(f"{name}: reaches {-depth:.6g} m above the bed")
        if min(given.length, given.width) < 0.1 * min(grid.least_lengths):
            raise InputError(f"{name}: is far smaller than a cell; its sizes must be in metres")
        nearest = np.clip(grid.wrapped(given.at), *np.transpose(grid.bounds))
        if math.hypot(*grid.offsets(given.at, nearest)) > 10 * max(given.length, given.width):
            raise InputError(f"{name}: is too far from the grid to move it; check its coordinates")
        fault = Fault(
            max(depth, 0),
            given.length,
            given.width,
            strike,
            dip,
            math.radians(given.rake),
            given.slip,
        )

        def uplift(box: Box) -> np.ndarray:
            east, north = grid.offsets(given.at, grid.centres(box))
            return fault.uplift(east + back * math.cos(strike), north - back * math.sin(strike))

        return Map(name, uplift)


def _as_share(values: np.ndarray) -> np.ndarray:
    if np.any(values > 1):
        raise InputError(
            f"infiltration.deficit is {np.nanmax(values):g}, but is a share, at most 1"
        )
    return values

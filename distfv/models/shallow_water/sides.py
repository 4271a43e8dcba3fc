"""Extends the terrain behind each side of the grid, and binds the kernels that fill its ghosts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Backend, Launch
from distfv.backends.layout import Cells
from distfv.errors import InputError
from distfv.kernels import sides as kernels
from distfv.kernels.limiters import generalised_minmod
from distfv.kernels.sides import Given, Outside, Side
from distfv.kernels.terrain import Kind
from distfv.models.inputs import Profile
from distfv.models.shallow_water.gears import Gear
from distfv.models.shallow_water.rivers import Rivers
from distfv.models.shallow_water.segments import Segment
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import Forcing
from distfv.parallel.ghosts import Ghosts, side_ghosts

#: An open side holds the outside fully at its starting state once the depth changes by 1/8 a cell.
_ANCHOR = 8.0


@dataclass(frozen=True)
class _Group:
    """Ghost cells of one segment: the tables that their kernel takes, and their cells along it."""

    segment: Segment
    cells: Cells
    outside: NDArray[np.float64]
    along: Cells
    lags: bool


class Sides:
    """Fills the ghost cells of `start` off the grid."""

    def __init__(self, start: Start, segments: list[Segment]) -> None:
        self._flood, self._groups = start.flood, list[_Group]()
        for ghosts in side_ghosts(start.share):
            for segment in segments:
                if segment.side == ghosts.side:
                    lags, mine = (
                        start.share.lags(ghosts.cells),
                        np.isin(ghosts.along, segment.along),
                    )
                    for is_slow in np.unique(lags[mine]).tolist():
                        tables = _extend(start, ghosts.among(mine & (lags == is_slow)), segment)
                        self._groups.append(_Group(segment, *tables, is_slow))

    def extend(self, field: NDArray[Any]) -> None:
        """Carry a field into the ghost cells."""
        for group in self._groups:
            field[group.cells[0]] = field[group.cells[1]]

    def bind(
        self, buffers: list[Array], gears: Sequence[Gear], rivers: Rivers
    ) -> list[list[Launch]]:
        """The launches for each buffer. The second of the `gears` is that of lagging cells."""
        backend, launches = buffers[0].backend, [list[Launch]() for _ in buffers]

        @cache
        def given(segment: Segment, gear: Gear) -> Given:
            return _given(segment, gear.forcing, backend)._replace(lowering=gear.lowering)

        for group in self._groups:
            segment, kind = group.segment, group.segment.boundary.type
            gear = gears[group.lags]
            function: Any
            named: dict[str, Any]
            match kind:
                case "level" | "wave":
                    function = kernels.level_side
                    named = {"given": given(segment, gear), "incoming": kind == "wave"}
                case "nested" | "tide":
                    function, named = kernels.nested_side, {"given": given(segment, gear)}
                case "discharge":
                    group.outside[Outside.PLACE] = rivers.slots(segment, group.along)
                    function = kernels.discharge_side
                    named = {"amounts": gears[0].forcing.amounts, "clock": gears[0].clock}
                case "normal-depth":
                    assert self._flood.friction is not None
                    function = kernels.normal_depth_side
                    named = {"law": self._flood.friction.law, "slope": segment.boundary.slope}
                case _:
                    function, named = kernels.reflect if kind == "wall" else kernels.open_side, {}
            tables = backend.array(group.cells), backend.array(group.outside)
            for state, some in zip(buffers, launches, strict=True):
                side = Side(state, *tables, segment.axis, segment.sign, self._flood.gravity)
                some.append(
                    backend.items(function, len(group.along), guard=gear.guard, side=side, **named)
                )
        return launches


def _given(segment: Segment, forcing: Forcing, backend: Backend) -> Given:
    slots = backend.array(np.array([forcing.slot[series] for series in segment.series]))
    if not isinstance(profile := segment.boundary.level, Profile):
        return Given(forcing.midpoints, slots)
    values = profile.values.copy()
    values[0] -= segment.datum
    is_known = ~np.isnan(values).any(axis=0)
    table = np.concatenate([[is_known], np.where(is_known, values, 0)])
    table = np.pad(table, ((0, 0), (0, 1), (0, 1)), "edge")  # interpolation reads one beyond
    flat = backend.array(table.reshape(len(table), -1))
    return Given(forcing.midpoints, slots, flat, float(table.shape[2]))


def _extend(
    start: Start, ghosts: Ghosts, segment: Segment
) -> tuple[Cells, NDArray[np.float64], Cells]:
    flood, boundary = start.flood, segment.boundary
    source = ghosts.mirror if boundary.type == "wall" else ghosts.edge
    for field in (start.bed, start.kind, start.roughness, *start.state):
        if isinstance(field, np.ndarray):
            field[ghosts.cells] = field[source]
    valid = start.kind[source] != Kind.NODATA
    if boundary.type == "wall":
        if flood.has_seals:
            start.kind[ghosts.cells[valid]] = Kind.SEALED
        return np.stack([ghosts.cells, source]), np.zeros((1, 1)), ghosts.along

    ghosts = ghosts.among(valid)
    inner = np.where(start.kind[ghosts.inner] == Kind.NODATA, ghosts.edge, ghosts.inner)
    start.kind[ghosts.cells] = Kind.SEALED if boundary.type == "discharge" else Kind.BEYOND
    outside = np.zeros((len(Outside), len(inner)))
    outside[Outside.BED] = start.bed[ghosts.edge]
    outside[Outside.DEPTH] = start.state[0, ghosts.edge]
    outside[Outside.OUTWARD] = ghosts.sign * start.state[1 + ghosts.axis, ghosts.edge]
    across, outside[Outside.WIDTH] = segment.sizes(ghosts.along)
    if boundary.type == "open":
        _continue_slope(start, ghosts, inner, outside)
    elif boundary.type == "normal-depth":
        roughness = start.roughness
        roughness = roughness[ghosts.edge] if isinstance(roughness, np.ndarray) else roughness
        if not np.all(roughness):
            raise InputError(f"{boundary.name}: a normal depth needs friction along the side")
        outside[Outside.ROUGHNESS] = roughness
        start.bed[ghosts.cells] -= ghosts.layer * boundary.slope * across
    elif isinstance(profile := boundary.level, Profile):
        places = np.arange(len(profile.places))
        outside[Outside.PLACE] = np.interp(segment.centres[ghosts.along], profile.places, places)
    return np.stack([ghosts.cells, ghosts.edge, inner]), outside, ghosts.along


def _continue_slope(
    start: Start, ghosts: Ghosts, inner: Cells, outside: NDArray[np.float64]
) -> None:
    """Land goes on at its slope. Under water, the bed slopes no more than the surface."""
    h = outside[Outside.DEPTH]
    rise, h_inner = outside[Outside.BED] - start.bed[inner], start.state[0, inner]
    submerged = np.where(h_inner > 0, generalised_minmod(rise, rise + (h - h_inner), 2) / 2, 0)
    start.bed[ghosts.cells] += ghosts.layer * np.where(h > 0, submerged, rise)
    outside[Outside.ANCHOR] = np.where((h > 0) | (rise == 0), _ANCHOR, 0)
    outside[Outside.CARRY] = (h > 0) | (rise <= 0)

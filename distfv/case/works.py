"""From the keys for inflows and structures to their descriptions."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from distfv.case.maps import about, read_polygons
from distfv.case.schema import forcing as keys
from distfv.case.series import Timeline
from distfv.errors import InputError
from distfv.grid import Box, Grid
from distfv.models.shallow_water.problem import Inflow, Structure


def build_inflow(
    name: str, given: keys.Inflow, grid: Grid, folder: Path, timeline: Timeline
) -> Inflow:
    discharge = timeline.series(given.discharge)
    if given.at:
        return Inflow(name, tuple(given.at), given.radius, discharge)
    with about(name):
        polygons = read_polygons(given.polygons, grid, folder) if given.polygons else None
        bounds: Any = polygons.bounds if polygons else given.box
        if len(bounds) != grid.ndim or not (cells := grid.touching(bounds)):
            raise InputError("its box misses the grid")
    part = grid.cropped(cells)
    middle = polygons.inner_point if polygons else tuple(sum(ends) / 2 for ends in part.bounds)
    ends = np.add(
        bounds, np.subtract(grid.wrapped(np.mean(bounds, 1)), np.mean(bounds, 1))[:, None]
    )

    def in_box(box: Box) -> Any:
        return (
            math.prod(
                (a <= x) & (x <= b) for x, (a, b) in zip(grid.centres(box), ends, strict=True)
            )
            > 0
        )

    return Inflow(
        name, middle, max(np.multiply(part.cells, grid.lengths)), discharge, polygons or in_box
    )


def build_structure(name: str, given: keys.Structure, timeline: Timeline) -> Structure:
    ends = tuple(given.ends[0]), tuple(given.ends[1])
    if isinstance(given, keys.Culvert):
        return Structure(
            name,
            "culvert",
            ends,
            width=given.diameter or given.width or 0,
            sills=given.inverts or (None, None),
            height=given.diameter or given.height or 0,
            is_round=given.diameter is not None,
            barrels=given.barrels,
            loss=given.entry_loss + given.exit_loss,
            manning=given.manning,
            length=given.length,
            is_one_way=given.one_way,
        )
    if isinstance(given, keys.Weir):
        sills = given.crest, given.crest
        return Structure(
            name, "weir", ends, given.width, sills, loss=given.coefficient, is_one_way=given.one_way
        )
    assert isinstance(given, keys.Pump)
    start = -math.inf if given.start_level is None else given.start_level
    sills = start if given.stop_level is None else given.stop_level, start
    return Structure(
        name, "pump", ends, given.width, sills, discharge=timeline.series(given.discharge)
    )

"""Works out what kernels must know of each row of cells on a sphere or a refined grid."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Backend
from distfv.grid import Box, Grid
from distfv.kernels.geometry import Geometry, Row
from distfv.levels import RISE, Cells, level_of
from distfv.models.shallow_water.problem import Flood
from distfv.parallel.share import Share


@lru_cache(maxsize=16)
def _sphere(grid: Grid) -> NDArray[np.float64]:
    """Every rank computes the whole table, and so alike."""
    edges = np.radians(np.linspace(*grid.bounds[1], grid.cells[1] + 1))
    faces, area = np.maximum(np.cos(edges), 0), grid.narrowing(np.arange(grid.cells[1]))
    table = np.empty((len(Row), len(area)))
    table[Row.AREA], table[Row.STRETCH] = area, 1 / area
    table[Row.SOUTH], table[Row.NORTH] = faces[:-1] / area, faces[1:] / area
    table[Row.CURVATURE] = (table[Row.SOUTH] - table[Row.NORTH]) / grid.lengths[1]
    table[Row.SINE] = np.sin((edges[:-1] + edges[1:]) / 2)
    return table


def _table(grid: Grid, rows: Cells) -> NDArray[np.float64]:
    """Ghost rows repeat the grid's last."""
    table, levels = np.empty((len(Row), *rows.shape)), level_of(rows)
    for level in np.unique(levels).tolist():
        chosen = levels == level
        table[:, chosen] = _sphere(grid.refined(level)).take(
            rows[chosen] - level * RISE, 1, mode="clip"
        )
    return table


def geometry_in(grid: Grid, box: Box) -> Geometry:
    """For NumPy arrays of a box."""
    rows = _table(grid, box.ranges()[1]) if grid.radius else None
    return Geometry(grid.refined(box.level).lengths, rows)


def bind_geometry(flood: Flood, share: Share, backend: Backend) -> Geometry:
    grid, rows, fineness = flood.grid, share.rows(), None
    if flood.refinement:
        fineness = backend.profile(2.0 ** np.outer([1, -grid.ndim], level_of(rows)))
    profile = backend.profile(_table(grid, rows)) if grid.radius else None
    return Geometry(grid.lengths, profile, flood.coriolis or None, fineness)

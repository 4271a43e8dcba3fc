"""Works out what kernels must know of each row of cells on a sphere."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from distfv.backends.base import Backend
from distfv.grid import Box, Grid
from distfv.kernels.geometry import Geometry, Row
from distfv.models.shallow_water.problem import Flood
from distfv.parallel.subdomain import Subdomain


def _table(grid: Grid, rows: ArrayLike) -> NDArray[np.float64]:
    """Ghost rows repeat the grid's last. Every rank computes the whole table, and so alike."""
    assert grid.radius is not None
    edges = np.radians(np.linspace(*grid.bounds[1], grid.cells[1] + 1))
    faces, area = np.maximum(np.cos(edges), 0), grid.narrowing(np.arange(grid.cells[1]))
    table = np.empty((len(Row), len(area)))
    table[Row.AREA], table[Row.STRETCH] = area, 1 / area
    table[Row.SOUTH], table[Row.NORTH] = faces[:-1] / area, faces[1:] / area
    table[Row.CURVATURE] = (table[Row.SOUTH] - table[Row.NORTH]) / grid.lengths[1]
    table[Row.SINE] = np.sin((edges[:-1] + edges[1:]) / 2)
    return table[:, np.clip(rows, 0, len(area) - 1)]


def geometry_in(grid: Grid, box: Box) -> Geometry:
    """For NumPy arrays of a box."""
    return Geometry(grid.lengths, _table(grid, box.ranges()[1]) if grid.radius else None)


def bind_geometry(flood: Flood, subdomain: Subdomain, backend: Backend) -> Geometry:
    grid, rows = flood.grid, subdomain.layout.padded.ranges()[-1].ravel()
    profile = backend.profile(_table(grid, rows)) if grid.radius else None
    return Geometry(grid.lengths, profile, flood.coriolis or None)

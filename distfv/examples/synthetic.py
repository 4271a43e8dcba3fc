"""Floods made of formulas, for benchmarks and self-tests."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from distfv.grid import Grid
from distfv.models.inputs import Map, Series
from distfv.models.shallow_water.problem import Boundary, Flood, Inflow


def _formula(grid: Grid, function: Callable[..., Any]) -> Map:
    return Map("formula", lambda box: function(*grid.centres(box)))


def _square(cells: int, length: float) -> Grid:
    side = max(round(math.sqrt(cells)), 1)
    return Grid(((-length / 2, length / 2),) * 2, (side, side))


def radial_dam_break(cells: int, real: str) -> Flood:
    """A column of water twice as deep as the rest, on a flat, smooth bed with walls, at g = 1."""
    grid = _square(cells, 5.0)
    depth = _formula(grid, lambda x, y: np.where(np.hypot(x, y) <= 0.5, 2.0, 1.0))
    return Flood(grid, depth=depth, gravity=1.0, real=real)


def corner_dam_break(share: float, cells: int, real: str) -> Flood:
    """The same dam break in a basin that takes up a share of the grid, beside dry ground."""
    grid = _square(cells, 5.0)
    shore = 5 * math.sqrt(share) - 2.5

    def level(x: Any, y: Any) -> Any:
        middle = (shore - 2.5) / 2
        return np.where(np.hypot(x - middle, y - middle) <= 0.5, 2.0, 1.0)

    bed = _formula(grid, lambda x, y: np.where((x < shore) & (y < shore), 0.01 * x, 3.0))
    return Flood(grid, bed=bed, level=_formula(grid, level), gravity=1.0, real=real)


def wet_storm(cells: int, real: str) -> Flood:
    """Rain on rolling ground with friction and open sides, at 2 m, with every cell wet."""
    grid = _square(cells, 2 * math.sqrt(cells))
    return Flood(
        grid,
        bed=_formula(grid, lambda x, y: np.sin(x / 40) * np.cos(y / 30) - 0.002 * x),
        manning=Map("manning", 0.03),
        depth=Map("depth", 1.0),
        rain=Series.constant(50e-3 / 3600),
        boundaries=dict.fromkeys(("west", "east", "south", "north"), Boundary("open")),
        real=real,
    )


def obstacle_course(real: str, nodata: Any = "outflow") -> Flood:
    """Every feature at once, with sources and gauges where cuts between ranks fall."""
    grid = Grid(((0.0, 150.0), (0.0, 72.0)), (150, 48))

    def bed(x: Any, y: Any) -> Any:
        rough = (x * 7.3 + y * y * 3.1) % 1.7
        hole = ((abs(x - 75) < 4) & (abs(y - 20) < 6)) | ((x < 9) & (y > 64))
        return np.where(hole, np.nan, 100 + 0.02 * x + 0.3 * rough)

    def rows(*pairs: tuple[float, float]) -> Series:
        return Series(*np.array(pairs, float).T)

    return Flood(
        grid,
        bed=_formula(grid, bed),
        nodata=nodata,
        manning=_formula(grid, lambda x, y: np.where(y > 30, 0.05, 0.02) + 0 * x),
        level=_formula(grid, lambda x, y: np.where(x < 30, 101.6, 100.9) + 0 * y),
        velocity=[Map("u", 0.3), Map("v", -0.1)],
        rain=rows((0, 0), (4, 0), (5, 2e-4), (7, 0)),
        inflows=[
            Inflow("seam", (75.0, 36.0), 5.0, rows((0, 0), (3, 20), (9, 5))),
            Inflow("overlap", (73.0, 37.0), 3.0, Series.constant(2.0)),
        ],
        boundaries={
            "west": Boundary("level", rows((0, 101.6), (6, 102.0))),
            "east": Boundary("wall"),
            "south": Boundary("open"),
            "north": Boundary("wave", rows((0, 100.9), (5, 101.2))),
        },
        gauges={"seam": (75.0, 36.0), "beside": (74.9, 35.9), "corner": (0.0, 0.0)},
        real=real,
    )


#: Each makes a flood from a number of cells and a precision.
BENCHMARKS: dict[str, Callable[[int, str], Flood]] = {
    "shallow-water": radial_dam_break,
    "terrain": partial(corner_dam_break, 1.0),
    "quadrant": partial(corner_dam_break, 0.25),
    "tenth": partial(corner_dam_break, 0.1),
    "flood": wet_storm,
}

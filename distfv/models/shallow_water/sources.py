"""Inflows: which cells they feed, and how the water that forcing adds limits the step."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Launch, nothing
from distfv.backends.layout import Cells
from distfv.errors import InputError
from distfv.grid import Box
from distfv.kernels.forcing import spread_inflows
from distfv.kernels.terrain import Kind
from distfv.models.inputs import Series
from distfv.models.shallow_water.problem import Flood, Inflow
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import Forcing, StepLimit


class Feed(NamedTuple):
    """At each step, each of some places gains the amount in a slot times a weight, as a depth."""

    places: Cells
    slots: NDArray[np.int64]
    weights: NDArray[np.float64]


def bind_feeds(feeds: Sequence[Feed], field: Array | None, forcing: Forcing) -> Launch:
    """The launch that puts the sum of the feeds in a field."""
    if field is None or not feeds:
        return nothing
    places, slots, weights = map(np.concatenate, zip(*feeds, strict=True))
    order = np.argsort(places, kind="stable")
    cells, firsts, columns = np.unique(places[order], return_index=True, return_inverse=True)
    rows = np.arange(len(order)) - firsts[columns]
    backend = field.backend

    def table(values: NDArray[Any]) -> Array:
        host = np.zeros((rows.max(initial=0) + 1, len(cells)), values.dtype)
        host[rows, columns] = values[order]
        return backend.array(host)

    return backend.items(
        spread_inflows,
        len(cells),
        inflow=field,
        amounts=forcing.amounts,
        cells=backend.array(cells),
        slots=table(slots),
        weights=table(weights),
    )


def wetting_limit(flood: Flood, series: Series, depth_per_unit: Any) -> StepLimit:
    """A step must resolve the waves in the water that it adds itself."""
    rate = np.sqrt(flood.gravity * depth_per_unit * series.peaks) * flood.rate_per_speed
    with np.errstate(divide="ignore"):
        return StepLimit(series, np.cbrt(flood.courant / rate) ** 2, series.onsets)


class Sources:
    """Building one is collective."""

    def __init__(self, start: Start) -> None:
        flood, subdomain = start.flood, start.subdomain
        with subdomain.world.together():
            self._places = [_fed_cells(start, inflow) for inflow in flood.inflows]
        mine = [subdomain.layout.cells(places)[-1] for places in self._places]
        rows = [np.concatenate(each) for each in zip(*subdomain.world.everyones(mine), strict=True)]
        #: The number of cells that each inflow feeds, on all ranks.
        self.counts = [len(each) for each in rows]
        with subdomain.world.together():
            if not all(self.counts):
                name = flood.inflows[self.counts.index(0)].name
                raise InputError(f"{name} covers no cell with terrain data")
        areas = (math.fsum(flood.grid.narrowing(each)) * flood.grid.cell_size for each in rows)
        self._weights = [1 / area for area in areas]
        self.series = [inflow.discharge for inflow in flood.inflows]
        self.limits = [
            wetting_limit(flood, *one) for one in zip(self.series, self._weights, strict=True)
        ]

    def feeds(self, forcing: Forcing) -> list[Feed]:
        return [
            Feed(places, np.full(len(places), forcing.slot[series]), np.full(len(places), weight))
            for places, series, weight in zip(self._places, self.series, self._weights, strict=True)
        ]


def _fed_cells(start: Start, inflow: Inflow) -> Cells:
    """This rank's cells in an inflow's area, and always the one at its centre."""
    grid, subdomain = start.flood.grid, start.subdomain
    centre = start.locate(inflow.name, inflow.at, needs_data=not inflow.covers)
    reach = math.ceil(min(inflow.radius / min(grid.least_lengths), max(grid.cells))) + 1
    found = [np.zeros(0, np.int64)]
    for box in (Box.of(centre).grown(reach) & subdomain.box).slabs():
        if inflow.covers:
            fed = np.array(np.broadcast_to(inflow.covers(box), box.shape))
        else:
            offsets = grid.offsets(inflow.at, grid.centres(box))
            fed = np.array(sum(x * x for x in offsets) <= inflow.radius * inflow.radius)
        if centre in box:
            fed[Box.of(centre).within(box)] = True
        fed &= subdomain.layout.view(start.kind, box) != Kind.NODATA
        found.append(subdomain.layout.indices(box)[fed.ravel()])
    return np.concatenate(found)

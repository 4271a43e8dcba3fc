"""Rain and inflows: which cells they feed, and how they limit the step."""

import math

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Launch, nothing
from distfv.grid import Box
from distfv.kernels.forcing import spread_inflows
from distfv.kernels.shallow_water import Kind
from distfv.models.inputs import Series
from distfv.models.shallow_water.problem import Inflow
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import Forcing, StepLimit


class Sources:
    """Building one is collective."""

    def __init__(self, start: Start) -> None:
        self._flood, self._area = start.flood, start.cells * start.flood.grid.cell_size
        flood, world = start.flood, start.subdomain.world
        with world.together():
            self._cells = [_fed_cells(start, inflow) for inflow in flood.inflows]
        counts = world.everyones([len(cells) for cells in self._cells])
        #: The number of cells that each inflow feeds, on all ranks.
        self.counts: list[int] = [sum(each) for each in zip(*counts, strict=True)]
        self._weights = [1 / (count * flood.grid.cell_size) for count in self.counts]
        discharges = [inflow.discharge for inflow in flood.inflows]
        #: Rain comes first, which is where the step's kernel looks for it.
        self.series = [flood.rain, *discharges] if flood.rain else discharges
        scales = [1.0, *self._weights] if flood.rain else self._weights
        self.limits = [*map(self._limit, self.series, scales)]

    @property
    def cells(self) -> NDArray[np.int64]:
        """The places of this rank's cells that inflows feed, once for each inflow."""
        return np.concatenate([np.zeros(0, np.int64), *self._cells])

    def rained(self, time: float) -> float:
        """The volume of rain that has fallen on the domain."""
        return self._flood.rain.integral(time) * self._area if self._flood.rain else 0.0

    def discharged(self, time: float) -> float:
        """The volume that the inflows have delivered."""
        return math.fsum(inflow.discharge.integral(time) for inflow in self._flood.inflows)

    def bind(self, field: Array | None, forcing: Forcing) -> Launch:
        """The launch that puts each step's inflow in a field."""
        if field is None:
            return nothing
        cells, overlaps = np.unique(self.cells, return_counts=True)
        shape = (overlaps.max(initial=1), len(cells))
        series, weights, used = np.zeros(shape, np.int64), np.zeros(shape), np.zeros_like(cells)
        for inflow, fed, weight in zip(
            self._flood.inflows, self._cells, self._weights, strict=True
        ):
            columns = np.searchsorted(cells, fed)
            series[used[columns], columns] = forcing.number[inflow.discharge]
            weights[used[columns], columns] = weight
            used[columns] += 1
        backend = field.backend
        return backend.items(
            spread_inflows,
            len(cells),
            inflow=field,
            amounts=forcing.amounts,
            cells=backend.array(cells),
            series=backend.array(series),
            weights=backend.array(weights),
        )

    def _limit(self, series: Series, depth_per_unit: float) -> StepLimit:
        """A step must resolve the waves in the water that it adds itself."""
        flood = self._flood
        rate = np.sqrt(flood.gravity * depth_per_unit * series.peaks) * flood.rate_per_speed
        with np.errstate(divide="ignore"):
            return StepLimit(series, np.cbrt(flood.courant / rate) ** 2, series.onsets)


def _fed_cells(start: Start, inflow: Inflow) -> NDArray[np.int64]:
    """This rank's cells within an inflow's circle, and always the one at its centre."""
    grid, subdomain = start.flood.grid, start.subdomain
    centre = start.locate(inflow.name, inflow.at)
    reach = math.ceil(min(inflow.radius / min(grid.spacing), max(grid.cells))) + 1
    box = Box.of(centre).grown(reach) & subdomain.box
    if not box:
        return np.zeros(0, np.int64)
    distance = sum((x - at) ** 2 for x, at in zip(grid.centres(box), inflow.at, strict=True))
    cells = subdomain.layout.indices(box)
    fed = np.ravel(distance <= inflow.radius * inflow.radius)
    if centre in box:
        fed |= cells == subdomain.layout.index(centre)
    return cells[fed & (start.kind[cells] != Kind.NODATA)]

"""Rivers that enter through a side: the tables by which their discharge is shared out."""

from collections.abc import Sequence

import numpy as np

from distfv.backends.base import Launch
from distfv.backends.layout import Cells
from distfv.grid import Index
from distfv.kernels.ops import inverse_cbrt
from distfv.kernels.rivers import STAGE_BITS, share_discharge
from distfv.levels import level_of
from distfv.models.probes import Probes
from distfv.models.shallow_water.segments import Segment
from distfv.models.shallow_water.sources import Feed, wetting_limit
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import Forcing


class _River:
    def __init__(self, start: Start, segment: Segment) -> None:
        flood, grid, has_data = start.flood, start.flood.grid, ~np.isnan(segment.beds)
        assert segment.boundary.discharge is not None
        self.discharge, self.along = segment.boundary.discharge, segment.along[has_data]
        self.cells = segment.cells(self.along)
        self.areas = grid.cell_size * grid.areas(self.cells[-1])
        heights = segment.beds[has_data] - np.nanmin(segment.beds)
        widths = np.broadcast_to(segment.sizes(self.along)[1], heights.shape)
        self.deepest: Index = tuple(self.cells[:, heights.argmin()].tolist())

        # The levels crowd towards the bed, and reach well above the banks and the greatest flood.
        q = self.discharge.values.max() / widths.sum()
        top = 2 * heights.max() + 10 * float(
            inverse_cbrt(np.float64(flood.gravity / max(q * q, 1e-9)))
        )
        levels = top * (np.arange(2**STAGE_BITS) / (2**STAGE_BITS - 1)) ** 3
        depths = np.maximum(np.maximum(levels, 1e-3 * levels[1]) - heights[:, None], 0)
        conveyance = widths[:, None] * depths**2 * inverse_cbrt(np.maximum(depths, 1e-20))
        critical = (widths[:, None] * depths * np.sqrt(flood.gravity * depths)).sum(axis=0)
        self.stages = np.array([levels, np.where(levels > 0, critical, 0)])
        self.shares = conveyance / conveyance.sum(axis=0)

        # No cell's share is greater than at the critical level.
        stage = np.searchsorted(self.stages[1], self.discharge.peaks, "right") - 1
        most = (self.shares / self.areas[:, None]).max(axis=0)
        self.limit = wetting_limit(
            flood, self.discharge, most[stage], level_of(self.cells[-1]).max()
        )


class Rivers:
    """The segments that have a discharge."""

    def __init__(self, start: Start, segments: Sequence[Segment]) -> None:
        self._rivers = {one: _River(start, one) for one in segments if one.boundary.discharge}
        rivers = self._rivers.values()
        self.series = [river.discharge for river in rivers]
        self.limits = [river.limit for river in rivers]
        self.probed = [river.deepest for river in rivers]
        #: The number of amounts that they compute at each step.
        self.amounts = sum(len(river.along) for river in rivers)
        self._first: dict[Segment, int] = {}

    def bind(self, forcing: Forcing, probes: Probes) -> tuple[list[Launch], list[Feed]]:
        """Their probes must be the first."""
        backend = probes.values.backend
        launches, feeds = [], []
        for number, (segment, river) in enumerate(self._rivers.items()):
            first = self._first[segment] = forcing.reserve(len(river.along))
            feeds.append(Feed(river.cells, first + np.arange(len(river.along)), 1 / river.areas))
            launches.append(
                backend.items(
                    share_discharge,
                    len(river.along),
                    stages=backend.array(river.stages),
                    shares=backend.array(river.shares.ravel()),
                    probed=probes.values,
                    midpoints=forcing.midpoints,
                    amounts=forcing.amounts,
                    slots=backend.array(np.array([forcing.slot[river.discharge], number, first])),
                )
            )
        return launches, feeds

    def slots(self, segment: Segment, along: Cells) -> Cells:
        """Where the amounts of some of a segment's cells are, once they are bound."""
        return self._first[segment] + np.searchsorted(self._rivers[segment].along, along)

"""Decides which cells the update computes, and which of them wait for the halos."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from distfv.backends.base import Array
from distfv.backends.layout import Cells
from distfv.backends.stencil import Boxes, Stencil, as_boxes, clipped
from distfv.grid import SIDES, Box
from distfv.kernels.terrain import Kind
from distfv.models.inputs import Series
from distfv.models.shallow_water.start import Start
from distfv.models.tiles import ActiveTiles


class Coverage:
    """Keeps some stencils' boxes on the active tiles. Each stencil has its own part of the grid."""

    def __init__(
        self,
        start: Start,
        rain: Series | None,
        springs: Cells,
        peaks: Array,
        stencils: Sequence[tuple[Stencil, Sequence[Box]]],
        skip_dry: bool,
    ) -> None:
        self._rain, self._stencils = rain, stencils
        self._tiles, self._steps_left, self._is_raining = None, 0, False
        layout = start.subdomain.layout
        self._cover(as_boxes([layout.box], len(layout.box.lo)))
        if skip_dry and layout.box:
            slabs = layout.box.slabs()
            domain = ((slab, layout.view(start.kind, slab) != Kind.NODATA) for slab in slabs)
            gates = _gates(start, peaks.backend.tile)
            cells = np.array(layout.cells(springs))
            self._tiles = ActiveTiles(peaks, domain, gates, [*cells[:, layout.box.holds(cells)]])
            self._cover(self._tiles.boxes)

    def allow(self, steps: int, stop: float) -> tuple[int, bool]:
        """Make ready for steps towards `stop`: how many may be taken, and whether boxes changed."""
        tiles, changed = self._tiles, False
        if tiles is None:
            return steps, changed
        if not self._is_raining and self._rain and self._rain.integral(stop) > 0:
            self._is_raining, self._steps_left = True, 0
        if not self._steps_left:
            if changed := tiles.update(everywhere=self._is_raining):
                self._cover(tiles.boxes)
            self._steps_left = sys.maxsize if tiles.is_settled else tiles.size
        steps = min(steps, self._steps_left)
        self._steps_left -= steps
        return steps, changed

    def _cover(self, boxes: Boxes) -> None:
        #: The number of cells that a step now computes.
        self.cells = int(np.diff(boxes, axis=1).prod(axis=2).sum())
        for stencil, parts in self._stencils:
            stencil.set_boxes(
                np.concatenate([boxes[:0], *(clipped(boxes, part) for part in parts)])
            )


def _gates(start: Start, width: int) -> Iterator[Box]:
    """The bands that water can enter unannounced: from another rank, or through a side."""
    box, grid = start.subdomain.box, start.flood.grid
    for axis, (lo, hi) in enumerate(zip(box.lo, box.hi, strict=True)):
        bands = (lo > 0, (lo, lo + width)), (hi < grid.cells[axis], (hi - width, hi))
        for side, (is_seam, span) in zip(SIDES[axis], bands, strict=True):
            if is_seam or start.flood.side_types(side) - {"wall", "open", "normal-depth"}:
                yield box.spanning(axis, *span)

"""Shares the boxes that must be computed between the two kernels of an update.

The interior's kernel needs no ghost cell, so it can run while halos travel. On a refined grid it
also knows of no seams, which makes it a fifth quicker. So a CPU uses it even without overlap, and
it then takes whatever is far enough from a seam or a side.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from distfv.backends.stencil import Boxes, as_boxes, clipped, peeled
from distfv.grid import Box
from distfv.models.stepped import RIM, SteppedModel
from distfv.parallel.patches import cost_of
from distfv.parallel.patchwork import Patchwork

#: Picks a stencil's boxes from those that must be computed.
Part = Callable[[Boxes], Boxes]

#: On a CPU: the thickness of a patch's rim, and the cost of the interior's kernel over the rim's.
_CPU_RIM, _INTERIOR_COST = (8, 3), 0.8
#: Fewer cells would not repay compiling a second kernel.
_WORTHWHILE = 20_000


def parts_of(model: SteppedModel, levels: range) -> tuple[Part | None, Part]:
    """The interior of some levels, if there is one, and their rim."""
    share, is_cpu = model.share, model.backend.name == "cpu"
    if not isinstance(share, Patchwork):
        interior, rim = model.interior_and_rim()
        return partial(_within, interior) if interior else None, partial(_within, rim)
    ndim = share.grid.ndim
    margins = (share.around.is_bordered | model.overlap) * np.array(_CPU_RIM if is_cpu else RIM)[
        :ndim
    ]

    def part(is_rim: bool, boxes: Boxes) -> Boxes:
        boxes = on_levels(model, levels, boxes)
        inner, outer = peeled(boxes, margins[share.layout.patch_of(boxes[:, 0].T)])
        outer = outer.reshape(len(boxes), 2 * ndim, 2, ndim)
        if is_cpu:
            cost = _INTERIOR_COST * cost_of(inner) + cost_of(outer).sum(axis=1)
            is_peeled = cost < cost_of(boxes) * (1 + 0.1 * model.overlap)
        else:
            is_peeled = (inner[:, 1] - inner[:, 0] >= RIM[:ndim]).all(axis=1)
        if not is_rim:
            return inner[is_peeled]
        return np.concatenate([boxes[~is_peeled], outer[is_peeled].reshape(-1, 2, ndim)])

    interior_boxes = part(False, as_boxes((place for _, place in share.patches), ndim))
    if (is_cpu or model.overlap) and cost_of(interior_boxes).sum() > _WORTHWHILE:
        return partial(part, False), partial(part, True)
    return None, partial(on_levels, model, levels)


def on_levels(model: SteppedModel, levels: range, boxes: Boxes) -> Boxes:
    share = model.share
    return boxes[np.isin(share.levels(share.layout.index(boxes[:, 0].T)), levels)]


def _within(parts: Sequence[Box], boxes: Boxes) -> Boxes:
    return np.concatenate([boxes[:0], *(clipped(boxes, part) for part in parts)])

"""Tables of the ghost cells behind the sides of a grid, and of the cells that they follow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.layout import Cells
from distfv.grid import SIDES
from distfv.parallel.subdomain import Subdomain


@dataclass(frozen=True)
class Ghosts:
    """Some ghost cells behind one side. All the arrays have an entry for each."""

    axis: int
    #: The outward direction along the axis, -1 or 1.
    sign: int
    #: The distance from the edge cell, in cells.
    layer: Cells
    cells: Cells
    #: Each one's mirror image, the edge cell of its row, and the cell next inside that.
    mirror: Cells
    edge: Cells
    inner: Cells
    #: On a 2-D grid, the number along the side of the nearest cell in the grid.
    along: Cells

    def among(self, chosen: NDArray[np.bool_]) -> "Ghosts":
        arrays: Any = {k: x[chosen] for k, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, **arrays)

    @property
    def side(self) -> str:
        return SIDES[self.axis][self.sign > 0]


def side_ghosts(subdomain: Subdomain) -> Iterator[Ghosts]:
    """This rank's ghost cells off the grid, in groups to fill in order after the halo exchange.

    Each axis includes the ghost cells of those before it, which gives the corners. A grid thinner
    than the ghost width mirrors ghost cells of the far side, so there each layer is its own group.
    """
    layout, grid, width = subdomain.layout, subdomain.grid, subdomain.ghost
    for axis, n in enumerate(grid.cells):
        if subdomain.periodic[axis]:
            continue
        reach = layout.padded
        for later in range(axis + 1, grid.ndim):
            if not subdomain.periodic[later]:
                reach &= reach.spanning(later, 0, grid.cells[later])
        for near, far in [(0, width)] if n >= width else [(k, k + 1) for k in range(width)]:
            for sign, edge, span in ((-1, 0, (-far, -near)), (1, n - 1, (n + near, n + far))):
                if box := reach & reach.spanning(axis, *span):
                    layer = np.broadcast_to(abs(box.ranges()[axis] - edge), box.shape).ravel()
                    cells, inward = layout.indices(box), -sign * layout.strides[axis]
                    mirror, edges = cells + (2 * layer - 1) * inward, cells + layer * inward
                    inner, along = edges + inward * (n > 1), _along(subdomain, axis, cells)
                    yield Ghosts(axis, sign, layer, cells, mirror, edges, inner, along)


def _along(subdomain: Subdomain, axis: int, cells: Cells) -> Cells:
    if subdomain.grid.ndim != 2:
        return np.zeros_like(cells)
    numbers, n = subdomain.layout.cells(cells)[1 - axis], subdomain.grid.cells[1 - axis]
    return numbers % n if subdomain.periodic[1 - axis] else np.clip(numbers, 0, n - 1)

"""The populations that leave each cell, wherever streaming has left them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array
from distfv.backends.layout import Layout
from distfv.codegen.trace import computed_as
from distfv.grid import Box
from distfv.kernels.lattice.derivation import Lattice
from distfv.kernels.lattice.streaming import whereabouts


@dataclass(frozen=True)
class Populations:
    """Reads and writes like a field with a row for each velocity."""

    lattice: Lattice
    parity: int
    array: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def cells(self, box: Box, row: int = 0) -> NDArray[Any]:
        stored, offset = whereabouts(self.lattice, self.parity, row)
        values = self.array.cells(box.moved(offset), stored)
        return values.astype(computed_as(values.dtype.name), copy=False)

    def set_cells(self, box: Box, row: int, values: NDArray[Any]) -> None:
        stored, offset = whereabouts(self.lattice, self.parity, row)
        self.array.set_cells(box.moved(offset), stored, values)


def places(lattice: Lattice, layout: Layout, cells: Any, ks: Any) -> NDArray[Any]:
    """By parity, the places of what leaves some cells along `ks`, counted through the rows."""
    homes = [
        [whereabouts(lattice, parity, k) for k in range(len(lattice.velocities))]
        for parity in (0, 1)
    ]
    starts = [[row * layout.size + np.dot(c, layout.strides[:-1]) for row, c in x] for x in homes]
    is_small = len(lattice.velocities) * layout.size < 2**31
    found = np.array(starts)[:, np.broadcast_to(ks, np.shape(cells))] + cells
    return found.astype(np.int32 if is_small else np.int64)

"""The centres and faces at which a flow keeps its values, and which of them lie in bodies."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.grid import SIDES, Box
from distfv.linalg.conductances import Flat
from distfv.maps import Map
from distfv.models.flow import Body
from distfv.parallel.subdomain import Subdomain

#: A node counts as at least this many cells from a surface, which bounds the stiffness.
_NEAREST = 0.002


class Nodes:
    """Flat arrays are in the layout of `stored`. An axis of None stands for the centres.

    A cell keeps its low faces, so `stored` has a further layer beyond any of the `open_sides` that
    is a high one.
    """

    def __init__(self, subdomain: Subdomain, open_sides: Collection[str] = ()) -> None:
        self.subdomain, self.grid = subdomain, (grid := subdomain.grid)
        more = [high in open_sides for _, high in SIDES[: grid.ndim]]

        def longer(box: Box) -> Box:
            ends = zip(box.hi, grid.cells, more, strict=True)
            return Box(box.lo, tuple(i + (i == n and x) for i, n, x in ends)) if box else box

        windows = [*map(longer, subdomain.windows)]
        self.stored = replace(subdomain, grid=grid.cropped(longer(grid.box)), windows=windows)
        self.layout = self.stored.layout

    def sampled(self, source: Map, axis: int | None, dtype: Any, fill: float = 0) -> Flat:
        """`fill` is for the places off the grid."""
        grid, flat = self.grid, np.full(self.layout.size, fill, dtype)
        for box, place in self.stored.parts():
            pieces = [
                (box & grid.box, source if axis is None else source.on_faces(grid, axis, -1), 0)
            ]
            if axis is not None and box.hi[axis] > grid.cells[axis]:
                edge = box.spanning(axis, grid.cells[axis] - 1, grid.cells[axis]) & grid.box
                pieces.append((edge, source.on_faces(grid, axis, 1), 1))
            for piece, values, step in pieces:
                if piece:
                    by = np.subtract(place.lo, box.lo) + step * (np.arange(grid.ndim) == axis)
                    with np.errstate(over="ignore"):
                        self.view(flat, piece.moved(by.tolist()))[...] = values.finite(grid, piece)
        return flat

    def marked(self, box: Box) -> NDArray[np.bool_]:
        """The places of a box of the grid, and of its periodic images."""
        flat = np.zeros(self.layout.size, bool)
        for image in self.stored.images:
            self.view(flat, box.moved(image) & self.layout.padded)[...] = True
        return flat

    def view(self, flat: Flat, box: Box) -> NDArray[Any]:
        return self.layout.view(flat, box)

    def beside(self, flat: Flat, axis: int, step: int) -> Flat:
        """Each place's neighbour. It is wrong in the outermost ghost cells."""
        return np.roll(flat, -step * self.layout.strides[axis])


@dataclass(frozen=True)
class Surfaces:
    """How some bodies lie among the nodes of one kind."""

    nodes: Nodes
    distance: Flat
    #: The number of the nearest body, from 1.
    owners: NDArray[np.uint8]

    @staticmethod
    def of(nodes: Nodes, bodies: Sequence[Body], axis: int | None) -> "Surfaces":
        size = nodes.layout.size
        nearest, owners = np.full(size, np.inf, np.float32), np.zeros(size, np.uint8)
        for number, body in enumerate(bodies, 1):
            distance = nodes.sampled(body.distance, axis, np.float32, np.inf)
            owners[distance < nearest] = number
            np.minimum(nearest, distance, out=nearest)
        return Surfaces(nodes, nearest, owners)

    @property
    def is_solid(self) -> NDArray[np.bool_]:
        return self.distance <= 0

    def conductance(self, axis: int) -> tuple[Flat, Flat]:
        """From each free node to the surfaces along an axis; and how many there are."""
        total, count = np.zeros_like(self.distance), np.zeros(len(self.distance), np.int8)
        for step in (-1, 1):
            other = self.nodes.beside(self.distance, axis, step)
            (cut,) = np.nonzero(~self.is_solid & (other <= 0))
            total[cut] += np.minimum(1 - other[cut] / self.distance[cut], 1 / _NEAREST)
            count[cut] += 1
        return total, count

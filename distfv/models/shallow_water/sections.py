"""Cross-sections: the faces of cells that lines cut, and the water that passes through them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Backend, Launch
from distfv.errors import InputError
from distfv.grid import Grid
from distfv.kernels.terrain import Kind
from distfv.kernels.totals import book_faces
from distfv.models.shallow_water.problem import Point
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import Stepper
from distfv.models.totals import Tally

#: Moves lines off the centres of cells, through which users like to draw them.
_NUDGE = (1e-7, 2.718e-7)


def cut_faces(grid: Grid, line: Sequence[Point]) -> NDArray[np.int64]:
    """Rows of (axis, sign, column, row): the upper faces between cells whose centres a line parts.

    The sign is positive where flow along the axis crosses from the line's left to its right.
    A line along a side of the grid takes the first faces inside it.
    """
    low, faces = np.array(grid.bounds)[:, 0], [np.zeros((0, 4), np.int64)]
    points = (np.array([grid.wrapped(point) for point in line]) - low) / grid.spacing - 0.5 + _NUDGE
    for a, b in pairwise(points):
        for axis, other in ((0, 1), (1, 0)):
            first, stop = np.clip(np.ceil(sorted([a[other], b[other]])), 0, grid.cells[other])
            lanes = np.arange(first, stop)
            cuts = a[axis] + (lanes - a[other]) * (b[axis] - a[axis]) / ((b - a)[other] or 1)
            is_inside = (abs(cuts + 0.5 - grid.cells[axis] / 2) <= grid.cells[axis] / 2 + 1e-6) & (
                grid.cells[axis] > 1
            )
            found = np.empty((len(lanes), 4), np.int64)
            found[:, 0], found[:, 1] = axis, np.sign(b - a)[other] * (1 - 2 * axis)
            found[:, 2 + axis] = np.clip(np.floor(cuts), 0, max(grid.cells[axis] - 2, 0))
            found[:, 2 + other] = lanes
            faces.append(found[is_inside])
    return np.concatenate(faces)


class Sections:
    """Marks the cells of `start` that must be watched."""

    def __init__(self, start: Start) -> None:
        grid, subdomain = start.flood.grid, start.subdomain
        cut = {name: cut_faces(grid, line) for name, line in start.flood.sections.items()}
        for name, faces in cut.items():
            if not len(faces):
                raise InputError(f"section {name!r} passes between no two cells of the grid")
        axes, signs, *cells = np.concatenate([np.zeros((0, 4), np.int64), *cut.values()]).T
        #: For each face, its section, and the volume that a metre of its books stands for.
        self.owners = np.repeat(np.arange(len(cut)), [len(faces) for faces in cut.values()])
        self.scales = signs * grid.cell_size * grid.narrowing(cells[1])
        self._mine = np.flatnonzero(subdomain.box.holds(cells[: grid.ndim]))
        places = subdomain.layout.index(cells)[self._mine]
        self._faces = np.array([axes[self._mine], places])
        start.kind[places[start.kind[places] == Kind.INNER]] = Kind.WATCHED

    def tally(self, backend: Backend) -> Tally:
        return Tally(backend.array(np.zeros((1, len(self._mine)))), self._mine)

    def bind(self, tally: Tally, crossed: Array | None, stepper: Stepper) -> Launch:
        backend = tally.books.backend
        named = {"crossed": crossed, "faces": backend.array(self._faces), "books": tally.books}
        return backend.items(book_faces, len(self._mine), guard=stepper.guard, **named)

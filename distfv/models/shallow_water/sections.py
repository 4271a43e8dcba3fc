"""Cross-sections: the faces of cells that lines cut, and the water that passes through them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Backend, Launch
from distfv.errors import InputError
from distfv.grid import Grid
from distfv.kernels.terrain import Kind
from distfv.kernels.totals import book_faces
from distfv.levels import RISE
from distfv.models.shallow_water.fields import Fields
from distfv.models.shallow_water.problem import Point
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import Stepper
from distfv.models.totals import Tally
from distfv.parallel.patchwork import Patchwork
from distfv.parallel.share import Share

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


def _level_faces(share: Share, line: Sequence[Point]) -> NDArray[np.int64]:
    """The same for those between two cells of one level."""
    if not isinstance(share, Patchwork):
        return cut_faces(share.grid, line)
    found = []
    for level in share.mesh.census():
        faces = cut_faces(share.grid.refined(level), line)
        faces[:, -1] += level * RISE
        lower, upper = faces[:, 2:].T, (faces[:, 2:] + np.eye(2, dtype=int)[faces[:, 0]]).T
        found.append(faces[(share.mesh.find(lower) >= 0) & (share.mesh.find(upper) >= 0)])
    return np.concatenate(found)


def _seam_faces(start: Start, line: Sequence[Point]) -> NDArray[np.int64]:
    """Collective: the same for edge cells and coarser ones, for flow from the first."""
    if not start.seams:
        return np.zeros((0, 4), np.int64)
    grid, (edges, parents, axes) = start.flood.grid, start.seams.faces
    first, second = grid.points(edges), grid.points(parents)
    is_near = (grid.spacing > abs(second - first).T).all(axis=1)  # and not across a periodic side
    nudge = np.multiply(_NUDGE, grid.spacing) / 2**start.share.finest
    signs = np.zeros(len(axes), np.int64)

    def side(a: Any, b: Any, point: Any) -> Any:
        """1 to the right of the way from a to b, and otherwise 0."""
        return 1 * ((b[0] - a[0]) * (point[1] - a[1]) < (b[1] - a[1]) * (point[0] - a[0]))

    for a, b in pairwise(np.array([grid.wrapped(point) for point in line]) + nudge):
        is_met = is_near & (side(first, second, a) != side(first, second, b))
        signs += is_met * (side(a, b, second) - side(a, b, first))
    faces = np.vstack(start.share.world.everyones(np.vstack([axes, signs, edges]).T[signs != 0]))
    return faces[np.lexsort(faces.T)]


def _off_the_sides(grid: Grid, line: Sequence[Point]) -> list[Point]:
    """A line along a side, moved inward until it parts cells of every level in one unbroken cut."""
    points = np.array([grid.wrapped(point) for point in line])
    for axis, ((low, high), step) in enumerate(zip(grid.bounds, grid.spacing, strict=True)):
        for edge, inward in ((low, step), (high, -step)):
            if (abs(points[:, axis] - edge) <= step / 2).all():
                points[:, axis] = edge + 0.51 * inward
    return [*map(tuple, points)]


class Sections:
    """Marks the cells of `start` that must be watched. Building one is collective."""

    def __init__(self, start: Start) -> None:
        grid, share, lines = start.flood.grid, start.share, [*start.flood.sections.values()]
        if start.seams:
            lines = [_off_the_sides(grid, line) for line in lines]
        cut = [*(_level_faces(share, x) for x in lines), *(_seam_faces(start, x) for x in lines)]
        axes, signs, *cells = np.concatenate([np.zeros((0, 4), np.int64), *cut]).T
        parts = np.repeat(np.arange(len(cut)), [len(faces) for faces in cut])
        #: For each face, its section, and the volume that a metre of its books stands for.
        self.owners = parts % max(len(lines), 1)
        self.scales = signs * grid.cell_size * grid.areas(cells[1])
        with share.world.together():
            for name, count in zip(
                start.flood.sections, np.bincount(self.owners, minlength=len(lines)), strict=True
            ):
                if not count:
                    raise InputError(f"section {name!r} passes between no two cells of the grid")
        self._mine = mine = np.flatnonzero(share.holds(table := np.array(cells[: grid.ndim])))
        places, is_seam = share.places(table[:, mine]), parts[mine] >= len(lines)
        self._faces = np.array([np.where(is_seam, 3 * axes[mine], 1 + axes[mine]), places])
        #: Which of this rank's faces are on the slow clock.
        self.lags = share.lags(places)
        self._plain = int(np.count_nonzero(~is_seam))
        start.kind[places[~is_seam & (start.kind[places] == Kind.INNER)]] = Kind.WATCHED

    def tally(self, backend: Backend) -> Tally:
        return Tally(backend.array(np.zeros((1, len(self._mine)))), self._mine)

    def bind(self, tally: Tally, fields: Fields, stepper: Stepper) -> list[Launch]:
        backend, ends = tally.books.backend, (0, self._plain, len(self._mine))
        named = {
            "faces": backend.array(self._faces),
            "books": tally.books,
            "lags": stepper.lags(self.lags),
        }
        return [
            backend.ranges(book_faces, stepper.guard, crossed=field, **named)(first, stop)
            for field, (first, stop) in zip(
                (fields.crossed, fields.passed), pairwise(ends), strict=True
            )
            if stop > first
        ]

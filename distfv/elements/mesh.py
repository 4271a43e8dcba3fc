"""One rank's elements, and their shapes.

An element is the image of the unit cube under a polynomial of the mesh's `order`. Its sides are
numbered 2 axis + end, and a face is known by 6 cell + side.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.grid import AXES
from distfv.kernels.elements.basis import Axis, Matrix, gauss, lobatto, transformed
from distfv.linalg.nodes import Integers
from distfv.parallel.world import World

MOST_DEGREE = 8
#: The host works on about so many points at once, which stay in cache.
_CHUNK = 1 << 16


class Metric(NamedTuple):
    """At some points: det(J), and by (axis, coordinate) that times the gradient of each axis."""

    volume: NDArray[np.float64]
    normals: Sequence[Sequence[Any]]


def chunks(count: int, points: int, multiple: int = 1) -> Iterator[slice]:
    """Of elements that have so many points each."""
    step = max(_CHUNK // points // multiple, 1) * multiple
    return (slice(k, min(k + step, count)) for k in range(0, count, step))


def check_degree(key: str, degree: Any) -> None:
    if not isinstance(degree, int | np.integer) or not 1 <= degree <= MOST_DEGREE:
        raise InputError(f"{key} must be a whole number from 1 to {MOST_DEGREE}, not {degree!r}")


class Mesh(ABC):
    """Building one is collective. `cells` are places among this rank's."""

    world: World
    #: The elements of all ranks, and the numbers of this rank's among them.
    total: int
    numbers: Integers
    ndim = 3
    order = 1
    bounds: Sequence[tuple[float, float]]
    #: This rank's faces on the boundary, and those in each named part of it.
    boundary: Integers
    groups: dict[str, Integers]
    #: Whether every element is a parallelepiped, and whether also its edges follow the axes.
    is_affine = is_aligned = False
    periodic: Sequence[bool] = ()
    #: The number of pieces that do not touch, and the piece of each cell.
    region_count = 1
    regions: Any = 0

    @property
    def count(self) -> int:
        return len(self.numbers)

    @abstractmethod
    def shapes(self, cells: Any) -> NDArray[np.float64]:
        """The nodes that give elements their shape, by (cell, coordinate, z, y, x)."""

    @abstractmethod
    def labels(self, degree: int, wraps: bool = True) -> tuple[Integers, int]:
        """The number of each node of each cell, which is the same on any ranks; and how many."""

    def is_image(self, cells: Any, places: Sequence[Matrix]) -> Any:
        """Which places are on a high periodic side, and so stand for others. It broadcasts."""
        return False

    def name(self, cell: int) -> str:
        return f"element {self.numbers[cell]}"

    def describe(self, cell: int) -> str:
        middle = (x.item() for x in self.points([cell], [gauss(1)[0]] * 3))
        return f"{self.name(cell)} at {describe_point(middle)}"

    def points(self, cells: Any, places: Sequence[Matrix]) -> list[NDArray[np.float64]]:
        """The coordinates of some places along each axis. They broadcast to (cell, z, y, x)."""
        shapes = self.shapes(cells)[:, : self.ndim].swapaxes(0, 1)
        return [*transformed(shapes, [Axis(self.order, x, x).values for x in places])]

    def metric(self, cells: Any, places: Sequence[Matrix]) -> Metric:
        """Likewise. An element that is not positive at all of them is an error."""
        shapes = self.shapes(cells).swapaxes(0, 1)
        shapes = shapes - shapes[..., :1, :1, :1]  # or a distant origin would cost digits
        axes = [Axis(self.order, x, x) for x in ([gauss(1)[0]] * 3 if self.is_affine else places)]
        tangents = [
            transformed(shapes, [x.slopes if k == a else x.values for k, x in enumerate(axes)])
            for a in range(3)
        ]
        normals = [_cross(tangents[a - 2], tangents[a - 1]) for a in range(3)]
        volume = dot(tangents[0], normals[0])
        flat = volume.reshape(len(volume), -1)
        is_good = flat.min(axis=1) > 1e-12 * abs(flat).max(axis=1)
        if not is_good.all():
            k = int(is_good.argmin())
            fault = (
                "inverted: its corners are listed in mirror order"
                if flat[k].max() < 0
                else "tangled or collapsed: its volume is not positive everywhere"
            )
            raise InputError(f"{self.describe(int(np.arange(self.count)[cells][k]))} is {fault}")
        return Metric(volume, normals)

    @cached_property
    def stretch(self) -> float:
        """Collective: the mean ratio of an element's greatest thickness to its least."""
        total = np.zeros(1)
        for cells in chunks(self.count, 8):
            normals = self.metric(cells, [gauss(1)[0]] * 3).normals[: self.ndim]
            squares = [dot(x, x) for x in normals]
            ratios = np.sqrt(np.max(squares, axis=0) / np.min(squares, axis=0))
            total += np.mean(ratios) * (cells.stop - cells.start)
        self.world.add_up(total)
        return float(total[0]) / self.total

    def check(self) -> None:
        """Collective: look for folds at corners, along edges and within."""
        places = [lobatto(max(self.order + 2, 5))[0]] * 3
        with self.world.together():
            for cells in chunks(self.count, 8 if self.is_affine else len(places[0]) ** 3):
                self.metric(cells, places)


def dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: Any, b: Any) -> list[Any]:
    return [a[k - 2] * b[k - 1] - a[k - 1] * b[k - 2] for k in range(3)]


def describe_point(point: Any) -> str:
    return ", ".join(f"{axis} = {x:.10g}" for axis, x in zip(AXES, point, strict=False))

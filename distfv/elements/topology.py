"""What the cells of a whole unstructured mesh share, and the order in which ranks take them.

A cell's corners are by (z, y, x). An edge or a face is numbered by its lowest corner and the one
opposite, and its own axes start at that corner, so cells agree on it however they are turned.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.elements.mesh import describe_point, dot
from distfv.errors import InputError
from distfv.grid import SIDES
from distfv.linalg.nodes import Integers

#: The corners of each side, and of each edge.
_CUBE = np.arange(8).reshape(2, 2, 2)
FACE_CORNERS = np.array([_CUBE.take(side % 2, 2 - side // 2).ravel() for side in range(6)])
EDGE_CORNERS = np.concatenate([np.moveaxis(_CUBE, 2 - a, 2).reshape(4, 2) for a in range(3)])
#: By the number of nodes in a cell: where VTK's order has each of them, x first.
_FROM_VTK = {
    8: [0, 1, 3, 2, 4, 5, 7, 6],
    27: [
        *(0, 8, 1, 11, 24, 9, 3, 10, 2),
        *(16, 22, 17, 20, 26, 21, 19, 23, 18),
        *(4, 12, 5, 15, 25, 13, 7, 14, 6),
    ],
}
ORDERINGS = ("vtk", "tensor")
_HILBERT_BITS = 20
#: The outer faces around each that are searched for one that it lies on.
_NEAR_FACES = 8


@dataclass(frozen=True)
class Cells:
    """Points, hexahedra of 8 or 27 of them, and named quadrilaterals on the boundary."""

    points: Any
    cells: Any
    groups: Mapping[str, Any] = field(default_factory=dict)
    ordering: str = "vtk"


class Topology:
    def __init__(self, given: Cells) -> None:
        self.points, self.cells = _checked(given)
        step = self.cells.shape[1] - 1
        used, corners = np.unique(self.cells[:, ::step, ::step, ::step], return_inverse=True)
        self.corners, self._places = corners.reshape(-1, 8), self.points[used]
        edges, self.edges = np.unique(
            self._keys(self.corners[:, EDGE_CORNERS]), return_inverse=True
        )
        faces, self.faces, uses = np.unique(
            self._keys(self.corners[:, FACE_CORNERS]), return_inverse=True, return_counts=True
        )
        #: Of corners, edges and faces.
        self.counts = len(used), len(edges), len(faces)
        if uses.max() > 2:
            crowd = np.flatnonzero((self.faces == uses.argmax()).any(axis=1))
            raise InputError(
                f"elements {', '.join(map(str, crowd[:4]))} have one face, at "
                f"{describe_point(self._places[faces[uses.argmax()] // len(used)])}: "
                "they overlap, or one is listed twice"
            )
        self.is_outer = uses[self.faces] == 1
        outer = self.corners[:, FACE_CORNERS][self.is_outer]
        self._refuse_cracks(np.unique(outer))
        self.bounds = [
            (x.min().item(), x.max().item()) for x in self.points[np.unique(self.cells)].T
        ]
        #: For each name, which of the outer faces have it.
        self.groups = dict(self._sides(self._places[outer]))
        for name, quads in given.groups.items():
            quads = _indices(f"the group {name!r}", quads, len(self.points), (4,))
            places = np.searchsorted(used, quads).clip(0, len(used) - 1)
            keys = self._keys(places[(used[places] == quads).all(axis=1)][:, [0, 1, 3, 2]])
            if (is_named := np.isin(self._keys(outer), keys)).any():
                self.groups[str(name)] = is_named

    def regions(self) -> tuple[int, Integers]:
        """The number of pieces that do not touch, and each cell's."""
        from scipy import sparse

        links = self.corners[:, :1].repeat(7, axis=1).ravel(), self.corners[:, 1:].ravel()
        graph = sparse.coo_array((np.ones(len(links[0]), bool), links), (self.counts[0],) * 2)
        count, pieces = sparse.csgraph.connected_components(graph, directed=False)
        return count, pieces[self.corners[:, 0]]

    def curve(self) -> Integers:
        """The cells in order along a Hilbert curve through their middles (Skilling 2004)."""
        middles = self._places[self.corners].mean(axis=1)
        middles -= middles.min(axis=0)
        x = (middles.T * ((2**_HILBERT_BITS - 1) / (middles.max() or 1))).astype(np.int64)
        for bit, axis in itertools.product(range(_HILBERT_BITS - 1, 0, -1), range(3)):
            below, is_set = (1 << bit) - 1, (x[axis] >> bit) & 1
            swap = (x[0] ^ x[axis]) & below * (1 - is_set)
            x[0] ^= swap | below * is_set
            x[axis] ^= swap
        # Interleaved, the bits are the Gray code of the distance along the curve.
        bits = itertools.product(range(_HILBERT_BITS), range(3))
        distance = sum((x[axis] >> bit & 1) << 3 * bit + 2 - axis for bit, axis in bits)
        for power in range(6):
            distance ^= distance >> (1 << power)
        return np.argsort(distance, kind="stable")

    def _keys(self, corners: Integers) -> Integers:
        lowest = corners.argmin(axis=-1)[..., None]
        opposite = np.take_along_axis(corners[..., ::-1], lowest, -1)[..., 0]
        return corners.min(axis=-1) * len(self._places) + opposite

    def _sides(self, quads: NDArray[np.float64]) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """The faces that lie in a side of the bounding box take its name."""
        for axis, (low, high) in enumerate(self.bounds):
            for name, level in zip(SIDES[axis], (low, high), strict=True):
                is_level = (abs(quads[..., axis] - level) <= 1e-9 * (high - low)).all(axis=1)
                if is_level.any():
                    yield name, is_level

    def _refuse_cracks(self, outer: Integers) -> None:
        """Parts that were meshed apart would silently have a boundary between them."""
        from scipy.spatial import KDTree

        places = self._places[outer]
        gaps = KDTree(places).query(places, 2)[0][:, 1]
        if gaps.min() <= 1e-11 * np.ptp(places, axis=0).max():
            raise InputError(
                f"two points lie at {describe_point(places[gaps.argmin()])}, so the elements there "
                "are not joined: merge them, as Gmsh's `Coherence Mesh;` does"
            )

    def refuse_hanging(self, title: str) -> None:
        """Faces that meet without matching would be a boundary. One's middle is on another."""
        from scipy.spatial import KDTree

        quads = self._places[self.corners[:, FACE_CORNERS][self.is_outer]]
        middles, owners = quads.mean(axis=1), np.nonzero(self.is_outer)[0]
        for others in KDTree(middles).query(middles, min(_NEAR_FACES, len(quads)))[1].T:
            is_on = (owners != owners[others]) & _holds(quads[others] - middles[:, None])
            for k in np.flatnonzero(is_on)[:1]:
                raise InputError(
                    f"{title}elements {owners[k]} and {owners[others[k]]} touch at "
                    f"{describe_point(middles[k])} without sharing a face: hanging nodes are not "
                    "supported, so make the mesh conforming"
                )


def _holds(quads: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether each quadrilateral, with x first, passes through the origin. By Gauss and Newton."""
    a, b, c, d = quads.transpose(1, 2, 0)
    u, v = np.full((2, len(quads)), 0.5)
    for _ in range(4):
        along, across = (b - a) + v * (d - c - b + a), (c - a) + u * (d - c - b + a)
        point = a + u * (b - a) + v * across
        uu, uv, vv = dot(along, along), dot(along, across), dot(across, across)
        pu, pv, area = dot(point, along), dot(point, across), np.maximum(uu * vv - uv**2, 1e-300)
        u, v = (
            (u - (pu * vv - pv * uv) / area).clip(0, 1),
            (v - (pv * uu - pu * uv) / area).clip(0, 1),
        )
    return np.asarray(dot(point, point) < 1e-12 * np.minimum(uu, vv))


def _checked(given: Cells) -> tuple[NDArray[np.float64], Integers]:
    """The points, and the cells by (cell, z, y, x)."""
    points = np.asarray(given.points)
    if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "fiu":
        raise InputError(f"points must be numbers by (point, 3), not of shape {points.shape}")
    if given.ordering not in ORDERINGS:
        raise InputError(f"ordering is one of {', '.join(ORDERINGS)}, not {given.ordering!r}")
    cells = _indices("cells", given.cells, len(points), tuple(_FROM_VTK))
    if not len(cells):
        raise InputError("the mesh has no cells")
    if not (is_finite := np.isfinite(points).all(axis=1)[cells].all(axis=1)).all():
        raise InputError(f"element {is_finite.argmin()} has a point that is not finite")
    if (is_repeated := (np.diff(np.sort(cells)) == 0).any(axis=1)).any():
        k = is_repeated.argmax()
        place = describe_point(points[cells[k]].mean(axis=0))
        raise InputError(f"element {k} at {place} is collapsed: it lists a point twice")
    if given.ordering == "vtk":
        cells = cells[:, _FROM_VTK[cells.shape[1]]]
    return points.astype(np.float64), cells.reshape(-1, *[round(cells.shape[1] ** (1 / 3))] * 3)


def _indices(key: str, given: Any, points: int, widths: tuple[int, ...]) -> Integers:
    table = np.asarray(given)
    if table.ndim != 2 or table.shape[1] not in widths or table.dtype.kind not in "iu":
        raise InputError(
            f"{key} must be rows of {' or '.join(map(str, widths))} whole numbers, "
            f"not {table.dtype} of shape {table.shape}"
        )
    if (is_stray := (table < 0) | (table >= points)).any():
        row = is_stray.any(axis=1).argmax()
        raise InputError(
            f"row {row} of {key} names point {table[row][is_stray[row]][0]}, "
            f"but the points are numbered 0 to {points - 1}"
        )
    return table.astype(np.int64)

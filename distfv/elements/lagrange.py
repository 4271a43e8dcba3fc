"""The nodes of a degree on a mesh, and integrals against their polynomials on the host."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.elements.mesh import Mesh, check_degree, chunks, describe_point, dot
from distfv.errors import InputError, nearest
from distfv.kernels.elements.basis import Axis, Matrix, gauss, lobatto, transformed, weights_of
from distfv.linalg.nodes import Integers, Nodes, first_come, share_out
from distfv.maps import Map, Values

RULES = ("gauss", "lobatto")
#: More would not fit a GPU's shared memory.
MOST_POINTS = 11
#: Coefficients are read this share of an element inside it, so that one may jump at a face.
_INSIDE = 1e-12


@dataclass
class Coefficient:
    """A number, a function of the coordinates, or an array with a value for each element."""

    name: str
    given: Values | Map
    _in_cells: NDArray[np.float64] | None = None

    @property
    def is_varying(self) -> bool:
        """Within an element."""
        return callable(self.given.formula if isinstance(self.given, Map) else self.given)

    @property
    def is_zero(self) -> bool:
        source = self.given.source if isinstance(self.given, Map) else self.given
        return isinstance(source, int | float) and source == 0

    def at(self, mesh: Mesh, cells: Any, places: Sequence[Matrix]) -> NDArray[np.float64]:
        """It broadcasts to (cell, z, y, x)."""
        given, name = self.given, self.name
        if isinstance(given, Map):
            values = given.formula(*mesh.points(cells, places)) if given.formula else given.source
        elif callable(given):
            points = np.broadcast_arrays(*mesh.points(cells, places))
            try:
                values = np.broadcast_to(np.asarray(given(*points), float), points[0].shape)
            except Exception as error:  # on one rank alone, it would leave the others waiting
                axes = ", ".join("xyz"[: mesh.ndim])
                raise InputError(
                    f"{name} must be a function of arrays ({axes}), but raised {error!r}"
                ) from error
        else:
            values = np.asarray(given)
            if values.dtype.kind not in "fiub" or (values.ndim and values.size != mesh.total):
                raise InputError(
                    f"{name} must be a number, a function, or {mesh.total} numbers: one an element"
                )
            if values.ndim:
                values = values.reshape(-1, 1, 1, 1)[mesh.numbers[cells]]
        if callable(values):  # a map of the grid's cells
            values = self._on_window(mesh, values)[cells]
        values = np.array(values, np.float64, copy=None, ndmin=4)
        self.require(np.isfinite(values), "is not finite", mesh, cells)
        return values

    def require(self, is_good: NDArray[np.bool_], fault: str, mesh: Mesh, cells: Any) -> None:
        if not is_good.all():
            cell = np.arange(mesh.count)[cells][is_good.all(axis=(1, 2, 3)).argmin()]
            raise InputError(f"{self.name} {fault} in {mesh.describe(int(cell))}")

    def _on_window(self, mesh: Any, source: Callable[..., Any]) -> NDArray[np.float64]:
        if self._in_cells is None:
            if not mesh.is_aligned:
                raise InputError(f"{self.name}: on this mesh it must be a number or a formula")
            values = np.broadcast_to(source(mesh.window), mesh.window.shape)
            self._in_cells = values.reshape(-1, 1, 1, 1)
        return self._in_cells


def inside(axes: Sequence[Axis]) -> list[Matrix]:
    return [axis.points.clip(_INSIDE, 1 - _INSIDE) for axis in axes]


class Lagrange:
    """`table` has each cell's nodes by (cell, z, y, x). Building one is collective.

    `labels` are numbers for the owned nodes, below `size`, that do not depend on the ranks.
    """

    def __init__(self, mesh: Mesh, degree: int, labels: Integers, size: int) -> None:
        self.mesh, self.world, self.degree, self.size = mesh, mesh.world, degree, size
        distinct, table = first_come(labels)
        self.nodes: Nodes
        self.nodes, order = share_out(mesh.world, distinct)
        if self.nodes.count > self.nodes.owned:
            places = np.empty(len(order), np.int32)
            places[order] = np.arange(len(order), dtype=np.int32)
            table = places[table]
        self.table, self.labels = table, distinct[order[: self.nodes.owned]].astype(np.int64)

    @classmethod
    def of(cls, mesh: Mesh, degree: int, dofs: Any = None, dof_points: Any = None) -> "Lagrange":
        """`dofs` has a user's numbers by (cell, node), and `dof_points` those nodes' places."""
        with mesh.world.together():
            check_degree("degree", degree)
        entries = mesh.count * (degree + 1) ** mesh.ndim
        mesh.world.require_memory(48 * entries, f"degree {degree} on {mesh.total:,} elements")
        with mesh.world.together():
            if entries >= 2**30:
                raise InputError(
                    f"a rank has {entries:,} nodes, counted by element: use more ranks"
                )
            given = mesh.labels(degree) if dofs is None else _own(mesh, degree, dofs, dof_points)
        space = cls(mesh, degree, *given)
        if dofs is not None:
            space._check_places()
        return space

    def rule(self, kind: str = "gauss", points: int | None = None) -> tuple[Axis, ...]:
        """By default, Gauss's with enough points for an exact mass on elements up to order 2."""
        if kind not in RULES:
            raise InputError(f"unknown quadrature {kind!r}; {nearest(str(kind), RULES)}")
        mesh, least = self.mesh, self.degree + 1
        if points is None:
            points = least + (0 if mesh.is_affine or kind == "lobatto" else min(mesh.order, 2))
        if not isinstance(points, int) or not least <= points <= MOST_POINTS:
            raise InputError(f"points must be from {least} to {MOST_POINTS}, not {points!r}")
        along = Axis(self.degree, *(gauss if kind == "gauss" else lobatto)(points))
        return (*[along] * mesh.ndim, *[Axis(0, *gauss(1))] * (3 - mesh.ndim))

    def coarser(self) -> tuple["Lagrange", Integers]:
        """Collective: about half the degree, and the node here that stands for each of its own.

        Those are picked symmetrically, so elements that share a face pick the same ones on it.
        """
        fine = self.degree
        degree = fine // 2 | fine % 2
        picks = np.rint(np.arange(degree + 1) * fine / degree).astype(int)
        picked = self.table
        for axis in range(self.mesh.ndim):
            picked = picked.take(picks, 3 - axis)
        coarse = Lagrange(self.mesh, degree, self.nodes.numbers[picked], self.nodes.total)
        return coarse, coarse.labels - self.nodes.starts[self.world.rank]

    @cached_property
    def multiplicity(self) -> NDArray[np.float64]:
        """Collective: the elements at each owned node."""
        return self.nodes.summed(np.bincount(self.table.ravel(), minlength=self.nodes.count) * 1.0)

    def interpolated(
        self, value: Coefficient, faces: Integers | None = None
    ) -> NDArray[np.float64]:
        """Collective: at the owned nodes, or at those on some faces and NaN at the others."""
        sums = np.zeros((self.nodes.count + 1, 2))
        with self.world.together():
            for cells, axes, _, table in self._pieces(self.rule("lobatto"), faces):
                places = [axis.points for axis in axes]
                table = np.where(self.mesh.is_image(cells, places), -1, table)
                sums[table, 0], sums[table, 1] = value.at(self.mesh, cells, places), 1
        totals, ranks = self.nodes.summed(sums).T
        return np.divide(totals, ranks, out=np.full(len(ranks), np.nan), where=ranks > 0)

    def load(
        self, axes: Sequence[Axis], factors: Sequence[Coefficient], faces: Integers | None = None
    ) -> NDArray[np.float64]:
        """Collective: the integral of a product times each owned node's polynomial."""
        mesh, sums = self.mesh, np.zeros(self.nodes.count)
        with self.world.together():
            for cells, rule, normal, table in self._pieces(axes, faces):
                measure, normals = mesh.metric(cells, [axis.points for axis in rule])
                if normal is not None:
                    measure = np.sqrt(dot(normals[normal], normals[normal]))
                values = math.prod(
                    (x.at(mesh, cells, inside(rule)) for x in factors), start=measure
                )
                tests = [
                    np.ones((1, 1)) if a == normal else axis.values.T for a, axis in enumerate(rule)
                ]
                shares = transformed(np.array(values * weights_of(rule), copy=None, ndmin=4), tests)
                np.add.at(sums, table.ravel(), np.broadcast_to(shares, table.shape).ravel())
        return self.nodes.summed(sums)

    def integral(self, values: NDArray[Any], other: Coefficient, power: int) -> float:
        """Collective: of a power of the difference between owned nodes' values and a function."""
        mesh, values, total = self.mesh, self.nodes.spread(values), np.zeros(1)
        axes = self.rule("gauss", self.degree + 3)
        with self.world.together():
            for cells, _, _, table in self._pieces(axes, None):
                places = [axis.points for axis in axes]
                found = transformed(values[table], [axis.values for axis in axes])
                gaps = found - other.at(mesh, cells, places)
                total += (gaps**power * weights_of(axes) * mesh.metric(cells, places).volume).sum()
        self.world.add_up(total)
        return float(total[0])

    def coordinates(self, table: Integers | None = None) -> NDArray[np.float64]:
        """Of this rank's nodes, or of those in another table, by (node, axis)."""
        table = self.table if table is None else table
        found = np.zeros((3, int(table.max(initial=-1)) + 1))
        places = [axis.points for axis in self.rule("lobatto")]
        for cells in chunks(self.mesh.count, math.prod(table.shape[1:])):
            for row, x in zip(found, self.mesh.points(cells, places), strict=False):
                row[table[cells]] = x
        return found.T

    def _pieces(
        self, axes: Sequence[Axis], faces: Integers | None
    ) -> Iterator[tuple[Any, Sequence[Axis], int | None, Integers]]:
        """Of all cells or of some faces: the cells, their rule, the normal axis and the nodes."""
        points = math.prod(len(axis.points) for axis in axes)
        if faces is None:
            for some in chunks(self.mesh.count, points):
                yield some, axes, None, self.table[some]
            return
        for side in range(2 * self.mesh.ndim):
            (normal, end), rule, cells = divmod(side, 2), [*axes], faces[faces % 6 == side] // 6
            rule[normal] = replace(axes[normal], points=np.full(1, float(end)), weights=np.ones(1))
            for some in chunks(len(cells), points):
                table = self.table[cells[some]].take([end * self.degree], 3 - normal)
                yield cells[some], rule, normal, table

    def _check_places(self) -> None:
        """Collective: cells that share a node must agree on where it is."""
        known = self.nodes.spread(self.coordinates()[: self.nodes.owned])
        with self.world.together():
            for cells, axes, _, table in self._pieces(self.rule("lobatto"), None):
                points = np.broadcast_arrays(*self.mesh.points(cells, [x.points for x in axes]))
                gaps: Any = sum(abs(known[table, a] - x) for a, x in enumerate(points))
                size = sum(np.ptp(x, axis=(1, 2, 3), keepdims=True) for x in points)
                if (is_far := gaps > 1e-6 * size).any():
                    cell = cells.start + int(is_far.any(axis=(1, 2, 3)).argmax())
                    raise InputError(
                        f"dofs: {self.mesh.describe(cell)} shares a number with a node elsewhere, "
                        f"at {describe_point(known[table[is_far][0]])}. Check dof_points"
                    )


def _own(mesh: Mesh, degree: int, dofs: Any, dof_points: Any) -> tuple[Integers, int]:
    dofs, shape = np.asarray(dofs), (*[1] * (3 - mesh.ndim), *[degree + 1] * mesh.ndim)
    if dofs.shape != (mesh.total, math.prod(shape)) or dofs.dtype.kind not in "iu":
        raise InputError(
            f"dofs must be whole numbers of shape {mesh.total, math.prod(shape)}, "
            f"not {dofs.dtype} of shape {dofs.shape}"
        )
    if dofs.min() < 0 or dofs.max() >= 16 * dofs.size:
        raise InputError(f"dofs must count from 0, but run from {dofs.min()} to {dofs.max()}")
    mine = dofs[mesh.numbers].astype(np.int64)
    if dof_points is not None:
        places = np.asarray(dof_points, float)
        if places.shape != (dofs.shape[1], mesh.ndim):
            raise InputError(f"dof_points must be of shape {dofs.shape[1], mesh.ndim}")
        gaps = abs(places[..., None] - lobatto(degree + 1)[0])
        order = gaps.argmin(axis=2) @ (degree + 1) ** np.arange(mesh.ndim)
        if not gaps.min(axis=2).max() < 1e-6 or len(set(order)) < len(order):
            raise InputError(
                "dof_points must be the Gauss-Lobatto points of the unit cube, which are DOLFINx's "
                "by default: other variants of Lagrange elements have other polynomials"
            )
        mine = mine[:, np.argsort(order)]
    return mine.reshape(-1, *shape), int(dofs.max()) + 1

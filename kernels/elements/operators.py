"""What an element makes of its nodes' values, one axis at a time.

With B for interpolation to the points of a rule and D for differentiation among those points,

    A = B' (D' G D + m) B,    G = w k det(J) inv(J) inv(J)',    m = w c det(J)

is the element's share of -div(k grad u) + c u. Each of B and D is a small matrix along one axis, so
the work grows as the fourth power of the degree and not the sixth (Orszag 1980). Nodes and points
are symmetric, so even and odd parts go through separately, at half the cost (Solomonoff 1992).

Work along one axis shares a pass over the element. The order of the axes here keeps the passes few,
and begins and ends along z, where neighbouring lines are neighbours in memory.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from distfv.kernels.elements.basis import Axis, Matrix, differentiation
from distfv.kernels.ops import Memory, Value, fused

#: A value at each node or point of an element.
Tensor = Any
Line = Sequence[Value]
Shape = tuple[int, ...]

_INWARD, _OUTWARD = (2, 0, 1), (1, 0, 2)


class Element(Protocol):
    def gather(self, vector: Memory, nodes: Memory, shape: Shape) -> Tensor: ...

    def scatter(self, vector: Memory, nodes: Memory, values: Tensor) -> None:
        """Add them to a vector."""

    def own(self, table: Memory, rows: int, shape: Shape) -> list[Tensor]:
        """What a table holds for this element. A shape of ones is the same at all points."""

    def common(self, table: Memory, shape: Shape) -> Tensor:
        """A table that is the same for all elements."""

    def along(self, axis: int, function: Callable[[Line], Line], values: Tensor) -> Tensor: ...

    def pointwise(self, function: Callable[..., Line], *tensors: Tensor) -> list[Tensor]: ...


@dataclass(frozen=True)
class Form:
    """Which of the factors a table holds: the entries of G in `pairs`, and then perhaps m.

    If they are `uniform`, each element has them once, without the weights w.
    """

    axes: tuple[Axis, ...]
    pairs: tuple[tuple[int, int], ...]
    has_mass: bool
    is_uniform: bool

    @property
    def rows(self) -> int:
        return len(self.pairs) + self.has_mass

    @property
    def shape(self) -> Shape:
        """Of one factor's array, by (z, y, x)."""
        return tuple(1 if self.is_uniform else len(axis.points) for axis in self.axes[::-1])


def _dot(factors: Sequence[Value], values: Line) -> Value:
    terms = [(a, x) for a, x in zip(factors, values, strict=True) if not isinstance(a, float) or a]
    result = terms[0][0] * terms[0][1] if terms else 0.0
    for a, x in terms[1:]:
        result = fused(a, x, result)
    return result


def product(matrix: Matrix, line: Line) -> Line:
    """The matrix must be the same when it is turned half round, but for its sign."""
    (rows, columns), half = matrix.shape, len(line) // 2
    if rows * columns < 12:
        return [_dot(row, line) for row in matrix.tolist()]
    is_even = np.allclose(matrix, matrix[::-1, ::-1])
    sums = [line[k] + line[-1 - k] for k in range(half)] + [*line[half : columns - half]]
    gaps = [line[k] - line[-1 - k] for k in range(half)]
    evens = ((matrix + matrix[:, ::-1]) / 2)[:, : columns - half].tolist()
    odds = ((matrix - matrix[:, ::-1]) / 2)[:, :half].tolist()
    result = [0.0] * rows
    for k in range(rows - rows // 2):
        even, odd = _dot(evens[k], sums), _dot(odds[k], gaps)
        if 2 * k + 1 == rows:
            result[k] = even if is_even else odd
        else:
            result[k], result[-1 - k] = even + odd, even - odd if is_even else odd - even
    return result


def _contract(element: Element, matrix: Matrix, values: Tensor, axis: int) -> Tensor:
    if np.array_equal(matrix, np.eye(len(matrix))):
        return values
    return element.along(axis, partial(product, matrix), values)


def _fluxes(form: Form, *values: Value) -> Line:
    """From the factors, the weight if they lack it, the slopes, and u if there is a mass."""
    factors, rest = values[: form.rows], values[form.rows :]
    if form.is_uniform:
        rest = tuple(rest[0] * x for x in rest[1:])
    entries = dict(zip(form.pairs, factors, strict=False))
    axes = range(len(rest) - form.has_mass)
    rows = [[entries.get((min(a, b), max(a, b)), 0.0) for b in axes] for a in axes]
    fluxes = [_dot(row, rest[: len(axes)]) for row in rows]
    return [*fluxes, factors[-1] * rest[-1]] if form.has_mass else fluxes


def helmholtz(
    element: Element,
    form: Form,
    factors: Memory,
    weights: Memory,
    nodes: Memory,
    source: Memory,
    target: Memory,
) -> None:
    axes, points = form.axes, tuple(len(axis.points) for axis in form.axes)
    u = element.gather(source, nodes, tuple(axis.degree + 1 for axis in axes))
    for a in _INWARD:
        u = _contract(element, axes[a].values, u, a)

    slopes = {a: differentiation(axes[a].points) for a in _OUTWARD if (a, a) in form.pairs}
    gradient = {a: _contract(element, matrix, u, a) for a, matrix in slopes.items()}
    given = element.own(factors, form.rows, form.shape[::-1])
    given += [element.common(weights, points)] if form.is_uniform else []
    given += [gradient[a] for a in sorted(gradient)] + [u] * form.has_mass
    fluxes = element.pointwise(partial(_fluxes, form), *given)

    v = fluxes[-1] if form.has_mass else None
    for a in filter(slopes.__contains__, _INWARD):
        term = _contract(element, slopes[a].T, fluxes[a], a)
        v = term if v is None else element.pointwise(lambda x, y: [x + y], v, term)[0]
    for a in _OUTWARD:
        v = _contract(element, axes[a].values.T, v, a)
    element.scatter(target, nodes, v)


def interpolate(
    element: Element,
    matrices: list[Matrix],
    origins: Memory,
    nodes: Memory,
    source: Memory,
    target: Memory,
) -> None:
    """From the nodes of one degree to those of another."""
    u = element.gather(source, origins, tuple(matrix.shape[1] for matrix in matrices))
    for a in _INWARD:
        u = _contract(element, matrices[a], u, a)
    element.scatter(target, nodes, u)

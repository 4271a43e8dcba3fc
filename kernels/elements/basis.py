"""Lagrange polynomials through the Gauss-Lobatto points of [0, 1], and rules that integrate them.

An element is the product of three such axes. Its arrays run by (z, y, x), and tuples by (x, y, z).
An axis of degree 0 has one node, which makes the element a quadrilateral or a line.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


@cache
def gauss(count: int) -> tuple[Matrix, Matrix]:
    """Points and weights, exact to degree 2 count - 1."""
    points, weights = legendre.leggauss(count)
    return (1 + points) / 2, weights / 2


@cache
def lobatto(count: int) -> tuple[Matrix, Matrix]:
    """The same with both ends among the points, exact to degree 2 count - 3."""
    if count == 1:
        return gauss(1)
    last = legendre.Legendre.basis(count - 1)
    inner = np.real(last.deriv().roots())
    inner -= last.deriv()(inner) / last.deriv(2)(inner)
    points = np.r_[-1, (inner - inner[::-1]) / 2, 1]
    return (1 + points) / 2, 1 / (count * (count - 1) * last(points) ** 2)


def lagrange(nodes: Matrix, points: Matrix) -> Matrix:
    """Each node's polynomial at some points, by (point, node)."""
    gaps = nodes[:, None] - nodes
    others = ~np.eye(len(nodes), dtype=bool)
    offsets = points - nodes[:, None]
    return np.array(
        [
            (offsets[row] / gap[row, None]).prod(axis=0)
            for row, gap in zip(others, gaps, strict=True)
        ]
    ).T


def differentiation(nodes: Matrix) -> Matrix:
    """Takes a polynomial's values at some nodes to its slopes there."""
    gaps = nodes[:, None] - nodes + np.eye(len(nodes))
    products = gaps.prod(axis=1)
    matrix = products[:, None] / products / gaps - np.eye(len(nodes))
    matrix -= np.diag(matrix.sum(axis=1))
    return (matrix - matrix[::-1, ::-1]) / 2


@dataclass(frozen=True, eq=False)
class Axis:
    """The polynomials of a degree, at the points of a rule."""

    degree: int
    points: Matrix
    weights: Matrix

    @property
    def nodes(self) -> Matrix:
        return lobatto(self.degree + 1)[0]

    @cached_property
    def values(self) -> Matrix:
        return lagrange(self.nodes, self.points)

    @cached_property
    def slopes(self) -> Matrix:
        return self.values @ differentiation(self.nodes)


def weights_of(axes: Sequence[Axis]) -> Matrix:
    x, y, z = (axis.weights for axis in axes)
    return z[:, None, None] * y[:, None] * x


def kron(a: Matrix, b: Matrix) -> Matrix:
    """NumPy's takes longer than the products that these serve."""
    return (a[:, None, :, None] * b[:, None]).reshape(len(a) * len(b), -1)


def transformed(values: NDArray[Any], matrices: Sequence[Matrix]) -> NDArray[Any]:
    """Arrays by (..., z, y, x), with a matrix applied along each axis."""
    (x, y, z), lead = matrices, values.shape[:-3]
    outputs, inputs = zip(z.shape, y.shape, x.shape, strict=True)
    if min(math.prod(inputs), math.prod(outputs)) <= 64:  # one large product beats many small ones
        whole = kron(z, kron(y, x))
        return (values.reshape(-1, whole.shape[1]) @ whole.T).reshape(*lead, *outputs)
    plane = kron(y, x)
    planes = (values.reshape(-1, plane.shape[1]) @ plane.T).reshape(-1, inputs[0], len(plane))
    return (z @ planes).reshape(*lead, *outputs)

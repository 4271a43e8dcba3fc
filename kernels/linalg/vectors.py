"""Passes over vectors that several solvers share."""

import math
from collections.abc import Iterable, Sequence

from distfv.kernels.linalg.operators import Operator, Vector
from distfv.kernels.ops import Memory, Value, reduce_sum, to_index, total, where


def added(x: Iterable[Value], factor: Value, y: Iterable[Value]) -> Vector:
    return [a + factor * b for a, b in zip(x, y, strict=True)]


def assign(target: Memory, values: Iterable[Value]) -> None:
    for row, value in enumerate(values):
        target[row] = value


def dot(sums: Memory, slot: Value, x: Iterable[Value], y: Iterable[Value]) -> None:
    """All components count as one system."""
    reduce_sum(sums, slot, total(a * b for a, b in zip(x, y, strict=True)))


def jacobi(operator: Operator, r: Iterable[Value], divides: bool = True) -> Vector:
    return [a / d if divides else a for a, d in zip(r, operator.diagonal(), strict=True)]


def find_residual(operator: Operator, b: Memory, x: Memory, r: Memory, sums: Memory) -> None:
    """Sums its square, that of b, and x itself."""
    known = [where(d < math.inf, a, 0) for a, d in zip(b, operator.diagonal(), strict=True)]
    left = [a - y for a, y in zip(known, operator([*x]), strict=True)]
    dot(sums, 0, left, left)
    dot(sums, 1, known, known)
    reduce_sum(sums, 2, total(x))
    assign(r, left)


def clear(target: Memory) -> None:
    assign(target, [0.0] * len(target))


def copy(source: Memory, target: Memory) -> None:
    assign(target, source)


def apply(operator: Operator, x: Memory, image: Memory) -> None:
    assign(image, operator([*x]))


def combine(target: Memory, vectors: Sequence[Memory], factors: Memory, first: Value) -> None:
    """`target` times `factors[first]`, plus each vector times one of the factors after that."""

    def term(k: int, x: Value) -> Value:  # zero times a vector that is out of use may not be NaN
        factor = factors[to_index(first) + k]
        return where(factor != 0, factor * x, 0)

    rows = zip(target, *vectors, strict=True)
    assign(target, [total(term(k, x) for k, x in enumerate(row)) for row in rows])


def project(x: Memory, vectors: Sequence[Memory], sums: Memory, first: Value) -> None:
    """The square of x goes to `sums[first]`, and its product with each vector after that."""
    for k, vector in enumerate([x, *vectors]):
        dot(sums, to_index(first) + k, x, vector)

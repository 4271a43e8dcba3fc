"""Chebyshev relaxation, alone and as the smoother of a multigrid cycle.

It is Jacobi's iteration with a fixed weight for each sweep. It needs no colouring, so it suits odd
and periodic grids, and the same sweeps before and after a correction make a symmetric cycle.
"""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from distfv.kernels.linalg.operators import Couplings, Operator, Stored
from distfv.kernels.linalg.vectors import added, assign, dot, jacobi
from distfv.kernels.ops import Memory, Value, shift, to_index, total, where


def chebyshev_weights(low: float, high: float, sweeps: int) -> tuple[float, ...]:
    """Those that best damp the eigenvalues of A / diagonal from `low` to `high`, largest first."""
    angles = (math.pi * (k + 0.5) / sweeps for k in range(sweeps))
    return tuple(2 / (high + low - (high - low) * math.cos(angle)) for angle in angles)


def stable_order(weights: Sequence[float]) -> list[float]:
    """Leja's: each root is as far as can be from those before, so that no error grows large."""
    left, taken = [*weights[:-1]], [weights[-1]]
    while left:
        taken.append(max(left, key=lambda w: sum(math.log(abs(1 / w - 1 / x)) for x in taken)))
        left.remove(taken[-1])
    return taken


def divide(operator: Operator, divides: bool, weight: Value, r: Memory, u: Memory) -> None:
    assign(u, [weight * x for x in jacobi(operator, r, divides)])


def relax(operator: Operator, weight: Value, r: Memory, u: Memory, next_u: Memory | None) -> None:
    """Without `next_u`, in place."""
    left = [a - b for a, b in zip(r, operator([*u]), strict=True)]
    assign(u if next_u is None else next_u, added(u, weight, jacobi(operator, left)))


def amplify(operator: Operator, x: Memory, image: Memory, sums: Memory) -> None:
    """A step of the power method. It sums the square of what it makes."""
    result = jacobi(operator, operator([*x]))
    assign(image, result)
    dot(sums, 0, result, result)


def lanczos(operator: Stored, factors: Memory, v: Memory, other: Memory, sums: Memory) -> None:
    """Makes `other` a mix of A v / diagonal, v and itself. Sums v.A v, and its weighted square."""
    image, d = operator(), operator.diagonals[0]
    mix = added(added([factors[2] * x for x in other], factors[1], v), factors[0] / d, image)
    dot(sums, 0, v, image)
    dot(sums, 1, mix, [where(d < math.inf, d * x, 0) for x in mix])
    assign(other, mix)


def share_residual(operator: Stored, shares: Memory | None, r: Memory, left: Memory) -> None:
    """What A u leaves of r, divided among the elements at each node."""
    share = where(operator.diagonals[0] < math.inf, 1 if shares is None else shares[0], 0)
    assign(left, [share * (a - b) for a, b in zip(r, operator.image, strict=True)])


def correct(operator: Stored, shares: Memory | None, u: Memory) -> None:
    """Adds the mean of the corrections that the elements have left in the operator's image."""
    assign(u, added(u, 1 if shares is None else shares[0], operator()))


class Level(NamedTuple):
    """A diffusion operator with the inverse of its diagonal, which is 0 where nothing is solved."""

    couplings: Couplings
    inverse: Value

    def pull(self, r: Value, x: Value) -> Value:
        return self.couplings.across(r, partial(shift, x))

    def smoothed(self, r: Value, x: Value, weights: Sequence[Value]) -> Value:
        for weight in weights:
            x = x + weight * (self.inverse * self.pull(r, x) - x)
        return x


def smooth_down(level: Level, weights: Sequence[Value], r: Memory, x: Memory, left: Memory) -> None:
    """All the sweeps from zero, and the residual that they leave."""
    guess = level.smoothed(r[0], weights[0] * (level.inverse * r[0]), weights[1:])
    x[0] = guess
    left[0] = where(level.inverse > 0, level.pull(r[0], guess) - guess / level.inverse, 0)


def smooth_up(level: Level, weights: Sequence[Value], r: Memory, x: Memory, u: Memory) -> None:
    u[0] = level.smoothed(r[0], where(level.inverse > 0, x[0], 0), weights)


def _children(first: Value, strides: Sequence[Value]) -> list[Value]:
    steps = [(0, to_index(stride)) for stride in strides]
    return [total([first, *some]) for some in itertools.product(*steps)]


def restrict(i: Value, fine: Memory, coarse: Memory, cells: Memory, strides: Memory) -> None:
    """`cells` has each coarse cell and its first child; `strides` lead to the other children."""
    coarse[0, cells[0, i]] = total(fine[0, child] for child in _children(cells[1, i], strides))


def prolong(i: Value, fine: Memory, coarse: Memory, cells: Memory, strides: Memory) -> None:
    for child in _children(cells[1, i], strides):
        fine[0, child] = fine[0, child] + coarse[0, cells[0, i]]

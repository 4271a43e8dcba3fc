"""Linear operators, as kernels see them. A vector is a list with a value for each component."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from distfv.kernels.ops import Memory, Value, shift, total, where

Vector = Sequence[Value]


class Operator(Protocol):
    """Vectors are zero wherever there is no unknown, and so is what an operator makes of them."""

    def __call__(self, x: Vector) -> Vector: ...

    def diagonal(self) -> Vector:
        """It is infinite where there is no unknown."""


class Couplings(NamedTuple):
    """The conductance between neighbours: a weight for each axis, times the low face's share."""

    weights: tuple[Value, ...]
    shares: Memory | None

    def faces(self, axis: int) -> tuple[Value, Value]:
        share = self.shares[axis]  # type: ignore[index]
        return share, shift(share, axis, 1)

    def across(self, term: Callable[[int, int], Value]) -> Value:
        """The sum over a cell's faces of the conductance times `term(axis, side)`."""

        def along(axis: int) -> Value:
            if self.shares is None:
                return term(axis, -1) + term(axis, 1)
            low, high = self.faces(axis)
            return low * term(axis, -1) + high * term(axis, 1)

        return total(weight * along(axis) for axis, weight in enumerate(self.weights))


class Diffusion(NamedTuple):
    """Each component's net flow to its neighbours, plus `excess` and `mass[0]` times itself.

    Walls and fixed values change only a cell's own weight, so they are part of its excess. An
    infinite excess holds a cell at zero. Uniform ground thus needs one field, whatever its shape.
    """

    couplings: Couplings
    excess: Memory
    mass: Memory | None = None

    def __call__(self, x: Vector) -> Vector:
        def image(one: Value, excess: Value) -> Value:
            flow = self.couplings.across(lambda axis, side: one - shift(one, axis, side))
            return where(excess < math.inf, flow + self._own(excess) * one, 0)

        return [image(*pair) for pair in zip(x, self.excess, strict=True)]

    def diagonal(self) -> Vector:
        return [self._own(excess) + self.couplings.across(lambda *_: 1) for excess in self.excess]

    def _own(self, excess: Value) -> Value:
        return excess if self.mass is None else excess + self.mass[0]


class Custom(NamedTuple):
    """A user's function of x and of named coefficients."""

    function: Callable[..., Any]
    names: tuple[str, ...]
    coefficients: tuple[Value, ...]
    diagonals: Memory

    def __call__(self, x: Vector) -> Vector:
        named = dict(zip(self.names, self.coefficients, strict=True))
        images = self.function(x, **named) if len(x) > 1 else [self.function(x[0], **named)]
        return [where(d < math.inf, y, 0) for d, y in zip(self.diagonals, images, strict=True)]

    def diagonal(self) -> Vector:
        return [*self.diagonals]

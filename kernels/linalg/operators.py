"""Linear operators, as kernels see them. A vector is a list with a value for each component."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from distfv.kernels.ops import Memory, Value, epsilon, shift, where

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

    def across(self, start: Value, term: Callable[[int, int], Value], sign: int = 1) -> Value:
        """`start`, plus or minus each face's conductance times `term(axis, side)`."""
        for axis, weight in enumerate(self.weights):
            low, high = term(axis, -1), term(axis, 1)
            if self.shares is not None:
                low, high = self.shares[axis] * low, shift(self.shares[axis], axis, 1) * high
            start = start + (sign * weight) * (low + high)
        return start


class Diffusion(NamedTuple):
    """Each component's net flow to its neighbours, plus `excess` and `mass[0]` times itself.

    Walls and fixed values change only a cell's own weight, so they are part of its excess. An
    infinite excess holds a cell at zero. Uniform ground thus needs one field, whatever its shape.
    """

    couplings: Couplings
    excess: Memory
    mass: Memory | None = None

    def __call__(self, x: Vector) -> Vector:
        return [*map(self._image, x, self.excess, self.diagonal())]

    def _image(self, x: Value, excess: Value, diagonal: Value) -> Value:
        across = self.couplings.across
        if self.couplings.shares is None and epsilon(x) < 1e-10:
            image = across(diagonal * x, partial(shift, x), sign=-1)
        else:  # slower, but a constant makes no flow however the weights are rounded
            image = across(self._own(excess) * x, lambda axis, side: x - shift(x, axis, side))
        return where(diagonal < math.inf, image, 0)

    def diagonal(self) -> Vector:
        return [
            self._own(excess) + self.couplings.across(0.0, lambda *_: 1) for excess in self.excess
        ]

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


class Stored(NamedTuple):
    """The image that other launches have just made of the vector that a kernel will ask about."""

    image: Memory
    diagonals: Memory

    def __call__(self, x: Vector = ()) -> Vector:
        return [where(self.diagonals[0] < math.inf, y, 0) for y in self.image]

    def diagonal(self) -> Vector:
        return [self.diagonals[0]] * len(self.image)

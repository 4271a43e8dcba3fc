"""Reconstructions: the values at a cell's lower and upper face, from the means of the cells."""

from dataclasses import dataclass

from distfv.kernels.limiters import Limiter, mc
from distfv.kernels.ops import Value, differences, shift, total


@dataclass(frozen=True)
class FirstOrder:
    """The mean holds throughout the cell."""


@dataclass(frozen=True)
class Muscl:
    """A limited slope of each primitive variable."""

    limiter: Limiter = mc

    def __repr__(self) -> str:
        return f"Muscl({getattr(self.limiter, '__name__', self.limiter)})"

    def reach(self, x: Value, axis: int) -> Value:
        """Four times the change from the centre to the upper face."""
        return self.limiter(*differences(x, axis))


@dataclass(frozen=True)
class Weno5:
    """Three parabolas, blended by their smoothness with the weights of Borges et al. (2008)."""

    def face(self, x: Value, axis: int, side: int) -> Value:
        a, b, c, d = (shift(x, axis, n + 1) - shift(x, axis, n) for n in (-2, -1, 0, 1))
        curves, slopes = (b - a, c - b, d - c), (3 * b - a, b + c, 3 * c - d)
        roughness = [(13 / 3) * (x * x) + y * y for x, y in zip(curves, slopes, strict=True)]
        # A floor that follows the data, so that the units of a field do not matter.
        floor, spread = 1e-10 * total(roughness) + 1e-30, abs(roughness[0] - roughness[2])
        boosts = [1 + (spread / (one + floor)) ** 2 for one in roughness][::side]
        far, behind, ahead, beyond = (a, b, c, d)[::side]
        rises = (5 * behind - 2 * far, behind + 2 * ahead, 4 * ahead - beyond)
        weights = [ideal * boost for ideal, boost in zip((1, 6, 3), boosts, strict=True)]
        blend = total(w * rise for w, rise in zip(weights, rises, strict=True)) / total(weights)
        return x + (side / 6) * blend


Reconstruction = FirstOrder | Muscl | Weno5

"""How earthquakes and landslides move the bed.

A fault's uplift is that of Okada (1985), Bull. Seismol. Soc. Am. 75, equations 25, 26 and 28: a
rectangle of uniform slip in an elastic half-space, with a Poisson's ratio of 1/4.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distfv.grid import Box
from distfv.maps import Map
from distfv.models.inputs import ChangingMap

#: mu / (lambda + mu).
_ELASTICITY = 0.5


@dataclass(frozen=True)
class Fault:
    """`depth` is that of the top edge. Angles are in radians, the strike clockwise from y."""

    depth: float
    length: float
    width: float
    strike: float
    dip: float
    rake: float
    slip: float

    def uplift(self, east: Any, north: Any) -> Any:
        """At points measured from above the middle of the top edge."""
        sin, cos = math.sin(self.dip), math.cos(self.dip)
        along = east * math.sin(self.strike) + north * math.cos(self.strike)
        left = north * math.sin(self.strike) - east * math.cos(self.strike)
        top, q = left * cos + self.depth * sin, left * sin - self.depth * cos
        q = np.where(abs(q) < 1e-6, 1e-6, q)  # off the fault's own plane, where terms are singular
        total = sum(
            a * b * self._corner(along + a * self.length / 2, top + (b > 0) * self.width, q)
            for a in (1, -1)
            for b in (1, -1)
        )
        return -self.slip / (2 * math.pi) * total

    def _corner(self, xi: Any, eta: Any, q: Any) -> Any:
        sin, cos = math.sin(self.dip), math.cos(self.dip)
        xi = np.where(abs(xi) < 1e-6, 1e-6, xi)
        r, x, d = np.sqrt(xi**2 + eta**2 + q**2), np.hypot(xi, q), eta * sin - q * cos
        # R + xi and R + eta, without cancelling.
        r_xi = np.where(xi > 0, r + xi, (eta**2 + q**2) / (r + abs(xi)))
        r_eta = np.where(eta > 0, r + eta, x**2 / (r + abs(eta)))
        if cos < 1e-6:
            i4, i5_cos = -_ELASTICITY * q / (r + d), 0
        else:
            i4 = _ELASTICITY / cos * (np.log(r + d) - sin * np.log(r_eta))
            ratio = (eta * (x + q * cos) + x * (r + x) * sin) / (xi * (r + x) * cos)
            i5_cos = 2 * _ELASTICITY * np.arctan(ratio)
        strike_slip = (d * q / r + q * sin) / r_eta + i4 * sin
        dip_slip = d * q / (r * r_xi) + sin * (np.arctan(xi * eta / (q * r)) - i5_cos)
        return math.cos(self.rake) * strike_slip + math.sin(self.rake) * dip_slip


@dataclass(frozen=True)
class Movement:
    """The bed rises by `uplift`, steadily, from `time` on for `rise_time`."""

    uplift: Map
    time: float
    rise_time: float


def moving_bed(movements: Sequence[Movement]) -> ChangingMap:
    """Each frame follows from the one before, so an uplift is worked out twice at most."""
    jumps, turns = defaultdict[float, list[Map]](list), defaultdict[float, list[Any]](list)
    for one in movements:
        end = one.time + one.rise_time
        if end == one.time:
            jumps[one.time].append(one.uplift)
        else:
            turns[one.time].append((one.uplift, 1 / (end - one.time)))
            turns[end].append((one.uplift, -1 / (end - one.time)))
    times = sorted([*{0.0, *jumps, *turns}, *jumps])  # a jump has a frame before it and one after
    reached: dict[Box, tuple[int, Any, Any]] = {}

    def height(number: int, box: Box) -> Any:
        k, risen, speed = (
            reached[box] if box in reached and reached[box][0] <= number else (0, 0, 0)
        )
        for before, time in zip(times[k:number], times[k + 1 :], strict=False):
            if time == before:
                risen = risen + sum(uplift(box) for uplift in jumps[time])
            else:
                speed = speed + sum(uplift(box) * rate for uplift, rate in turns.get(before, ()))
                risen = risen + speed * (time - before)
        reached[box] = number, risen, speed
        if number == len(times) - 1:
            del reached[box]
        return risen

    return ChangingMap(np.array(times), lambda k: Map("the uplift", lambda box: height(k, box)))

"""Low waves in deep water, which must cross an ocean of rough relief without being worn down.

The general scheme limits its slopes and takes the velocity as continuous, so it clips crests and
loses energy at every step of the bed. Where the water is calm the equations are linear in the level
and the discharge, and a sharper scheme is safe: unlimited slopes of those two (Fromm 1968) over a
bed that is flat in each cell, and the exact solution at the step between two cells.
"""

from typing import NamedTuple

from distfv.kernels.ops import Value, maximum, minimum, shift, sqrt, where

#: Shallower water, in metres, is never calm.
SHOAL = 0.1


def is_calm(h: Value, change: Value, u: Value, g: Value) -> Value:
    """Whether the level's change is under 1 % of the depth, and the Froude number under 0.1."""
    return (h > 100 * abs(change) + SHOAL) & (u * u < (0.01 * g) * h)


class CalmSlopes(NamedTuple):
    """Twice the change across a cell. That of the depth is the level's."""

    holds: Value
    level: Value
    velocity: Value


class CalmFlux(NamedTuple):
    holds: Value
    mass: Value
    below: Value
    above: Value


def calm_slopes(h: Value, u: Value, rises: tuple[Value, Value], axis: int, g: Value) -> CalmSlopes:
    """`rises` are those of the level. Beside a coast there is no slope."""
    behind, ahead = shift(h, axis, -1), shift(h, axis, 1)
    changes = [
        where(depth > SHOAL, abs(x), 0) for depth, x in zip((behind, ahead), rises, strict=True)
    ]
    is_open = minimum(behind, ahead) > SHOAL
    level = where(is_open, rises[0] + rises[1], 0)
    discharge = where(is_open, ahead * shift(u, axis, 1) - behind * shift(u, axis, -1), 0)
    holds = is_calm(h, maximum(*changes), u, g)
    return CalmSlopes(holds, level, (discharge - u * level) / maximum(h, SHOAL))


def calm_flux(hl: Value, hr: Value, ul: Value, ur: Value, drop: Value, g: Value) -> CalmFlux:
    """One wave runs each way, and between them level and discharge are the same on both sides.

    `drop` is the left level less the right.
    """
    cl, cr = sqrt(g * maximum(hl, SHOAL)), sqrt(g * maximum(hr, SHOAL))
    ql, qr, per_speed = hl * ul, hr * ur, 1 / (cl + cr)
    mass = ((cr * ql + cl * qr) + (cl * cr) * drop) * per_speed
    carried, gathered = (0.5 * mass) * (ul + ur), ql - qr
    below = carried + (g * hl) * ((gathered - cr * drop) * per_speed)
    above = carried + (g * hr) * ((gathered + cl * drop) * per_speed)
    return CalmFlux(
        is_calm(minimum(hl, hr), drop, maximum(abs(ul), abs(ur)), g), mass, below, above
    )

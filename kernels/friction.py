"""Bed friction."""

from distfv.kernels.ops import Value, inverse_cbrt, sqrt


def manning_factor(depth: Value, speed_squared: Value, strength: Value) -> Value:
    """The share of its velocity that water keeps under Manning's law, solved implicitly.

    With `strength` = g n^2 dt, the new velocity u' obeys u' + strength |u'| u' / h^(4/3) = u,
    a quadratic in |u'|. However thin the film and long the step, it never reverses the flow, and
    it balances a slope exactly.
    """
    root = inverse_cbrt(depth)
    square = root * root
    return 1 / (0.5 + sqrt(0.25 + (strength * (square * square)) * sqrt(speed_squared)))

"""The values of ghost cells behind the sides of the domain.

Each kernel fills one ghost cell, `cells[0, i]`, from one inside, `cells[1, i]`; `cells[2, i]` is
the cell next to the edge cell. For shallow water, w is the velocity out of the domain and
c = sqrt(g h); the invariant w + 2c leaves through a side and w - 2c enters.
"""

from enum import IntEnum

from distfv.kernels.ops import Memory, Value, maximum, minimum, sqrt, where


class Outside(IntEnum):
    """The rows of the table that describes what lies behind each edge cell."""

    BED = 0
    DEPTH = 1  # at the start
    OUTWARD = 2  # w at the start
    ANCHOR = 3  # the pull on the entering invariant for each unit of relative change in depth
    CARRY = 4  # 0 where land rises outside and stays dry, otherwise 1


def reflect(i: Value, state: Memory, cells: Memory, normal: int) -> None:
    """A wall: the mirror image, with the row `normal` reversed."""
    for row in range(len(state)):
        value = state[row, cells[1, i]]
        state[row, cells[0, i]] = -value if row == normal else value


def _edge(i: Value, state: Memory, cells: Memory, axis: int, sign: int) -> tuple[Value, Value]:
    return state[0, cells[1, i]], sign * state[1 + axis, cells[1, i]]


def _fill(i: Value, state: Memory, cells: Memory, axis: int, h: Value, normal: Value) -> None:
    for row in range(len(state)):
        given = {0: h, 1 + axis: normal}
        state[row, cells[0, i]] = given.get(row, state[row, cells[1, i]])


def _celerity(h: Value, gravity: Value) -> Value:
    return sqrt(gravity * h)


def open_side(
    i: Value, state: Memory, cells: Memory, outside: Memory, axis: int, sign: int, gravity: Value
) -> None:
    """The flow goes on outside as it is at the edge, and land takes water but never gives any.

    A plain copy is right where the depth is uniform towards the side. Elsewhere the edge cell
    would drift: a rough lake drains or fills, and a river backs up without end. So the more the
    depth varies, the more the entering invariant is pulled back to its starting value.
    """
    h, w = _edge(i, state, cells, axis, sign)
    h_inner, h_first = state[0, cells[2, i]], outside[Outside.DEPTH, i]
    w = where(h_first > 0, w, abs(w))
    c = _celerity(h, gravity)
    drift = (outside[Outside.OUTWARD, i] - w) - 2 * (_celerity(h_first, gravity) - c)
    unevenness = abs(h - h_inner) / maximum(maximum(h, h_inner), 1e-30)
    pull = where(w > c, 0, minimum(outside[Outside.ANCHOR, i] * unevenness, 1) * drift)
    c_ghost = maximum(c - 0.25 * pull, 0)
    h_ghost = outside[Outside.CARRY, i] * maximum(h + (c_ghost - c) * (c_ghost + c) / gravity, 0)
    _fill(i, state, cells, axis, h_ghost, sign * (w + 0.5 * pull))


def level_side(
    i: Value,
    state: Memory,
    cells: Memory,
    outside: Memory,
    axis: int,
    sign: int,
    gravity: Value,
    levels: Memory,
    series: Memory,
    incoming: bool,
) -> None:
    """The level at the side is given, or else the level of the wave that is `incoming`.

    A given level keeps the leaving invariant, and lets water in no faster than critical flow. A
    wave moves inward over the starting depth, and leaves the other invariant to the face's flux.
    """
    h, w = _edge(i, state, cells, axis, sign)
    h_ghost = maximum(levels[series[0]] - outside[Outside.BED, i], 0)
    c_ghost = _celerity(h_ghost, gravity)
    if incoming:
        h, w = outside[Outside.DEPTH, i], outside[Outside.OUTWARD, i]
    w_ghost = maximum(w + 2 * (_celerity(h, gravity) - c_ghost), -c_ghost)
    _fill(i, state, cells, axis, h_ghost, sign * where(h_ghost > 0, w_ghost, 0))

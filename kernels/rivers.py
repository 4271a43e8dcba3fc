"""Shares a river's discharge among the cells of the side through which it enters.

Each cell takes its share of the conveyance, depth^(5/3), at the level of the deepest cell; or at
the critical level, if that is higher. The shares are tabulated by level and add up to one, so the
side delivers the hydrograph exactly.
"""

from enum import IntEnum

from distfv.kernels.ops import Memory, Value, maximum, minimum, to_index
from distfv.kernels.series import find_interval

#: The table has 2**STAGE_BITS levels.
STAGE_BITS = 6


class Stage(IntEnum):
    """The rows of the table of levels."""

    DEPTH = 0  # of the deepest cell
    CRITICAL = 1  # the discharge for which it is the critical level


def _position(stages: Memory, row: Stage, value: Value) -> Value:
    """Where a value lies in a row of the table, as a fractional column."""
    k = find_interval(stages, 0, 2**STAGE_BITS - 1, value, STAGE_BITS, row)
    return k + minimum((value - stages[row, k]) / (stages[row, k + 1] - stages[row, k]), 1)


def share_discharge(
    i: Value,
    stages: Memory,
    shares: Memory,
    probed: Memory,
    midpoints: Memory,
    amounts: Memory,
    slots: Memory,
) -> None:
    """`slots` has the river's series, its deepest cell's probe, and its first cell's amount."""
    position = maximum(
        _position(stages, Stage.DEPTH, minimum(probed[slots[1]], 1e30)),
        _position(stages, Stage.CRITICAL, midpoints[slots[0]]),
    )
    k = minimum(to_index(position), 2**STAGE_BITS - 2)
    low, high = shares[i * 2**STAGE_BITS + k], shares[i * 2**STAGE_BITS + k + 1]
    amounts[slots[2] + i] = amounts[slots[0]] * (low + (position - k) * (high - low))

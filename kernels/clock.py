"""The clock, which lives in device memory so that a step needs nothing from the host."""

from enum import IntEnum

from distfv.kernels.ops import Memory, Value, ceil, maximum, minimum, to_index, where
from distfv.kernels.series import find_interval

#: How fast steps may lengthen after a start, or after water appears, as a share of the time since.
RAMP = 0.25


class Clock(IntEnum):
    """The slots of the clock's table."""

    STOP = 0  # the time to land on
    FIRST = 1  # the number of steps taken before the current batch
    START = 2  # the time at which the latest step began
    TIME = 3  # and ended
    STEP = 4  # its length
    STEPS = 5
    RUNNING = 6  # 0 once the stop is reached or the step has collapsed: kernels then do nothing
    SHARE = 7  # of the stable step that may be taken
    RATE = 8  # cells crossed a second by the fastest signal, anywhere


class Limit(IntEnum):
    """The rows of the table that limits steps for water that forcing has yet to add."""

    TIME = 0  # each column holds from this time on
    STEP = 1  # the longest step
    HORIZON = 2  # no step may end later
    ONSET = 3  # when water last began to appear


def advance_clock(
    _: Value,
    clock: Memory,
    limits: Memory,
    columns: Value,
    search_depth: int,
    courant: Value,
    min_step: Value,
    first_step: Value,
) -> None:
    """Choose the longest stable step that divides the time to the stop evenly."""
    time, stop, rate = clock[Clock.TIME], clock[Clock.STOP], clock[Clock.RATE]
    k = find_interval(limits, 0, to_index(columns), time, search_depth)
    forced = minimum(limits[Limit.STEP, k], limits[Limit.HORIZON, k] - time)
    forced = minimum(forced, first_step + RAMP * (time - limits[Limit.ONSET, k]))
    stable = minimum(courant * clock[Clock.SHARE] / rate, maximum(forced, min_step))
    steps_left = ceil((stop - time) / stable)
    end = where(steps_left > 1, time + (stop - time) / steps_left, stop)
    running = (stable >= min_step) & (end > time)

    clock[Clock.RUNNING] = where(running, 1.0, 0.0)
    clock[Clock.RATE] = where(running, 0.0, rate)
    clock[Clock.START] = where(running, time, clock[Clock.START])
    clock[Clock.TIME] = where(running, end, time)
    clock[Clock.STEP] = where(running, end - time, clock[Clock.STEP])
    clock[Clock.STEPS] = clock[Clock.STEPS] + where(running, 1.0, 0.0)

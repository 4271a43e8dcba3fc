"""Runs an explicit model in batches of steps, with the clock on the device."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Backend, Launch, nothing
from distfv.kernels.clock import MEETING, Clock, Lags, Limit, advance_clock
from distfv.kernels.forcing import evaluate_series
from distfv.models.inputs import Series

#: A batch ends at each multiple of this many steps, whatever the machine.
STRIDE = 128
_BATCH_SECONDS = 0.2
#: A step that is this much shorter than the first has collapsed.
_COLLAPSE = 1e-9


@dataclass(frozen=True)
class StepLimit:
    """The longest step that suits one forcing, from each of its times to the next."""

    series: Series
    steps: NDArray[np.float64]
    #: The times at which it begins to wet dry ground.
    onsets: Sequence[float] | NDArray[np.float64] = ()


class Stepper:
    """The clock of a model whose two state buffers take turns: step n reads buffer n % 2.

    Kernels bound with `guard` do nothing once the clock has stopped, so a batch may safely
    queue more steps than turn out to be needed. `step_seconds` is a rough guess at the wall time
    of a step, the same on every rank.
    """

    def __init__(
        self, backend: Backend, step_seconds: float, courant: float, has_lags: bool = False
    ) -> None:
        self._backend, self.courant, self.min_step = backend, courant, 0.0
        self._now = np.zeros(len(Clock))
        self.clock = backend.array(self._now.copy())
        self.guard = (self.clock, int(Clock.RUNNING))
        self.batch = min(max(int(_BATCH_SECONDS / step_seconds), 1), STRIDE)
        #: The clock of the levels that lag, if any do.
        self.slow = backend.array(self._now.copy()) if has_lags else None
        self.batch = max(self.batch, MEETING) if has_lags else self.batch

    def lags(self, marks: NDArray[np.bool_]) -> Lags | None:
        """For an item kernel, some of whose cells may lag."""
        return Lags(self._backend.array(marks.astype(np.uint8)), self.slow) if self.slow else None

    @property
    def time(self) -> float:
        return float(self._now[Clock.TIME])

    @property
    def steps(self) -> int:
        return int(self._now[Clock.STEPS])

    @property
    def step(self) -> float:
        """The length of the latest step."""
        return float(self._now[Clock.STEP])

    @property
    def rate(self) -> float:
        """The cells that the fastest signal crosses in a second."""
        return float(self._now[[Clock.RATE, Clock.SLOW_RATE]].max())

    @property
    def is_limited(self) -> bool:
        """Whether anything but the stop limits the next step."""
        return bool(self.rate or self._has_limits)

    @property
    def is_running(self) -> bool:
        """Whether the latest tick began a step."""
        return bool(self._now[Clock.RUNNING])

    @property
    def batch_steps(self) -> int:
        """The number of steps that the latest batch took."""
        return int(self._now[Clock.STEPS] - self._now[Clock.FIRST])

    @property
    def has_collapsed(self) -> bool:
        """Whether the state is not finite, or allows only steps too short to go on with."""
        stalled = not self._now[Clock.RUNNING] and self.time < self._now[Clock.STOP]
        return bool(stalled or self.rate * self.min_step > self.courant)

    def bind_tick(self, limits: Sequence[StepLimit], first_step: float, min_step: float) -> Launch:
        """The launch that opens each step. Steps lengthen from `first_step` after each onset."""
        table, self.min_step = _limit_table(limits, first_step), min_step
        self._has_limits = bool(np.isfinite(table[Limit.STEP]).any())
        return self._backend.items(
            advance_clock,
            1,
            clock=self.clock,
            limits=self._backend.array(table),
            columns=float(table.shape[1]),
            search_depth=_search_depth(table.shape[1]),
            courant=self.courant,
            min_step=self.min_step,
            first_step=first_step,
            slow=self.slow,
        )

    def bind_plain_tick(
        self, rate: float, longest: float, first_share: float, min_step: float | None
    ) -> Launch:
        """The same without forcing. The first step is a share of that which `rate` allows."""
        first = min(self.courant / rate if rate else math.inf, longest)
        least = min_step or (_COLLAPSE * first if 0 < first < math.inf else 1e-300)
        limit = StepLimit(Series.constant(0), np.array([longest]))
        return self.bind_tick([limit], first_share * first, least)

    def fix_step(self, step: float) -> None:
        """For a model whose steps all have this length, and which sets the clock itself."""
        self.min_step, self._has_limits = step, True
        self.set_clock(0.0, 0, step)

    def read_clock(self) -> None:
        self._now = self.clock.get()

    def set_clock(self, time: float, steps: int, step: float) -> None:
        self._now[:] = 0
        self._now[[Clock.TIME, Clock.STEPS, Clock.STEP]] = time, steps, step
        self.clock.set(self._now)

    def set_rate(self, rate: float) -> None:
        self._now[Clock.RATE :] = rate, 0, 0
        self.clock.set(self._now)
        if self.slow:
            self.slow.set(self._now)

    def undo(self) -> None:
        """Go back to before the latest step."""
        self._now[[Clock.TIME, Clock.STEPS, Clock.RUNNING]] = (
            self._now[Clock.START],
            self.steps - 1,
            1,
        )

    def advance(
        self,
        stop: float,
        pause: float,
        most: int,
        take: Callable[[int, int], None],
        share: float = 1,
    ) -> None:
        """One batch towards `stop`, ending near `pause`. `take` gets its first step and count."""
        self._now[Clock.LAST], room = (
            self.steps + most,
            min(self.batch, STRIDE - self.steps % STRIDE),
        )
        self._now[[Clock.STOP, Clock.FIRST, Clock.RUNNING, Clock.SHARE]] = (
            stop,
            self.steps,
            1,
            share,
        )
        self.clock.set(self._now)
        expected = (min(stop, pause) - self.time) / self.step if self.step else 1
        count = max(round(min(expected, room)), 1)
        if self.slow:  # where levels meet must not depend on the machine
            count += -(self.steps + count) % MEETING
            count -= MEETING * (count > room)
        take(self.steps, min(count, most) if stop > self.time else 0)
        self.read_clock()


class Forcing:
    """A run's series on the device. Each step finds their `midpoints` and `amounts`.

    There are `spare` amounts besides, for other kernels to fill.
    """

    def __init__(self, clock: Array, series: Sequence[Series], spare: int = 0) -> None:
        self.clock, backend = clock, clock.backend
        self.slot = {one: k for k, one in enumerate(series)}
        self.midpoints = backend.array(np.zeros(len(series)))
        self.amounts = backend.array(np.zeros(len(series) + spare))
        self._used = len(series)
        self.evaluate: Launch = nothing
        if series:
            lengths = [len(one.times) for one in series]
            self.evaluate = backend.items(
                evaluate_series,
                len(series),
                knots=backend.array(np.hstack([one.knots for one in series])),
                starts=backend.array(np.cumsum([0, *lengths])),
                search_depth=_search_depth(max(lengths)),
                clock=clock,
                midpoints=self.midpoints,
                amounts=self.amounts,
            )

    def reserve(self, count: int) -> int:
        """The first slot of some spare amounts."""
        self._used += count
        return self._used - count


def _search_depth(columns: int) -> int:
    """The bisections that find a column, rounded up so that few kernels need compiling."""
    return math.ceil((columns - 1).bit_length() / 8) * 8


def _limit_table(limits: Sequence[StepLimit], first_step: float) -> NDArray[np.float64]:
    times = np.unique(np.concatenate([[0.0], *(limit.series.times for limit in limits)]))
    longest = np.full(len(times), np.inf)
    for limit in limits:
        longest = np.minimum(longest, limit.steps[limit.series.interval(times)])
    is_onset = np.isin(times, np.concatenate([[0.0], *(limit.onsets for limit in limits)]))
    # A step may run into a later interval only as far as one that began there.
    reach = times + np.where(is_onset, np.minimum(longest, first_step), longest)
    table = np.empty((len(Limit), len(times)))
    table[Limit.TIME], table[Limit.STEP] = times, longest
    table[Limit.HORIZON] = np.r_[np.minimum.accumulate(reach[:0:-1])[::-1], np.inf]
    table[Limit.ONSET] = np.maximum.accumulate(np.where(is_onset, times, 0))
    return table

"""Replays the launches of a step: plainly, as a graph, or with each phase timed."""

import time
from collections import defaultdict
from collections.abc import Sequence

from distfv.backends.base import Backend, Launch, nothing
from distfv.parallel.execution import Execution

#: A step's launches in order, under the names of their phases.
Phases = Sequence[tuple[str, Sequence[Launch]]]


class Replay:
    """`turns` has the step that reads each of the two buffers."""

    def __init__(
        self, backend: Backend, turns: Sequence[Phases], execution: Execution, may_record: bool
    ) -> None:
        self._backend = backend
        self._named = [
            [(phase, launch) for phase, some in turn for launch in some if launch is not nothing]
            for turn in turns
        ]
        self._turns = [
            [
                backend.annotated(phase, launch) if execution.nvtx else launch
                for phase, launch in turn
            ]
            for turn in self._named
        ]
        self._may_record = may_record and execution.graphs and not execution.nvtx
        self._pair: Launch | None = None
        #: Set this to wait for the device after every launch, and add up the seconds by phase.
        self.seconds: defaultdict[str, float] | None = None

    def forget(self) -> None:
        """A recording holds its launches' arguments, so it must go when any of them changes."""
        self._pair = None

    def run(self, first: int, count: int) -> None:
        """Queue `count` steps, from step number `first`."""
        number, stop = first, first + count
        while number < stop:
            if self.seconds is not None:
                self._time(number % 2, self.seconds)
            elif self._may_record and number % 2 == 0 and number + 1 < stop:
                self._pair = self._pair or self._backend.record([*self._turns[0], *self._turns[1]])
                self._pair()
                number += 1
            else:
                for launch in self._turns[number % 2]:
                    launch()
            number += 1

    def _time(self, turn: int, seconds: defaultdict[str, float]) -> None:
        for phase, launch in self._named[turn]:
            start = time.perf_counter()
            launch()
            self._backend.synchronize()
            seconds[phase] += time.perf_counter() - start

"""What benchmarks share. Set-up and warm-up are left out, and the slowest rank's time counts."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distfv.backends.base import Backend, nothing
from distfv.parallel.execution import Execution
from distfv.parallel.selection import open_transport
from distfv.parallel.transports import Transport
from distfv.parallel.world import World

REPEATS = 3


@dataclass(frozen=True)
class Bench:
    """Where a benchmark runs, and how large it is. Methods are collective."""

    world: World
    backend: Backend
    execution: Execution
    cells: int
    real: str
    #: Of elements, if not the benchmark's own.
    degree: int | None = None

    def open_transport(self) -> Transport:
        return open_transport(self.execution.transport, self.world, self.backend)

    def timed(self, work: Callable[..., object], *arguments: Any) -> float:
        self.backend.synchronize()
        self.world.barrier()
        start = time.perf_counter()
        work(*arguments)
        self.backend.synchronize()
        return max(self.world.everyones(time.perf_counter() - start))

    def median(self, work: Callable[[], object], prepare: Callable[[], object] = nothing) -> float:
        """The seconds that some work takes, after once to warm up."""
        seconds = []
        for _ in range(1 + REPEATS):
            prepare()
            seconds.append(self.timed(work))
        return statistics.median(seconds[1:])


def solver_figures(phase: str, unknowns: int, steps: int, seconds: float) -> dict[str, Any]:
    """A solver's last bits depend on the ranks, so it has no checksum."""
    each = seconds / max(steps, 1)
    return {
        "steps": steps,
        "seconds": seconds,
        "rate": unknowns / each / 1e6,
        "phase_seconds": {phase: dict.fromkeys(("least", "mean", "most"), each)},
        "checksum": "",
    }

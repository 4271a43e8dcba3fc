"""Shows how a run is going: a bar on a terminal, and plain lines in a log."""

import os
import sys
import time
from datetime import timedelta
from types import TracebackType
from typing import TYPE_CHECKING, Self

from distfv.models.stepped import SteppedModel

if TYPE_CHECKING:
    import rich.progress


class Progress:
    def __init__(self, simulation: SteppedModel, end: float) -> None:
        self._simulation, self._end = simulation, end
        self._began = self._shown = time.perf_counter()
        self._first, self._cost = simulation.time, 0.0
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        # Most launchers hide the terminal from ranks, and Open MPI's shows one even for a log file.
        is_terminal = sys.stdout.isatty() and "OMPI_COMM_WORLD_SIZE" not in os.environ
        is_terminal |= os.environ.get("TTY_COMPATIBLE") == "1"
        if (
            is_terminal
            and os.environ.get("TERM") != "dumb"
            and self._simulation.subdomain.world.is_root
        ):
            import rich.progress

            columns = rich.progress.BarColumn(12), rich.progress.TextColumn("{task.description}")
            self._bar = rich.progress.Progress(*columns, auto_refresh=False, transient=True)
            self._bar.add_task("", total=self._end)
            self._bar.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if self._bar:
            self._bar.stop()

    @property
    def is_due(self) -> bool:
        """Lines thin out as a run grows long, and reports never take over 2 % of the time."""
        now = time.perf_counter()
        pause = 0.2 if self._bar else min(max((now - self._began) / 10, 3), 60)
        return now - self._shown > max(pause, 50 * self._cost)

    def show(self) -> None:
        """Collective."""
        simulation, before = self._simulation, time.perf_counter()
        words = simulation.progress()
        self._shown = time.perf_counter()
        self._cost, now, done = self._shown - before, simulation.time, simulation.time - self._first
        left = (self._shown - self._began) * (self._end - now) / done if done else 0
        parts = (
            f"t {now:.6g} s",
            f"step {simulation.stepper.steps}",
            words,
            f"{timedelta(seconds=round(min(left, 1e12)))} left",
        )
        text = "  ".join(filter(None, parts))
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=now, description=text, refresh=True)
        else:
            print(f"{now / self._end:4.0%}  {text}  dt {simulation.stepper.step:.3g} s")

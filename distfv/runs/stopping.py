"""When a run should stop at a checkpoint: on a signal, or before its wall time is up.

This is imported before MPI starts, so it imports nothing heavy.
"""

import math
import os
import signal
import time
from types import FrameType

#: When the program began, as near as Python can tell.
STARTED = time.perf_counter()
#: The exit status of a run that stopped early with a checkpoint.
STOPPED = 75

#: Slurm may end a job this many seconds before the time that it announced to the job.
_SLURM_MARGIN = 15

_received: list[str] = []


def catch_signals() -> None:
    """Handlers only take note; the ranks agree to stop between two batches of steps."""

    def note(number: int, _: FrameType | None) -> None:
        _received.append(signal.Signals(number).name)
        if _received.count("SIGINT") > 1:  # a terminal and a launcher may each send the first
            signal.signal(signal.SIGINT, signal.SIG_DFL)

    for number in (signal.SIGUSR1, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, note)


def signal_received() -> bool:
    return bool(_received)


def elapsed() -> float:
    return time.perf_counter() - STARTED


def wall_limit(max_wall: float | None) -> float:
    """The `elapsed` time by which the program must have ended."""
    limit = math.inf if max_wall is None else max_wall
    if (end := os.environ.get("SLURM_JOB_END_TIME", "")).isdecimal():
        limit = min(limit, elapsed() + int(end) - time.time() - _SLURM_MARGIN)
    return limit

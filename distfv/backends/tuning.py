"""Picks the fastest of some launch shapes, and remembers it for each device and kernel.

A shape only decides how cells are shared out, so it cannot change a result.
"""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from distfv.backends.compiler import cache_folder

#: A shape must beat the first by this factor, or the difference may be noise.
_WORTHWHILE = 1.03


def fastest(key: object, trials: Sequence[Callable[[], Callable[[], object]]]) -> int:
    """The number of the best trial. Each prepares, and returns the work to time to its end."""
    record = cache_folder() / f"shape-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.txt"
    with suppress(OSError, ValueError):
        if (number := int(record.read_text())) in range(len(trials)):
            return number

    works = [prepare() for prepare in trials]
    seconds = [min(times) for times in zip(*([*map(_timed, works)] for _ in range(4)), strict=True)]
    seconds[0] /= _WORTHWHILE
    number = seconds.index(min(seconds))
    with suppress(OSError):  # without a cache, the next run tunes again
        record.parent.mkdir(parents=True, exist_ok=True)
        scratch = record.with_suffix(f".{os.uname().nodename}.{os.getpid()}")
        scratch.write_text(str(number))
        scratch.replace(record)
    return number


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start

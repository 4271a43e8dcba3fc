"""The times at which something is written."""

import math
from bisect import bisect_right
from dataclasses import dataclass


@dataclass(frozen=True)
class Every:
    """Time 0, each multiple of `interval` before `end`, and `end`."""

    interval: float | None
    end: float

    def __len__(self) -> int:
        # A multiple that is the end but for rounding must not leave a sliver of a step.
        spans = math.ceil(self.end / self.interval * (1 - 1e-12) - 1e-9) if self.interval else 1
        return 1 + (max(spans, 1) if self.end else 0)

    def __getitem__(self, number: int) -> float:
        if not 0 <= number < len(self):
            raise IndexError(number)
        if number == len(self) - 1:
            return self.end
        return float(f"{number * (self.interval or 0):.15g}")  # so that 3 x 0.1 is 0.3

    def after(self, time: float) -> float:
        """The first time that is later by more than rounding, or else infinity."""
        number = bisect_right(self, time * (1 + 1e-12))
        return self[number] if number < len(self) else self.end if time < self.end else math.inf

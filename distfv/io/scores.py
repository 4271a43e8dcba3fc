"""How well a computed series matches a measured one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Score:
    peak: float
    measured_peak: float
    #: How much later the computed peak comes, in seconds.
    lag: float
    rms: float
    nash_sutcliffe: float

    @property
    def peak_error(self) -> float:
        """As a share of the measured peak."""
        return self.peak / self.measured_peak - 1 if self.measured_peak else float("nan")


def score(times: ArrayLike, values: ArrayLike, at: ArrayLike, measured: ArrayLike) -> Score | None:
    """Over the time that both cover, with the computed values taken at the measured times."""
    times, values, at, measured = (np.asarray(x, float) for x in (times, values, at, measured))
    shared = (times.min(initial=np.inf) <= at) & (at <= times.max(initial=-np.inf))
    if shared.sum() < 2:
        return None
    at, measured = at[shared], measured[shared]
    found = np.interp(at, times, values)
    during = (at.min() <= times) & (times <= at.max())
    moments, heights = np.r_[at, times[during]], np.r_[found, values[during]]
    square = float(np.mean((found - measured) ** 2))
    return Score(
        float(heights.max()),
        float(measured.max()),
        float(moments[heights.argmax()] - at[measured.argmax()]),
        square**0.5,
        1 - square / float(measured.var()) if measured.var() else float("nan"),
    )

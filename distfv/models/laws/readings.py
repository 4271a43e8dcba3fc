"""The gauges of a conservation law, which read its primitives."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array
from distfv.models.gauges import Recorder, gathered
from distfv.models.laws.start import Start
from distfv.models.model import Readings
from distfv.models.stepper import Stepper


class Gauges(Readings):
    def __init__(self, start: Start, buffers: Sequence[Array], stepper: Stepper) -> None:
        self._law, self._world = law, _ = start.problem.law, start.subdomain.world
        self.gauge_names = [*start.gauges]
        self.gauge_fields = law.rows(law.primitives)
        self.places = len(start.gauges)
        self._mine, places = start.subdomain.owned(start.gauges.values())
        self._coefficients = [] if start.coefficients is None else [*start.coefficients[:, places]]
        self._recorder = Recorder(places, buffers, stepper)
        self.launches = self._recorder.launches

    def gauges(self, times: Sequence[float]) -> NDArray[np.float64]:
        q = self._law.at([*self._recorder.read(times)[0]], self._coefficients)
        return np.moveaxis(gathered(self._world, self._mine, np.array(q.primitive)), 0, -1)

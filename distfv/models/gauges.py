"""Records the state in some cells at every step, so that gauges never shorten a step."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Launch
from distfv.grid import Index
from distfv.kernels.copies import record_gauges
from distfv.models.stepper import Stepper
from distfv.parallel.subdomain import Subdomain


class GaugeRecord:
    """The latest batch of steps at the gauges that this rank owns, whose numbers are `mine`."""

    def __init__(
        self,
        cells: Sequence[Index],
        subdomain: Subdomain,
        stepper: Stepper,
        buffers: Sequence[Array],
    ) -> None:
        backend, self._rows = buffers[0].backend, buffers[0].shape[0]
        self.mine = [k for k, cell in enumerate(cells) if cell in subdomain.box]
        places = backend.array(np.array([subdomain.layout.index(cells[k]) for k in self.mine]))
        self._record = backend.array(
            np.zeros((self._rows + 1, (stepper.batch + 1) * len(self.mine)))
        )
        #: For each buffer, the launch that appends its state to the record.
        self.launches: list[Launch] = [
            backend.items(
                record_gauges,
                len(self.mine),
                guard=stepper.guard,
                state=state,
                cells=places,
                gauges=float(len(self.mine)),
                clock=stepper.clock,
                record=self._record,
            )
            for state in buffers
        ]

    def interpolate(self, times: NDArray[np.float64], steps: int) -> NDArray[np.float64]:
        """The state by (row, time, gauge), at times within a batch that took `steps` steps."""
        if not self.mine:
            return np.empty((self._rows, len(times), 0))
        record = self._record.get().reshape(self._rows + 1, -1, len(self.mine))[:, : steps + 1]
        known, states = record[0, :, 0], record[1:]
        after = np.searchsorted(known, times)
        before = np.maximum(after - 1, 0)
        span = known[after] - known[before]
        back = np.divide(known[after] - times, span, out=np.zeros(len(times)), where=span > 0)
        values: NDArray[np.float64] = states[:, after]
        return values + back[:, None] * (states[:, before] - values)

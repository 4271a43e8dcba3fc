"""Tells every rank, at each step, the first row of the state in some cells."""

from collections.abc import Sequence

import numpy as np

from distfv.backends.base import Array, Backend, Launch
from distfv.grid import Index
from distfv.kernels.copies import probe
from distfv.parallel.share import Share
from distfv.parallel.transports import Transport


class Probes:
    """The values must not be negative: they travel as a maximum, which rounds nothing."""

    def __init__(self, cells: Sequence[Index], share: Share, backend: Backend) -> None:
        #: Where each cell's value is in `values`.
        self.values = backend.array(np.zeros(len(cells)))
        (mine, places), owned = share.owned(cells), np.zeros((2, len(cells)), np.int64)
        owned[0, mine], owned[1, mine] = places, 1
        self._cells = backend.array(owned)

    def bind(self, state: Array, transport: Transport) -> list[Launch]:
        if not (count := self.values.shape[0]):
            return []
        reading = state.backend.items(
            probe, count, state=state, cells=self._cells, probed=self.values
        )
        return [reading, transport.maximum(self.values)]

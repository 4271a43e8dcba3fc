"""What a lattice's populations say of the whole flow: its fields, its top speed and its totals."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Launch
from distfv.grid import Box
from distfv.kernels.lattice import streaming
from distfv.kernels.lattice.collision import Collision
from distfv.kernels.totals import GRAINS
from distfv.models.lattice.start import Start
from distfv.models.totals import summed
from distfv.parallel.transports import Transport


class Observer:
    """Its methods take the number of steps so far. All but `read` are collective."""

    def __init__(
        self, start: Start, collision: Collision, f: Array, mask: Array | None, transport: Transport
    ) -> None:
        self._flow, self._units, self._cells = start.problem.flow, start.units, start.cells
        self._subdomain, self._is_fluid = start.subdomain, start.is_fluid
        backend, layout, real = f.backend, start.subdomain.layout, self._flow.real

        def bound(function: Callable[..., None], real: str, **named: Any) -> list[Launch]:
            named |= {"collision": collision, "f": f}
            return [
                backend.stencil(function, [layout.box], real, parity=x, **named) for x in (0, 1)
            ]

        # One field at a time, as the populations leave little memory.
        self._field = backend.array(layout.zeros(real, 1), layout)
        self._scales = backend.array(np.zeros(len(self._flow.outputs)))
        self._finding = bound(streaming.find_field, real, scales=self._scales, field=self._field)
        self._fastest = backend.array(np.zeros(1))
        self._surveying = bound(streaming.find_speed, real, fastest=self._fastest)
        self._agree = transport.maximum(self._fastest)
        self._sums = backend.array(np.zeros((2, len(GRAINS))))
        self._summing = bound(streaming.sum_totals, "float64", is_fluid=mask, sums=self._sums)
        #: The step and the name of what `_field` holds.
        self._found = (-1, "")

    def read(self, steps: int, name: str, box: Box) -> NDArray[Any]:
        if self._found != (steps, name):
            pascals = self._units.pressure * self._flow.density
            scale = pascals if name == "pressure" else self._units.speed
            self._scales.set([scale * (name == x) for x in self._flow.outputs])
            self._finding[steps % 2]()
            self._found = steps, name
        values = self._field.cells(box)
        if self._is_fluid is None:
            return values.copy()
        return np.where(self._subdomain.layout.view(self._is_fluid, box), values, np.nan)

    def top_speed(self, steps: int) -> float:
        """In cells a step."""
        self._fastest.set([0])
        self._surveying[steps % 2]()
        self._agree()
        return math.sqrt(self._fastest.get()[0])

    def accounts(self, steps: int) -> dict[str, float]:
        self._sums.clear()
        self._summing[steps % 2]()
        excess, squares = summed(self._subdomain.world, *self._sums.get())
        cell = self._flow.density * self._flow.grid.cell_size
        energy = squares * self._units.speed**2 * cell / 2
        return {"energy": energy, "mass": (self._cells + excess) * cell}

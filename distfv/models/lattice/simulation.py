"""A lattice Boltzmann flow under way."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Backend, Cellular, Launch
from distfv.backends.cpu import CpuBackend
from distfv.backends.stencil import Stencil
from distfv.grid import Box
from distfv.kernels.lattice import streaming
from distfv.kernels.lattice.collision import Collision
from distfv.kernels.totals import GRAINS
from distfv.models.checksum import checksum
from distfv.models.lattice.boundaries import Boundaries
from distfv.models.lattice.populations import Populations
from distfv.models.lattice.readings import LatticeReadings
from distfv.models.lattice.start import Start
from distfv.models.lattice.wavefront import Planes, Wavefront
from distfv.models.stepped import SteppedModel
from distfv.models.stepper import STRIDE
from distfv.models.totals import summed
from distfv.parallel.execution import Execution

#: In cells a step. Near the speed of sound, the results are not those of the flow.
_TOP_SPEED = 0.35
#: Of a cell's step, as a multiple of a flood's.
_COST = 0.1
#: From this size, a step that is compiled for its own grid soon repays that.
_SPECIALISED_CELLS = 100_000


class LatticeSimulation(SteppedModel):
    """Every step has the same length, so the clock is on the host."""

    def __init__(self, start: Start, backend: Backend, execution: Execution | None = None) -> None:
        self.problem, self.units = problem, units = start.problem, start.units
        lattice, layout, world = problem.lattice, start.subdomain.layout, start.subdomain.world
        super().__init__(start.subdomain, problem.real, backend, execution, _TOP_SPEED, _COST)
        self.cells, self.overlap, self._is_fluid = start.cells, False, start.is_fluid
        self.stepper.fix_step(units.step)
        with world.together():
            host = layout.zeros(start.storage, len(lattice.velocities))
            if backend.name == "cpu":
                host[...] = 0  # in order, which is far quicker than paging it in link by link
            f = backend.array(host, layout)
            self.buffers, self._populations = [f, f], [Populations(lattice, x, f) for x in (0, 1)]
            start.fill(self._populations[0].set_cells)
            self._mask = None
            if start.is_fluid is not None:
                self._mask = backend.array(start.is_fluid.astype(np.uint8)[None], layout)
            force = [x * (units.step / units.speed) for x in start.force]
            self._collision = Collision(
                lattice,
                units.collision,
                units.relaxation_time,
                problem.smagorinsky or None,
                tuple(backend.array(x, layout) if np.ndim(x) else x for x in force) or None,
            )
            self._boundaries = boundaries = Boundaries(start, f, self.transport)
            self.tallies = boundaries.tallies
            self.readings = LatticeReadings(start, boundaries, backend, lambda: self.steps % 2)
            is_large = self.grid.ndim == 3 and layout.box.size >= _SPECIALISED_CELLS
            self._updates = self._stencils(
                streaming.stream_and_collide, specialise=is_large, is_fluid=self._mask
            )
            self._field, self._scales = (
                backend.array(layout.zeros(self.real, 1), layout),
                backend.array(np.zeros(4)),
            )
            self._finding = self._stencils(
                streaming.find_field, scales=self._scales, field=self._field
            )
            self._fastest, self._sums = (
                backend.array(np.zeros(1)),
                backend.array(np.zeros((2, len(GRAINS)))),
            )
            self._surveying = self._stencils(streaming.find_speed, fastest=self._fastest)
            self._summing = self._stencils(
                streaming.sum_totals, "float64", is_fluid=self._mask, sums=self._sums
            )
            self._plan()
        boundaries.expect(self._populations[0])
        self._agree = self.transport.maximum(self._fastest)
        #: The step and the name of what `_field` holds.
        self._found = (-1, "")
        self._first = self.accounts()
        self.survey()

    def _stencils(
        self, function: Callable[..., None], real: str = "", **named: Any
    ) -> list[Stencil]:
        """For each parity."""
        named |= {"collision": self._collision, "f": self.state}
        box, real = self.subdomain.box, real or self.real
        return [self.backend.stencil(function, [box], real, parity=x, **named) for x in (0, 1)]

    def _plan(self) -> None:
        box, boundaries, last = self.subdomain.box, self._boundaries, self.grid.ndim - 1
        self.replay = self._replay(
            [
                [
                    ("exchange", boundaries.exchanges[parity]),
                    ("sides", boundaries.launches(parity, box.lo[-1], box.hi[-1])),
                    ("update", [self._updates[parity]]),
                ]
                for parity in (0, 1)
            ]
        )
        self._wavefront: Wavefront | None = None
        is_slab = box and box.extent[:-1] == self.grid.cells[:-1]
        if isinstance(self.backend, CpuBackend) and is_slab and self._execution.wavefront:

            def update(parity: int, lo: int, hi: int) -> list[Launch]:
                return [self._updates[parity].over(box.spanning(last, lo, hi))]

            wraps, layout = self.subdomain.periodic[-1], self.subdomain.layout
            seams = wraps or box.lo[-1] > 0, wraps or box.hi[-1] < self.grid.cells[-1]
            size = layout.strides[last] * self.state.shape[0] * self.state.dtype.itemsize
            planes = Planes(
                box.lo[-1],
                box.hi[-1],
                seams,
                boundaries.reads_ahead,
                box.size // box.extent[-1],
                size,
            )
            cache_bytes = self.backend.cache_bytes // self.subdomain.world.local_size
            front = Wavefront(
                planes,
                cache_bytes,
                self.backend.threads,
                boundaries.exchanges,
                boundaries.launches,
                update,
            )
            self._wavefront = front if front.depth else None

    def advance(self, stop: float, pause: float = math.inf, most: int = STRIDE) -> None:
        """A time between two steps is taken to be that of the later one."""
        first, dt, goal = self.steps, self.units.step, min(stop, pause)
        last = math.ceil(goal / dt - 1e-6)
        front = self._wavefront if self.replay.seconds is None else None
        depth = front.depth if front else 1
        batch = math.ceil(self.stepper.batch / depth) * depth
        count = max(min(last - first, most, batch, STRIDE - first % STRIDE), 0)
        (front or self.replay).run(first, count)
        steps = first + count
        is_there = steps >= last
        time = min(max(steps * dt, goal if is_there else 0), stop)
        self.stepper.set_clock(time, steps, dt)
        if time == stop or steps % STRIDE == 0:
            self.survey()

    def survey(self) -> None:
        self._fastest.set([0])
        self._surveying[self.steps % 2]()
        self._agree()
        self.stepper.set_rate(math.sqrt(self._fastest.get()[0]) / self.units.step)

    def read(self, name: str, box: Box) -> NDArray[Any]:
        if self._found != (self.steps, name):
            scale = (
                self.units.pressure * self.problem.flow.density
                if name == "pressure"
                else self.units.speed
            )
            self._scales.set([scale * (name == x) for x in self.problem.outputs])
            self._finding[self.steps % 2]()
            self._found = self.steps, name
        values = self._field.cells(box)
        if self._is_fluid is None:
            return values.copy()
        return np.where(self.subdomain.layout.view(self._is_fluid, box), values, np.nan)

    def accounts(self) -> dict[str, float]:
        self._sums.set(np.zeros(self._sums.shape))
        self._summing[self.steps % 2]()
        excess, squares = summed(self.subdomain.world, *self._sums.get())
        cell = self.problem.flow.density * self.grid.cell_size
        return {
            "energy": squares * self.units.speed**2 * cell / 2,
            "mass": (self.cells + excess) * cell,
        }

    def summary(self) -> dict[str, Any]:
        problem, units = self.problem, self.units
        lattice = {"velocities": problem.lattice.name, "collision": units.collision}
        numbers = {"step": units.step, "mach": units.mach, "relaxation_time": units.relaxation_time}
        return {
            "lattice": lattice | numbers,
            "totals": {"initial": self._first, "final": self.accounts()},
        }

    def description(self) -> str:
        return f"{self.problem.lattice.name}, {self.units}"

    def checksum(self) -> str:
        return checksum(self._populations[self.steps % 2], self.subdomain)

    def evolving(self) -> dict[str, Cellular]:
        return {"state": self._populations[self.steps % 2]}

    @property
    def notes(self) -> dict[str, Any]:
        return {}

    def resume(self, notes: Mapping[str, Any]) -> None:
        self._found = (-1, "")
        self.survey()

    def _signal_rates(self, box: Box) -> NDArray[Any]:
        squares = sum(x**2 for x in self._macroscopic(box)[:-1])
        return np.sqrt(squares) / self.units.step

    def _macroscopic(self, box: Box) -> list[NDArray[Any]]:
        """On the host, and without the force's half step."""
        leaving = map(
            partial(self._populations[self.steps % 2].cells, box), range(self.state.shape[0])
        )
        return streaming.macroscopic(self._collision._replace(force=None), [*leaving])

    def _describe(self, cell: Box) -> str:
        pairs = zip("uvw", self._macroscopic(cell)[:-1], strict=False)
        return ", ".join(f"{name} = {x.item() * self.units.speed:.4g}" for name, x in pairs)

    def _diagnosis(self) -> str:
        rate, cell = self.limiting_cell()
        place = f"by t = {self.time:.8g} s (step {self.steps}) in {cell}"
        if math.isinf(rate):
            return f"the lattice became unstable {place}. Use more cells, or lattice.smagorinsky"
        remedy = "Give its top speed as lattice.speed, or use more cells"
        return f"the flow came near the lattice's speed of sound {place}. {remedy}"

"""A flood under way."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Backend
from distfv.backends.stencil import Stencil
from distfv.errors import SimulationError
from distfv.grid import Box
from distfv.kernels.clock import Clock
from distfv.kernels.shallow_water import flood_step, observe
from distfv.models.checksum import checksum
from distfv.models.execution import Execution
from distfv.models.gauges import GaugeRecord
from distfv.models.replay import Phases, Replay
from distfv.models.shallow_water.coverage import Coverage, interior_and_rim
from distfv.models.shallow_water.diagnosis import diagnose
from distfv.models.shallow_water.fields import FIELDS, Fields
from distfv.models.shallow_water.ledger import Ledger, mark_edges
from distfv.models.shallow_water.sides import Sides
from distfv.models.shallow_water.sources import Sources
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import Forcing, Stepper
from distfv.parallel.exchange import bind_exchange, halo_plan
from distfv.parallel.selection import open_transport


class Simulation:
    """Takes over the memory of `start`. Every method but `read` is collective."""

    def __init__(self, start: Start, backend: Backend, execution: Execution | None = None) -> None:
        self.flood, self.subdomain, self.backend = start.flood, start.subdomain, backend
        self.cells, self._execution = start.cells, execution or Execution()
        flood, world = self.flood, self.subdomain.world
        self.transport = open_transport(self._execution.transport, world, backend)
        is_remote = any(world.everyones(backend.name != "cpu" or world.local_size < world.size))
        wanted = self._execution.overlap
        self.overlap = world.size > 1 and is_remote if wanted is None else wanted

        sides, sources = Sides(start), Sources(start)
        seconds = max(world.everyones(self.subdomain.box.size / backend.pace))
        self.stepper = stepper = Stepper(backend, seconds, flood.courant, flood.shortest_step)
        with world.together():
            edges = mark_edges(start)
            self.fields = fields = Fields(start, backend)
            self._gauges = GaugeRecord(
                [*start.gauges.values()], self.subdomain, stepper, fields.buffers
            )
            boxes = [Box.of(cell) for cell in start.gauges.values()]
            self._gauge_beds = [self.read("bed", boxes[k]).item() for k in self._gauges.mine]
        self.ledger = Ledger(
            start, sources, edges, backend, stepper, fields.buffers, fields.crossed
        )
        with world.together():
            self._plan_steps(start, sides, sources)
        self.take_stock()

    def _plan_steps(self, start: Start, sides: Sides, sources: Sources) -> None:
        flood, fields, stepper = self.flood, self.fields, self.stepper
        forcing = Forcing(self.backend, stepper, [*sources.series, *sides.levels.values()])
        # From rest, water on the steepest slope crosses a cell in about this time.
        fall = min(flood.grid.spacing) / flood.gravity
        first_step = math.sqrt(fall / start.steepest) if start.steepest else math.inf
        tick = stepper.bind_tick([*sources.limits, *sides.limits], first_step)
        feed, plan = sources.bind(fields.inflow, forcing), halo_plan(self.subdomain)
        self._agree_on_rate = self.transport.maximum(stepper.clock, Clock.RATE)
        interior, rim = interior_and_rim(self.subdomain.box, self.overlap)
        stencils: list[tuple[Stencil, Sequence[Box]]] = []

        def update(turn: int, part: Sequence[Box]) -> list[Stencil]:
            if not part:
                return []
            stencil = self._stencil(
                flood_step,
                guard=stepper.guard,
                tune=self._execution.tune,
                state=fields.buffers[turn],
                next_state=fields.buffers[1 - turn],
                bed=fields.bed,
                manning=fields.manning,
                kind=fields.kind,
                nodata=flood.nodata if start.has_nodata else None,
                rain=forcing.amounts if flood.rain else None,
                inflow=fields.inflow,
                remainder=fields.remainder,
                crossed=fields.crossed,
            )
            stencils.append((stencil, part))
            return [stencil]

        def step(turn: int) -> Phases:
            send, receive = bind_exchange(plan, fields.buffers[turn], self.transport)
            return [
                ("send", send),
                ("clock", [tick, forcing.evaluate, feed]),
                ("update", update(turn, interior)),
                ("receive", receive),
                ("sides", sides.bind(fields.buffers[turn], forcing)),
                ("update", update(turn, rim)),
                ("records", [self.ledger.book, self._gauges.launches[1 - turn]]),
                ("reduction", [self._agree_on_rate]),
            ]

        is_alone = self.subdomain.world.size == 1
        self.replay = Replay(self.backend, [step(0), step(1)], self._execution, is_alone)
        self.coverage = Coverage(start, sources, fields.peaks, stencils, self._execution.skip_dry)

    @property
    def state(self) -> Array:
        """Depth, then velocity along each axis."""
        return self.fields.buffers[self.stepper.steps % 2]

    @property
    def time(self) -> float:
        return self.stepper.time

    def take_stock(self) -> None:
        """Bring the maxima and the limit on the step up to date with a state that was just set."""
        with self.subdomain.world.together():
            self._stencil(observe, state=self.state)()
        self._agree_on_rate()
        self.stepper.read_clock()
        self.advance(self.time)  # no step, but the gauges are read

    def advance(self, stop: float, pause: float = math.inf) -> None:
        """Take one batch of steps towards `stop`. It ends near `pause`, cutting no step for it."""
        before = self.stepper.steps
        self.stepper.advance(stop, pause, partial(self._take_steps, stop))
        self._batch_steps = self.stepper.steps - before

    def _take_steps(self, stop: float, first: int, count: int) -> None:
        self._gauges.launches[first % 2]()
        while count:
            steps, boxes_changed = self.coverage.allow(count, stop)
            if boxes_changed:
                self.replay.forget()
            self.replay.run(first, steps)
            first, count = first + steps, count - steps

    def run(self, stop: float) -> None:
        """Step until the time is `stop`."""
        while self.time < stop:
            self.advance(stop)
            self.check()

    def check(self) -> None:
        """Raise, naming the cell, if the state is not finite or the time step has collapsed."""
        if self.stepper.has_collapsed:
            message = diagnose(self.flood, self.subdomain, self.state, self.stepper)
            with self.subdomain.world.together():
                raise SimulationError(message)

    def checksum(self) -> str:
        return checksum(self.state, self.subdomain)

    def read(self, name: str, box: Box) -> NDArray[Any]:
        """One of `FIELDS` or `MAXIMA` in a box of this rank's cells, NaN where it has no value."""
        return self.fields.read(self.state, name, box)

    def gauges(self, times: Sequence[float]) -> NDArray[np.float64]:
        """`FIELDS` by (time, gauge, field), at times within the latest batch of steps."""
        h, u, *v = self._gauges.interpolate(np.array(times), self._batch_steps)
        bed = np.broadcast_to(self._gauge_beds, h.shape)
        local = np.stack([h, bed + h, u, *(v or [0 * u]), bed], axis=-1)
        values = np.empty((len(times), len(self.flood.gauges), len(FIELDS)))
        for numbers, part in self.subdomain.world.everyones((self._gauges.mine, local)):
            values[:, numbers] = part
        return values

    def _stencil(self, function: Callable[..., None], **named: Any) -> Stencil:
        flood = self.flood
        return self.backend.stencil(
            function,
            [self.subdomain.box],
            flood.real,
            peaks=self.fields.peaks,
            clock=self.stepper.clock,
            spacing=flood.grid.spacing,
            gravity=flood.gravity,
            wet_depth=flood.wet_depth,
            **named,
        )

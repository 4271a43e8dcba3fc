"""A flood under way."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Backend
from distfv.backends.stencil import Stencil
from distfv.errors import SimulationError
from distfv.grid import Box
from distfv.kernels.clock import Clock
from distfv.kernels.shallow_water import Exchanges, flood_step, observe
from distfv.kernels.terrain import Terrain
from distfv.models.checksum import checksum
from distfv.models.execution import Execution
from distfv.models.probes import Probes
from distfv.models.replay import Phases, Replay
from distfv.models.shallow_water.coverage import Coverage, interior_and_rim
from distfv.models.shallow_water.diagnosis import diagnose
from distfv.models.shallow_water.fields import Fields
from distfv.models.shallow_water.geometry import bind_geometry
from distfv.models.shallow_water.ledger import Ledger
from distfv.models.shallow_water.plan import Plan
from distfv.models.shallow_water.readings import Readings
from distfv.models.shallow_water.sources import bind_feeds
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

        plan = Plan(start)
        self._weather = weather = plan.weather
        seconds = max(world.everyones(self.subdomain.box.size / backend.pace))
        self.stepper = stepper = Stepper(backend, seconds, flood.courant, flood.shortest_step)
        with world.together():
            series = [*weather.open(backend, plan.sides.extend), *plan.series]
            forcing = Forcing(
                backend, stepper, series, plan.rivers.amounts + plan.structures.amounts
            )
            self._geometry = bind_geometry(flood, self.subdomain, backend)
            self.fields = fields = Fields(start, backend, weather.streams.get("uplift"))
            self.readings = Readings(start, plan, fields, stepper)
        rain = weather.streams.get("rain")
        self.ledger = Ledger(
            start, plan.edges, fields, self._geometry, stepper, plan.discharges, rain
        )
        #: The accounts that a restart needs.
        self.tallies = {
            "edges": self.ledger.tally,
            "faces": self.readings.faces,
            "strands": self.readings.strands,
        }
        self._terrain = Terrain(
            fields.bed,
            weather.forced("uplift", forcing),
            weather.forced("pressure", forcing),
            fields.kind,
            flood.nodata if start.has_nodata else None,
            flood.has_seals,
            start.is_deep,
        )
        with world.together():
            self._plan_steps(start, plan, forcing)
        self._take_stock(records=fields.records)

    def _plan_steps(self, start: Start, plan: Plan, forcing: Forcing) -> None:
        flood, fields, stepper, readings = self.flood, self.fields, self.stepper, self.readings
        # From rest, water on the steepest slope crosses a cell in about this time.
        fall = min(flood.grid.least_lengths) / flood.gravity
        first_step = math.sqrt(fall / start.steepest) if start.steepest else math.inf
        tick = stepper.bind_tick(plan.limits, first_step)
        probes = Probes(
            [*plan.rivers.probed, *plan.structures.probed], self.subdomain, self.backend
        )
        sharing, entries = plan.rivers.bind(forcing, probes)
        moving, ends = plan.structures.bind(readings.strands, stepper, forcing, probes)
        feeds = [*plan.sources.feeds(forcing), *entries, *ends]
        feed = bind_feeds(feeds, fields.inflow, forcing)
        sides = plan.sides.bind(
            fields.buffers, stepper, forcing, plan.rivers, plan.weather.lowering(forcing)
        )
        books = [self.ledger.book, plan.sections.bind(readings.faces, fields.crossed, stepper)]
        self._agree_on_rate = self.transport.maximum(stepper.clock, Clock.RATE)
        halos, (interior, rim) = (
            halo_plan(self.subdomain),
            interior_and_rim(self.subdomain.box, self.overlap),
        )
        stencils: list[tuple[Stencil, Sequence[Box]]] = []
        exchanges = Exchanges(
            plan.weather.forced("rain", forcing),
            fields.inflow,
            bool(flood.structures),
            fields.soil,
            fields.remainder,
            fields.crossed,
        )

        def update(turn: int, part: Sequence[Box]) -> list[Stencil]:
            if not part:
                return []
            stencil = self._stencil(
                flood_step,
                guard=stepper.guard,
                tune=self._execution.tune,
                state=fields.buffers[turn],
                next_state=fields.buffers[1 - turn],
                records=fields.records,
                exchanges=exchanges,
                friction=fields.friction,
                wind=plan.weather.wind(forcing),
            )
            stencils.append((stencil, part))
            return [stencil]

        def step(turn: int) -> Phases:
            send, receive = bind_exchange(halos, fields.buffers[turn], self.transport)
            return [
                ("probes", probes.bind(fields.buffers[turn], self.transport)),
                ("send", send),
                ("clock", [tick, forcing.evaluate, *sharing, *moving, feed]),
                ("update", update(turn, interior)),
                ("receive", receive),
                ("sides", sides[turn]),
                ("update", update(turn, rim)),
                ("records", [*books, *readings.launches(1 - turn)]),
                ("reduction", [self._agree_on_rate]),
            ]

        is_alone = self.subdomain.world.size == 1
        self.replay = Replay(self.backend, [step(0), step(1)], self._execution, is_alone)
        stencils += [(stencil, [self.subdomain.box]) for stencil in self.ledger.stencils]
        springs = np.concatenate([np.zeros(0, np.int64), *(feed.places for feed in feeds)])
        self.coverage = Coverage(
            start,
            plan.weather.heaviest,
            springs,
            fields.records.peaks,
            stencils,
            self._execution.skip_dry,
        )

    @property
    def state(self) -> Array:
        """Depth, then velocity along each axis."""
        return self.fields.buffers[self.stepper.steps % 2]

    @property
    def time(self) -> float:
        return self.stepper.time

    @property
    def notes(self) -> dict[str, Any]:
        """What a restart needs besides the clock, the fields and the tallies."""
        frames = {name: stream.interval for name, stream in self._weather.streams.items()}
        return {"ledger": self.ledger.carried, "frames": frames}

    def resume(self, notes: Mapping[str, Any]) -> None:
        """Go on from a clock, fields and tallies that have just been set."""
        self.ledger.carried = dict(notes["ledger"])
        with self.subdomain.world.together():
            for name, stream in self._weather.streams.items():
                stream.load(notes["frames"][name])
        self._take_stock(records=None)

    def _take_stock(self, records: Any) -> None:
        with self.subdomain.world.together():
            self._stencil(observe, state=self.state, records=records)()
        self._agree_on_rate()
        self.stepper.read_clock()
        self.advance(self.time)  # no step, but the gauges are read

    def advance(self, stop: float, pause: float = math.inf) -> None:
        """Take one batch of steps towards `stop`. It ends near `pause`, cutting no step for it."""
        if stop > self.time >= self._weather.until:
            self._load_frames()
        stop = min(stop, self._weather.until)
        self.stepper.advance(stop, pause, partial(self._take_steps, stop))

    def _load_frames(self) -> None:
        for name, stream in self._weather.streams.items():
            if self.time >= stream.until:
                if name == "rain":
                    self.ledger.close_frames()
                with self.subdomain.world.together():
                    stream.seek(self.time)

    def _take_steps(self, stop: float, first: int, count: int) -> None:
        for launch in self.readings.launches(first % 2):
            launch()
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
        """One of the quantities in a box of this rank's cells, NaN where it has no value."""
        return self.fields.read(self.state, self.time, name, box)

    def _stencil(self, function: Callable[..., None], **named: Any) -> Stencil:
        return self.backend.stencil(
            function,
            [self.subdomain.box],
            self.flood.real,
            clock=self.stepper.clock,
            geometry=self._geometry,
            gravity=self.flood.gravity,
            terrain=self._terrain,
            **named,
        )

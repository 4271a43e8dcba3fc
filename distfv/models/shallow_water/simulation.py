"""A flood under way: its fields, its step, and its results."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Backend, Launch, nothing
from distfv.codegen.schedule import Schedule
from distfv.codegen.trace import ArrayType, trace
from distfv.errors import SimulationError
from distfv.grid import Box, Index
from distfv.kernels.clock import Clock
from distfv.kernels.shallow_water import Kind, Peak, flood_step, observe, signal_rate
from distfv.models.checksum import checksum
from distfv.models.gauges import GaugeRecord
from distfv.models.quantities import Quantity
from distfv.models.shallow_water.ledger import Ledger, mark_edges
from distfv.models.shallow_water.problem import Flood
from distfv.models.shallow_water.sides import Sides
from distfv.models.shallow_water.sources import Sources
from distfv.models.shallow_water.start import Start
from distfv.models.stepper import Forcing, Stepper
from distfv.parallel.decomposition import decompose
from distfv.parallel.exchange import bind_exchange, halo_plan
from distfv.parallel.subdomain import Subdomain
from distfv.parallel.transports import HostTransport
from distfv.parallel.world import World

FIELDS = (
    Quantity("depth", "m", "water depth"),
    Quantity("level", "m", "water level, which is the bed where it is dry"),
    Quantity("u", "m s-1", "depth-averaged velocity along x"),
    Quantity("v", "m s-1", "depth-averaged velocity along y"),
    Quantity("bed", "m", "bed elevation", static=True),
)
MAXIMA = (
    Quantity("max_depth", "m", "greatest water depth"),
    Quantity("max_level", "m", "highest water level, which is the bed where it stayed dry"),
    Quantity("max_speed", "m s-1", "greatest depth-averaged speed"),
    Quantity("arrival_time", "s", "time at which the depth first exceeded the wet depth"),
)


@cache
def ghost_width() -> int:
    """How far beyond its cells a step reads."""
    state, table = ArrayType("float64", 2, is_field=True), ArrayType("float64")
    peaks = ArrayType("float64", len(Peak), is_field=True)
    named = {"state": state, "next_state": state, "peaks": peaks, "clock": table}
    scalars = {"spacing": (1.0,), "gravity": 1.0, "wet_depth": 1.0}
    return Schedule(trace(flood_step, named | scalars, ndim=1)).ghost


def read_start(flood: Flood, world: World) -> Start:
    """Cut the grid among the ranks, and read each one's part."""
    windows = decompose(flood.grid.box, world.size)
    return Start(flood, Subdomain(flood.grid, flood.periodic, world, windows, ghost_width()))


class Simulation:
    """Takes over the memory of `start`. Every method but `read` is collective."""

    def __init__(self, start: Start, backend: Backend) -> None:
        self.flood, self.subdomain, self.backend = start.flood, start.subdomain, backend
        self.cells, self._datum, self._lowest = start.cells, start.datum, start.bed_range[0]
        flood, world = self.flood, self.subdomain.world
        self.transport = HostTransport(world)
        sides, sources = Sides(start), Sources(start)
        self.stepper = stepper = Stepper(
            backend, flood.grid.box.size / world.size, flood.courant, flood.shortest_step
        )
        with world.together():
            edges = mark_edges(start)
            self._allocate(start)
            forcing = Forcing(backend, stepper, [*sources.series, *sides.levels.values()])
            self._gauges = GaugeRecord(
                [*start.gauges.values()], self.subdomain, stepper, self.buffers
            )
            self._gauge_beds = [self._bed_in(cell) for cell in start.gauges.values()]
        self.ledger = Ledger(start, sources, edges, backend, stepper, self.buffers, self._crossed)
        with world.together():
            # From rest, water on the steepest slope crosses a cell in about this time.
            fall = min(flood.grid.spacing) / flood.gravity
            first_step = math.sqrt(fall / start.steepest) if start.steepest else math.inf
            tick = stepper.bind_tick([*sources.limits, *sides.limits], first_step)
            feed, plan = sources.bind(self._inflow, forcing), halo_plan(self.subdomain)
            agree_on_rate = self.transport.maximum(stepper.clock, Clock.RATE)

            def step(turn: int) -> list[Launch]:
                state, next_state = self.buffers[turn], self.buffers[1 - turn]
                send_halos, receive_halos = bind_exchange(plan, state, self.transport)
                launches = [
                    *send_halos,
                    tick,
                    forcing.evaluate,
                    feed,
                    *receive_halos,
                    *sides.bind(state, forcing),
                    self._bind_update(state, next_state, forcing, start.has_nodata),
                    self.ledger.book,
                    self._gauges.launches[1 - turn],
                    agree_on_rate,
                ]
                return [launch for launch in launches if launch is not nothing]

            self._steps = [step(0), step(1)]
            self._stencil(observe, state=self.state)()
        agree_on_rate()
        stepper.read_clock()
        self._batch_steps = 0

    @property
    def state(self) -> Array:
        """Depth, then velocity along each axis."""
        return self.buffers[self.stepper.steps % 2]

    @property
    def time(self) -> float:
        return self.stepper.time

    def advance(self, stop: float) -> None:
        """Take one batch of steps towards `stop`."""
        before = self.stepper.steps
        self.stepper.advance(stop, self._gauges.launches, self._steps)
        self._batch_steps = self.stepper.steps - before

    def run(self, stop: float) -> None:
        """Step until the time is `stop`."""
        while self.time < stop:
            self.advance(stop)
            self.check()

    def check(self) -> None:
        """Raise, naming the cell, if the state is not finite or the time step has collapsed."""
        if self.stepper.has_collapsed:
            with self.subdomain.world.together():
                raise SimulationError(self._diagnose())

    def checksum(self) -> str:
        return checksum(self.state, self.subdomain)

    def read(self, name: str, box: Box) -> NDArray[Any]:
        """One of `FIELDS` or `MAXIMA` in a box of this rank's cells, NaN where it has no value."""
        match name:
            case "depth" | "u" | "v":
                row = ("depth", "u", "v").index(name)
                is_stored = row < self.state.shape[0]
                values = self.state.cells(box, row) if is_stored else np.zeros(box.shape)
            case "bed":
                values = self._bed_of(box)
            case "level":
                values = self._bed_of(box) + self.state.cells(box)
            case "max_depth":
                values = self._peaks.cells(box, Peak.DEPTH)
            case "max_level":
                values = self._bed_of(box) + self._peaks.cells(box, Peak.DEPTH)
            case "max_speed":
                values = np.sqrt(self._peaks.cells(box, Peak.SPEED_SQUARED))
            case "arrival_time":
                arrived = self._peaks.cells(box, Peak.DEPTH) > self.flood.wet_depth
                values = np.where(arrived, self._peaks.cells(box, Peak.ARRIVAL), np.nan)
            case _:
                raise KeyError(name)
        if self._kind is None:
            return values
        return np.where(self._kind.cells(box) == Kind.NODATA, np.nan, values)

    def gauges(self, times: Sequence[float]) -> NDArray[np.float64]:
        """`FIELDS` by (time, gauge, field), at times within the latest batch of steps."""
        record = self._gauges
        h, u, *v = record.interpolate(np.array(times), self._batch_steps)
        bed = np.broadcast_to([self._gauge_beds[k] for k in record.mine], h.shape)
        local = np.stack([h, bed + h, u, *(v or [0 * u]), bed], axis=-1)
        values = np.empty((len(times), len(self._gauge_beds), len(FIELDS)))
        for numbers, part in self.subdomain.world.everyones((record.mine, local)):
            values[:, numbers] = part
        return values

    def _allocate(self, start: Start) -> None:
        """Put on the device the fields that this flood needs, and no others."""
        flood, layout = self.flood, self.subdomain.layout

        def field(host: NDArray[Any]) -> Array:
            return self.backend.array(host, layout)

        def blank(rows: int | None) -> Array:
            return field(layout.zeros(flood.real, rows))

        is_open = any(side.type not in ("wall", "periodic") for side in flood.boundaries.values())
        is_open |= start.has_nodata and flood.nodata == "outflow"
        is_fed = bool(flood.rain or flood.inflows)
        self.buffers = [field(start.state), blank(len(start.state))]
        self._peaks = blank(len(Peak))
        self._bed = None if start.is_flat else field(start.bed)
        self._manning = (
            field(start.manning) if isinstance(start.manning, np.ndarray) else start.manning
        )
        self._kind = field(start.kind) if is_open or start.has_nodata else None
        self._crossed = blank(1) if is_open else None
        self._inflow = blank(None) if flood.inflows else None
        self._remainder = blank(1) if is_fed and flood.real == "float32" else None

    def _bind_update(
        self, state: Array, next_state: Array, forcing: Forcing, holes: bool
    ) -> Launch:
        return self._stencil(
            flood_step,
            guard=self.stepper.guard,
            state=state,
            next_state=next_state,
            bed=self._bed,
            manning=self._manning,
            kind=self._kind,
            nodata=self.flood.nodata if holes else None,
            rain=forcing.amounts if self.flood.rain else None,
            inflow=self._inflow,
            remainder=self._remainder,
            crossed=self._crossed,
        )

    def _stencil(self, function: Any, **named: Any) -> Launch:
        flood = self.flood
        return self.backend.stencil(
            function,
            [self.subdomain.box],
            flood.real,
            peaks=self._peaks,
            clock=self.stepper.clock,
            spacing=flood.grid.spacing,
            gravity=flood.gravity,
            wet_depth=flood.wet_depth,
            **named,
        )

    def _bed_of(self, box: Box) -> NDArray[np.float64]:
        if self._bed is None:
            return np.full(box.shape, self._lowest)
        return self._bed.cells(box) + np.float64(self._datum)

    def _bed_in(self, cell: Index) -> float:
        box = Box(cell, tuple(i + 1 for i in cell)) & self.subdomain.box
        return self._bed_of(box).item() if box else math.nan

    def _diagnose(self) -> str:
        flood = self.flood
        worst: tuple[float, Index, list[float]] = (-math.inf, (), [])
        for slab in self.subdomain.box.slabs():
            h, *velocity = (self.state.cells(slab, row) for row in range(self.state.shape[0]))
            with np.errstate(all="ignore"):
                rate = np.fmin(signal_rate(h, velocity, flood.grid.spacing, flood.gravity), np.inf)
            if rate.max() > worst[0]:
                k = int(rate.argmax())
                worst = (
                    float(rate.max()),
                    slab.cell(k),
                    [float(x.flat[k]) for x in (h, *velocity)],
                )
        candidates = self.subdomain.world.everyones(worst)
        rate, cell, (depth, *speeds) = min(candidates, key=lambda one: (-one[0], one[1][::-1]))
        where = (
            f"at t = {self.time:.8g} s (step {self.stepper.steps}) in {flood.grid.describe(cell)}, "
            f"where the depth is {depth:.4g} m and the speed {math.hypot(*speeds):.4g} m/s"
        )
        if math.isinf(rate):
            return f"the state is not finite (NaN or overflow) {where}"
        return (
            f"the time step collapsed to {flood.courant / rate:.3g} s {where}; "
            f"time.min_step is {self.stepper.min_step:.3g} s"
        )

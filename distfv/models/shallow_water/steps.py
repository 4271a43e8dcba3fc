"""The launches of a flood's step, in order."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from distfv.backends.base import Launch
from distfv.backends.stencil import Boxes, Stencil, as_boxes, clipped, peeled
from distfv.kernels.geometry import Geometry
from distfv.kernels.shallow_water import Exchanges, flood_step, observe
from distfv.kernels.terrain import Terrain
from distfv.models.probes import Probes
from distfv.models.replay import Phases
from distfv.models.shallow_water.fields import Fields
from distfv.models.shallow_water.plan import Plan
from distfv.models.shallow_water.readings import FloodReadings
from distfv.models.shallow_water.sources import bind_feeds
from distfv.models.shallow_water.start import Start
from distfv.models.stepped import RIM, SteppedModel
from distfv.models.stepper import Forcing
from distfv.parallel.exchange import bind_exchange, halo_plan

#: Picks a stencil's boxes from those that must be computed.
Part = Callable[[Boxes], Boxes]

#: On a CPU, patches of this size have an interior within this rim. Its kernel knows of no seams,
#: which saves more than the rim's boxes cost.
_ROOMY, _SEAM_RIM = (192, 96), (8, 3)


class Steps:
    """Binds the kernels of a `model` to its fields."""

    def __init__(
        self,
        model: SteppedModel,
        start: Start,
        plan: Plan,
        fields: Fields,
        forcing: Forcing,
        geometry: Geometry,
    ) -> None:
        flood, weather = start.flood, plan.weather
        self._model, self._start, self._plan = model, start, plan
        self._fields, self._forcing, self._seams = fields, forcing, start.seams
        self._boxes = [place for _, place in start.share.patches]
        self._setting: dict[str, Any] = {"geometry": geometry, "gravity": flood.gravity}
        self._terrain = Terrain(
            fields.bed,
            weather.forced("uplift", forcing),
            weather.forced("pressure", forcing),
            fields.kind,
            flood.nodata if start.has_nodata else None,
            fields.faces,
            start.is_deep,
            fields.role,
        )
        self._exchanges = Exchanges(
            weather.forced("rain", forcing),
            fields.inflow,
            bool(flood.structures),
            fields.soil,
            fields.remainder,
            fields.crossed,
            fields.passed,
        )
        #: The stencils of the update, and the cells that are given water.
        self.stencils: list[tuple[Stencil, Part]] = []
        self.springs = np.zeros((flood.grid.ndim, 0), np.int64)

    def turns(self, readings: FloodReadings, book: Launch, tune: bool) -> list[Phases]:
        """The step that reads each of the two buffers. `book` is the ledger's launch."""
        model, plan, fields, forcing = self._model, self._plan, self._fields, self._forcing
        stepper, transport = model.stepper, model.transport
        tick = self._tick()
        probes = Probes([*plan.rivers.probed, *plan.structures.probed], model.share, model.backend)
        sharing, entries = plan.rivers.bind(forcing, probes)
        moving, ends = plan.structures.bind(readings.strands, stepper, forcing, probes)
        feeds = [*plan.sources.feeds(forcing), *entries, *ends]
        self.springs = np.hstack([self.springs, *(one.cells for one in feeds)])
        feed = bind_feeds(feeds, model.share, fields.inflow, forcing)
        lowering = plan.weather.lowering(forcing)
        sides = plan.sides.bind(fields.buffers, stepper, forcing, plan.rivers, lowering)
        books = [book, *plan.sections.bind(readings.faces, fields, stepper)]
        interior, rim = self._parts()

        def step(turn: int) -> Phases:
            send, receive = self._ghosts(turn)
            return [
                ("probes", probes.bind(fields.buffers[turn], transport)),
                ("send", send),
                ("clock", [tick, forcing.evaluate, *sharing, *moving, feed]),
                ("update", [self._update(turn, interior, tune, is_rim=False)] if interior else []),
                ("receive", receive),
                ("sides", sides[turn]),
                ("update", [self._update(turn, rim, tune, is_rim=True)]),
                ("seams", self._finish(turn)),
                ("records", [*books, *readings.launches(1 - turn)]),
                ("reduction", [model.agree_on_rate]),
            ]

        return [step(0), step(1)]

    def observing(self, keeps_records: bool) -> list[Launch]:
        """The launches that take stock of a state that no step has left."""
        model, records = self._model, self._fields.records if keeps_records else None
        stencil = self._stencil(observe, state=model.state, terrain=self._terrain, records=records)
        if not self._seams:
            return [stencil]
        return [stencil, *self._seams.bind_rate(model.state, model.stepper, None, **self._setting)]

    def _tick(self) -> Launch:
        flood, finest, steepest = self._start.flood, self._model.share.finest, self._start.steepest
        # From rest, water on the steepest slope crosses a cell in about this time.
        fall = min(flood.grid.refined(finest).least_lengths) / flood.gravity
        first = math.sqrt(fall / steepest) if steepest else math.inf
        return self._model.stepper.bind_tick(self._plan.limits, first, flood.shortest_step(finest))

    def _parts(self) -> tuple[Part | None, Part]:
        """The interior, if there is one, and the rim."""
        model, ndim = self._model, self._model.grid.ndim
        if not self._seams:
            interior, rim = model.interior_and_rim()

            def within(parts: Any, boxes: Boxes) -> Boxes:
                return np.concatenate([boxes[:0], *(clipped(boxes, part) for part in parts)])

            return partial(within, interior) if interior else None, partial(within, rim)
        is_cpu = model.backend.name == "cpu"
        margins, least = (_SEAM_RIM, _ROOMY) if is_cpu else (RIM, np.multiply(RIM, 3))

        def part(number: int, boxes: Boxes) -> Boxes:
            is_roomy = (boxes[:, 1] - boxes[:, 0] >= least[:ndim]).all(axis=1)
            inner, outer = peeled(boxes[is_roomy], margins[:ndim])
            return np.concatenate([boxes[~is_roomy], outer]) if number else inner

        if (is_cpu or model.overlap) and len(part(0, as_boxes(self._boxes, ndim))):
            return partial(part, 0), partial(part, 1)
        return None, lambda boxes: boxes

    def _ghosts(self, turn: int) -> tuple[list[Launch], list[Launch]]:
        state, transport = self._fields.buffers[turn], self._model.transport
        if self._seams:
            return self._seams.bind_ghosts(state, self._terrain, transport)
        return bind_exchange(halo_plan(self._model.subdomain), state, transport)

    def _update(self, turn: int, part: Part, tune: bool, is_rim: bool) -> Stencil:
        fields, terrain, exchanges = self._fields, self._terrain, self._exchanges
        if self._seams and not is_rim:
            terrain = terrain._replace(role=None, faces=fields.faces if terrain.is_walled else None)
            exchanges = exchanges._replace(passed=None)
        stencil = self._stencil(
            flood_step,
            guard=self._model.stepper.guard,
            tune=tune,
            state=fields.buffers[turn],
            next_state=fields.buffers[1 - turn],
            terrain=terrain,
            records=fields.records,
            exchanges=exchanges,
            friction=fields.friction,
            wind=self._plan.weather.wind(self._forcing),
        )
        self.stencils.append((stencil, part))
        return stencil

    def _finish(self, turn: int) -> list[Launch]:
        if not self._seams:
            return []
        fields, stepper = self._fields, self._model.stepper
        finish = self._seams.bind_finish(
            fields.buffers[turn],
            self._terrain,
            stepper,
            self._model.transport,
            next_state=(after := fields.buffers[1 - turn]),
            records=fields.records,
            exchanges=self._exchanges,
            friction=fields.friction,
            **self._setting,
        )
        return [*finish, *self._seams.bind_rate(after, stepper, stepper.guard, **self._setting)]

    def _stencil(self, function: Callable[..., None], **named: Any) -> Stencil:
        model = self._model
        named |= {"clock": model.stepper.clock, **self._setting}
        return model.backend.stencil(function, self._boxes, model.real, **named)

"""A flood under way."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Backend, Cellular, Launch
from distfv.backends.layout import Cells
from distfv.backends.stencil import Stencil
from distfv.grid import Box
from distfv.kernels.shallow_water import Exchanges, flood_step, observe, signal_rate
from distfv.kernels.terrain import Role, Terrain
from distfv.levels import level_of
from distfv.models.checksum import checksum
from distfv.models.probes import Probes
from distfv.models.replay import Phases
from distfv.models.shallow_water.coverage import Coverage
from distfv.models.shallow_water.fields import Fields
from distfv.models.shallow_water.geometry import bind_geometry, geometry_in
from distfv.models.shallow_water.ledger import Ledger
from distfv.models.shallow_water.outputs import QUANTITIES, merge_of
from distfv.models.shallow_water.plan import Plan
from distfv.models.shallow_water.readings import FloodReadings
from distfv.models.shallow_water.sources import bind_feeds
from distfv.models.shallow_water.start import Start
from distfv.models.stepped import SteppedModel
from distfv.models.stepper import STRIDE, Forcing
from distfv.models.views import OnSheet, Seamless, View, pixels_of
from distfv.parallel.exchange import bind_exchange, halo_plan
from distfv.parallel.execution import Execution
from distfv.parallel.patchwork import Patchwork
from distfv.parallel.subdomain import Subdomain


class Simulation(SteppedModel):
    """Takes over the memory of `start`. Its state is depth, then velocity along each axis."""

    readings: FloodReadings

    def __init__(self, start: Start, backend: Backend, execution: Execution | None = None) -> None:
        self.flood = flood = start.flood
        share, self._seams = start.share, start.seams
        subdomain = share.sheet if isinstance(share, Patchwork) else share
        assert isinstance(subdomain, Subdomain)
        super().__init__(subdomain, flood.real, backend, execution, flood.courant)
        self.share, self.grid = share, flood.grid
        if isinstance(share, Patchwork):
            self.overlap = False
            self.native = replace(super().view(subdomain.grid.box), mesh=share.mesh)
        self.cells, self.maps = start.cells, [QUANTITIES[name] for name in flood.maxima]
        self.map_attributes = {"wet_depth": flood.wet_depth}
        world, stepper, plan = self.subdomain.world, self.stepper, Plan(start)
        self._weather = weather = plan.weather
        with world.together():
            series = [*weather.open(backend, plan.sides.extend), *plan.series]
            forcing = Forcing(
                backend, stepper, series, plan.rivers.amounts + plan.structures.amounts
            )
            self._geometry = bind_geometry(flood, share, backend)
            self.fields = fields = Fields(start, backend, weather.streams.get("uplift"))
            self.buffers, self.readings = (
                fields.buffers,
                FloodReadings(start, plan, fields, stepper),
            )
        rain = weather.streams.get("rain")
        self.ledger = Ledger(
            start, plan.edges, fields, self._geometry, stepper, plan.discharges, rain
        )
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
            fields.role,
        )
        with world.together():
            self._plan_steps(start, plan, forcing)
        self._observe(records=fields.records)

    def _plan_steps(self, start: Start, plan: Plan, forcing: Forcing) -> None:
        flood, fields, stepper, readings = self.flood, self.fields, self.stepper, self.readings
        share, seams = self.share, self._seams
        # From rest, water on the steepest slope crosses a cell in about this time.
        fall = min(flood.grid.refined(share.finest).least_lengths) / flood.gravity
        first_step = math.sqrt(fall / start.steepest) if start.steepest else math.inf
        tick = stepper.bind_tick(plan.limits, first_step, flood.shortest_step(share.finest))
        probes = Probes([*plan.rivers.probed, *plan.structures.probed], share, self.backend)
        sharing, entries = plan.rivers.bind(forcing, probes)
        moving, ends = plan.structures.bind(readings.strands, stepper, forcing, probes)
        feeds = [*plan.sources.feeds(forcing), *entries, *ends]
        feed = bind_feeds(feeds, share, fields.inflow, forcing)
        sides = plan.sides.bind(
            fields.buffers, stepper, forcing, plan.rivers, plan.weather.lowering(forcing)
        )
        books = [self.ledger.book, *plan.sections.bind(readings.faces, fields, stepper)]
        interior, rim = ([], [share.layout.box]) if seams else self._interior_and_rim()
        stencils: list[tuple[Stencil, Sequence[Box]]] = []
        exchanges = Exchanges(
            plan.weather.forced("rain", forcing),
            fields.inflow,
            bool(flood.structures),
            fields.soil,
            fields.remainder,
            fields.crossed,
            fields.passed,
        )
        physics = {"records": fields.records, "exchanges": exchanges, "friction": fields.friction}
        setting: dict[str, Any] = {"geometry": self._geometry, "gravity": flood.gravity}

        def update(turn: int, part: Sequence[Box]) -> list[Stencil]:
            if not part:
                return []
            stencil = self._stencil(
                flood_step,
                guard=stepper.guard,
                tune=self._execution.tune,
                state=fields.buffers[turn],
                next_state=fields.buffers[1 - turn],
                wind=plan.weather.wind(forcing),
                **physics,
            )
            stencils.append((stencil, part))
            return [stencil]

        def step(turn: int) -> Phases:
            state, after, finish = fields.buffers[turn], fields.buffers[1 - turn], []
            if seams:
                send, receive = seams.bind_ghosts(state, self._terrain, self.transport)
                finish = seams.bind_finish(
                    state,
                    self._terrain,
                    stepper,
                    self.transport,
                    next_state=after,
                    **physics,
                    **setting,
                )
                finish += seams.bind_rate(after, stepper, True, **setting)
            else:
                send, receive = bind_exchange(halo_plan(self.subdomain), state, self.transport)
            return [
                ("probes", probes.bind(fields.buffers[turn], self.transport)),
                ("send", send),
                ("clock", [tick, forcing.evaluate, *sharing, *moving, feed]),
                ("update", update(turn, interior)),
                ("receive", receive),
                ("sides", sides[turn]),
                ("update", update(turn, rim)),
                ("seams", finish),
                ("records", [*books, *readings.launches(1 - turn)]),
                ("reduction", [self._agree_on_rate]),
            ]

        self.replay = self._replay([step(0), step(1)])
        stencils += [(stencil, [share.layout.box]) for stencil in self.ledger.stencils]
        springs = np.hstack([np.zeros((flood.grid.ndim, 0), np.int64), *(x.cells for x in feeds)])
        self.coverage = Coverage(
            start,
            plan.weather.heaviest,
            springs,
            fields.records.peaks,
            stencils,
            self._execution.skip_dry,
        )

    @property
    def computed(self) -> int:
        return self.coverage.cells

    def accounts(self) -> dict[str, float]:
        volume = self.ledger.balance()[0]
        return {**asdict(volume), "error": volume.error}

    def summary(self) -> dict[str, Any]:
        about = {"cells_with_data": self.cells, "volume": self.accounts()}
        if isinstance(self.share, Patchwork):
            census = self.share.mesh.census().items()
            about["mesh"] = [{"level": k, "blocks": n, "cells": cells} for k, (n, cells) in census]
        return about

    def description(self) -> str:
        return str(self.share.mesh) if isinstance(self.share, Patchwork) else ""

    def progress(self) -> str:
        volume, wet = self.ledger.balance()
        return f"wet {wet / self.cells:.0%}  volume error {volume.error:.0e}"

    def evolving(self) -> Mapping[str, Cellular]:
        fields, share = self.fields.evolving(self.state), self.share
        if isinstance(share, Patchwork):
            return {name: OnSheet(field, share) for name, field in fields.items()}
        return fields

    def checksum(self) -> str:
        return checksum(self.evolving()["state"], self.subdomain)

    @property
    def notes(self) -> dict[str, Any]:
        frames = {name: stream.interval for name, stream in self._weather.streams.items()}
        return {"ledger": self.ledger.carried, "frames": frames}

    def resume(self, notes: Mapping[str, Any]) -> None:
        self.ledger.carried = dict(notes["ledger"])
        with self.subdomain.world.together():
            for name, stream in self._weather.streams.items():
                stream.load(notes["frames"][name])
        self._observe(records=None)

    def _observe(self, records: Any) -> None:
        with self.subdomain.world.together():
            launches: list[Launch] = [self._stencil(observe, state=self.state, records=records)]
            if self._seams:
                setting = {"geometry": self._geometry, "gravity": self.flood.gravity}
                launches += self._seams.bind_rate(self.state, self.stepper, False, **setting)
        self._take_stock(lambda: [launch() for launch in launches])
        self.advance(self.time)  # no step, but the gauges are read

    def advance(self, stop: float, pause: float = math.inf, most: int = STRIDE) -> None:
        if stop > self.time >= self._weather.until:
            self._load_frames()
        stop = min(stop, self._weather.until)
        self.stepper.advance(stop, pause, most, partial(self._take_steps, stop))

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

    def view(self, box: Box, level: int | None = None) -> View:
        if not isinstance(share := self.share, Patchwork):
            return super().view(box)
        merge = partial(merge_of, wet_depth=self.flood.wet_depth)
        return Seamless(share, pixels_of(share.mesh, box, level), self._values, merge).view

    def read(self, name: str, box: Box) -> NDArray[Any]:
        if not isinstance(self.share, Patchwork):
            return self._values(name, box)
        places, is_real = self.share.on_sheet(box)
        return np.where(is_real, self._values(name, places), np.nan)

    def _values(self, name: str, where: Box | Cells) -> NDArray[Any]:
        if name != "refinement":
            return self.fields.read(self.state, self.time, name, where)
        assert not isinstance(where, Box)
        first = where.reshape(len(where), -1)[:, 0]  # places come block by block
        levels = level_of(self.share.cells(first)[-1]).reshape(-1, *[1] * self.grid.ndim)
        return np.where(np.isnan(self._values("depth", where)), np.nan, levels)

    def _signal_rates(self, box: Box) -> NDArray[Any]:
        state = [self.state.cells(box, row) for row in range(self.state.shape[0])]
        first = self.share.cells(np.array([self.share.layout.index(box.lo)]))[:, 0]
        geometry = geometry_in(self.grid, box.moved((first - box.lo).tolist()))
        is_cut = self.fields.role is not None and self.fields.role.cells(box) == Role.CUT
        return np.asarray(signal_rate(state, geometry, self.flood.gravity) * (1 + is_cut))

    def _describe(self, cell: Box) -> str:
        depth, speed = (self._values(name, cell).item() for name in ("depth", "speed"))
        return f"the depth is {depth:.4g} m and the speed {speed:.4g} m/s"

    def _stencil(self, function: Callable[..., None], **named: Any) -> Stencil:
        return self.backend.stencil(
            function,
            [place for _, place in self.share.patches],
            self.flood.real,
            clock=self.stepper.clock,
            geometry=self._geometry,
            gravity=self.flood.gravity,
            terrain=self._terrain,
            **named,
        )

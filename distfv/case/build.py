"""From a case file to the description of its flood."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from distfv.case import schema
from distfv.case.grids import build_grid
from distfv.case.load import load_case
from distfv.case.maps import about, build_map
from distfv.case.series import Timeline
from distfv.errors import InputError
from distfv.grid import SIDES
from distfv.models.inputs import Map
from distfv.models.shallow_water.problem import REALS, Boundary, Flood, Inflow

_MM_PER_HOUR = 1e-3 / 3600


@dataclass(frozen=True)
class Job:
    """A case, and what has been built from it."""

    case: schema.Case
    #: What the case's paths are relative to.
    folder: Path
    flood: Flood
    timeline: Timeline


def read_job(path: Path, overrides: Sequence[str] = ()) -> Job:
    case = load_case(path, overrides)
    with about(str(path)):
        return build_job(case, path.parent)


def build_job(case: schema.Case, folder: Path) -> Job:
    """Paths in the case are relative to `folder`."""
    grid = build_grid(case, folder)
    sides = {name: case.boundary.side(name) for pair in SIDES[: grid.ndim] for name in pair}
    if grid.ndim == 1:
        across = {"boundary.south": case.boundary.south, "boundary.north": case.boundary.north}
        for key, value in {**across, "initial.v": case.initial.v}.items():
            if value is not None:
                raise InputError(f"{key}: a 1-D grid has no y axis")

    levels = {name: f"boundary.{name}.level" for name, side in sides.items() if side.level}
    given = {levels[name]: side.level for name, side in sides.items() if side.level}
    given |= {f"inflow[{k}].discharge": inflow.discharge for k, inflow in enumerate(case.inflow)}
    given |= {"rain.rate": case.rain.rate} if case.rain else {}
    timeline = Timeline(given, case.time, folder)

    def map_of(key: str, layers: schema.Map | None, is_height: bool = False) -> Map:
        return build_map(key, layers or [schema.Layer(value=0)], grid, folder, is_height)

    initial = case.initial
    rain = timeline.series("rain.rate", is_rate=True) if case.rain else None
    flood = Flood(
        grid,
        bed=map_of("terrain.elevation", case.terrain.elevation, is_height=True),
        nodata=case.terrain.nodata,
        manning=map_of("friction.manning", case.friction.manning) if case.friction else None,
        depth=map_of("initial.depth", initial.depth),
        level=map_of("initial.level", initial.level, is_height=True) if initial.level else None,
        velocity=[map_of("initial.u", initial.u), map_of("initial.v", initial.v)][: grid.ndim],
        rain=rain and rain.transformed(_MM_PER_HOUR),
        inflows=[
            Inflow(
                f"inflow[{k}]",
                tuple(inflow.at),
                inflow.radius,
                timeline.series(f"inflow[{k}].discharge", is_rate=True),
            )
            for k, inflow in enumerate(case.inflow)
        ],
        boundaries={
            name: Boundary(side.type, timeline.series(levels[name]) if side.level else None)
            for name, side in sides.items()
        },
        gauges={gauge.name: tuple(gauge.at) for gauge in case.gauge},
        gravity=case.fluid.gravity,
        real=REALS[case.precision],
        courant=case.time.courant,
        min_step=case.time.min_step,
        wet_depth=case.output.wet_depth,
    )
    for key in ("interval", "gauge_interval", "checkpoint_interval"):
        interval = getattr(case.output, key)
        count = case.time.end / interval if interval else 0
        if count > (1e12 if count and interval > flood.shortest_step else 1e6):
            raise InputError(f"output.{key}: {interval:g} s would mean {count:.3g} writes")
    return Job(case, folder, flood, timeline)

"""The check command: everything that a run reads and validates, and no step."""

from collections.abc import Iterator, Sequence

import numpy as np

from distfv.case.build import Job
from distfv.cli.opening import open_job
from distfv.kernels.shallow_water import signal_rate
from distfv.models.schedules import Every
from distfv.models.shallow_water.balance import read_start
from distfv.models.shallow_water.fields import FIELDS
from distfv.models.shallow_water.sources import Sources
from distfv.models.shallow_water.start import Start
from distfv.parallel.world import World


def check_case(world: World, case: str, overrides: Sequence[str]) -> None:
    with open_job(world, case, overrides) as job:
        start = read_start(job.flood, world, job.case.time.end)
    for label, text in [*_grid(job, start), *_water(job, start), *_output(job, start)]:
        print(f"{label:10}{text}")
    print(f"{case} is ready to run")


def _grid(job: Job, start: Start) -> Iterator[tuple[str, str]]:
    flood, grid = job.flood, job.flood.grid
    yield "model", f"{job.case.model}, {job.case.precision} precision"
    yield "grid", str(grid)
    spans = zip("xy", grid.bounds, strict=False)
    yield "extent", ", ".join(f"{axis} = {a:.10g} to {b:.10g}" for axis, (a, b) in spans)
    if grid.crs:
        import pyproj

        yield "CRS", pyproj.CRS(grid.crs).name
    low, high = start.bed_range
    yield "terrain", f"{low:.6g} to {high:.6g} m, steepest slope {start.steepest:.3g}"
    holes = grid.box.size - start.cells
    share = f"{holes:,} no-data cells ({holes / grid.box.size:.1%}), as {flood.nodata}"
    yield "holes", share if holes else "none"
    yield "friction", "none" if start.manning is None else "Manning"
    yield "sides", ", ".join(f"{name} {side.type}" for name, side in flood.boundaries.items())


def _water(job: Job, start: Start) -> Iterator[tuple[str, str]]:
    flood, subdomain, end = job.flood, start.subdomain, job.case.time.end
    wet, depths, rate = 0, 0.0, 0.0
    for slab in subdomain.box.slabs():
        h, *velocity = (subdomain.layout.view(row, slab).astype(float) for row in start.state)
        wet, depths = wet + int(np.count_nonzero(h)), depths + h.sum()
        with np.errstate(over="ignore"):
            rate = max(rate, signal_rate(h, velocity, flood.grid.spacing, flood.gravity).max())
    wets, sums, rates = zip(*subdomain.world.everyones((wet, depths, rate)), strict=True)
    water = f"{sum(wets):,} wet cells, {sum(sums) * flood.grid.cell_size:.6g} m3"
    yield (
        "start",
        f"{water}, first step {flood.courant / max(rates):.3g} s" if max(rates) else "dry",
    )
    date = f" from {job.timeline.start:%Y-%m-%d %H:%M:%S %Z}" if job.timeline.start else ""
    yield "time", f"0 to {end:g} s{date}"
    sources = Sources(start)
    if flood.rain:
        yield "rain", f"{flood.rain.integral(end) * 1e3:.6g} mm, {sources.rained(end):.6g} m3"
    for inflow, count in zip(flood.inflows, sources.counts, strict=True):
        yield "inflow", f"{inflow.name}: {inflow.discharge.integral(end):.6g} m3 into {count} cells"
    for key in job.timeline.records:
        yield "series", "{} covers {:.10g} to {:.10g} s".format(key, *job.timeline.span(key))


def _output(job: Job, start: Start) -> Iterator[tuple[str, str]]:
    flood, world = job.flood, start.subdomain.world
    for name, cell in start.gauges.items():
        yield "gauge", f"{name}: {flood.grid.describe(cell)}"
    frames = len(Every(job.case.output.interval, job.case.time.end))
    fields = sum(1 if quantity.static else frames for quantity in FIELDS)
    size = fields * flood.grid.box.size * np.dtype(flood.real).itemsize
    yield "output", f"{frames} frames, {size / 1e6:,.1f} MB"
    memory = world.everyones(start.subdomain.layout.size * flood.bytes_per_cell)
    yield (
        "memory",
        f"at most {sum(memory) / 1e6:,.1f} MB of fields, {max(memory) / 1e6:,.1f} MB on one rank",
    )

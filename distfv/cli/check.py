"""The check command: everything that a run reads and validates, and no step."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from distfv.case.build import Job
from distfv.cli.opening import open_job
from distfv.grid import Index
from distfv.kernels.shallow_water import signal_rate
from distfv.mesh import Mesh
from distfv.models.elements import ElementModel
from distfv.models.flow import Flow
from distfv.models.incompressible.start import Start as FlowStart
from distfv.models.inputs import Series
from distfv.models.lattice.problem import LatticeFlow
from distfv.models.lattice.start import Start as LatticeStart
from distfv.models.laws import start as laws
from distfv.models.laws.problem import Problem
from distfv.models.poisson import PoissonModel
from distfv.models.shallow_water.balance import read_start
from distfv.models.shallow_water.geometry import geometry_in
from distfv.models.shallow_water.plan import Plan
from distfv.models.shallow_water.problem import Flood
from distfv.models.shallow_water.start import Start
from distfv.models.views import pixels_of
from distfv.parallel.execution import Execution
from distfv.parallel.patchwork import Patchwork
from distfv.parallel.selection import shared_backend
from distfv.parallel.world import World


def check_case(world: World, case: str, overrides: Sequence[str]) -> None:
    with open_job(world, case, overrides) as job:
        lines, gauges, memory = _inspect(job, world)
        lines = [*_grid(job), *lines, *_gauges(job, gauges), _memory(world.everyones(memory))]
    for label, text in lines:
        print(f"{label:10}{text}")
    print(f"{case} is ready to run")


def _inspect(job: Job, world: World) -> tuple[list[tuple[str, str]], Mapping[str, Index], int]:
    """Lines on the model, its gauges' cells, and this rank's bytes."""
    problem = job.problem
    if isinstance(problem, Flood):
        start = read_start(problem, world, job.case.time.end)
        mesh = start.share.mesh if isinstance(start.share, Patchwork) else None
        lines = [*(_levels(start, mesh) if mesh else ()), *_ground(start), *_water(job, start)]
        lines += [*_forcing(job, start, Plan(start)), *_output(job, mesh)]
        return lines, start.gauges, start.share.layout.size * problem.bytes_per_cell
    lines, gauges, memory = _inspect_plain(job, world)
    return [*lines, *_output(job, None)], gauges, memory


def _inspect_plain(
    job: Job, world: World
) -> tuple[list[tuple[str, str]], Mapping[str, Index], int]:
    problem = job.problem
    assert not isinstance(problem, Flood)
    if isinstance(problem, Flow):
        flow = FlowStart(problem, world)
        return [*_flow(problem, flow.cells)], flow.gauges, flow.memory
    if isinstance(problem, Problem):
        gas, names = laws.Start(problem, world), problem.grid.sides
        kinds = {k: x if isinstance(x := problem.side(k), str) else "inflow" for k in names}
        lines = [("scheme", str(gas.scheme)), _sides(kinds)]
        return lines, gas.gauges, gas.subdomain.layout.size * problem.bytes_per_cell
    cpu = shared_backend(world, "cpu", problem.real)
    if isinstance(problem, LatticeFlow):
        lattice = LatticeStart(problem, world, cpu, Execution())
        units = ("lattice", f"{problem.lattice.name}, {lattice.units}")
        return [*_flow(problem.flow, lattice.cells), units], lattice.gauges, lattice.memory
    if problem.elements:
        elements = ElementModel(problem, world, cpu, Execution())
        return [*elements.survey()], {}, elements.system.memory
    model, sides = (
        PoissonModel(problem, world, cpu, Execution()),
        problem.operator.sides(problem.grid),
    )
    kinds = {k: x if isinstance(x, str) else type(x).__name__ for k, x in sides.items()}
    solver = ("solver", f"{problem.settings.method} with {model.system.name}")
    return [_sides(kinds), solver], model.gauge_cells, model.system.memory


def _grid(job: Job) -> Iterator[tuple[str, str]]:
    grid = job.problem.grid
    yield "model", f"{job.case.model}, {job.case.precision} precision"
    if (elements := getattr(job.problem, "elements", None)) and not elements.is_placed:
        return
    yield "grid", str(grid)
    spans = zip(grid.axes, grid.bounds, strict=True)
    yield "extent", ", ".join(f"{axis} = {a:.10g} to {b:.10g}" for axis, (a, b) in spans)
    if grid.crs:
        import pyproj

        yield "CRS", pyproj.CRS(grid.crs).name


def _levels(start: Start, mesh: Mesh) -> Iterator[tuple[str, str]]:
    yield "mesh", f"{start.share.total:,} cells in {len(mesh):,} blocks of {mesh.size} a side"
    for one in start.census():
        size = " x ".join(f"{x:.6g}" for x in one["spacing"])
        cells = f"{one['cells']:,} cells of {size} in {one['blocks']:,} blocks"
        yield f"level {one['level']}", f"{cells}, {one['bytes'] / 1e6:,.1f} MB"


def _ground(start: Start) -> Iterator[tuple[str, str]]:
    flood, grid, (low, high) = start.flood, start.flood.grid, start.bed_range
    yield "terrain", f"{low:.6g} to {high:.6g} m, steepest slope {start.steepest:.3g}"
    holes = start.share.total - start.cells
    share = f"{holes:,} no-data cells ({holes / start.share.total:.1%}), as {flood.nodata}"
    gaps = ", besides the blocks that are left out" * start.share.has_gaps
    yield "holes", share + gaps if start.has_nodata else "none"
    is_rough = flood.friction and start.roughness is not None
    yield "friction", flood.friction.law.__name__ if flood.friction and is_rough else "none"
    if flood.soil:
        yield "soil", ", ".join(one.name for one in flood.soil.maps)
    if flood.coriolis:
        yield "rotation", "by latitude" if grid.radius else f"f = {flood.coriolis:.4g} /s"
    sides = {name: " and ".join(x.type for x in flood.segments(name)) for name in flood.boundaries}
    yield _sides(sides)


def _water(job: Job, start: Start) -> Iterator[tuple[str, str]]:
    flood, share, end = start.flood, start.share, job.case.time.end
    wet, depths, rate = 0, 0.0, 0.0
    for slab, place in share.slabs():
        if not (h := share.layout.view(start.state[0], place)).any():
            continue
        state = [share.layout.view(row, place).astype(float) for row in start.state]
        wet += int(np.count_nonzero(h))
        depths += (state[0] * flood.grid.areas(slab.ranges()[-1])).sum()
        with np.errstate(over="ignore"):
            rate = max(rate, signal_rate(state, geometry_in(flood.grid, slab), flood.gravity).max())
    wets, sums, rates = zip(*share.world.everyones((wet, depths, rate)), strict=True)
    water = f"{sum(wets):,} wet cells, {sum(sums) * flood.grid.cell_size:.6g} m3"
    yield (
        "start",
        f"{water}, first step {flood.courant / max(rates):.3g} s" if max(rates) else "dry",
    )
    date = f" from {job.timeline.start:%Y-%m-%d %H:%M:%S %Z}" if job.timeline.start else ""
    yield "time", f"0 to {end:g} s{date}"


def _forcing(job: Job, start: Start, plan: Plan) -> Iterator[tuple[str, str]]:
    flood, end = start.flood, job.case.time.end
    if rain := plan.weather.heaviest:
        depth, peak = rain.integral(end), rain.values.max() * 3.6e6
        if isinstance(flood.rain, Series):
            yield (
                "rain",
                f"{depth * 1e3:.6g} mm, {depth * start.area:.6g} m3, up to {peak:.4g} mm/h",
            )
        else:
            yield (
                "rain",
                f"maps of up to {peak:.4g} mm/h, and at most {depth * 1e3:.6g} mm anywhere",
            )
    for inflow, count in zip(flood.inflows, plan.sources.counts, strict=True):
        yield "inflow", f"{inflow.name}: {inflow.discharge.integral(end):.6g} m3 into {count} cells"
    for segment in plan.segments:
        if discharge := segment.boundary.discharge:
            yield "inflow", f"{segment.boundary.name}: {discharge.integral(end):.6g} m3"
    for k, structure in enumerate(flood.structures):
        yield structure.type, f"{structure.name}: {np.sum(plan.structures.owners == k)} cells wide"
    for k, name in enumerate(flood.sections):
        yield "section", f"{name}: {np.sum(plan.sections.owners == k)} faces"
    for key, span in job.timeline.spans.items():
        yield "series", "{} covers {:.10g} to {:.10g} s".format(key, *span)


def _sides(kinds: Mapping[str, str]) -> tuple[str, str]:
    return "sides", ", ".join(f"{name} {kind}" for name, kind in kinds.items())


def _flow(flow: Flow, cells: int) -> Iterator[tuple[str, str]]:
    yield _sides({name: side.type for name, side in flow.sides.items()})
    if flow.bodies:
        names, share = ", ".join(x.name for x in flow.bodies), cells / flow.grid.box.size
        yield "bodies", f"{names}; {share:.1%} of the cells hold fluid"


def _output(job: Job, mesh: Mesh | None) -> Iterator[tuple[str, str]]:
    for framing in job.recording.framings:
        frames = len(framing.regular) + len(framing.times)
        fields = sum(1 if quantity.static else frames for quantity in framing.quantities)
        box = pixels_of(mesh, framing.box, framing.level) if mesh else framing.box
        cells = box.size + (
            len(mesh) * mesh.size**mesh.grid.ndim if mesh and not framing.name else 0
        )
        size = fields * cells * np.dtype(job.problem.real).itemsize
        name, level = (
            f"{framing.name}: " * bool(framing.name),
            f" on level {box.level}" * bool(mesh),
        )
        yield "output", f"{name}{frames} frames{level}, {size / 1e6:,.1f} MB"


def _gauges(job: Job, gauges: Mapping[str, Index]) -> Iterator[tuple[str, str]]:
    for name, cell in gauges.items():
        yield "gauge", f"{name}: {job.problem.grid.describe(cell)}"


def _memory(needs: Sequence[int]) -> tuple[str, str]:
    most = f"{max(needs) / 1e6:,.1f} MB on one rank"
    return "memory", f"at most {sum(needs) / 1e6:,.1f} MB of fields, {most}"

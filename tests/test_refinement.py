"""What a flood keeps where its grid changes level, with the default settings."""

from dataclasses import replace

import numpy as np
import pytest

from distfv.errors import SimulationError
from distfv.examples.synthetic import refined, refined_course, refined_sea
from distfv.grid import Box, Grid
from distfv.levels import lowered
from distfv.mesh import Mesh
from distfv.models.shallow_water import parts
from distfv.models.shallow_water.problem import Structure
from tests.floods import (
    G,
    discharge,
    flood,
    grid_of,
    level,
    random_mesh,
    read,
    simulate,
    volume,
)

#: Three levels on 50 x 43 cells: in the middle, and in a corner where the blocks are cut short.
BOXES = (2, [(18, 22), (17, 25)]), (2, [(49, 50), (0, 1)])


def rough(height, seed=0):
    """On the scale of the base cells, and of the finest."""
    rng = np.random.default_rng(seed)
    return height * (
        0.65 * np.kron(rng.random((43, 50)), np.ones((4, 4))) + 0.35 * rng.random((172, 200))
    )


def on_level(simulation, name, level):
    view = simulation.view(simulation.grid.box, level)
    return view.reader(name)(view.box)


@pytest.mark.parametrize("seed", range(20))
def test_blocks_tile_the_grid_and_touch_only_the_next_level(seed):
    rng = np.random.default_rng(seed)
    grid = grid_of(rng.integers(1, 70, size=1 + bool(seed % 4)).tolist())
    periodic = tuple((rng.random(grid.ndim) < 0.5).tolist())
    mesh = Mesh.refining(grid, periodic, 8, lambda x: (rng.random(len(x)) < 0.2) & (x.levels < 3))
    levels, count = np.zeros((2, *grid.refined(mesh.finest).box.shape), int)
    for k in range(len(mesh)):
        box = mesh.box(k, k)
        window = box.refined(mesh.finest - box.level).lowered.within(
            Box((0,) * grid.ndim, levels.shape[::-1])
        )
        levels[window], count[window] = box.level, count[window] + 1
    assert (count == 1).all()
    for axis, is_periodic in enumerate(periodic[::-1]):
        levels = np.pad(
            levels,
            [(0, int(a == axis)) for a in range(grid.ndim)],
            "wrap" if is_periodic else "edge",
        )
    near = np.lib.stride_tricks.sliding_window_view(levels, (2,) * grid.ndim)
    assert np.ptp(near, axis=tuple(range(-grid.ndim, 0))).max() <= 1
    for axis, end in np.ndindex(grid.ndim, 2):
        plain, depths = lowered(mesh.along(axis, end))
        assert (0.5**depths).sum() == (grid.cells[1 - axis] if grid.ndim == 2 else 0.5 ** depths[0])
        assert (np.diff((plain[-1 - axis] + 0.5) / 2**depths) > 0).all()


@pytest.mark.parametrize("sides", ["wall", "open", "periodic", "level"])
def test_still_water_stays_still_where_the_shore_crosses_levels(sides):
    side = level(3001.3) if sides == "level" else sides
    problem = flood(grid_of((50, 43)), side, bed=3000 + rough(2.3), level=3001.3)
    lake = simulate(refined(problem, *BOXES), 30)
    assert [one["level"] for one in lake.census] == [0, 1, 2]
    assert 0.3 < (read(lake, "depth") == 0).mean() < 0.5
    assert discharge(lake).max() < 1e-10


@pytest.mark.parametrize(
    ("height", "size", "end"), [(1.2, 1, 150), (2.3, 1, 150), (4200, 1000, 3000)]
)
def test_ripples_do_not_grow(height, size, end):
    """The last is an ocean with islands."""
    bed, ripples = rough(height, 1) - min(height, 1.3 if size == 1 else 3000), rough(1e-9, 2)
    problem = flood(grid_of((50, 43), size), "periodic", bed=bed, level=ripples)
    lake = simulate(refined(problem, *((k, size * np.array(box)) for k, box in BOXES)), end / 10)
    early = discharge(lake).max()
    lake.run(end)
    assert discharge(lake).max() < early < 1e-8 * np.sqrt(size)


@pytest.mark.parametrize("seed", range(12))
def test_random_closed_floods_keep_volume_and_never_go_negative(seed):
    simulation, plain = (simulate(random_mesh(seed), skip_dry=x) for x in (True, False))
    for time in np.linspace(0.05, 3, 12):
        simulation.run(time)
        plain.run(time)
        assert np.nanmin(read(simulation, "depth")) >= 0
    books, finest = volume(simulation), simulation.grid.refined(simulation.share.finest)
    held = np.nansum(read(simulation, "depth")) * finest.cell_size
    assert held == pytest.approx(books.initial + books.rain, rel=1e-12, abs=0)
    assert books.error < 1e-12
    assert simulation.checksum() == plain.checksum()


@pytest.mark.parametrize("depth", [1, 1000])
@pytest.mark.parametrize("fine", [(0, 128), (128, 256)], ids=["to coarse", "to fine"])
def test_a_wave_passes_two_changes_of_level(depth, fine):
    height, speed = 1e-4 * depth, np.sqrt(G * depth)

    def wave(x, y):
        return height * np.exp(-(((x - 80) / 8) ** 2)) + 0 * y

    problem = flood(
        grid_of((256, 3)),
        "periodic",
        bed=lambda x, y: 1e-9 * np.sin(x + y) - depth,
        level=wave,
        velocity=[lambda x, y: wave(x, y) * speed / depth, 0],
    )
    after = simulate(refined(problem, (2, [fine, (0, 3)])), 100 / speed)
    surface, carried = read(after, "level"), read(after, "u") * depth / speed
    assert abs(surface - carried).max() / 2 < 0.01 * height
    assert surface.max() > 0.9 * height


def test_a_smooth_flow_is_of_second_order_even_at_the_seams():
    def smooth(cells):
        return flood(
            Grid(((0, 2 * np.pi),) * 2, (cells, cells)),
            "periodic",
            bed=lambda x, y: 0.1 * np.sin(x) * np.cos(y),
            level=lambda x, y: 1 + 0.05 * np.cos(x + 1) * np.sin(y),
            velocity=[0.3, 0.2],
        )

    exact, errors = read(simulate(smooth(384), 0.6), "depth"), []
    for n in (32, 64):
        found = simulate(
            refined(smooth(n), (1, [(np.pi / 2, np.pi), (np.pi / 2, 1.5 * np.pi)])), 0.6
        )
        errors.append(
            abs(on_level(found, "depth", 0) - exact.reshape(n, -1, n, 384 // n).mean((1, 3)))
        )
    assert np.log2(errors[0].mean() / errors[1].mean()) > 1.9
    assert np.log2(errors[0].max() / errors[1].max()) > 1.8


@pytest.mark.parametrize("slope", [0.01, 1])
def test_rain_runs_down_a_plane_through_the_seams(slope):
    problem = flood(
        grid_of((48, 24), 5),
        east="open",
        bed=lambda x, y: -slope * x + 0 * y,
        manning=0.03,
        rain=50,
    )
    hill = simulate(refined(problem, (2, [(100, 110), (0, 10)])), 1500)
    x = problem.grid.centres(problem.grid.box)[0]
    kinematic = (50e-3 / 3600 * x * 0.03 / np.sqrt(slope)) ** 0.6
    assert abs(on_level(hill, "depth", 0) / kinematic - 1)[:, 6:-2].max() < 0.05


@pytest.mark.parametrize("make", [refined_course, refined_sea])
def test_refining_everywhere_is_the_uniform_fine_grid(make):
    problem = replace(make("float64"), rain=None)
    everywhere = simulate(refined(problem, (1, problem.grid.bounds)), 5)

    def on_fine(item):
        """The same maps, asked for by the cells of level 1."""
        if hasattr(item, "frame"):
            return replace(item, frame=lambda k: on_fine(item.frame(k)))
        if callable(getattr(item, "source", None)):
            return replace(item, source=lambda box: item.source(box.shifted(-1, 1 << 40)))
        if hasattr(item, "__dataclass_fields__") and not hasattr(item, "times"):
            return replace(
                item, **{k: on_fine(getattr(item, k)) for k in item.__dataclass_fields__}
            )
        return type(item)(map(on_fine, item)) if isinstance(item, list | tuple) else item

    uniform = simulate(on_fine(replace(problem, refinement=None, grid=problem.grid.refined(1))), 5)
    assert everywhere.steps == uniform.steps
    for name in ("depth", "u", "v", *problem.maxima):
        np.testing.assert_allclose(
            read(everywhere, name), read(uniform, name), 1e-9, 1e-9, err_msg=name
        )
    np.testing.assert_allclose(everywhere.readings.flows([5]), uniform.readings.flows([5]), 1e-9)


def test_every_feature_keeps_the_ledger_and_its_bits_on_opencl(opencl):
    problem = refined_course("float64")
    cpu, gpu = simulate(problem, 10, threads=2), simulate(problem, 10, "opencl")
    books = volume(cpu)
    assert cpu.share.lagging
    assert min(books.rain, books.inflow, books.outflow, books.infiltration) > 0
    assert books.error < 1e-12
    assert (gpu.checksum(), volume(gpu)) == (cpu.checksum(), books)
    for name in problem.maxima:
        np.testing.assert_array_equal(read(gpu, name), read(cpu, name))


def test_the_sea_keeps_its_ledger_in_single_precision():
    assert volume(simulate(refined_sea("float32"), 10)).error < 1e-6


def test_the_kernel_that_knows_of_no_seams_changes_no_bit(monkeypatch):
    problem = refined_course("float64")
    rim_only = simulate(problem, 6)
    monkeypatch.setattr(parts, "_WORTHWHILE", 0)
    monkeypatch.setattr(parts, "_INTERIOR_COST", 0)
    split = simulate(problem, 6)
    assert len(split.coverage._stencils) == len(rim_only.coverage._stencils) + 4
    assert (split.checksum(), volume(split)) == (rim_only.checksum(), volume(rim_only))


def test_dry_blocks_are_skipped_without_changing_a_bit():
    problem = flood(grid_of((256, 128)), depth=lambda x, y: 3.0 * (np.hypot(x - 120, y - 60) < 5))
    problem = refined(problem, (2, [(128, 136), (50, 70)]))
    whole, skipping = (simulate(problem, 3, skip_dry=x) for x in (False, True))
    assert skipping.coverage.cells < 0.6 * whole.coverage.cells
    assert whole.checksum() == skipping.checksum()


def test_sections_across_levels_account_for_the_water_behind_them():
    ring = [(10.0, 10.0), (20.0, 10.0), (20.0, 16.0), (32.0, 16.0), (32.0, 24.0), (10.0, 24.0)]
    problem = flood(
        grid_of((50, 43)),
        bed=rough(0.5),
        level=lambda x, y: 1 + np.sin(x / 5 + y / 9),
        sections={"ring": [*ring, ring[0]], "side": [(50.0, 43.0), (50.0, 0.0)]},
    )
    lake = simulate(refined(problem, *BOXES))
    x, y = lake.grid.refined(2).centres(lake.grid.refined(2).box)
    inside = (x > 10) & (y < 24) & ((x < 20) & (y > 10) | (x < 32) & (y > 16))
    beyond = x > np.where(read(lake, "refinement") > 0, 49.5, 49)
    before = read(lake, "depth")
    lake.run(4)
    left = [(before - read(lake, "depth"))[mask].sum() / 16 for mask in (inside, beyond)]
    assert np.abs(left).min() > 1
    np.testing.assert_allclose(lake.readings.flows([4])[0, :, 1], left, 1e-11)


@pytest.mark.parametrize("finest", [1, 3])
def test_a_pump_in_a_cut_corner_cell_never_overdraws_it(finest):
    pump = Structure(
        "pump", "pump", ((15.5, 15.5), (40.0, 40.0)), sills=(-9, -9), discharge=level(99).level
    )
    problem = flood(
        grid_of((96, 96)), depth=lambda x, y: 0.5 * (x < 16) * (y < 16), structures=[pump]
    )
    boxes = (1, [(16, 24), (0, 24)]), (1, [(0, 24), (16, 24)]), (finest, [(70, 70.1)] * 2)
    pond = simulate(refined(problem, *boxes))
    assert pond.share.lagging == (finest > 1)
    for _ in range(40):
        pond.advance(9, most=finest)
        assert read(pond, "depth").min() >= 0
    assert volume(pond).error < 1e-13


def spot(problem, may_lag=True):
    """Refined four times at (20, 20), which lets two levels take about four steps in one."""
    problem = refined(problem, (4, [(20.1, 20.2)] * 2))
    return replace(problem, refinement=replace(problem.refinement, may_lag=may_lag))


@pytest.mark.parametrize("outside", [0, 1], ids=["dry", "wet"])
def test_long_steps_are_conservative_and_no_less_accurate(outside):
    problem = flood(
        grid_of((72, 64)),
        depth=lambda x, y: outside + 2.0 * (np.floor(x) + np.floor(y) // 3 < 12),
    )
    exact = on_level(simulate(refined(problem, (2, problem.grid.bounds)), 4), "depth", 0)
    lagging, plain = (simulate(spot(problem, x), 4) for x in (True, False))
    assert (lagging.share.lagging, plain.share.lagging) == (2, 0)
    errors = [abs(on_level(x, "depth", 0) - exact).mean() for x in (lagging, plain)]
    assert errors[0] < errors[1] < 0.05 * exact.mean()
    assert lagging.steps < 1.02 * plain.steps
    assert volume(lagging).error < 1e-14


def test_long_steps_keep_a_rough_lake_still_and_damp_its_ripples():
    bed = np.kron(np.random.default_rng(0).random((128, 128)) * 1.8 - 1.3, np.ones((8, 8)))
    still = simulate(spot(flood(grid_of((64, 64)), "periodic", bed=bed, level=0)), 3)
    assert still.share.lagging
    assert discharge(still).max() < 1e-10
    lake = simulate(spot(flood(still.grid, "periodic", bed=bed, level=1e-9 * bed)), 3)
    early = discharge(lake).max()
    lake.run(30)
    assert discharge(lake).max() < early


def test_long_steps_do_not_depend_on_batches_and_are_read_smoothly():
    problem = spot(flood(grid_of((64, 64)), depth=1, rain=3600, gauges={"coarse": (50, 50)}))
    whole, paused = simulate(problem, 2), simulate(problem)
    while paused.time < 2:
        began = paused.time
        paused.advance(2, pause=began + 0.01)
        times = np.linspace(began, paused.time, 7)
        np.testing.assert_allclose(paused.readings.gauges(times)[:, 0, 0], 1 + times / 1e3, 1e-12)
    assert paused.checksum() == whole.checksum()
    paused.advance(9, most=3)
    assert paused.steps == whole.steps + 3
    assert volume(paused).error < 1e-14


def test_a_failure_names_its_cell_and_level():
    lake = simulate(refined(flood(grid_of((50, 43)), depth=1), *BOXES), 0.1)
    lake.state.set([np.nan], lake.share.owned([lake.share.locate((20, 20))])[1][0])
    with pytest.raises(SimulationError, match=r"not finite.*cell \([78]\d, [78]\d\) of level 2"):
        lake.run(1)

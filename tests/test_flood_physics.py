"""Friction, soil, weather, rotation, the sphere and a moving bed, against exact solutions."""

import numpy as np
import pytest

from distfv.grid import Grid
from distfv.kernels import friction
from distfv.kernels.infiltration import GreenAmpt, Losses
from distfv.maps import Map
from distfv.models.inputs import ChangingMap, Series
from distfv.models.shallow_water.earthquakes import Fault, Movement, moving_bed
from distfv.models.shallow_water.problem import Air, Roughness, Soil
from tests.floods import (
    MM_PER_HOUR,
    G,
    as_map,
    discharge,
    flood,
    grid_of,
    level,
    read,
    simulate,
    volume,
)

R = 6371e3


def soil(model, *values):
    return Soil(model, [Map("soil", float(x)) for x in values])


@pytest.mark.parametrize(
    ("law", "roughness", "drag"),
    [
        (friction.manning, 0.03, G * 0.03**2 / 2 ** (1 / 3)),
        (friction.quadratic, 0.004, 0.004),
        (friction.roughness_length, 0.01, (2.5 * (np.log(200) - 1 + 1.359 / 200)) ** -2),
        (friction.roughness_length, 1.0, (0.46 * 2) ** -2),
    ],
)
def test_a_current_decays_by_each_law(law, roughness, drag):
    rough, end = Roughness(law, Map("roughness", roughness)), 2 / drag
    simulation = simulate(
        flood(grid_of((4,), 0.02 / drag), "periodic", depth=2, velocity=[1], friction=rough), end
    )
    np.testing.assert_allclose(read(simulation, "u"), 0.5, rtol=2e-3)


def test_initial_and_continuing_loss():
    ground = soil(Losses, 0.01, 5 * MM_PER_HOUR)
    simulation = simulate(flood(grid_of((4,)), soil=ground, rain=20), 1700)
    assert read(simulation, "depth").max() < 1e-12
    simulation.run(7200)
    np.testing.assert_allclose(read(simulation, "infiltration"), 0.01 + 0.005 * 1.5, rtol=1e-3)
    assert volume(simulation).error < 1e-13


def test_green_ampt_under_a_falling_pond():
    k, suction, deficit, first = 3e-6, 0.11, 0.3, 0.2
    problem = flood(grid_of((4,), 20), depth=first, soil=soil(GreenAmpt, k, suction, deficit))
    soaked = read(simulate(problem, 7200), "infiltration")
    a, s = 1 - deficit, (suction + first) * deficit  # dF/dt = K (a + s / F)
    np.testing.assert_allclose((soaked - s / a * np.log1p(a * soaked / s)) / (a * k), 7200, 2e-4)


def test_a_sheet_that_soaks_away_never_speeds_up():
    problem = flood(grid_of((8,)), "periodic", depth=0.01, velocity=[1], soil=soil(Losses, 0, 1e-3))
    simulation = simulate(problem, 12)
    assert (read(simulation, "depth").max(), read(simulation, "max_speed").max()) == (0, 1)
    assert volume(simulation).infiltration == pytest.approx(0.08, rel=1e-13)


@pytest.mark.parametrize("is_gridded", [False, True])
def test_single_precision_keeps_a_day_of_drizzle_and_seepage(is_gridded):
    grid = grid_of((4, 3), 10)
    rain = ChangingMap.steady(as_map(grid, "rain", MM_PER_HOUR)) if is_gridded else 1
    ground = soil(Losses, 0.1, 0.25 * MM_PER_HOUR)
    simulation = simulate(flood(grid, depth=20, rain=rain, soil=ground, real="float32"), 86400)
    np.testing.assert_allclose(read(simulation, "depth"), 20 + 0.024 - 0.106, rtol=0, atol=4e-6)
    books = volume(simulation)
    assert (books.rain, books.infiltration) == pytest.approx((28.8, 127.2), rel=1e-5)
    assert books.error < 1e-7


@pytest.mark.parametrize("drag", [None, 0.002])
def test_wind_tilts_a_lake_and_leaks_nothing(drag):
    t = np.linspace(0, 40000, 50)
    east, north = (Series(t, w * np.sin(np.pi * t / 8e4) ** 2) for w in (12, -16))
    air = Air((east, north), drag)
    simulation = simulate(
        flood(grid_of((20, 16), 100), bed=-5, level=0, air=air, manning=0.03), 60000
    )
    slope_y, slope_x = np.gradient(read(simulation, "level"), 100)
    stress = 1.225 / 1025 * (drag or (0.75 + 0.067 * 20) * 1e-3) * 20 / (G * 5)
    np.testing.assert_allclose(
        [np.median(slope_x), np.median(slope_y)], [12 * stress, -16 * stress], 0.01
    )
    assert volume(simulation).error < 1e-13


def test_the_sea_is_still_under_an_inverted_barometer():
    grid, rough = grid_of((30, 20), 1000), np.random.default_rng(0).random((20, 30))

    def head(x, y):
        return -0.5 * np.exp(-((x - 9e3) ** 2 + (y - 8e3) ** 2) / 5e7)

    air = Air(pressure=ChangingMap.steady(as_map(grid, "head", head)))
    problem = flood(grid, bed=-50 * rough - 1, level=lambda x, y: -head(x, y), air=air)
    assert discharge(simulate(problem, 5000)).max() < 1e-10


@pytest.mark.parametrize("kind", ["level", "wave", "tide"])
@pytest.mark.parametrize(("lifts", "rise"), [(False, 0), (True, 0.2)])
def test_low_pressure_lifts_a_given_level_only_on_request(lifts, rise, kind):
    falling = ChangingMap(np.array([0, 2e4]), lambda k: Map("head", -0.2 * k))
    air = Air(pressure=falling, lifts_sides=lifts)
    problem = flood(
        grid_of((10,), 20), bed=-2, level=0, air=air, west=level(0.0, kind), manning=0.1
    )
    np.testing.assert_allclose(read(simulate(problem, 3e4), "level"), rise, atol=1e-3)


def test_a_current_turns_right_in_an_inertial_circle():
    problem = flood(grid_of((4, 4), 2000), "periodic", depth=10, velocity=[1, 0], coriolis=1e-4)
    simulation = simulate(problem, 2.5 * np.pi / 1e-4)
    np.testing.assert_allclose([read(simulation, x)[0, 0] for x in "uv"], [0, -1], atol=2e-4)


def test_a_zonal_flow_on_the_rotating_sphere_is_steady_to_second_order():
    """Case 2 of Williamson et al. (1992), between walls."""
    speed, spin = 38.6, 7.292e-5

    def error(n):
        grid = Grid(((0.0, 360.0), (-70.0, 70.0)), (n, n), radius=R)

        def depth(x, y):
            return 3000 - (R * spin * speed + speed**2 / 2) * np.sin(np.radians(y)) ** 2 / G + 0 * x

        velocity = [lambda x, y: speed * np.cos(np.radians(y)) + 0 * x, 0]
        problem = flood(
            grid,
            west="periodic",
            east="periodic",
            depth=depth,
            velocity=velocity,
            coriolis=2 * spin,
        )
        simulation = simulate(problem, 86400)
        assert volume(simulation).error < 1e-13
        return abs(read(simulation, "depth") - depth(*grid.centres(grid.box))).mean()

    coarse, fine = error(40), error(80)
    assert fine < 1
    assert coarse / fine > 3.3


def test_a_wave_on_the_sphere_spreads_in_circles_across_the_date_line():
    grid, source = Grid(((150.0, 210.0), (35.0, 72.0)), (300, 296), radius=R), (-178.0, 55.0)
    distance = np.hypot(*grid.offsets(source, grid.centres(grid.box)))
    simulation = simulate(flood(grid, bed=-4000, level=np.exp(-((distance / 1.5e5) ** 2))), 6000)
    found, order = read(simulation, "level").ravel(), distance.ravel().argsort()
    crest = distance.ravel()[found.argmax()]
    assert crest == pytest.approx(6000 * np.sqrt(G * 4000) + 0.54 * 1.5e5 / 2**0.5, rel=0.02)
    rings = found[order][:30000].reshape(-1, 100)
    assert np.ptp(rings, axis=1).max() < 0.06 * found.max()
    area = R**2 * np.radians(60) * np.diff(np.sin(np.radians([35, 72])))[0]
    assert volume(simulation).final == pytest.approx(4000 * area + np.pi * 1.5e5**2, rel=1e-9)


@pytest.mark.parametrize("side", ["wall", "open", level(0.0, "wave")], ids=["wall", "open", "wave"])
def test_a_rough_sea_on_the_sphere_stays_still(side):
    grid = Grid(((10.0, 16.0), (60.0, 64.0)), (30, 20), radius=R)
    bed = 3000 * np.random.default_rng(0).random((20, 30)) - 2200
    assert (
        discharge(simulate(flood(grid, side, bed=bed, level=0, coriolis=1.4e-4), 2e4)).max() < 1e-8
    )


def test_okada_reproduces_his_own_table():
    """Table 2, case 2: x = 2, y = 3, d = 4, dip 70, L = 3, W = 2."""
    dip = np.radians(70)
    for rake, expected in ((0, -2.747e-3), (np.pi / 2, -3.564e-2)):
        fault = Fault(4 - 2 * np.sin(dip), 3, 2, np.pi / 2, dip, rake, 1)
        assert fault.uplift(2 - 1.5, 3 - 2 * np.cos(dip)) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("depth", [0, 500])
def test_a_vertical_fault_is_the_limit_of_steep_ones(depth):
    east, north = np.meshgrid(*[np.arange(-20, 21) * 500.0] * 2)
    found = [
        Fault(depth, 1e4, 5e3, 0, np.radians(dip), 1, 2).uplift(east, north) for dip in (90, 89.999)
    ]
    assert abs(np.array(found)).max() < 1.01
    np.testing.assert_allclose(found[0][east != 0], found[1][east != 0], atol=1e-3)


def test_a_rising_bed_makes_the_wave_of_linear_theory():
    grid, rise, c = grid_of((1000,), 100), 60.0, np.sqrt(G * 1000)

    def hump(x):
        return 0.1 * np.exp(-(((x - 5e4) / 4e3) ** 2))

    uplift = moving_bed([Movement(as_map(grid, "uplift", hump), 20, rise)])
    simulation = simulate(flood(grid, bed=-1000, level=0, uplift=uplift), 250)
    (x,), ages = grid.centres(grid.box), 230 - np.linspace(0.03, rise - 0.03, 1000)[:, None]
    exact = (hump(x - c * ages) + hump(x + c * ages)).mean(axis=0) / 2
    assert abs(read(simulation, "level") - exact).max() < 0.005 * exact.max()
    np.testing.assert_allclose(read(simulation, "bed"), hump(x) - 1000, atol=1e-12)
    assert read(simulation, "max_level").max() < 0.09
    assert volume(simulation).error < 1e-14


@pytest.mark.parametrize("seed", range(5))
def test_movements_add_up_in_any_order_of_reading(seed):
    rng, box = np.random.default_rng(seed), grid_of((3,)).box
    events = [(rng.normal(), *rng.integers(0, 4, 2).astype(float)) for _ in range(6)]
    moving = moving_bed([Movement(Map("uplift", size), time, rise) for size, time, rise in events])
    heights = {k: moving.frame(k)(box)[0] for k in rng.permutation(len(moving.times))}
    series = moving.through([heights[k] for k in sorted(heights)])
    for t in rng.random(20) * 8:
        exact = sum(
            size * np.clip((t - time) / (rise or 1e-99), 0, 1) for size, time, rise in events
        )
        assert series.at(t) == pytest.approx(exact, abs=1e-12)


def test_maps_of_the_whole_run_match_a_step_by_step_account():
    names = ["max_depth_speed", "max_hazard", "wet_duration", "wave_arrival_time"]
    names += ["mean_depth", "mean_speed", "mean_u"]
    bowl = {"bed": lambda x: ((x - 30) / 20) ** 2, "level": lambda x: 1 + (x - 30) / 50}
    simulation = simulate(flood(grid_of((60,)), maxima=names, **bowl))
    simulation.stepper.batch, history = 1, []
    while not history or history[-1][0] < 60:
        history.append((simulation.time, read(simulation, "depth"), read(simulation, "u")))
        simulation.advance(60)
    t, h, u = map(np.array, zip(*history, strict=True))
    hazard = (h * (abs(u) + 0.5) + np.where((h > 0.25) | (abs(u) > 2), 1, 0.5)) * (h > 0.01)
    expected = [(h * abs(u)).max(0), hazard.max(0), np.diff(t) @ (h[:-1] > 0.01)]
    moved = abs(h - h[0]) > 0.01
    expected += [np.where(moved.any(0), t[moved.argmax(0)], np.nan)]
    expected += [np.trapezoid(x, t, axis=0) / 60 for x in (h, abs(u), u)]
    assert ((expected[2] > 1) & (expected[2] < 59)).sum() > 10
    for name, values in zip(names, expected, strict=True):
        np.testing.assert_allclose(read(simulation, name), values, atol=1e-11, err_msg=name)


def test_a_tsunami_keeps_its_energy_over_rough_relief():
    grid = grid_of((900,), 1000)
    depth, (x,) = 4000 + 600 * np.random.default_rng(0).normal(size=900), grid.centres(grid.box)
    simulation = simulate(flood(grid, bed=-depth, level=np.exp(-(((x - 4.5e5) / 1e4) ** 2))))

    def energy():
        return (G * read(simulation, "level") ** 2 + depth * read(simulation, "u") ** 2).sum()

    first = energy()
    simulation.run(1500)
    assert 0.9 * first < energy() < first


def test_a_wave_on_a_shelf_is_passed_and_reflected_as_lamb_found():
    grid = grid_of((2000,), 250)
    hump = {"level": lambda x: 0.1 * np.exp(-(((x - 2e5) / 1.5e4) ** 2))}
    simulation = simulate(
        flood(grid, "open", bed=lambda x: np.where(x < 3e5, -4000, -250), **hump), 1100
    )
    found = read(simulation, "level")
    assert (found[:1200].max(), found[1200:].max()) == pytest.approx((0.03, 0.08), rel=0.005)

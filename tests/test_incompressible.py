"""Incompressible flow, against exact solutions and its invariants."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distfv import Grid, InputError, SimulationError
from distfv.examples.liquids import cavity, warm_wake
from distfv.grid import SIDES
from distfv.kernels.incompressible import Faces
from distfv.kernels.ops import shift
from distfv.maps import Map, as_map
from distfv.models.flow import Body, FlowSide, Scalar
from tests.floods import grid_of
from tests.flows import (
    PERIODIC,
    disc,
    drifting_vortex,
    error,
    field,
    flowing,
    maps,
    orders,
    started,
)

BOTH_MODELS = pytest.mark.parametrize("lattice", [None, {}], ids=["projection", "lattice"])
SQUARE = [(0, 2 * np.pi)] * 2


def vortex(cells, viscosity, **more):
    start = {k: x for k, x in drifting_vortex(viscosity, 1, 0).items() if k in "uv"}
    return flowing(Grid(SQUARE, cells), viscosity, 2, start, PERIODIC, **more)


@pytest.mark.parametrize("viscosity", [0.01, 0.5])
def test_second_order_in_velocity_and_pressure(viscosity):
    models = [vortex((2 * n, 3 * n), viscosity) for n in (16, 32, 64)]
    assert bool(models[-1].summary()["solver"]["diffusion_iterations"]) == (viscosity == 0.5)
    for name, exact in drifting_vortex(viscosity, 1, 2).items():
        assert orders([error(model, name, exact) for model in models])[-1] > 1.75, name


@pytest.mark.parametrize("viscosity", [0.001, 20])
def test_second_order_in_time_with_walls_a_body_and_buoyancy(viscosity):
    grid = Grid([(0, 1)] * 2, 24)
    scalar = Scalar(
        viscosity / 10, as_map(grid, "c", lambda x, y: np.cos(np.pi * x)), buoyancy=1 + viscosity
    )
    more = {"bodies": [disc(grid, 0.5, 0.4, 0.15)], "scalar": scalar}
    span = 0.5 if viscosity < 1 else 0.004
    *coarse, finest = (
        field(flowing(grid, viscosity, span, max_step=span / n, **more), "v") for n in (40, 80, 640)
    )
    assert orders([np.nanmax(abs(x - finest)) for x in coarse])[0] > 1.7


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(3, 8), min_size=2, max_size=3), st.integers(0, 99))
def test_advection_conserves_momentum_and_energy(cells, seed):
    random = np.random.default_rng(seed)
    u, per_metre = (
        [np.full(cells, x) for x in random.normal(size=len(cells))],
        random.uniform(1, 3, len(cells)),
    )
    for a, b in [(0, 1), (1, len(cells) - 1)]:  # curls have no divergence
        stream = random.normal(size=cells)
        u[a] = u[a] + (shift(stream, b, 1) - stream) * per_metre[b]
        u[b] = u[b] - (shift(stream, a, 1) - stream) * per_metre[a]
    rates = [Faces(tuple(per_metre), None).advection(u, axis) for axis in range(len(u))]
    assert abs(np.sum(np.multiply(u, rates))) < 1e-9 < abs(rates[0]).max()
    assert abs(np.sum(rates, axis=tuple(range(1, len(u) + 1)))).max() < 1e-10


@pytest.mark.parametrize("real", ["float64", "float32"])
def test_an_inviscid_flow_keeps_its_energy_and_no_divergence(real):
    start = {"u": lambda x, y: np.sin(y) + np.cos(2 * y), "v": lambda x, y: np.sin(3 * x)}
    model = flowing(Grid(SQUARE, 128), 0, 0, start, PERIODIC, real=real)
    first = model.accounts()["energy"]
    for time in (1, 2, 3):
        model.run(time)
        assert model.accounts()["divergence"] < model.summary()["solver"]["tolerance"] * 1.1
    assert model.accounts()["energy"] == pytest.approx(first, rel=1e-3)


@pytest.mark.parametrize(("ndim", "along", "across"), [(2, 0, 1), (2, 1, 0), (3, 2, 0), (3, 1, 2)])
def test_couette_and_poiseuille_flow_along_any_axis(ndim, along, across):
    cells, name = np.where(np.arange(ndim) == across, 32, 3), "uvw"[along]
    grid, (low, high) = Grid([(0, n / 32) for n in cells], cells), SIDES[across]
    sides = {**PERIODIC, low: FlowSide(), high: FlowSide("wall", maps(grid, **{name: 0.5}))}
    model = flowing(grid, 1, 2, sides=sides, force=8 * np.eye(ndim)[along])
    # Mirroring a parabola in a wall shifts it by the square of the spacing.
    assert (
        error(model, name, lambda *x: 0.5 * x[across] + 4 * x[across] * (1 - x[across]) + 32**-2)
        < 1e-6
    )


@BOTH_MODELS
@pytest.mark.parametrize("inlet", ["west", "east", "south", "north"])
def test_a_channel_has_its_pressure_drop_whichever_way_it_runs(inlet, lattice):
    grid = Grid([(0, 1)] * 2, 32)
    axis, sign = grid.facing(inlet)

    def profile(*x):
        return -sign * 6 * x[1 - axis] * (1 - x[1 - axis])

    sides = {
        inlet: FlowSide("inflow", maps(grid, **{"uv"[axis]: profile})),
        SIDES[axis][sign < 0]: FlowSide("open"),
    }
    model = flowing(grid, 0.5, 3, sides=sides, density=2, lattice=lattice)
    assert error(model, "uv"[axis], profile) < (2e-3 if lattice is None else 5e-3)
    bound = {"rel": 0.005} if lattice is None else {"abs": 0.05}
    along = field(model, "pressure").mean(axis=axis)[::sign]
    assert along == pytest.approx(12 * (np.arange(32) + 0.5) / 32, **bound)


@BOTH_MODELS
def test_a_uniform_stream_passes_slip_walls_untouched(lattice):
    grid = grid_of((9, 5, 4))
    sides = {
        "default": FlowSide("slip"),
        "west": FlowSide("inflow", maps(grid, u=2)),
        "east": FlowSide("open"),
    }
    assert error(flowing(grid, 0.5, 20, sides=sides, lattice=lattice), "u", lambda *_: 2) < 1e-6


def test_vortices_leave_through_open_sides_without_blowing_up():
    grid, random = grid_of((32, 32)), np.random.default_rng(0)
    start = {name: random.normal(size=(32, 32)) for name in "uv"}
    model = flowing(grid, 1e-4, 0, start, {"default": FlowSide("open")})
    first = model.accounts()["energy"]
    model.run(300)
    assert model.accounts()["energy"] < first / 2


def test_flow_in_a_round_pipe_is_of_second_order_and_its_drag_balances_the_force():
    errors = []
    for n in (16, 32, 64):
        grid = Grid([(-1, 1), (-1, 1), (0, 2 / n)], (n, n, 1))
        pipe = disc(grid, 0.03, 0.01, 0.9, sign=-1)
        model = flowing(grid, 1, 3, sides=PERIODIC, force=(0, 0, 4), bodies=[pipe])
        errors.append(error(model, "w", lambda x, y, _: 0.81 - (x - 0.03) ** 2 - (y - 0.01) ** 2))
    assert np.log2(errors[0] / errors[2]) > 3.4
    volume = np.isfinite(field(model, "w")).sum() * grid.cell_size
    assert model.readings.flows([3])[0, 0] == pytest.approx([0, 0, 4 * volume], rel=1e-5, abs=1e-9)


def test_stokes_drag_on_an_array_of_cylinders():
    """Sangani and Acrivos (1982), where the cylinders take a tenth of the area."""
    grid = Grid([(0, 1)] * 2, 64)
    body = disc(grid, 0.5, 0.5, np.sqrt(0.1 / np.pi))
    model = flowing(grid, 10, 0.1, sides=PERIODIC, force=(1, 0), bodies=[body])
    drag = model.readings.flows([0.1])[0, 0, 0] / 0.9
    assert drag / (10 * np.nan_to_num(field(model, "u")).mean()) == pytest.approx(24.83, rel=0.01)


def test_a_stable_stratification_stays_at_rest_and_lifts_a_body():
    grid = Grid([(0, 1)] * 2, 64)
    scalar = Scalar(0, as_map(grid, "c", lambda x, y: y), buoyancy=2)
    model = flowing(
        grid, 0.01, 1, force=(0, -10), scalar=scalar, bodies=[disc(grid, 0.5, 0.5, 0.3)]
    )
    assert max(np.nanmax(abs(field(model, name))) for name in "uv") < 1e-6
    assert model.readings.flows([1])[0, 0] == pytest.approx(
        [0, 9 * np.pi * 0.09], rel=0.01, abs=1e-6
    )


@pytest.mark.parametrize("diffusivity", [0, 0.3])
def test_a_stirred_scalar_is_conserved_and_stays_in_bounds(diffusivity):
    flow = cavity(48**2, "float64", viscosity=0.002)
    dye = as_map(flow.grid, "dye", lambda x, y: 300 + (x < 0.5))
    bodies = [disc(flow.grid, 0.4, 0.5, 0.1)]
    model = started(replace(flow, bodies=bodies, scalar=Scalar(diffusivity, dye, reference=300)))
    first = model.accounts()["scalar"]
    for time in (0.3, 1, 4):
        model.run(time)
        assert np.nanmax(abs(field(model, "scalar") - 300.5)) < 0.501
    assert model.accounts()["scalar"] == pytest.approx(first, abs=1e-5 if diffusivity else 1e-10)


def test_conduction_between_two_cylinders():
    grid = Grid([(-1, 1)] * 2, 64)
    bodies = [disc(grid, 0, 0, 0.3, 1), disc(grid, 0, 0, 0.9, 0, -1)]
    model = flowing(grid, 1, 1, bodies=bodies, scalar=Scalar(1))
    assert error(model, "scalar", lambda x, y: np.log(np.hypot(x, y) / 0.9) / np.log(1 / 3)) < 1e-3


def test_an_inflow_brings_its_own_scalar():
    grid = grid_of((40, 3))
    inlet = FlowSide("inflow", maps(grid, u=1), Map("c", 2.0))
    model = flowing(
        grid, 0, 20, sides={**PERIODIC, "west": inlet, "east": FlowSide("open")}, scalar=Scalar(0)
    )
    assert model.accounts()["scalar"] == pytest.approx(2 * 20 * 3)
    assert field(model, "scalar").max() < 2.02


@pytest.mark.parametrize(("real", "viscosity"), [("float64", 20), ("float32", 0.05)])
def test_gpu_kernels_agree_with_the_cpu(opencl, real, viscosity):
    flow = warm_wake(real, (21, 14), viscosity)
    cpu, gpu = (started(flow, 5, backend) for backend in ("cpu", "opencl"))
    for name in flow.outputs:
        np.testing.assert_allclose(field(gpu, name), field(cpu, name), rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(gpu.readings.flows([5]), cpu.readings.flows([5]), 1e-3, 1e-3)


def test_a_sliver_of_a_step_leaves_the_pressure_alone():
    plain, interrupted = (vortex(64, 0.01, real="float32") for _ in range(2))
    interrupted.run(2 + 1e-9)
    np.testing.assert_allclose(field(interrupted, "pressure"), field(plain, "pressure"), atol=1e-5)
    for model in (plain, interrupted):
        model.run(3)
    np.testing.assert_allclose(field(interrupted, "u"), field(plain, "u"), atol=1e-3)


def test_flows_that_cannot_be_are_refused():
    grid = grid_of((20, 10))
    inlet = FlowSide("inflow", maps(grid, u=1))
    with pytest.raises(InputError, match="10 m2/s flows in and 0 out"):
        flowing(grid, 1, 1, sides={"west": inlet})
    plate = Body("plate", as_map(grid, "distance", lambda x, y: abs(x - 10) - 2))
    with pytest.raises(SimulationError, match="cut an inflow off"):
        flowing(grid, 1, 1, sides={"west": inlet, "east": FlowSide("open")}, bodies=[plate])
    with pytest.raises(InputError, match="touches no fluid"):
        flowing(grid, 1, 1, bodies=[disc(grid, 5.5, 5.5, 0.2)])
    with pytest.raises(InputError, match="no fluid is left"):
        flowing(grid, 1, 1, bodies=[disc(grid, 5, 5, 99)])
    with pytest.raises(InputError, match="inside a body"):
        flowing(grid, 1, 1, bodies=[plate], gauges={"g": (10, 5)})
    with pytest.raises(InputError, match="only along itself"):
        flowing(grid, 1, 1, sides={"north": FlowSide("wall", maps(grid, v=1))})


def test_given_flows_that_nearly_balance_are_made_to():
    grid = Grid([(0, 1)] * 2, 8)
    sides = {
        "west": FlowSide("inflow", maps(grid, u=1)),
        "east": FlowSide("inflow", maps(grid, u=lambda x, y: 6 * y * (1 - y))),
    }
    assert field(flowing(grid, 1, 0.1, sides=sides), "u").mean(axis=0) == pytest.approx(1, abs=1e-6)

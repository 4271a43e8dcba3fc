"""The lattice Boltzmann model: its derivation, exact solutions, and the same bits everywhere."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distfv import Grid, InputError, SimulationError
from distfv.examples.liquids import cavity, lattice_wake, warm_wake
from distfv.grid import SIDES
from distfv.kernels.lattice.collision import Collision
from distfv.kernels.lattice.derivation import LATTICES, Lattice
from distfv.models.flow import Flow, FlowSide
from distfv.models.lattice.problem import LatticeFlow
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

KINDS = ["bgk", "trt", "cumulant"]
CHANNEL = {**PERIODIC, "south": FlowSide(), "north": FlowSide()}


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("D2Q9", [4 / 9, 1 / 9, 1 / 36]),
        ("D3Q19", [1 / 3, 1 / 18, 1 / 36]),
        ("D3Q27", np.array([64, 16, 4, 1]) / 216),
    ],
)
def test_the_derived_weights_are_the_known_ones(name, weights):
    lattice = Lattice.named(name)
    assert lattice.weights == pytest.approx(
        [weights[np.count_nonzero(c)] for c in lattice.velocities]
    )


@pytest.mark.parametrize("name", ["D2Q9", "D3Q27"])
def test_bgk_is_the_textbooks(name):
    lattice, random = Lattice.named(name), np.random.default_rng(0)
    c, w = np.array(lattice.velocities), np.array(lattice.weights)
    f, force = random.normal(0, 0.01, len(c)), random.normal(0, 0.01, lattice.ndim)
    u = f @ c + force / 2
    equilibrium = w * (f.sum() + 3 * c @ u + 4.5 * (c @ u) ** 2 - 1.5 * u @ u)
    pushed = w * (3 * (c - u) @ force + 9 * (c @ u) * (c @ force))
    expected = f + (equilibrium - f) / 0.8 + (1 - 0.5 / 0.8) * pushed
    assert Collision(lattice, "bgk", 0.8, force=tuple(force))([*f]) == pytest.approx(expected)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from([*LATTICES]),
    st.sampled_from(KINDS),
    st.sampled_from([None, 0.2]),
    st.integers(0, 999),
)
def test_collisions_keep_mass_add_the_force_and_favour_no_direction(name, kind, smagorinsky, seed):
    lattice, random = Lattice.named(name), np.random.default_rng(seed)
    c = np.array(lattice.velocities)
    f, force = random.normal(0, 0.01, len(c)), random.normal(0, 0.01, lattice.ndim)
    collision = Collision(lattice, kind, random.uniform(0.51, 1), smagorinsky, tuple(force))
    after = np.array(collision([*f]))
    assert [after.sum(), *(after @ c)] == pytest.approx([f.sum(), *(f @ c + force)])
    turn = random.permutation(np.diag(random.choice([-1, 1], lattice.ndim)))
    order = [lattice.velocities.index(tuple(x)) for x in c @ turn]
    assert collision._replace(force=tuple(turn @ force))([*f[order]]) == pytest.approx(after[order])


def test_smagorinskys_viscosity():
    """In a shear of rate g, the stress is the viscosity nu + C^2 g times g."""
    lattice, shear, constant = Lattice.named("D2Q9"), 0.01, 0.2
    c, time = np.array(lattice.velocities), 0.55 + 3 * constant**2 * shear
    f = -3 * time * shear * np.array(lattice.weights) * c[:, 0] * c[:, 1]
    assert Collision(lattice, "bgk", 0.55, constant)([*f]) == pytest.approx(f * (1 - 1 / time))


@pytest.mark.parametrize("kind", [None, "bgk", "cumulant"])
def test_the_vortex_and_the_channel_are_of_second_order(kind):
    start, choices = (
        {k: x for k, x in drifting_vortex(0.1, 1, 0).items() if k in "uv"},
        {"collision": kind},
    )
    vortices = (
        flowing(Grid([(0, 2 * np.pi)] * 2, n), 0.1, 2, start, PERIODIC, lattice=choices)
        for n in (32, 64, 128)
    )
    assert orders([error(x, "u", drifting_vortex(0.1, 1, 2)["u"]) for x in vortices]).min() > 1.9
    grids = (Grid([(0, 4 / n), (0, 1)], (4, n)) for n in (8, 16, 32))
    channels = (flowing(x, 0.1, 20, sides=CHANNEL, force=(0.8, 0), lattice=choices) for x in grids)
    assert orders([error(x, "u", lambda x, y: 4 * y * (1 - y)) for x in channels]).min() > 1.9


@pytest.mark.parametrize(
    ("name", "along", "across"), [("D3Q19", 2, 0), ("D3Q19", 1, 2), ("D3Q27", 0, 1)]
)
def test_couette_flow_along_any_axis(name, along, across):
    cells, component = np.where(np.arange(3) == across, 8, 3), "uvw"[along]
    grid, (low, high) = Grid([(0, n / 8) for n in cells], cells), SIDES[across]
    sides = {**PERIODIC, low: FlowSide(), high: FlowSide("wall", maps(grid, **{component: 2}))}
    model = flowing(grid, 1, 3, sides=sides, lattice={"velocities": name})
    assert error(model, component, lambda *x: 2 * x[across]) < 1e-9


@pytest.mark.parametrize(("length", "width", "reynolds"), [(500, 13, 40), (256, 32, 100)])
def test_a_long_channel_carries_its_inflow_from_the_start(length, width, reynolds):
    """Sound is all that can change the flux along it, which is then of order the Mach number."""
    grid = Grid([(0, length), (0, width)], (length, width))
    sides = {"west": FlowSide("inflow", maps(grid, u=1)), "east": FlowSide("open")}
    model = started(LatticeFlow(Flow(grid, width / reynolds, {}, sides), [length]))
    errors = []
    for time in np.linspace(0, length, 51)[1:]:
        model.run(time)
        errors.append(abs(field(model, "u").mean(axis=0) - 1).max())
    assert max(errors) < 0.17
    assert errors[-1] < 0.02


def test_stokes_drag_on_an_array_of_cylinders():
    """Sangani and Acrivos (1982), where the cylinders take a tenth of the area."""
    grid = Grid([(0, 1)] * 2, 64)
    body = disc(grid, 0.03, 0.5, np.sqrt(0.1 / np.pi))
    bodies = [body, replace(disc(grid, 1.03, 0.5, np.sqrt(0.1 / np.pi)), name="its image")]
    model = flowing(grid, 1, 0.6, sides=PERIODIC, force=(1, 0), bodies=bodies, lattice={})
    drag = model.readings.flows([0.6])[0, :, 0].sum()
    assert drag == pytest.approx(model.cells / 64**2, rel=1e-3)
    assert drag / 0.9 / np.nan_to_num(field(model, "u")).mean() == pytest.approx(24.83, rel=0.01)


def test_still_fluid_under_gravity_stays_still():
    model = flowing(Grid([(0, 1)] * 2, 16), 0.1, 1, force=(0, -10), density=1000, lattice={})
    assert abs(field(model, "v")).max() < 1e-6
    assert error(model, "pressure", lambda x, y: 1e4 * (0.5 - y)) < 0.01


@pytest.mark.parametrize(("real", "bound"), [("float64", 1e-15), ("float32", 1e-7)])
def test_a_closed_domain_keeps_its_mass(real, bound):
    grid = Grid([(0, 1)] * 2, 40)
    sides = {"north": FlowSide("wall", maps(grid, u=lambda x, y: x)), "west": FlowSide("slip")}
    bodies = [disc(grid, 0.5, 0.6, 0.17), disc(grid, 0, 0.3, 0.2)]
    totals = flowing(grid, 0.01, 10, sides=sides, bodies=bodies, real=real, lattice={}).summary()[
        "totals"
    ]
    assert totals["final"]["energy"] > 1e-3
    assert totals["final"]["mass"] == pytest.approx(totals["initial"]["mass"], rel=bound, abs=0)


def test_the_cumulant_collision_holds_a_coarse_cavity_at_a_high_reynolds_number():
    model = started(LatticeFlow(cavity(48**2, "float64", viscosity=2.5e-5), [40]), 40)
    assert (model.units.collision, abs(field(model, "u")).max() < 1) == ("cumulant", True)


def test_half_storage_costs_little_accuracy():
    flow = cavity(48**2, "float32")
    full, half = (
        field(started(LatticeFlow(flow, [10], is_half=x), 10), "u") for x in (False, True)
    )
    assert 0 < abs(full - half).max() < 0.01


def test_gpu_kernels_give_the_same_bits(opencl):
    flow = lattice_wake("float32", (21, 14), is_half=True, collision="cumulant", smagorinsky=0.1)
    cpu, gpu = (started(flow, 9, backend) for backend in ("cpu", "opencl"))
    assert (cpu.checksum(), cpu.accounts()) == (gpu.checksum(), gpu.accounts())
    assert np.array_equal(cpu.readings.flows([9]), gpu.readings.flows([9]))


@pytest.mark.parametrize(
    "flow",
    [
        lattice_wake("float64", (21, 41)),
        lattice_wake("float64", (21, 14, 19)),
        LatticeFlow(cavity(23**2, "float64"), [9]),
        LatticeFlow(
            replace(
                cavity(23**2, "float64"),
                boundaries={
                    "default": FlowSide("periodic"),
                    "west": FlowSide(),
                    "east": FlowSide("wall", maps(grid_of((1, 1)), v=lambda x, y: np.sin(6 * y))),
                },
            ),
            [9],
        ),
    ],
    ids=["wake", "wake-3d", "walls", "periodic"],
)
def test_a_wavefront_changes_no_bit(small_cache, flow):
    fronted, plain = (started(flow, 9, wavefront=x) for x in (True, False))
    assert fronted._wavefront.depth > 1
    assert fronted.checksum() == plain.checksum()


def test_what_a_lattice_cannot_do_is_refused():
    coarse = cavity(32**2, "float64", viscosity=1e-3)
    with pytest.raises(InputError, match=r"84 x 84 cells.*cumulant"):
        started(LatticeFlow(coarse, [1], collision="bgk"))
    with pytest.raises(InputError, match=r"1000 x 1000 cells.*smagorinsky"):
        started(LatticeFlow(replace(coarse, viscosity=1e-6), [1]))
    with pytest.raises(InputError, match="unstable without any"):
        started(LatticeFlow(replace(coarse, viscosity=0), [1]))
    with pytest.raises(InputError, match="equal sides"):
        LatticeFlow(replace(coarse, grid=Grid([(0, 1)] * 2, (8, 9))), [1])
    with pytest.raises(InputError, match="scalar"):
        LatticeFlow(warm_wake("float64"), [1])
    with pytest.raises(SimulationError, match=r"speed of sound.*cell.*lattice\.speed"):
        flowing(grid_of((4, 8)), 0.01, 100, sides=CHANNEL, force=(1, 0), lattice={"speed": 0.1})

"""The linear solvers and viscous flows, run under mpirun."""

import numpy as np
import pytest
from mpi4py import MPI

from distfv import Execution, Grid, InputError
from distfv.examples.liquids import lattice_wake, warm_wake
from distfv.linalg import Diffusion, Neumann, Solver
from distfv.models.flow import Flow, FlowSide
from distfv.models.lattice.problem import LatticeFlow
from distfv.models.lattice.start import Start
from tests.floods import device, everyone, grid_of
from tests.flows import maps, started
from tests.networks import direct_solution, rough_problem

pytestmark = [pytest.mark.mpi(min_size=2), pytest.mark.timeout(120)]


@pytest.mark.parametrize(
    ("cells", "kinds"),
    [((67, 101), "ppdn"), ((2, 3), "dnpp"), ((13, 1), "ppdn"), ((19, 13, 23), "ndpppp")],
    ids=str,
)
def test_multigrid_does_not_depend_on_the_cuts(cells, kinds):
    grid = grid_of(cells)
    operator, source = rough_problem(grid, kinds)
    shared, single = (Solver(grid, operator, comm=x).solve(source) for x in (None, MPI.COMM_SELF))
    assert shared.iterations == single.iterations
    assert np.array_equal(shared.gather(), single.values, equal_nan=True)


@pytest.mark.parametrize(
    ("method", "preconditioner"),
    [("cg", "jacobi"), ("pipelined-cg", "chebyshev"), ("bicgstab", "multigrid"), ("gmres", "none")],
)
def test_every_method_matches_a_direct_solver(method, preconditioner):
    grid = grid_of((14, 11))
    operator, source = rough_problem(grid, "ppdn")
    solver = Solver(grid, operator, method=method, preconditioner=preconditioner, history=2)
    expected = direct_solution(grid, operator, source)
    np.testing.assert_allclose(solver.solve(source).gather(), expected, atol=1e-5)


def test_sealed_regions_are_found_across_seams():
    grid, sides = grid_of((30, 24)), {"default": "periodic", "south": Neumann(), "north": Neumann()}
    operator = Diffusion(solid=lambda x, y: abs(abs(x - 15) - 7.5) < 0.5, boundary=sides)
    solver = Solver(grid, operator)
    found = solver.solve(lambda x, y: np.cos(np.pi * y / 24) * (1 + x)).gather()
    means = [found[:, 8:22].mean(), np.roll(found, 7, 1)[:, :14].mean()]
    assert means == pytest.approx([0, 0], abs=1e-9)
    with pytest.raises(InputError, match="no solution"):
        solver.solve(lambda x, y: np.sign(abs(x - 15) - 7.5))


@pytest.mark.parametrize(("cells", "viscosity"), [((21, 14, 9), 20), ((9, 23), 0.05), ((5, 4), 20)])
def test_a_viscous_flow_does_not_depend_on_the_cuts(cells, viscosity):
    flow = warm_wake("float64", cells, viscosity)
    shared, single = started(flow, 6, world=everyone()), started(flow, 6)
    for name in flow.outputs:
        whole = shared.subdomain.whole(np.array(shared.read(name, shared.subdomain.box)))
        np.testing.assert_allclose(whole, single.read(name, flow.grid.box), 1e-5, 1e-6)
    for read in ("gauges", "flows"):
        both = (getattr(model.readings, read)([6]) for model in (shared, single))
        np.testing.assert_allclose(*both, 1e-5, 1e-6)
    assert shared.accounts() == pytest.approx(single.accounts(), rel=1e-5, abs=1e-8)


def outcome(model):
    readings = model.readings
    return (
        model.checksum(),
        model.accounts(),
        *(x([0]).tolist() for x in (readings.gauges, readings.flows)),
    )


@pytest.mark.parametrize("cells", [(21, 14, 9), (9, 23), (5, 4)], ids=str)
def test_a_lattice_has_the_same_bits_with_bodies_across_seams(cells):
    flow = lattice_wake("float64", cells)
    assert outcome(started(flow, 9, world=everyone())) == outcome(started(flow, 9))


def test_a_lattice_has_the_same_bits_between_flows_that_are_made_to_balance():
    grid = Grid([(0, 2), (0, 3)], (42, 63))
    sides = {
        "west": FlowSide("inflow", maps(grid, u=lambda x, y: np.sin(np.pi * y / 3) * np.pi / 2)),
        "east": FlowSide("inflow", maps(grid, u=lambda x, y: 6 * y * (3 - y) / 9)),
    }
    flow = LatticeFlow(Flow(grid, 0.05, boundaries=sides), [0.1])
    assert started(flow, 0.1, world=everyone()).checksum() == started(flow, 0.1).checksum()


@pytest.mark.parametrize("cells", [(9, 150), (9, 6, 150)], ids=str)
def test_wavefronts_meet_at_seams(small_cache, cells):
    flow = lattice_wake("float64", cells)
    shared = started(flow, 9, world=everyone())
    assert shared._wavefront.depth > 1
    assert outcome(shared) == outcome(started(flow, 9, wavefront=False))


def test_only_populations_that_cross_a_seam_are_sent():
    flow = Flow(
        grid_of((7, 5, 30 * everyone().size)), 1.0, boundaries={"default": FlowSide("periodic")}
    )
    start = Start(LatticeFlow(flow, [1]), everyone(), device(), Execution())
    for plan in start.plans:
        assert sum(map(len, plan.sends.values())) == 2 * 5 * (7 * 5)

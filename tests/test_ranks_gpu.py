"""The CuPy back end and every transport, against a stand-in for CuPy. Run under mpirun."""

import numpy as np
import pytest

from distfv.backends import open_backend
from distfv.cli.selftest import elements_are_exact
from distfv.errors import InputError, SimulationError
from distfv.examples.synthetic import obstacle_course, wet_storm
from distfv.linalg import Stencil
from distfv.linalg.krylov import Aim
from distfv.linalg.solver import LinearSystem, Settings
from distfv.maps import Map
from distfv.models.shallow_water.balance import read_start
from distfv.models.shallow_water.simulation import Simulation
from distfv.ops import shift
from distfv.parallel import selection
from distfv.parallel.execution import Execution
from distfv.parallel.selection import exchange_is_right, most_ranks_on_a_gpu, open_transport
from distfv.parallel.world import World
from tests.floods import everyone, grid_of, simulate, volume
from tests.mock_cupy import Gpu

pytestmark = [pytest.mark.mpi(min_size=2), pytest.mark.timeout(200)]
TRANSPORTS = ["host", "gpu-mpi", "nccl"]


@pytest.fixture
def open_gpu(opencl, monkeypatch):
    everyone()

    def opened(is_aware=True, **how):
        gpu = Gpu(opencl, **how).install(monkeypatch)
        monkeypatch.setattr(selection, "mpi_is_gpu_aware", lambda platform: is_aware)
        return gpu, open_backend("auto", "float64", everyone().local_rank)

    return opened


@pytest.mark.parametrize("name", TRANSPORTS)
def test_transports_fill_halos_also_with_one_peer_on_both_sides(open_gpu, name):
    transport = open_transport(name, everyone(), open_gpu()[1])
    right = [exchange_is_right(transport, cells, (True, True), 3) for cells in ((40, 9), (2, 2))]
    assert np.all(everyone().everyones(right))


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("name", TRANSPORTS)
def test_transports_change_no_bit(open_gpu, name, overlap):
    flood = obstacle_course("float64") if overlap else obstacle_course("float32", "wall")
    shared = Simulation(read_start(flood, everyone()), open_gpu()[1], Execution(name, overlap))
    shared.run(2)
    single = simulate(flood, 2)
    assert (shared.checksum(), volume(shared)) == (single.checksum(), volume(single))


@pytest.mark.parametrize(("name", "waits"), [("host", 2), ("gpu-mpi", 2), ("nccl", 0)])
def test_a_step_has_one_reduction_one_message_a_peer_and_no_allocation(open_gpu, name, waits):
    gpu, backend = open_gpu()
    simulation = Simulation(
        read_start(wet_storm(90**2, "float64"), everyone()), backend, Execution(name)
    )
    simulation.run(1)
    gpu.counts.clear()
    simulation.stepper.batch = 20
    simulation.advance(1000)
    assert (gpu.counts["allocations"], gpu.counts["waits"]) == (0, 20 * waits + 2)
    if name == "nccl":
        windows, reach = simulation.subdomain.windows, simulation.subdomain.layout.padded
        assert gpu.counts["reductions"] == 20
        assert gpu.counts["messages"] == 20 * (sum(bool(reach & window) for window in windows) - 1)


@pytest.mark.parametrize(
    ("machine", "best"),
    [
        ({}, "nccl"),
        ({"has_nccl": False}, "gpu-mpi"),
        ({"has_nccl": False, "is_aware": False}, "host"),
        ({"visible": 1}, "host"),
    ],
)
def test_auto_takes_the_best_safe_transport(open_gpu, machine, best):
    assert open_transport("auto", everyone(), open_gpu(**machine)[1]).name == best


def test_one_rank_without_support_decides_for_all(open_gpu):
    is_first = everyone().is_root
    backend = open_gpu(has_nccl=is_first, is_aware=is_first)[1]
    assert open_transport("auto", everyone(), backend).name == "host"
    for name, reason in (("nccl", "no NCCL"), ("gpu-mpi", "no cuda support"), ("x", "unknown")):
        with pytest.raises(InputError, match=reason):
            open_transport(name, everyone(), backend)


def test_ranks_take_gpus_in_turn_and_sharing_is_noticed(open_gpu):
    world = everyone()
    gpu, backend = open_gpu()
    assert (gpu.number, most_ranks_on_a_gpu(world, backend)) == (world.local_rank, 1)
    gpu, backend = open_gpu(visible=1)
    assert (gpu.number, most_ranks_on_a_gpu(world, backend)) == (0, world.size)
    with pytest.raises(InputError, match="a GPU for each rank"):
        open_transport("nccl", world, backend)


@pytest.mark.parametrize(
    ("name", "method", "waits"),
    [("host", "cg", 3), ("gpu-mpi", "cg", 3), ("nccl", "cg", 0), ("nccl", "pipelined-cg", 0)],
)
def test_an_iteration_has_one_reduction_and_waits_only_to_send(
    open_gpu, monkeypatch, name, method, waits
):
    """Components are coupled. MPI waits for two halos and for the sums."""
    gpu, backend = open_gpu()
    transport, sums, reduce = open_transport(name, everyone(), backend), [], World.reduce_in_place
    operator = Stencil(
        lambda x: [2 * a - shift(a, 0, -1) - shift(a, 0, 1) for a in x], components=2
    )
    system = LinearSystem(grid_of((900,)), operator, Settings(method), transport, "float64")
    system.load([Map("source", 1.0)] * 2)
    monkeypatch.setattr(World, "reduce_in_place", lambda *given: sums.append(reduce(*given)))
    counts = []
    for most in (64, 128):
        system.krylov._expected = 64
        gpu.counts.clear(), sums.clear()
        with pytest.raises(SimulationError, match=f"after {most} iterations"):
            system.krylov.solve(Aim(1e-8, most_iterations=most))
        counts.append([gpu.counts["reductions"] + len(sums), gpu.counts["waits"]])
    # The host looks at the residual once in 64 iterations.
    assert np.subtract(*counts[::-1]).tolist() == [64, 64 * waits + 1]


@pytest.mark.parametrize("name", ["gpu-mpi", "nccl"])
def test_elements_send_both_ways_from_the_device(open_gpu, name):
    assert elements_are_exact(open_transport(name, everyone(), open_gpu()[1]))

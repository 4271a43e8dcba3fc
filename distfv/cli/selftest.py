"""The selftest command: this installation against known answers."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from mpi4py import MPI

from distfv.backends import open_backend
from distfv.backends.base import Backend
from distfv.backends.known_answer import check_device
from distfv.cli.opening import describe_ranks, shared_backend
from distfv.errors import InputError
from distfv.examples.synthetic import obstacle_course
from distfv.grid import Grid
from distfv.models.inputs import Map
from distfv.models.shallow_water.problem import Flood
from distfv.models.shallow_water.simulation import Simulation, read_start
from distfv.parallel.decomposition import decompose
from distfv.parallel.exchange import bind_exchange, halo_plan
from distfv.parallel.subdomain import Subdomain
from distfv.parallel.transports import HostTransport
from distfv.parallel.world import World, mpi_library


def run_selftest(world: World, backend_name: str) -> None:
    backend = shared_backend(world, backend_name, "float64")
    with world.together():
        check_device(backend, "float32")
    print(f"{mpi_library()}: {describe_ranks(world, backend)}")
    failed = 0
    for name, check in _checks(world, backend):
        passed = all(world.everyones(check()))
        failed += not passed
        print(f"{'ok' if passed else 'FAILED':8}{name}")
    with world.together():
        if failed:
            raise InputError(f"{failed} checks failed: do not trust this installation")
    print("all checks passed")


def _checks(world: World, backend: Backend) -> Iterator[tuple[str, Callable[[], bool]]]:
    yield "halo exchange", lambda: exchange_is_right(world, backend, (37, 11), (True, True), 3)
    yield "reduction from device memory", lambda: _reduction_is_right(world, backend)
    yield "dam break against Ritter's solution", lambda: _matches_ritter(world, backend)
    for real in ("float64", "float32"):
        for nodata in ("outflow", "wall"):
            flood = obstacle_course(real, nodata)
            name = f"flood in {real} with {nodata} holes has the bits of one CPU rank"
            yield name, lambda flood=flood: _matches_one_cpu(world, backend, flood)  # type: ignore[misc]


def exchange_is_right(
    world: World, backend: Backend, cells: tuple[int, ...], periodic: tuple[bool, ...], ghost: int
) -> bool:
    """Whether exchanging each cell's own number fills just the ghost cells that it should."""
    grid = Grid(((0.0, 1.0),) * len(cells), cells)
    subdomain = Subdomain(grid, periodic, world, decompose(grid.box, world.size), ghost)
    layout = subdomain.layout
    expected, owned = np.full((2, 2, layout.size), -1.0)
    for box, place in subdomain.parts():
        numbers = np.ravel_multi_index(box.ranges()[::-1], grid.box.shape)
        for row in range(2):
            layout.view(expected[row], place)[...] = numbers + row / 2
    mine = layout.indices(subdomain.box)
    owned[:, mine] = expected[:, mine]
    field = backend.array(owned, layout)
    for launches in bind_exchange(halo_plan(subdomain), field, HostTransport(world)):
        for launch in launches:
            launch()
    return np.array_equal(field.get(), expected)


def _reduction_is_right(world: World, backend: Backend) -> bool:
    table = backend.array(np.full(2, float(world.rank)))
    HostTransport(world).maximum(table, 1)()
    return bool(table.get().tolist() == [world.rank, world.size - 1])


def _matches_ritter(world: World, backend: Backend) -> bool:
    grid, c = Grid(((-10.0, 10.0),), (800,)), math.sqrt(9.81)
    depth = Map("depth", lambda box: grid.centres(box)[0] < 0)
    simulation = Simulation(read_start(Flood(grid, depth=depth), world), backend)
    simulation.run(1.0)
    box = simulation.subdomain.box
    exact = np.clip((2 * c - grid.centres(box)[0]) / 3, 0, c) ** 2 / 9.81
    errors = world.everyones(abs(simulation.read("depth", box) - exact).sum())
    return bool(sum(errors) / 400 < 0.005)


def _matches_one_cpu(world: World, backend: Backend, flood: Flood) -> bool:
    def outcome(world: World, backend: Backend) -> tuple[object, ...]:
        simulation = Simulation(read_start(flood, world), backend)
        simulation.run(10.0)
        return simulation.checksum(), simulation.ledger.balance()

    found = outcome(world, backend)
    with world.together():
        return not world.is_root or found == outcome(
            World(MPI.COMM_SELF), open_backend("cpu", flood.real)
        )

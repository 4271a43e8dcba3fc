"""From the description of a problem to the model that solves it."""

from distfv.backends import open_backend
from distfv.backends.base import Backend
from distfv.models.execution import Execution
from distfv.models.laws.problem import Problem
from distfv.models.laws.simulation import LawSimulation
from distfv.models.laws.start import Start
from distfv.models.model import Model
from distfv.models.shallow_water.balance import read_start
from distfv.models.shallow_water.problem import Flood
from distfv.models.shallow_water.simulation import Simulation
from distfv.parallel.world import World


def shared_backend(world: World, name: str, real: str) -> Backend:
    """Collective."""
    with world.together():
        return open_backend(name, real, world.local_rank, world.threads)


def open_model(
    problem: Flood | Problem,
    world: World,
    backend: Backend,
    execution: Execution,
    duration: float | None = None,
) -> Model:
    """Collective. With a `duration`, ranks share a flood by the work that it is likely to take."""
    if isinstance(problem, Problem):
        return LawSimulation(Start(problem, world), backend, execution)
    start = read_start(problem, world, duration if execution.skip_dry else None)
    return Simulation(start, backend, execution)

"""From the description of a problem to the model that solves it."""

from distfv.backends.base import Backend
from distfv.models.laws.problem import Problem
from distfv.models.laws.simulation import LawSimulation
from distfv.models.laws.start import Start
from distfv.models.model import Model
from distfv.models.shallow_water.balance import read_start
from distfv.models.shallow_water.problem import Flood
from distfv.models.shallow_water.simulation import Simulation
from distfv.parallel.execution import Execution
from distfv.parallel.world import World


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

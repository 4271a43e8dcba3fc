"""From the description of a problem to the model that solves it."""

from distfv.backends.base import Backend
from distfv.models.elements import ElementModel
from distfv.models.flow import Flow
from distfv.models.incompressible.simulation import FlowSimulation
from distfv.models.incompressible.start import Start as FlowStart
from distfv.models.lattice.problem import LatticeFlow
from distfv.models.lattice.simulation import LatticeSimulation
from distfv.models.lattice.start import Start as LatticeStart
from distfv.models.laws.problem import Problem
from distfv.models.laws.simulation import LawSimulation
from distfv.models.laws.start import Start
from distfv.models.poisson import Poisson, PoissonModel, SteadyModel
from distfv.models.shallow_water.balance import read_start
from distfv.models.shallow_water.problem import Flood
from distfv.models.shallow_water.simulation import Simulation
from distfv.models.stepped import SteppedModel
from distfv.parallel.execution import Execution
from distfv.parallel.world import World

SteppedProblem = Flood | Problem | Flow | LatticeFlow
AnyProblem = SteppedProblem | Poisson


def open_steady(
    problem: Poisson, world: World, backend: Backend, execution: Execution
) -> SteadyModel:
    """Collective."""
    return (ElementModel if problem.elements else PoissonModel)(problem, world, backend, execution)


def open_model(
    problem: SteppedProblem,
    world: World,
    backend: Backend,
    execution: Execution,
    duration: float | None = None,
) -> SteppedModel:
    """Collective. With a `duration`, ranks share a flood by the work that it is likely to take."""
    if isinstance(problem, Problem):
        return LawSimulation(Start(problem, world), backend, execution)
    if isinstance(problem, Flow):
        return FlowSimulation(FlowStart(problem, world), backend, execution)
    if isinstance(problem, LatticeFlow):
        return LatticeSimulation(
            LatticeStart(problem, world, backend, execution), backend, execution
        )
    start = read_start(problem, world, duration if execution.skip_dry else None)
    return Simulation(start, backend, execution)

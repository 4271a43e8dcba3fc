"""MPI-distributed, multi-GPU finite-volume solvers. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distfv import fem, linalg, ops, schemes
    from distfv.api.arrays import open_results
    from distfv.api.simulation import Simulation
    from distfv.errors import InputError, SimulationError
    from distfv.grid import Grid
    from distfv.kernels.laws.fluids import Euler, ShallowWater
    from distfv.kernels.laws.law import Equation, Field, State
    from distfv.kernels.laws.scheme import Scheme
    from distfv.parallel.execution import Execution

__version__ = "0.1.0"
__all__ = [
    "Equation",
    "Euler",
    "Execution",
    "Field",
    "Grid",
    "InputError",
    "Scheme",
    "ShallowWater",
    "Simulation",
    "SimulationError",
    "State",
    "fem",
    "linalg",
    "open_results",
    "ops",
    "schemes",
]

#: Names are imported when they are first used, as the command must set things up before MPI starts.
_HOMES = {
    "api.arrays": "open_results",
    "api.simulation": "Simulation",
    "errors": "InputError SimulationError",
    "grid": "Grid",
    "kernels.laws.fluids": "Euler ShallowWater",
    "kernels.laws.law": "Equation Field State",
    "kernels.laws.scheme": "Scheme",
    "parallel.execution": "Execution",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'distfv' has no attribute {name!r}")
    homes = [home for home, names in _HOMES.items() if name in names.split()]
    return (
        getattr(import_module(f"distfv.{homes[0]}"), name)
        if homes
        else import_module(f"distfv.{name}")
    )


def __dir__() -> list[str]:
    return __all__

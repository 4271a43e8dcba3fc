"""Poisson's equation, -div(k grad p) + c p = f, as a model that is solved once."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Backend
from distfv.elements.mesh import Mesh
from distfv.errors import InputError
from distfv.grid import Box, Grid
from distfv.linalg.diffusion import Diffusion, DiscreteDiffusion
from distfv.linalg.solver import LinearSystem, Settings, Solving
from distfv.maps import Map
from distfv.models.checksum import checksum
from distfv.models.gauges import gathered
from distfv.models.model import Model, Readings
from distfv.models.quantities import Quantity
from distfv.parallel.execution import Execution
from distfv.parallel.selection import open_transport
from distfv.parallel.subdomain import Subdomain
from distfv.parallel.transports import Transport
from distfv.parallel.world import World


@dataclass(frozen=True)
class Elements:
    """`mesh` is collective. Unless the grid `is_placed`, it is laid over the mesh's bounds."""

    mesh: Callable[[World], Mesh]
    degree: int
    quadrature: str = "gauss"
    is_placed: bool = True


@dataclass(frozen=True)
class Poisson:
    """`real` is the precision of the results. Single could not hold a small residual."""

    grid: Grid
    operator: Diffusion
    source: Map
    settings: Settings = field(default_factory=Settings)
    gauges: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    real: str = "float64"
    #: Without them, finite volumes.
    elements: Elements | None = None

    @property
    def quantities(self) -> dict[str, Quantity]:
        return {"solution": Quantity("solution", "1", "solution")}

    @property
    def outputs(self) -> list[str]:
        return [*self.quantities]


class SteadyModel(Model, Readings):
    gauge_fields = ("solution",)
    system: Solving

    def __init__(self, problem: Poisson, subdomain: Subdomain, transport: Transport) -> None:
        super().__init__(subdomain, problem.real, transport)
        self.readings, self.places, self.gauge_names = self, len(problem.gauges), [*problem.gauges]
        self._method = problem.settings.method
        #: In this rank's cells, once it has been collected.
        self._values: NDArray[Any] | None = None

    def solve(self) -> None:
        self.system.solve()

    @abstractmethod
    def collect(self) -> None:
        """Bring the solution to the host."""

    def read(self, name: str, box: Box) -> NDArray[Any]:
        assert self._values is not None
        return self._values[box.within(self.subdomain.box)]

    def accounts(self) -> dict[str, float]:
        return {}

    def summary(self) -> dict[str, Any]:
        found = self.system.krylov.latest
        solver = {"method": self._method, "preconditioner": self.system.name}
        return {"solver": solver | {"iterations": found.iterations, "residual": found.residual}}


class PoissonModel(SteadyModel):
    system: LinearSystem

    def __init__(
        self, problem: Poisson, world: World, backend: Backend, execution: Execution
    ) -> None:
        grid, transport = problem.grid, open_transport(execution.transport, world, backend)
        self.system = system = LinearSystem(
            grid, problem.operator, problem.settings, transport, "float64", execution.graphs
        )
        super().__init__(problem, system.space.subdomain, transport)
        assert isinstance(system.discrete, DiscreteDiffusion)
        self.cells, box = system.discrete.unknowns, self.subdomain.box
        with world.together():
            self.gauge_cells = grid.gauge_cells(problem.gauges)
            for name, cell in self.gauge_cells.items():
                if cell in box and not system.discrete.is_open[Box.of(cell).within(box)].item():
                    raise InputError(f"gauge {name!r} is inside a body, in {grid.describe(cell)}")
        system.load([problem.source])

    def collect(self) -> None:
        self._values = self.system.solution().values

    def gauges(self, times: Sequence[float]) -> NDArray[np.float64]:
        cells = [*self.gauge_cells.values()]
        mine, _ = self.subdomain.owned(cells)
        values = np.array([self.read("solution", Box.of(cells[k])).item() for k in mine])
        return gathered(self.subdomain.world, mine, values).reshape(1, -1, 1)

    def checksum(self) -> str:
        return checksum(self.system.krylov.x, self.subdomain)

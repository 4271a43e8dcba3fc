"""Matrix-free linear solvers on a distributed grid. docs/linalg.md describes these names."""

from distfv.linalg.diffusion import Diffusion, Dirichlet, Neumann
from distfv.linalg.solver import Solution, Solver
from distfv.linalg.stencil import Stencil

__all__ = ["Diffusion", "Dirichlet", "Neumann", "Solution", "Solver", "Stencil"]

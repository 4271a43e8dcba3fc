"""p-multigrid: the degree is about halved down to 1, below which the levels are algebraic."""

import math

import numpy as np
from numpy.typing import NDArray

from distfv.elements.assembly import Assembly, Vectors
from distfv.elements.helmholtz import Helmholtz, Material, corner_matrix
from distfv.kernels.elements.basis import lagrange, lobatto
from distfv.kernels.elements.operators import interpolate
from distfv.linalg.cycle import Coarsening, Cycle
from distfv.linalg.preconditioners import Preconditioner

_MOST_SWEEPS = 48


def p_multigrid(
    assembly: Assembly,
    vectors: Vectors,
    material: Material,
    quadrature: str,
    is_fixed: NDArray[np.bool_],
) -> Preconditioner:
    """Collective. Each level has the fewest points of the rule, which is enough to precondition."""
    from distfv.linalg.aggregation import algebraic_solver

    fine, space = vectors.lagrange, vectors.space
    operator = Helmholtz(assembly, vectors, fine.rule(quadrature, fine.degree + 1), material)
    system = operator.system(is_fixed)
    # Stretched elements leave more to the smoother, except where aggregates follow the stretching.
    wanted = round(fine.mesh.stretch / (3 if fine.degree == 1 else 1))
    sweeps = min(max(wanted, 3 if fine.degree > 2 else 2), _MOST_SWEEPS)
    if fine.degree == 1:
        matrix = corner_matrix(fine, material, ~is_fixed)
        return algebraic_solver(space, matrix, fine.nodes.summed(matrix.diagonal()), system, sweeps)

    coarse, picks = fine.coarser()
    below = assembly.vectors(coarse, space.real, space.rows)
    solver = p_multigrid(assembly, below, material, quadrature, is_fixed[picks])
    matrix = lagrange(*(lobatto(x.degree + 1)[0] for x in (coarse, fine)))
    matrices = [matrix if axis < fine.mesh.ndim else np.ones((1, 1)) for axis in range(3)]
    lanes = assembly.backend.lanes(space.real, math.prod(fine.table.shape[2:]))
    down = assembly.product(interpolate, lanes, vectors, below, matrices=[x.T for x in matrices])
    up = assembly.product(interpolate, lanes, below, vectors, matrices=matrices)
    coarsening = Coarsening(below.space, solver, down, up, space.holding([1 / fine.multiplicity]))
    return Cycle(system, coarsening, sweeps)

"""Diffusion problems as sparse matrices, written without any of distfv's solvers."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from distfv.grid import SIDES
from distfv.linalg import Diffusion, Dirichlet, Neumann


def rough_problem(grid, kinds, seed=0, holes=True):
    """`kinds` has a letter for each side: d, n or p. Returns the operator and a source."""
    random, shape = np.random.default_rng(seed), grid.box.shape
    made = {"d": Dirichlet(0.7), "n": Neumann(-0.2), "p": "periodic"}
    solid = np.zeros(shape, bool)
    solid[tuple(slice(n // 3, n // 2) for n in shape)] = holes
    operator = Diffusion(
        np.exp(random.uniform(-1, 1, shape)),
        0.0 if "d" in kinds and min(shape) > 6 and grid.ndim > 1 else 0.3,
        solid,
        {side: made[kind] for side, kind in zip(grid.sides, kinds, strict=True)},
    )
    return operator, random.standard_normal(shape)


def direct_solution(grid, operator, source):
    shape, size = grid.box.shape, grid.box.size
    is_open = ~np.broadcast_to(np.asarray(operator.solid, bool), shape)
    k, numbers = operator.diffusivity * is_open, np.arange(size).reshape(shape)
    diagonal, b = np.where(is_open, operator.absorption, 1.0), source * is_open
    matrix, sides = sparse.csr_array((size, size)), operator.sides(grid)
    for axis, h in enumerate(grid.spacing):
        other = np.roll(k, 1, -1 - axis)
        joins = 2 * k * other / np.maximum(k + other, 1e-300) / h**2
        for name, end in zip(SIDES[axis], (0, -1), strict=True):
            edge, side = (..., end, *[slice(None)] * axis), sides[name]
            if isinstance(side, Dirichlet):
                diagonal[edge] += 2 * k[edge] / h**2
                b[edge] += 2 * k[edge] * side.value / h**2
            elif isinstance(side, Neumann):
                b[edge] += k[edge] * side.value / h
            if side != "periodic" and not end:
                joins[edge] = 0
        below = sparse.eye_array(size, format="csr")[np.roll(numbers, 1, -1 - axis).ravel()]
        steps = sparse.eye_array(size) - below
        matrix += steps.T @ sparse.diags_array(joins.ravel()) @ steps
    matrix += sparse.diags_array(diagonal.ravel())
    return np.where(is_open, spsolve(matrix.tocsc(), b.ravel()).reshape(shape), np.nan)

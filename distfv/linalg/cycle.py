"""A multigrid V-cycle over operators that launches apply, whatever makes the levels."""

from dataclasses import dataclass

import numpy as np

from distfv.backends.base import Array, Guard, Launch
from distfv.kernels.linalg.smoothing import correct, lanczos, share_residual
from distfv.linalg.nodes import NodeSpace
from distfv.linalg.preconditioners import Chebyshev, Preconditioner
from distfv.linalg.system import LaunchedSystem, Product

_LANCZOS_STEPS = 10


@dataclass(frozen=True)
class Coarsening:
    """The way to the vectors of a coarser `space` and back, and what solves there.

    The prolongation is `up` and then `shares`; the restriction is its transpose.
    """

    space: NodeSpace
    solver: Preconditioner
    down: Product
    up: Product
    shares: Array | None = None


class Cycle:
    """Smooths, corrects from the coarser level, and smooths again, which is symmetric."""

    def __init__(self, system: LaunchedSystem, coarsening: Coarsening | None, sweeps: int) -> None:
        self._system, self._coarsening, self.real = system, coarsening, system.space.real
        # Over this span of eigenvalues, any number of sweeps damps about threefold.
        self._smoother = Chebyshev(system, largest_eigenvalue(system), sweeps, 1 + 1.2 * sweeps**2)
        self._corrections: dict[Guard | None, list[Launch]] = {}
        self._left = system.space.vector()

    def bind(self, r: Array, u: Array, guard: Guard | None) -> list[Launch]:
        system, smoother, coarsening = self._system, self._smoother, self._coarsening
        launches = smoother.bind(r, u, guard)
        if coarsening:
            named = {"operator": system.operator, "shares": coarsening.shares}
            launches += [
                *system.prepare(u, guard),
                system.space.stencil(share_residual, guard, r=r, left=self._left, **named),
                *self._correction(coarsening, guard),
                system.space.stencil(correct, guard, u=u, **named),
            ]
        return launches + smoother.improve(r, u, guard)

    def _correction(self, coarsening: Coarsening, guard: Guard | None) -> list[Launch]:
        if guard not in self._corrections:
            r, u = coarsening.space.vector(), coarsening.space.vector()
            self._corrections[guard] = [
                *coarsening.down(self._left, r, guard),
                *coarsening.solver.bind(r, u, guard),
                *coarsening.up(u, self._system.operator.image, guard),
            ]
        return self._corrections[guard]


def largest_eigenvalue(system: LaunchedSystem) -> float:
    """Collective: of A / diagonal, by Lanczos's method.

    The power method would be slow to find the lone eigenvalue of one badly shaped element.
    """
    space = system.space
    assert isinstance(space, NodeSpace)
    noise = np.random.default_rng(space.world.rank).random((space.rows, space.nodes.owned)) - 0.5
    pair = space.holding(noise / np.sqrt(space.take(system.operator.diagonals))), space.vector()
    factors, sums = space.table(3), space.table(2)
    named = {"operator": system.operator, "factors": factors, "sums": sums}
    # The operator's launches, and then the mix, for each way round.
    turns = [
        (
            space.recorded(system.prepare(v)),
            space.totals([space.stencil(lanczos, v=v, other=other, **named)], sums),
        )
        for v, other in (pair, pair[::-1])
    ]

    def mixed(turn: int, *weights: float) -> list[float]:
        factors.set(weights)
        return turns[turn % 2][1]().tolist()

    norms, diagonal = [np.inf, np.sqrt(mixed(1, 0, 0, 1)[1])], list[float]()
    while len(diagonal) < _LANCZOS_STEPS and norms[-1] > (1e-4 if diagonal else 0):
        (before, norm), turn = norms[-2:], len(diagonal)
        turns[turn % 2][0]()
        diagonal.append(mixed(turn, 0, 0, 1)[0] / norm**2)
        norms.append(np.sqrt(mixed(turn, 1 / norm, -diagonal[-1] / norm, -norm / before)[1]))
    if not diagonal:
        return 1.0
    return float(np.linalg.eigvalsh(np.diag(diagonal) + np.diag(norms[2:-1], -1))[-1])

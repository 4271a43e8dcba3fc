"""Sets of vectors that grow: those of GMRES, and the earlier solutions that give a guess."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from distfv.backends.base import Array, Launch
from distfv.kernels.linalg import vectors
from distfv.linalg.krylov import Aim, Convergence, Krylov
from distfv.linalg.space import Space, run

#: The number of vectors that one pass reads.
_GROUP = 4


class Scaling:
    """Calling it with a factor makes `target` that times `source`, plus `keep` times itself."""

    def __init__(self, space: Space, source: Array, target: Array, keep: float = 0.0) -> None:
        self._factors, self._keep = space.table(2), keep
        self._launch = space.stencil(
            vectors.combine, target=target, vectors=(source,), factors=self._factors, first=0.0
        )

    def __call__(self, factor: float) -> None:
        self._factors.set([self._keep, factor])
        self._launch()


class Basis:
    """At most `size` vectors, allocated as needed. Its methods act on the vector `work`."""

    def __init__(self, space: Space, size: int, work: Array) -> None:
        self._space, self._work, self.count = space, work, 0
        self._table = space.table(math.ceil(size / _GROUP) * (_GROUP + 1))
        self._copies: list[Scaling] = []
        self._projections: list[Launch] = []
        self._combinations: list[Launch] = []
        self._grow()

    def clear(self) -> None:
        self.count = 0

    def append(self, factor: float) -> None:
        if self.count == len(self._copies):
            self._grow()
        self._copies[self.count](factor)
        self.count += 1

    def parts(self) -> tuple[NDArray[np.float64], float]:
        """Collective: the products with each vector, and the norm."""
        self._table.clear()
        run(self._projections[: self._groups])
        sums = self._table.get()
        self._space.world.add_up(sums)
        return sums.reshape(-1, _GROUP + 1)[:, 1:].ravel()[: self.count], math.sqrt(sums[0])

    def combine(self, factors: ArrayLike, keep: float = 1) -> None:
        """Add these multiples of the vectors to `keep` times itself."""
        rows = np.zeros((self._groups, _GROUP + 1))
        rows[:, 1:].flat[: self.count], rows[:, 0], rows[0, 0] = factors, 1, keep
        self._table.set(rows)
        run(self._combinations[: self._groups])

    def orthogonalise(self) -> tuple[NDArray[np.float64], float]:
        """Collective: take out the orthonormal vectors' parts. Returns them, and the norm left."""
        taken, (parts, before) = np.zeros(self.count), self.parts()
        for _ in range(2):  # again if rounding is a large share of what is left
            self.combine(-parts)
            taken += parts
            parts, norm = self.parts()
            if norm > 0.1 * before:
                break
        return taken, norm

    @property
    def _groups(self) -> int:
        return max(math.ceil(self.count / _GROUP), 1)

    def _grow(self) -> None:
        space, work, table = self._space, self._work, self._table
        group = tuple(space.vector() for _ in range(_GROUP))
        named = {"vectors": group, "first": float(len(self._projections) * (_GROUP + 1))}
        self._copies += [Scaling(space, work, one) for one in group]
        self._projections.append(space.stencil(vectors.project, x=work, sums=table, **named))
        self._combinations.append(
            space.stencil(vectors.combine, target=work, factors=table, **named)
        )


class History:
    """Starts each solve from the mix of earlier solutions with the least residual (Fischer 1998).

    It keeps up to `size` solutions whose images are orthonormal, and then starts again.
    """

    def __init__(self, solver: Krylov, size: int) -> None:
        space, self._solver, self._size = solver.system.space, solver, size
        x, image = space.vector(), space.vector()
        self._solutions, self._images = Basis(space, size, x), Basis(space, size, image)
        self._take_b, self._take_x = Scaling(space, solver.b, image), Scaling(space, solver.x, x)
        self._guess, self._apply = Scaling(space, x, solver.x), solver.system.bind(x, image)

    def solve(self, aim: Aim) -> Convergence:
        solutions, images = self._solutions, self._images
        self._take_b(1)
        solutions.combine(images.parts()[0], keep=0)
        self._guess(1)
        found = self._solver.solve(aim)
        if found.iterations:
            if images.count == self._size:
                solutions.clear()
                images.clear()
            self._take_x(1)
            run(self._apply)
            parts, norm = images.orthogonalise()
            solutions.combine(-parts)
            if norm > found.norm:  # or else it is only noise
                solutions.append(1 / norm)
                images.append(1 / norm)
        return found

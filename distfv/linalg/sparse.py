"""A sparse matrix on a device."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Backend, Guard, Launch
from distfv.kernels.linalg.sparse import sparse_product


class SparseMatrix:
    """By compressed rows. `places` and `columns` are positions in the vectors that it acts on."""

    def __init__(
        self,
        backend: Backend,
        starts: NDArray[Any],
        columns: NDArray[Any],
        weights: NDArray[Any] | None,
        places: NDArray[Any],
    ) -> None:
        self._backend, self._rows = backend, len(places)
        indices = {"starts": starts, "columns": columns, "places": places}
        self._named: dict[str, Array | None] = {
            name: backend.array(x.astype(np.int32)) for name, x in indices.items()
        }
        self._named["weights"] = None if weights is None else backend.array(weights)

    @classmethod
    def of_sums(cls, backend: Backend, targets: NDArray[Any], sources: NDArray[Any]) -> Self:
        """Each source goes to its target, in the order given."""
        order = np.argsort(targets, kind="stable")
        firsts = np.flatnonzero(np.diff(targets[order], prepend=-1))
        return cls(backend, np.r_[firsts, len(order)], sources[order], None, targets[order[firsts]])

    @classmethod
    def of(cls, backend: Backend, matrix: Any, real: str, row: int, column: int) -> Self:
        """From SciPy's, whose first row and column are at these places."""
        matrix, places = matrix.tocsr(), row + np.arange(matrix.shape[0])
        return cls(
            backend, matrix.indptr, column + matrix.indices, matrix.data.astype(real), places
        )

    def bind(self, source: Array, target: Array, guard: Guard | None, adds: bool = False) -> Launch:
        named = {"source": source, "target": target, "adds": adds, **self._named}
        return self._backend.items(sparse_product, self._rows, guard, **named)

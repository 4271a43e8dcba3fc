"""Sparse matrices by compressed rows. Each row's terms are added in order."""

from functools import partial

from distfv.kernels.ops import Memory, Value, fold


def sparse_product(
    i: Value,
    starts: Memory,
    columns: Memory,
    weights: Memory | None,
    places: Memory,
    source: Memory,
    target: Memory,
    adds: bool,
) -> None:
    """Row i goes to `places[i]`. Without `weights`, all entries are 1."""

    def step(row: int, entry: Value, so_far: Value) -> Value:
        x = source[row, columns[entry]]
        return so_far + (x if weights is None else weights[entry] * x)

    for row in range(len(target)):
        found = fold(starts[i], starts[i + 1], partial(step, row))
        target[row, places[i]] = target[row, places[i]] + found if adds else found

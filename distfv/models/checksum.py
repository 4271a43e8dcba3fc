"""A checksum of distributed values that does not depend on how they are cut."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Cellular
from distfv.parallel.subdomain import Subdomain
from distfv.parallel.world import World


def checksum(field: Cellular, subdomain: Subdomain) -> str:
    """Collective."""
    pieces = (
        (
            np.ravel_multi_index(slab.ranges()[::-1], subdomain.grid.box.shape),
            [field.cells(slab, row) for row in range(field.shape[0])],
        )
        for slab in subdomain.box.slabs(1 << 15)
    )
    return numbered_checksum(subdomain.world, pieces)


def numbered_checksum(
    world: World, pieces: Iterable[tuple[NDArray[Any], Iterable[NDArray[Any]]]]
) -> str:
    """Collective: the sum of a hash of each entry's number and bits, as 16 hexadecimal digits.

    A piece has the numbers of some entries among all ranks, and rows of their values.
    """
    total = 0
    for numbers, rows in pieces:
        mixed = numbers.astype(np.uint64)
        for row in rows:
            values = row + 0  # which makes -0.0 into 0.0
            mixed += values.view(f"u{values.itemsize}")
            for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # as in SplitMix64
                mixed *= np.uint64(multiplier)
                mixed ^= mixed >> np.uint64(31)
        total += int(mixed.sum())
    return f"{sum(world.everyones(total)) % 2**64:016x}"

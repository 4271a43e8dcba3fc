"""A checksum of a distributed field that does not depend on how it is cut."""

import numpy as np

from distfv.backends.base import Cellular
from distfv.parallel.subdomain import Subdomain


def checksum(field: Cellular, subdomain: Subdomain) -> str:
    """The sum of a hash of each cell's number and bits, as 16 hexadecimal digits."""
    total = 0
    for slab in subdomain.box.slabs(1 << 15):
        mixed = np.ravel_multi_index(slab.ranges()[::-1], subdomain.grid.box.shape).astype(
            np.uint64
        )
        for row in range(field.shape[0]):
            values = field.cells(slab, row) + 0  # which makes -0.0 into 0.0
            mixed += values.view(f"u{values.itemsize}")
            for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # as in SplitMix64
                mixed *= np.uint64(multiplier)
                mixed ^= mixed >> np.uint64(31)
        total += int(mixed.sum())
    return f"{sum(subdomain.world.everyones(total)) % 2**64:016x}"

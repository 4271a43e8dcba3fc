"""Sums that come out the same in any order, and so on any number of ranks or threads."""

from collections.abc import Iterator

from distfv.kernels.ops import Memory, Value, reduce_sum, where

#: The grain of each of the parts into which a term is split.
GRAINS = (2.0**-6, 2.0**-26, 2.0**-46, 2.0**-66, 2.0**-86)


def exact_parts(x: Value) -> Iterator[Value]:
    """Split `x` into multiples of each grain, dropping what is below the last.

    Each part has at most 20 bits while |x| < 16384, so 2**33 of them add up without rounding.
    """
    for grain in GRAINS:
        rounder = 1.5 * 2.0**52 * grain
        part = (x + rounder) - rounder
        yield part
        x = x - part


def count_water(state: Memory, wet_depth: Value, totals: Memory) -> None:
    """The sum of the depths, in parts, and then the number of wet cells."""
    for slot, part in enumerate(exact_parts(state[0])):
        reduce_sum(totals, slot, part)
    reduce_sum(totals, len(GRAINS), where(state[0] > wet_depth, 1, 0))


def book_crossings(i: Value, crossed: Memory, cells: Memory, books: Memory) -> None:
    """Add the depth that an edge cell has gained (row 0) or lost (row 1) to its account."""
    lost = crossed[0, cells[i]]
    books[0, i] = books[0, i] + where(lost < 0, -lost, 0)
    books[1, i] = books[1, i] + where(lost > 0, lost, 0)
    crossed[0, cells[i]] = 0

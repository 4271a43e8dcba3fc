"""Streaming in place, by the AA pattern (Bailey et al. 2009).

The state is the populations that leave each cell after its collision. After an even number of steps
each is in its own cell, in the row of the opposite velocity. After an odd number it is in its own
row, in the cell that it goes to. Either way a cell writes just the entries that it has read.
"""

from collections.abc import Sequence

from distfv.kernels.lattice.collision import Collision, to_moments
from distfv.kernels.lattice.derivation import Key, Lattice
from distfv.kernels.ops import Memory, Value, overwrite, reduce_max, reduce_sum, shift, total, where
from distfv.kernels.totals import exact_parts


def whereabouts(lattice: Lattice, parity: int, k: int) -> tuple[int, Key]:
    """The row of what leaves a cell along velocity k, and its offset from the cell."""
    c = lattice.velocities[k]
    return (k, c) if parity else (lattice.opposite(k), (0,) * len(c))


def _read(f: Memory, lattice: Lattice, parity: int, arriving: bool) -> list[Value]:
    values = []
    for k, c in enumerate(lattice.velocities):
        row, offset = whereabouts(lattice, parity, k)
        values.append(f[row])
        for axis, cells in enumerate(offset):
            values[-1] = shift(values[-1], axis, cells - c[axis] * arriving)
    return values


def stream_and_collide(
    collision: Collision, parity: int, f: Memory, is_fluid: Memory | None
) -> None:
    arriving = _read(f, collision.lattice, parity, arriving=True)
    for place, value in zip(arriving[::-1], collision(arriving), strict=True):
        overwrite(f, place, value if is_fluid is None else where(is_fluid[0] > 0, value, 0))


def macroscopic(collision: Collision, leaving: Sequence[Value]) -> list[Value]:
    """The velocity, and last the excess of the density."""
    moments = to_moments(collision.lattice, leaving)
    return [*collision.velocity(moments, -1), moments[(0,) * collision.lattice.ndim]]


def find_field(collision: Collision, parity: int, f: Memory, scales: Memory, field: Memory) -> None:
    """One of the macroscopic values, chosen by scales of which all the others are zero."""
    values = macroscopic(collision, _read(f, collision.lattice, parity, arriving=False))
    field[0] = total(scales[k] * value for k, value in enumerate(values))


def find_speed(collision: Collision, parity: int, f: Memory, fastest: Memory) -> None:
    """The largest square."""
    *u, _ = macroscopic(collision, _read(f, collision.lattice, parity, arriving=False))
    reduce_max(fastest, 0, total(x * x for x in u))


def sum_totals(
    collision: Collision, parity: int, f: Memory, is_fluid: Memory | None, sums: Memory
) -> None:
    """The excess of the density, and the square of the speed, each in exact parts."""
    *u, density = macroscopic(collision, _read(f, collision.lattice, parity, arriving=False))
    for row, term in enumerate([density, total(x * x for x in u)]):
        for slot, part in enumerate(exact_parts(term if is_fluid is None else term * is_fluid[0])):
            reduce_sum(sums, (row, slot), part)

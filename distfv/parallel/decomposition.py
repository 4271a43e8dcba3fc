"""Cuts a grid into one box for each rank."""

from distfv.grid import Box


def decompose(box: Box, ranks: int) -> list[Box]:
    """Boxes of nearly equal size, by halving the ranks and the longest axis together.

    Any count suits any grid; with more ranks than cells, some boxes are empty.
    """
    if ranks == 1:
        return [box]
    # Of equal axes, cut the slowest: rows then stay long, and halos are contiguous.
    axis = max(range(len(box.lo)), key=lambda a: (box.extent[a], a))
    first = ranks // 2
    cut = box.lo[axis] + round(box.extent[axis] * first / ranks)
    below, above = box.spanning(axis, box.lo[axis], cut), box.spanning(axis, cut, box.hi[axis])
    return decompose(below, first) + decompose(above, ranks - first)

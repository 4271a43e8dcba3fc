"""The test by which a tile is known to need computing."""

from distfv.kernels.ops import Memory, reduce_max


def find_marks(marks: Memory, largest: Memory) -> None:
    reduce_max(largest, 0, marks[0])

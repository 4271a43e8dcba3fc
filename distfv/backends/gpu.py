"""All that the CuPy and OpenCL back ends share, so that CI on OpenCL tests it for both."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from distfv.backends.base import Array, Backend, Launch
from distfv.backends.layout import Layout
from distfv.backends.stencil import Shape
from distfv.codegen import elements, gpu
from distfv.codegen.printer import Source
from distfv.codegen.schedule import Schedule
from distfv.codegen.sweeps import Sweeps
from distfv.codegen.trace import Kernel
from distfv.errors import InputError

#: The groups of threads, wide by high, to try for a stencil, by number of dimensions.
_GROUPS = {
    1: [(128, 1)],
    2: [(128, 1), (64, 1), (256, 1)],
    3: [(16, 16), (32, 8), (32, 16), (16, 8)],
}
#: Those for one stage in 3-D. With no border to share, wide groups read memory best.
_WIDE_GROUPS = [(64, 2), (128, 1), (32, 8)]


def _groups(schedule: Schedule, largest: int = 1024) -> list[tuple[int, int]]:
    is_wide = schedule.kernel.ndim == 3 and len(schedule.stages) == 1
    groups = [
        x
        for x in (_WIDE_GROUPS if is_wide else _GROUPS[schedule.kernel.ndim])
        if math.prod(x) <= largest and gpu.fits(schedule, x)
    ]
    if not groups:
        raise InputError("this scheme has too many fields for a GPU's shared memory: split it")
    return groups


def gpu_source(kernel: Kernel, dialect: str) -> Source:
    """A kernel's source for its default launch shape."""
    if kernel.ndim:
        return gpu.stencil_source(schedule := Schedule(kernel), dialect, _groups(schedule)[0])
    return gpu.item_source(kernel, dialect)


class GpuBackend(Backend):
    dialect: str
    shortest_box = 8
    tile = 32
    tuning_cells = trial_cells = 1 << 23
    #: The most threads in a group.
    largest_group = 1024

    def _item_source(self, kernel: Kernel) -> Source:
        return gpu.item_source(kernel, self.dialect)

    def lanes(self, real: str, lines: int) -> int:
        return elements.group_lanes(lines)

    def _element_source(self, kernel: Kernel, traced: Sweeps, lanes: int) -> tuple[Source, Shape]:
        shape = Shape(1, 1, 1, (elements.group_threads(traced, lanes), 1))
        return elements.gpu_source(kernel, traced, lanes, self.dialect), shape

    def _shapes(self, schedule: Schedule) -> list[Shape]:
        return [
            Shape(*gpu.box_limit(schedule, group), length, group)
            for group in _groups(schedule, self.largest_group)
            for length in (64, 32, 128)
        ]

    def _stencil_source(self, schedule: Schedule, shape: Shape, layout: Layout) -> Source:
        return gpu.stencil_source(schedule, self.dialect, shape.group, layout.size)

    def _bind(
        self, program: Any, kernel: Kernel, shape: Shape | None, arguments: Sequence[Any]
    ) -> Launch:
        def converted(x: Any) -> Any:
            if isinstance(x, Array):
                return x.data
            return np.float64(x) if isinstance(x, float) else np.int64(x)

        values, count = tuple(map(converted, arguments)), arguments[0]
        if shape:
            groups, threads = count, math.prod(shape.group)
        else:
            groups, threads = -(-count // gpu.THREADS), gpu.THREADS
        main = self._entry(program, f"{kernel.name}_kernel", groups, threads, values)
        if not kernel.reductions:
            return main
        fold = self._entry(program, f"{kernel.name}_fold", 1, gpu.THREADS, values)
        return lambda: (main(), fold())

    @abstractmethod
    def _entry(
        self, program: Any, name: str, groups: int, threads: int, values: tuple[Any, ...]
    ) -> Launch:
        """One function of a program, bound to its launch shape and its arguments."""

"""All that the CuPy and OpenCL back ends share, so that CI on OpenCL tests it for both."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from distfv.backends.base import Array, Backend, Launch
from distfv.codegen import gpu
from distfv.codegen.graph import Offset
from distfv.codegen.printer import Source
from distfv.codegen.schedule import Schedule, marching_order
from distfv.codegen.trace import Kernel
from distfv.grid import Box

#: The threads in a stencil's group, wide by high, by number of dimensions.
GROUP = {1: (128, 1), 2: (128, 1), 3: (32, 8)}


def gpu_source(kernel: Kernel, dialect: str) -> Source:
    if kernel.ndim:
        return gpu.stencil_source(Schedule(kernel), dialect, GROUP[kernel.ndim])
    return gpu.item_source(kernel, dialect)


class GpuBackend(Backend):
    dialect: str
    #: The number of multiprocessors, or compute units.
    units: int

    def _item_source(self, kernel: Kernel) -> Source:
        return gpu_source(kernel, self.dialect)

    def _stencil_source(self, schedule: Schedule, window: Box) -> tuple[Source, Offset]:
        width, height = gpu.box_limit(schedule, GROUP[schedule.kernel.ndim])
        nx, ny, rows = marching_order(window.extent, 1)
        # Each box computes some rows twice, so boxes are long unless the device would not be full.
        columns = -(-nx // width) * -(-ny // height)
        length = min(max(rows * columns // (16 * self.units), 8), 64)
        return gpu_source(schedule.kernel, self.dialect), (width, height, length)

    def _bind(self, program: Any, kernel: Kernel, arguments: Sequence[Any]) -> Launch:
        def converted(x: Any) -> Any:
            if isinstance(x, Array):
                return x.data
            return np.float64(x) if isinstance(x, float) else np.int64(x)

        values, count = tuple(map(converted, arguments)), arguments[0]
        if kernel.ndim:
            groups, threads = count, GROUP[kernel.ndim][0] * GROUP[kernel.ndim][1]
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

"""The CPU back end: NumPy memory, and vectorised C called through ctypes."""

import ctypes
from collections.abc import Sequence
from functools import partial
from typing import Any

from numpy.typing import NDArray

from distfv.backends import compiler
from distfv.backends.base import Array, Backend, Launch, Mirror
from distfv.codegen import cpu
from distfv.codegen.graph import Offset
from distfv.codegen.printer import Source
from distfv.codegen.schedule import Schedule, marching_order
from distfv.codegen.trace import Kernel
from distfv.errors import InputError
from distfv.grid import Box

#: The largest box by number of dimensions: wide and high, such that its rings stay in cache.
_TILE = {1: (4096, 1), 2: (512, 1), 3: (128, 16)}


class CpuBackend(Backend):
    name = "cpu"
    pace = 5e7

    def __init__(self, threads: int = 1) -> None:
        super().__init__()
        self._compiler = compiler.find_compiler()
        self.threads = threads if threads > 1 and self._enable_openmp() else 1
        plural = "s" * (self.threads > 1)
        self.device = f"{compiler.cpu_type()['model name']}, {self.threads} thread{plural}"

    def _enable_openmp(self) -> bool:
        command = [*self._compiler, "-fopenmp"]
        text = "#include <omp.h>\nint most(void) { return omp_get_max_threads(); }\n"
        try:
            ctypes.CDLL(str(compiler.build("openmp", text, command)))
        except (InputError, OSError):
            return False
        self._compiler = command
        return True

    def read(self, array: Array, start: int, stop: int) -> NDArray[Any]:
        stretch: NDArray[Any] = array.data[start:stop]
        return stretch

    def write(self, array: Array, start: int, values: NDArray[Any]) -> None:
        array.data[start : start + values.size] = values

    def mirror(self, array: Array) -> Mirror:
        return Mirror(array.data)

    def synchronize(self) -> None:
        """Kernels finish before their call returns."""

    def _adopt(self, host: NDArray[Any]) -> NDArray[Any]:
        return host

    def _item_source(self, kernel: Kernel) -> Source:
        return cpu.item_source(kernel)

    def _stencil_source(self, schedule: Schedule, window: Box) -> tuple[Source, Offset]:
        width, height = _TILE[schedule.kernel.ndim]
        # Each box computes some rows twice, so boxes are long unless threads would lack work.
        rows = marching_order(window.extent, 1)[2]
        length = min(max(-(-rows // (4 * self.threads)), 32), 128) if self.threads > 1 else 128
        tile = (width, height, length)
        return cpu.stencil_source(schedule, tile), tile

    def _compile(self, source: Source) -> Any:
        library = ctypes.CDLL(str(compiler.build(source.name, source.text, self._compiler)))
        if hasattr(library, "threads"):
            ctypes.c_int.in_dll(library, "threads").value = self.threads
        function = library[f"{source.name}_kernel"]
        function.restype = None
        return function

    def _bind(self, program: Any, kernel: Kernel, arguments: Sequence[Any]) -> Launch:
        def converted(x: Any) -> Any:
            if isinstance(x, Array):
                return x.data.ctypes.data_as(ctypes.c_void_p)  # which keeps the memory alive
            return ctypes.c_double(x) if isinstance(x, float) else ctypes.c_int64(x)

        return partial(program, *map(converted, arguments))

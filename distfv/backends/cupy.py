"""The CUDA and HIP back ends, through CuPy."""

from functools import partial
from typing import Any

from numpy.typing import NDArray

from distfv.backends.base import Array, Launch, Mirror
from distfv.backends.gpu import GpuBackend
from distfv.codegen.printer import Source
from distfv.errors import InputError

#: The generator places every fused multiply-add, so the compiler must add none. CuPy itself asks
#: NVRTC to flush single-precision subnormals.
OPTIONS = {
    "cuda": ("--fmad=false",),
    "hip": ("-ffp-contract=off", "-fgpu-flush-denormals-to-zero"),
}
_INSTALL = {
    "cuda": "`pip install cupy-cuda12x` or `cupy-cuda13x`, to match your driver",
    "hip": "build it for ROCm, as https://docs.cupy.dev/en/stable/install.html describes",
}


def platform_with_gpu() -> str | None:
    """Which of cuda and hip CuPy has a GPU for, if any."""
    try:
        import cupy

        count = cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError):
        return None
    return ("hip" if cupy.cuda.runtime.is_hip else "cuda") if count else None


class CupyBackend(GpuBackend):
    dialect = "cuda"
    pace = 1e10

    def __init__(self, name: str, local_rank: int = 0) -> None:
        super().__init__()
        self.name = name
        try:
            import cupy
            import cupyx
        except ImportError as error:
            raise InputError(f"the {name} back end needs CuPy: {_INSTALL[name]}") from error
        if platform_with_gpu() != name:
            raise InputError(
                f"the {name} back end found no GPU. Check the driver and the job's GPU request, "
                f"and that CuPy suits them: {_INSTALL[name]}"
            )
        self._cupy, self._cupyx = cupy, cupyx
        number = local_rank % cupy.cuda.runtime.getDeviceCount()
        cupy.cuda.Device(number).use()
        properties = cupy.cuda.runtime.getDeviceProperties(number)
        self.device, self.units = properties["name"].decode(), properties["multiProcessorCount"]
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._stream.use()

    def read(self, array: Array, start: int, stop: int) -> NDArray[Any]:
        host: NDArray[Any] = array.data[start:stop].get()
        return host

    def write(self, array: Array, start: int, values: NDArray[Any]) -> None:
        array.data[start : start + values.size].set(values)
        self.synchronize()  # the caller may free `values`

    def mirror(self, array: Array) -> Mirror:
        host = self._cupyx.empty_pinned(array.data.shape, array.dtype)
        array.data.get(out=host)
        return Mirror(host, partial(array.data.get, out=host), partial(array.data.set, host))

    def synchronize(self) -> None:
        self._stream.synchronize()

    def _adopt(self, host: NDArray[Any]) -> Any:
        data = self._cupy.empty(host.shape, host.dtype)
        data.set(host)
        self.synchronize()
        return data

    def _compile(self, source: Source) -> Any:
        module = self._cupy.RawModule(code=source.text, options=OPTIONS[self.name])
        module.compile()
        return module

    def _entry(
        self, program: Any, name: str, groups: int, threads: int, values: tuple[Any, ...]
    ) -> Launch:
        return partial(program.get_function(name), (groups,), (threads,), values)

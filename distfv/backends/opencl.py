"""The OpenCL back end. On PoCL it runs the GPU kernels without a GPU."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Launch, Mirror
from distfv.backends.gpu import GpuBackend
from distfv.codegen.printer import Source
from distfv.errors import InputError


class OpenclBackend(GpuBackend):
    name = dialect = "opencl"

    def __init__(self, local_rank: int = 0, threads: int = 1) -> None:
        super().__init__()
        for variable in ("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"):
            os.environ.setdefault(variable, str(threads))
        try:
            import pyopencl
        except ImportError as error:
            raise InputError(
                "the opencl back end needs PyOpenCL: `pip install pyopencl`"
            ) from error
        self._cl: Any = pyopencl
        devices = self._devices()
        device = devices[local_rank % len(devices)]
        self.device, self.largest_group = device.name.strip(), device.max_work_group_size
        self.boxes_to_fill, self.pace = 16 * device.max_compute_units, 1e7
        if device.type & pyopencl.device_type.GPU:
            self.pace, self.identity = 5e9, f"OpenCL GPU {local_rank % len(devices)}"
        self.versions = {"pyopencl": pyopencl.VERSION_TEXT, "opencl": device.driver_version}
        self._context = pyopencl.Context([device])
        self._queue = pyopencl.CommandQueue(self._context)
        self._options = []
        if device.single_fp_config & pyopencl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            self._options.append("-cl-fp32-correctly-rounded-divide-sqrt")

    def _devices(self) -> Sequence[Any]:
        """The GPUs of one platform if there are any, or else its other devices."""
        try:
            found = [d for platform in self._cl.get_platforms() for d in platform.get_devices()]
        except self._cl.Error:
            found = []
        found = [d for d in found if d.double_fp_config]
        found = [d for d in found if d.type & self._cl.device_type.GPU] or found
        if not found:
            raise InputError(
                "the opencl back end found no device with double precision: install your GPU's "
                "OpenCL driver, or `pip install pocl-binary-distribution` to use the CPU"
            )
        return [d for d in found if d.platform == found[0].platform]

    def read(self, array: Array, start: int, stop: int) -> NDArray[Any]:
        host = np.empty(stop - start, array.dtype)
        if host.size:
            self._cl.enqueue_copy(self._queue, host, array.data, src_offset=start * host.itemsize)
        return host

    def write(self, array: Array, start: int, values: NDArray[Any]) -> None:
        if values.size:
            self._cl.enqueue_copy(
                self._queue, array.data, values, dst_offset=start * values.itemsize
            )

    def mirror(self, array: Array) -> Mirror:
        host, copy, queue = array.get().ravel(), self._cl.enqueue_copy, self._queue
        return Mirror(
            host, lambda: copy(queue, host, array.data), lambda: copy(queue, array.data, host)
        )

    def synchronize(self) -> None:
        self._queue.finish()

    def _adopt(self, host: NDArray[Any]) -> Any:
        host = host if host.size else np.zeros(1, host.dtype)
        try:
            return self._cl.Buffer(self._context, self._cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
        except self._cl.Error as error:
            raise MemoryError(f"{self.device} cannot hold {host.nbytes:,} more bytes") from error

    def _compile(self, source: Source) -> Any:
        options = self._options + ["-cl-denorms-are-zero"] * source.is_single
        try:
            with warnings.catch_warnings(action="ignore", category=self._cl.CompilerWarning):
                return self._cl.Program(self._context, source.text).build(options)
        except self._cl.Error as error:
            if "unknown target CPU" in str(error):
                raise InputError(
                    f"PoCL {self.versions['opencl']} is older than this processor, and cannot "
                    "compile for it: install your system's, such as Debian's pocl-opencl-icd"
                ) from error
            raise InputError(f"{self} cannot compile {source.name}:\n{error!s:.2000}") from error

    def _entry(
        self, program: Any, name: str, groups: int, threads: int, values: tuple[Any, ...]
    ) -> Launch:
        kernel, enqueue = self._cl.Kernel(program, name), self._cl.enqueue_nd_range_kernel
        kernel.set_args(*values)

        def launch(_: object = values) -> None:  # a kernel does not keep its buffers alive
            enqueue(self._queue, kernel, (groups * threads,), (threads,))

        return launch

"""A stand-in for the parts of CuPy and NCCL that distfv calls, on PoCL and MPI.

Kernels are the CUDA source under the OpenCL header, and run on OpenCL buffers. Queued work runs
only when the host waits for it, so a missing wait gives a wrong answer, as it would on a GPU.
"""

import sys
from collections import Counter, deque
from functools import partial
from types import SimpleNamespace

import numpy as np
from mpi4py import MPI

from distfv.codegen.printer import header


class CompileException(Exception):
    pass


class Gpu:
    """One rank's GPU. `counts` holds the number of each kind of call."""

    def __init__(self, opencl, visible=64, has_nccl=True):
        self.opencl, self.visible, self.has_nccl = opencl, visible, has_nccl
        self.counts, self.ranges, self.streams = Counter(), [], {}
        self.number, self.current = 0, None
        self.current = Stream(self)

    def install(self, monkeypatch):
        runtime = SimpleNamespace(
            is_hip=False,
            getDeviceCount=lambda: self.visible,
            runtimeGetVersion=lambda: 12090,
            getDeviceProperties=lambda k: {"name": b"Mock", "multiProcessorCount": 1},
        )
        cuda = SimpleNamespace(
            runtime=runtime,
            Device=self.device,
            Stream=partial(Stream, self),
            Event=Event,
            get_current_stream=lambda: self.current,
            compiler=SimpleNamespace(CompileException=CompileException),
            nvtx=SimpleNamespace(
                available=True, RangePush=self.ranges.append, RangePop=lambda: None
            ),
            nccl=Nccl(self) if self.has_nccl else SimpleNamespace(available=False),
        )
        cupy = SimpleNamespace(
            __version__="mock",
            cuda=cuda,
            ndarray=self.ndarray,
            empty=self.empty,
            RawModule=partial(RawModule, self),
        )
        modules = {"cupy": cupy, "cupy.cuda": cuda, "cupyx": SimpleNamespace(empty_pinned=np.empty)}
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        return self

    def device(self, number):
        def use():
            self.number = number

        return SimpleNamespace(id=number, pci_bus_id=f"0000:{number:02x}:00.0", use=use)

    def ndarray(self, shape, dtype, memptr, strides):
        return DeviceArray(self, np.ndarray(shape, dtype, memptr.memory, strides=strides))

    def empty(self, shape, dtype):
        assert self.current.captured is None, "allocated during a capture"
        self.counts["allocations"] += 1
        cl, memory = self.opencl._cl, np.full(max(*shape, 1), 77, dtype)
        buffer = cl.Buffer(self.opencl._context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
        return DeviceArray(self, memory[: shape[0]], buffer)


class Stream:
    def __init__(self, gpu, non_blocking=False):
        self.gpu, self.work, self.captured = gpu, deque(), None
        self.ptr = len(gpu.streams)
        gpu.streams[self.ptr] = self

    def use(self):
        self.gpu.current = self

    def __enter__(self):
        self._outer, self.gpu.current = self.gpu.current, self

    def __exit__(self, *_):
        self.gpu.current = self._outer

    def queue(self, work):
        (self.work if self.captured is None else self.captured).append(work)

    def drain(self, until=lambda: False):
        while self.work and not until():
            self.work.popleft()()

    def synchronize(self):
        assert self.captured is None, "waited during a capture"
        self.gpu.counts["waits"] += 1
        self.drain()

    def wait_event(self, event):
        stream, reached = event.latest
        self.queue(partial(stream.drain, lambda: reached))

    def begin_capture(self):
        assert self.ptr, "the default stream cannot be captured"
        self.captured = []

    def end_capture(self):
        works, self.captured = self.captured, None

        def launch(stream):
            assert stream.captured is None, "launched a graph during a capture"
            self.gpu.counts["graphs"] += 1
            stream.work.extend(works)

        return SimpleNamespace(launch=launch)


class Event:
    def __init__(self, disable_timing):
        self.latest = None

    def record(self, stream):
        self.latest = stream, []
        stream.queue(partial(self.latest[1].append, True))


class DeviceArray:
    """Only a whole array has a buffer, and may be given to a kernel."""

    def __init__(self, gpu, memory, buffer=None):
        self._gpu, self._memory, self.buffer = gpu, memory, buffer
        self.shape, self.size, self.dtype = memory.shape, memory.size, memory.dtype
        self.data = SimpleNamespace(ptr=memory.ctypes.data, memory=memory)
        self.__cuda_array_interface__ = memory.__array_interface__

    def __getitem__(self, stretch):
        return DeviceArray(self._gpu, self._memory[stretch])

    def get(self, stream=None, out=None):
        (stream or self._gpu.current).synchronize()
        out = np.empty_like(self._memory) if out is None else out
        out[:] = self._memory
        return out

    def set(self, values, stream=None):
        assert (values.shape, values.dtype) == (self.shape, self.dtype)
        (stream or self._gpu.current).queue(partial(np.copyto, self._memory, values))


class RawModule:
    def __init__(self, gpu, code, options):
        assert options == ("--fmad=false",)
        self.gpu, self.text = gpu, code.replace(header("cuda.h"), header("opencl.h"))

    def compile(self):
        assert self.gpu.current.captured is None, "compiled during a capture"
        source = SimpleNamespace(text=self.text, is_single="const float " in self.text)
        self.program = self.gpu.opencl._compile(source)

    def get_function(self, name):
        opencl = self.gpu.opencl

        def call(grid, block, arguments, stream=None):
            assert grid[0] > 0
            assert all(isinstance(x, DeviceArray | np.int64 | np.float64) for x in arguments)
            values = [getattr(x, "buffer", x) for x in arguments]
            self.gpu.counts["kernels"] += 1
            (stream or self.gpu.current).queue(partial(run, grid[0], block[0], values))

        def run(groups, threads, values):
            kernel.set_args(*values)
            opencl._cl.enqueue_nd_range_kernel(
                opencl._queue, kernel, (groups * threads,), (threads,)
            )
            opencl.synchronize()

        kernel = opencl._cl.Kernel(self.program, name)
        return call


class Nccl:
    """The module and the communicator in one. Like NCCL, it takes bare addresses and no tags."""

    NCCL_FLOAT32, NCCL_FLOAT64, NCCL_SUM, NCCL_MAX = 7, 8, 0, 2

    def __init__(self, gpu):
        self.gpu, self.group = gpu, None

    def get_version(self):
        return 23000

    def get_unique_id(self):
        return b"one name"

    def NcclCommunicator(self, size, name, rank):
        assert (size, name, rank) == (MPI.COMM_WORLD.size, b"one name", MPI.COMM_WORLD.rank)
        self.comm = MPI.COMM_WORLD.Dup()
        return self

    def groupStart(self):
        self.group = []

    def send(self, address, count, kind, peer, stream):
        self.group.append((partial(self.comm.Isend, self._at(address, count, kind), peer), stream))

    def recv(self, address, count, kind, peer, stream):
        self.group.append((partial(self.comm.Irecv, self._at(address, count, kind), peer), stream))

    def groupEnd(self):
        calls, self.group = self.group, None
        (stream,) = {stream for _, stream in calls}
        self.gpu.counts["messages"] += len(calls) // 2
        self.gpu.streams[stream].queue(lambda: self._wait([call() for call, _ in calls]))

    def allReduce(self, source, target, count, kind, op, stream):
        assert source == target
        op = {self.NCCL_SUM: MPI.SUM, self.NCCL_MAX: MPI.MAX}[op]
        values = self._at(target, count, kind)
        self.gpu.counts["reductions"] += 1
        self.gpu.streams[stream].queue(
            lambda: self._wait([self.comm.Iallreduce(MPI.IN_PLACE, values, op)])
        )

    def _at(self, address, count, kind):
        dtype = np.dtype({self.NCCL_FLOAT32: "f4", self.NCCL_FLOAT64: "f8"}[kind])
        return np.frombuffer(MPI.buffer.fromaddress(address, count * dtype.itemsize), dtype)

    def _wait(self, requests):
        from tests.floods import everyone

        everyone().wait(requests)

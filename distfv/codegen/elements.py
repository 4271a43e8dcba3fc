"""Source for the sweeps over an element, which is worked on in a batch of `lanes`.

On the CPU a batch fills a vector, sweeps are loops, and results are added straight into the vector.
On a GPU a group of threads takes a batch, which at high degree is one element. Each thread takes a
line, the buffers are shared memory, and results are set aside to be summed in a fixed order.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.codegen.cpu import flushing, vector_headers
from distfv.codegen.graph import Node
from distfv.codegen.printer import C_TYPES, Printer, Source, header
from distfv.codegen.sweeps import Stored, Sweep, Sweeps, Tensor
from distfv.codegen.trace import Kernel

#: Every batch's size divides this.
MOST_LANES = 32
#: The hardware fetches smaller batches of a table ahead by itself.
_CACHE_LINE, _FETCHED_BYTES = 64, 1024
_UNROLLED_LINES = 4
#: The threads that a multiprocessor should hold at once. More would leave each too few registers.
_RESIDENT_THREADS = 384


def group_lanes(lines: int) -> int:
    """The elements that a GPU's group takes, if each has so many lines."""
    return 1 if lines >= 64 else min(1 << (128 // lines).bit_length() - 1, MOST_LANES)


def batched(values: NDArray[Any], lanes: int, is_cpu: bool) -> NDArray[Any]:
    """A view of (element, row, point) in the order in which a table lies in memory."""
    batches = values.reshape(-1, lanes, *values.shape[1:])
    return batches.transpose((0, 3, 2, 1) if is_cpu else (0, 2, 3, 1))


def cpu_source(kernel: Kernel, traced: Sweeps, lanes: int) -> Source:
    """Its items are chunks of batches, which must share no node. `chunks` has their ends."""
    return _Cpu(kernel, traced, lanes, True).source()


def gpu_source(kernel: Kernel, traced: Sweeps, lanes: int, dialect: str) -> Source:
    """Its items are batches. The target has an entry for each entry of the table of nodes."""
    return _Gpu(kernel, traced, lanes, False).source(dialect)


def group_threads(traced: Sweeps, lanes: int) -> int:
    return max(sweep.lines for sweep in traced.sweeps) * lanes


def lanes_source(real: str) -> Source:
    """A function that tells how many numbers this CPU's vectors hold."""
    text = "void lanes_kernel(int64 *lanes) { *lanes = LANES; }\n"
    return Source("lanes", "\n".join([*vector_headers(real), text]), ("lanes",), False)


class _Skeleton(ABC):
    def __init__(self, kernel: Kernel, traced: Sweeps, lanes: int, vector: bool) -> None:
        self.kernel, self.traced, self.lanes = kernel, traced, lanes
        self.out, self.buffers = Printer(kernel, vector), traced.allocate()
        held = [x.shape for x in traced.tensors if x.buffer is not None]
        nx, ny, nz = np.max([(1, 1, 1), *held], axis=0).tolist()
        # Odd strides spread a line over the banks of shared memory, and the sets of a cache.
        self.strides = (1, nx | 1, (nx | 1) * ny | 1)
        self.size = self.strides[2] * nz
        self.components = kernel.arrays[traced.destination.vector].rows

    def sweep(self, sweep: Sweep) -> None:
        """The work on line (i, j)."""
        out, traced = self.out, self.traced
        out.read = lambda node: self._load(sweep, node)
        now = traced.sweeps.index(sweep)
        waiting = {
            (tensor.buffer, k): node
            for node, (tensor, k) in traced.loads.items()
            if node.detail[2] == now
        }
        for tensor, k in sweep.made:
            value = out.operand(tensor.line[k])
            if tensor.buffer is not None:
                if (earlier := waiting.get((tensor.buffer, k))) is not None:
                    out.value(earlier)
                out.line(f"{self._held(sweep, tensor, k)} = {value};")
            if tensor is traced.result:
                place = self._place(sweep, tensor, traced.destination, k)
                out.line(self._scatter(traced.destination, place, value))

    def _load(self, sweep: Sweep, node: Node) -> str | None:
        if node not in self.traced.loads:
            return None
        tensor, k = self.traced.loads[node]
        if not (stored := tensor.stored):
            return self._held(sweep, tensor, k)
        return self._stored(stored, self._place(sweep, tensor, stored, k))

    def _held(self, sweep: Sweep, tensor: Tensor, k: int) -> str:
        return self._buffer(f"held{tensor.buffer}", _index(sweep, self.strides, k))

    def _place(self, sweep: Sweep, tensor: Tensor, stored: Stored, k: int) -> str:
        """In a table: that of the batch's first lane, or of the point if it is common."""
        nx, ny, nz = tensor.shape
        steps = [step * (n > 1) for step, n in zip((1, nx, nx * ny), tensor.shape, strict=True)]
        if stored.kind == "common":
            return _index(sweep, steps, k)
        if self.out.vector:
            point = _index(sweep, [step * stored.rows for step in steps], k, stored.row)
        else:
            point = _index(sweep, steps, k, stored.row * nx * ny * nz)
        return f"batch * {nx * ny * nz * stored.rows * self.lanes} + ({point}) * {self.lanes}"

    @staticmethod
    def _component(stored: Stored) -> str:
        return f"({stored.vector}_ + component * {stored.vector}_stride_)"

    @abstractmethod
    def _buffer(self, name: str, point: str) -> str: ...

    @abstractmethod
    def _stored(self, stored: Stored, place: str) -> str: ...

    @abstractmethod
    def _scatter(self, stored: Stored, place: str, value: str) -> str: ...


def _index(sweep: Sweep, strides: Any, k: int, offset: int = 0) -> str:
    first, second = (stride for axis, stride in enumerate(strides) if axis != sweep.axis)
    return f"i * {first} + j * {second} + {k * strides[sweep.axis] + offset}"


class _Cpu(_Skeleton):
    def source(self) -> Source:
        out = self.out
        out.line("int threads = 1;")
        with out.function("void"):
            out.line("#pragma omp parallel num_threads(threads) if (count > 1)")
            with out.block(""), flushing(out):
                out.line(*(f"vector held{k}[{self.size}];" for k in range(self.buffers)))
                out.line("#pragma omp for schedule(dynamic)")
                out.line("for (int64 chunk = 2 * start; chunk < 2 * (start + count); chunk += 2)")
                out.line("for (int64 batch = chunks_[chunk]; batch < chunks_[chunk + 1]; ++batch)")
                with out.block(
                    f"for (int component = 0; component < {self.components}; ++component)"
                ):
                    self._batch()
        return out.source(*vector_headers(self.kernel.real), header("elements.h"))

    def _batch(self) -> None:
        out, sweeps = self.out, self.traced.sweeps
        # Tables are read in one sweep, so all the sweeps fetch a share of the next batch's.
        lines, fetches = sum(sweep.lines for sweep in sweeps), []
        for table, size in self._tables().items():
            itemsize = np.dtype(self.kernel.arrays[table].dtype).itemsize
            if size * itemsize >= _FETCHED_BYTES:
                count = math.ceil(size * itemsize / _CACHE_LINE / lines)
                out.line(
                    f"const char *{table}_ahead = (const char *)({table}_ + (batch + 1) * {size});"
                )
                fetches.append(f"FETCH({table}_ahead, {count});")
        # The smallest elements then stay in registers.
        unrolling = ["#pragma GCC unroll 2"] * (max(x.lines for x in sweeps) <= _UNROLLED_LINES)
        for sweep in sweeps:
            out.line(*unrolling, f"for (int j = 0; j < {sweep.across[1]}; ++j)", *unrolling)
            with out.block(f"for (int i = 0; i < {sweep.across[0]}; ++i)"):
                out.line(*fetches)
                self.sweep(sweep)

    def _tables(self) -> dict[str, int]:
        """The entries that each has for a batch."""
        return {
            x.stored.table: math.prod(x.shape) * x.stored.rows * self.lanes
            for x in self.traced.tensors
            if x.stored and x.stored.kind != "common"
        }

    def _buffer(self, name: str, point: str) -> str:
        return f"{name}[{point}]"

    def _stored(self, stored: Stored, place: str) -> str:
        if stored.kind == "gather":
            return f"GATHER({self._component(stored)}, ({stored.table}_ + {place}))"
        if stored.kind == "common":
            return f"splat({stored.table}_[{place}])"
        return f"load_{self.kernel.arrays[stored.table].dtype}(&{stored.table}_[{place}])"

    def _scatter(self, stored: Stored, place: str, value: str) -> str:
        return f"scatter({self._component(stored)}, {stored.table}_ + {place}, {value});"


class _Gpu(_Skeleton):
    def source(self, dialect: str) -> Source:
        out, lanes, threads = self.out, self.lanes, group_threads(self.traced, self.lanes)
        real = C_TYPES[self.kernel.real]
        with out.function(f"KERNEL({threads}, {max(_RESIDENT_THREADS // threads, 1)})"):
            out.line(*(f"SHARED {real} held{k}[{self.size * lanes}];" for k in range(self.buffers)))
            out.line("const int64 batch = start + GROUP;")
            out.line(f"const int lane = THREAD % {lanes}, line = THREAD / {lanes};")
            with out.block(f"for (int component = 0; component < {self.components}; ++component)"):
                for sweep in self.traced.sweeps:
                    with out.block(f"if (line < {sweep.lines})"):
                        width = sweep.across[0]
                        out.line(f"const int i = line % {width}, j = line / {width};")
                        self.sweep(sweep)
                    out.line("BARRIER;")
        return out.source(header(f"{dialect}.h"), header("scalar.h"))

    def _buffer(self, name: str, point: str) -> str:
        return f"{name}[({point}) * {self.lanes} + lane]"

    def _stored(self, stored: Stored, place: str) -> str:
        entry = f"{stored.table}_[{place}{' + lane' * (stored.kind != 'common')}]"
        return f"{self._component(stored)}[{entry}]" if stored.kind == "gather" else entry

    def _scatter(self, stored: Stored, place: str, value: str) -> str:
        return f"{self._component(stored)}[{place} + lane] = {value};"

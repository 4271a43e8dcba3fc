"""C for the CPU: each stage is a loop of explicit vectors along x, and threads share the boxes.

Values that stages hand on live in rings of rows, small enough to stay in cache.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from distfv.codegen.graph import HERE, Node, Offset
from distfv.codegen.printer import Printer, Source, combine, field_place, header, identity, plus
from distfv.codegen.schedule import Schedule, Stage
from distfv.codegen.trace import Kernel, Store, array_name

#: Entries on each side of a row that vectors may touch beyond a box and its ghost cells.
MARGIN = 32


def item_source(kernel: Kernel) -> Source:
    out = Printer(kernel)
    with (
        out.function("void"),
        _flushing(out),
        out.block("for (int64 item_ = 0; item_ < count; ++item_)"),
    ):
        out.item()
    return out.source(header("cpu.h"), header("scalar.h"))


def stencil_source(schedule: Schedule, tile: tuple[int, int]) -> Source:
    """A stencil for boxes that are at most `tile` cells wide and high."""
    return _Stencil(schedule, tile).source()


@contextmanager
def _flushing(out: Printer) -> Iterator[None]:
    if single := out.kernel.is_single:
        out.line("const int64 mode = get_mode();", "set_mode(mode | FLUSH_BITS);")
    yield
    if single:
        out.line("set_mode(mode);")


class _Stencil:
    def __init__(self, schedule: Schedule, tile: tuple[int, int]) -> None:
        self.schedule, self.kernel = schedule, schedule.kernel
        self.out = Printer(self.kernel, vector=True)
        self.ring_pitch = tile[0] + 2 * MARGIN
        border = schedule.ghost if self.kernel.ndim == 3 else 0
        self.ring_origin = border * self.ring_pitch + MARGIN
        # An odd number of cache lines, so that the rows spread over the cache's sets.
        self.ring_size = (tile[1] + 2 * border) * self.ring_pitch // 16 * 16 | 16
        self.rings: dict[int, list[Node]] = {}
        for value, depth in schedule.depth.items():
            self.rings.setdefault(depth, []).append(value)
        self.slot = {x: k for values in self.rings.values() for k, x in enumerate(values)}

    def source(self) -> Source:
        out, reductions = self.out, self.kernel.reductions
        out.line("int threads = 1;")
        with out.function("void"):
            out.hoist_uniform()
            out.line("#pragma omp parallel num_threads(threads) if (count > 1)")
            with out.block(""), _flushing(out):
                for depth, values in self.rings.items():
                    shape = f"[{depth}][{len(values)}][{self.ring_size}]"
                    out.line(f"real ring{depth}{shape} __attribute__((aligned(64))) = {{0}};")
                out.line("#pragma omp for schedule(dynamic)")
                with out.block("for (int64 box = 0; box < count; ++box)"):
                    self._box()
            for k, reduction in enumerate(reductions):
                result = out.place(reduction.target)
                fold = combine(reduction.op, result, f"partials[{k} * count + box]")
                out.line(f"for (int64 box = 0; box < count; ++box) {fold}")
        real_bytes = f"#define REAL_BYTES {np.dtype(self.kernel.real).itemsize}"
        return out.source(header("cpu.h"), header("scalar.h"), real_bytes, header("vector.h"))

    def _box(self) -> None:
        out, stages = self.out, self.schedule.stages
        out.box("box")
        for k, reduction in enumerate(self.kernel.reductions):
            neutral = f"splat({identity(reduction.op)})"
            out.line(
                f"doubles result{k} = {{0}};"
                if reduction.op == "add"
                else f"vector result{k} = {neutral};"
            )
        start = min(stage.start for stage in stages)
        with out.block(f"for (int row = {start}; row < length; ++row)"):
            for depth in self.rings:
                for age in range(depth):
                    turn = f"(row{plus(depth - start - age)}) % {depth}"
                    out.line(
                        f"real (*ring{depth}_age{age})[{self.ring_size}] = ring{depth}[{turn}];"
                    )
            for stage in stages:
                self._stage(stage)
        for k, reduction in enumerate(self.kernel.reductions):
            partial = f"partials[{k} * count + box]"
            out.line(f"{partial} = {identity(reduction.op)};")
            out.line(f"EACH_LANE {combine(reduction.op, partial, f'result{k}[lane]')}")

    def _stage(self, stage: Stage) -> None:
        out = self.out
        out.read = lambda node: self._read(stage, node)
        x_start = f"-((LANES{plus(-stage.low[0] - 1)}) / LANES * LANES)" if stage.low[0] else "0"
        across = f"for (int y = {stage.low[1]}; y < height{plus(stage.high[1])}; ++y)"
        solid = self.kernel.ndim == 3
        with (
            out.block(f"if (row >= {stage.start}){f' {across}' if solid else ''}"),
            out.block(f"for (int64 x = {x_start}; x < width{plus(stage.high[0])}; x += LANES)"),
        ):
            cell = f"first + (row{plus(stage.lead)}) * march{' + y * across' if solid else ''} + x"
            spot = f"{self.ring_origin}{f' + y * {self.ring_pitch}' if solid else ''} + x"
            out.line(f"const int64 cell = {cell}, spot = {spot};")
            if stage is self.schedule.stages[-1]:
                self._finish()
            else:
                for value in stage.values:
                    out.line(f"store(&{self._ring(value, 0, HERE)}, {out.value(value)}, LANES);")
        out.read = lambda _: None

    def _finish(self) -> None:
        out = self.out
        for k, reduction in enumerate(self.kernel.reductions):
            neutral = f"splat({identity(reduction.op)})"
            out.line(
                f"vector term{k} = {out.operand(reduction.value)};",
                "if (__builtin_expect(x + LANES > width, 0))",
                f"  term{k} = where_vector(first_lanes(width - x), term{k}, {neutral});",
            )
            term = f"CONVERT(term{k}, doubles)" if reduction.op == "add" else f"term{k}"
            out.line(combine(reduction.op, f"result{k}", term, "vector"))
        out.stores(self._write, "any({})")

    def _write(self, store: Store, when: str | None) -> str:
        place, value = field_place(store.target, HERE), self.out.operand(store.value)
        if when:
            value = f"where_vector({when}, {value}, load_{self.kernel.real}(&{place}))"
        return f"store(&{place}, {value}, width - x);"

    def _read(self, stage: Stage, node: Node) -> str | None:
        if node.op == "field":
            dtype, offset = self.kernel.arrays[array_name(node)].dtype, self.schedule.offset(node)
            if place := self.out.profile_place(node, stage.lead + offset[2]):
                return f"splat({place})"
            return f"load_{dtype}(&{field_place(node, offset)})"
        if read := self.schedule.handed_on(stage, node):
            place = self._ring(read[0], self.schedule.age(stage, *read), read[1])
            return f"load_{self.kernel.real}(&{place})"
        return None

    def _ring(self, value: Node, age: int, offset: Offset) -> str:
        spot = f"spot{plus(offset[0] + offset[1] * self.ring_pitch)}"
        slot = f"{self.slot[value]} /* {self.out.label(value)} */"
        return f"ring{self.schedule.depth[value]}_age{age}[{slot}][{spot}]"

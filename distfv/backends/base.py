"""What every back end offers: arrays, and kernels that are bound once and then replayed."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from distfv.backends.layout import Cells, Layout
from distfv.backends.stencil import Shape, Stencil, as_boxes
from distfv.backends.tuning import fastest
from distfv.codegen.graph import Node, TraceError
from distfv.codegen.printer import STRIDES, Source
from distfv.codegen.schedule import Schedule, marching_order
from distfv.codegen.sweeps import Sweeps
from distfv.codegen.trace import ArrayType, Kernel, map_arguments, trace
from distfv.grid import Box, Index
from distfv.kernels.copies import pack, unpack

#: Work for the device, ready to be queued by a call.
Launch = Callable[[], object]
#: A table and the slot of it that must be positive for a kernel to run.
Guard = tuple["Array", int]


def nothing() -> None:
    """The launch of a kernel that has no cells or items."""


class Cellular(Protocol):
    """Rows of values by cell, as a field has."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def cells(self, box: Box, row: int = 0) -> NDArray[Any]: ...

    def set_cells(self, box: Box, row: int, values: NDArray[Any]) -> None: ...


@dataclass(frozen=True, eq=False)
class Array:
    """Device memory: one row or several. With a `layout` it is a field, with one entry a cell."""

    backend: "Backend"
    data: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    layout: Layout | None
    is_profile: bool = False

    @property
    def type(self) -> ArrayType:
        rows = self.shape[0] if len(self.shape) == 2 else None
        return ArrayType(self.dtype.name, rows, self.layout is not None, self.is_profile)

    def get(self) -> NDArray[Any]:
        """A host copy of the whole array."""
        return self.backend.read(self, 0, int(np.prod(self.shape))).reshape(self.shape).copy()

    def set(self, values: Any, start: int = 0) -> None:
        """Overwrite the entries from `start` on."""
        self.backend.write(self, start, np.ascontiguousarray(values, self.dtype).ravel())

    def clear(self) -> None:
        self.set(np.zeros(self.shape, self.dtype))

    def cells(self, box: Box | Cells, row: int = 0) -> NDArray[Any]:
        """A field's values in a box or at some places, on the host, valid until the next launch."""
        if not isinstance(box, Box):
            return self.backend.take(self, box + row * self.shape[-1])
        assert self.layout is not None
        span, first = self.layout.span(box), row * self.shape[-1]
        return self.layout.shaped(
            self.backend.read(self, first + span.start, first + span.stop), box
        )

    def view(self, box: Box, row: int) -> Any:
        """A field's values in a box: the device's own memory, if Python can index it."""
        assert self.layout is not None
        span, first = self.layout.span(box), row * self.shape[-1]
        strides = [stride * self.dtype.itemsize for stride in self.layout.strides[-2::-1]]
        return self.backend.strided(
            self, slice(first + span.start, first + span.stop), box.shape, strides
        )

    def put(self, places: Cells, row: int, values: NDArray[Any]) -> None:
        self.backend.put(self, places + row * self.shape[-1], values)

    def set_cells(self, box: Box, row: int, values: NDArray[Any]) -> None:
        assert self.layout is not None
        span, first = self.layout.span(box), row * self.shape[-1]
        stretch = self.backend.read(self, first + span.start, first + span.stop)
        present = self.layout.shaped(stretch, box)
        if not np.array_equal(present, values):  # memory that stays zero is never paged in
            present[...] = values
            self.set(stretch, first + span.start)


@dataclass(frozen=True)
class Mirror:
    """Host memory that shadows an array. `pull` waits for the device; `push` only queues."""

    host: NDArray[Any]
    pull: Launch = nothing
    push: Launch = nothing


class Backend(ABC):
    """A device, and one queue on which its work runs in order."""

    name: str
    device: str
    #: Cell updates a second, within a factor of ten: it sets how many steps are queued at once.
    pace: float
    #: The number of boxes that keeps it busy, and the fewest rows that are worth a box.
    boxes_to_fill: int
    shortest_box: int
    #: The side of the tiles in which dry ground is skipped.
    tile: int
    #: The size of grid from which trying launch shapes pays, and of the one that they are tried on.
    tuning_cells: int
    trial_cells: int
    #: What tells this device from the others of its node. CPU ranks have none.
    identity: str | None = None

    def __init__(self) -> None:
        self.compile_seconds = 0.0
        #: Of the libraries that drive the device.
        self.versions: dict[str, str] = {}
        self.kernels: dict[str, Kernel] = {}
        self.element_kernels: dict[str, tuple[Kernel, Sweeps]] = {}
        self._programs: dict[str, Any] = {}

    def __str__(self) -> str:
        return f"{self.name} ({self.device})"

    def array(self, host: NDArray[Any], layout: Layout | None = None) -> Array:
        """Device memory with the contents of `host`, which the caller must not use again."""
        host = np.ascontiguousarray(host)
        return Array(self, self._adopt(host.reshape(-1)), host.shape, host.dtype, layout)

    def profile(self, host: NDArray[Any]) -> Array:
        """Rows with an entry for each cell along the last axis of a layout, ghosts included."""
        return replace(self.array(host), is_profile=True)

    def items(
        self, function: Callable[..., None], count: int, /, guard: Guard | None = None, **named: Any
    ) -> Launch:
        """Bind an item kernel, which calls `function(i, **named)` for each i below `count`."""
        return self.ranges(function, guard, **named)(0, count) if count else nothing

    def ranges(
        self, function: Callable[..., None], guard: Guard | None = None, /, **named: Any
    ) -> Callable[[int, int], Launch]:
        """The same, as a function that quickly binds it to the items from a start to a stop."""
        kernel, values = _trace(function, named, guard, 0, "float64")
        return self._ranged(kernel, self._item_source(kernel), None, values)

    def stencil(
        self,
        function: Callable[..., None],
        boxes: Iterable[Box],
        real: str,
        /,
        guard: Guard | None = None,
        tune: bool = False,
        specialise: bool = False,
        **named: Any,
    ) -> Stencil:
        """Bind a stencil, which calls `function(**named)` for each cell of some boxes.

        With `specialise` it is compiled for this layout alone, which frees the registers that would
        point into each row. It cannot then be tuned.
        """
        (layout,) = {x.layout for x in _arrays(named).values() if x.layout}
        ndim = len(layout.box.lo)
        kernel, values = _trace(function, named, guard, ndim, real)
        kernel.strides = _strides(layout) if specialise else {}
        schedule = Schedule(kernel)
        if schedule.ghost > layout.ghost:
            raise TraceError(f"{kernel.name} needs {schedule.ghost} layers of ghost cells")
        shapes = self._shapes(schedule)
        # A sum's rounding depends on the shape, and a small grid would not repay the trials.
        tune &= all(one.op != "add" for one in kernel.reductions)
        tune &= layout.box.size >= self.tuning_cells and not specialise
        shape = self._tuned(schedule, shapes, layout, values) if tune else shapes[0]
        # Each box computes some rows twice, so boxes are long unless the device would lack work.
        nx, ny, rows = marching_order(layout.box.extent, 1)
        columns = -(-nx // shape.width) * -(-ny // shape.height)
        length = max(-(-rows * columns // self.boxes_to_fill), self.shortest_box)
        stencil = self._shaped(
            schedule, replace(shape, length=min(shape.length, length)), layout, values
        )
        stencil.set_boxes(as_boxes(boxes, ndim))
        return stencil

    def elements(
        self,
        function: Callable[..., None],
        real: str,
        lanes: int,
        /,
        guard: Guard | None = None,
        **named: Any,
    ) -> Callable[..., Launch]:
        """As `ranges`, for `function(element, **named)` on batches of `lanes` elements.

        What it returns also takes, by name, other arrays of the same types and shapes.
        """
        traced: list[Sweeps] = []

        @wraps(function)
        def on_element(item: Node, chunks: Any, **given: Any) -> None:
            traced.append(Sweeps(item.graph, real))
            function(traced[0], **given)

        kernel, values = _trace(on_element, named, guard, 0, real)
        source, shape = self._element_source(kernel, traced[0], lanes)
        self.element_kernels[source.text] = kernel, traced[0]
        return self._ranged(kernel, source, shape, values)

    def _ranged(
        self, kernel: Kernel, source: Source, shape: Shape | None, values: dict[str, Any]
    ) -> Callable[..., Launch]:
        program = self._program(kernel, source)

        def bind(start: int, stop: int, **others: Array) -> Launch:
            given = values | others | {"start": start, "count": stop - start}
            arguments = [given[name] for name in source.parameters]
            return self._bind(program, kernel, shape, arguments) if stop > start else nothing

        return bind

    def record(self, launches: Sequence[Launch]) -> Launch:
        """One launch that replays several, none of which may wait for the device or use MPI."""
        return lambda: [launch() for launch in launches]

    def strided(self, array: Array, span: slice, shape: Index, strides: Sequence[int]) -> Any:
        """A stretch of an array in another shape. By default it is a read-only copy on the host."""
        return as_strided(self.read(array, span.start, span.stop), shape, strides, writeable=False)

    def take(self, array: Array, entries: Cells) -> NDArray[Any]:
        """Some entries of an array, counted through its rows, after all queued work."""
        buffer = self.array(np.zeros(entries.shape, array.dtype))
        self._copy(pack, array, entries, buffer)
        return buffer.get()

    def put(self, array: Array, entries: Cells, values: NDArray[Any]) -> None:
        self._copy(unpack, array, entries, self.array(values.astype(array.dtype)))

    def _copy(self, how: Callable[..., None], array: Array, entries: Cells, buffer: Array) -> None:
        field, flat = replace(array, shape=(1, 0)), replace(buffer, shape=(entries.size,))
        self.items(how, entries.size, field=field, cells=self.array(entries.ravel()), buffer=flat)()

    def annotated(self, name: str, launch: Launch) -> Launch:
        """A launch that shows under `name` in the device's profiler, if it has one."""
        return launch

    def _shaped(
        self, schedule: Schedule, shape: Shape, layout: Layout, values: Mapping[str, Any]
    ) -> Stencil:
        kernel, source = schedule.kernel, self._stencil_source(schedule, shape, layout)
        program = self._program(kernel, source)
        fixed = {**values, **_strides(layout)}

        def bind(count: int, boxes: Array, partials: Array) -> Launch:
            given = fixed | {"count": count, "boxes": boxes, "partials": partials}
            return self._bind(program, kernel, shape, [given[name] for name in source.parameters])

        return Stencil(self, layout, shape, len(kernel.reductions), bind)

    def _tuned(
        self, schedule: Schedule, shapes: Sequence[Shape], layout: Layout, values: Mapping[str, Any]
    ) -> Shape:
        """Trials run on scratch arrays, so that they leave no trace in the real ones."""
        ndim = schedule.kernel.ndim
        side = round(self.trial_cells ** (1 / ndim))
        sample = Layout(Box((0,) * ndim, (side,) * ndim), layout.ghost)

        @cache
        def scratch(name: str) -> Any:
            if not isinstance(x := values[name], Array):
                return x
            if x.is_profile:
                return self.profile(np.ones((x.shape[0], max(x.shape[1], 2 * side)), x.dtype))
            host = sample.zeros(x.dtype, x.type.rows) if x.layout else np.zeros(x.shape, x.dtype)
            host[...] = x.dtype.kind == "f"
            return self.array(host, x.layout and sample)

        def trial(shape: Shape) -> Launch:
            stencil = self._shaped(
                schedule, shape, sample, {name: scratch(name) for name in values}
            )
            stencil.set_boxes(as_boxes([sample.box], ndim))
            return lambda: (stencil(), self.synchronize())  # type: ignore[func-returns-value]

        key = (str(self), shapes, self._stencil_source(schedule, shapes[0], sample).text)
        start, compiled = time.perf_counter(), self.compile_seconds
        try:
            best = fastest(key, [partial(trial, shape) for shape in shapes])
        except MemoryError:  # the run itself may still fit
            best = 0
        self.compile_seconds = compiled + time.perf_counter() - start
        return shapes[best]

    def _program(self, kernel: Kernel, source: Source) -> Any:
        if source.text not in self._programs:
            start = time.perf_counter()
            _dump(source, self.name, len(self._programs))
            self._programs[source.text] = self._compile(source)
            self.kernels[source.text] = kernel
            self.compile_seconds += time.perf_counter() - start
        return self._programs[source.text]

    @abstractmethod
    def read(self, array: Array, start: int, stop: int) -> NDArray[Any]:
        """A stretch of an array, after all queued work. It may be a view."""

    @abstractmethod
    def write(self, array: Array, start: int, values: NDArray[Any]) -> None: ...

    @abstractmethod
    def mirror(self, array: Array) -> Mirror: ...

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for all queued work."""

    @abstractmethod
    def _adopt(self, host: NDArray[Any]) -> Any: ...

    @abstractmethod
    def _item_source(self, kernel: Kernel) -> Source: ...

    @abstractmethod
    def lanes(self, real: str, lines: int) -> int:
        """The elements in a batch, if each has at most so many lines along an axis."""

    @abstractmethod
    def _element_source(
        self, kernel: Kernel, traced: Sweeps, lanes: int
    ) -> tuple[Source, Shape | None]: ...

    @abstractmethod
    def _shapes(self, schedule: Schedule) -> list[Shape]:
        """The launch shapes that are worth trying, the default first."""

    @abstractmethod
    def _stencil_source(self, schedule: Schedule, shape: Shape, layout: Layout) -> Source: ...

    @abstractmethod
    def _compile(self, source: Source) -> Any: ...

    @abstractmethod
    def _bind(
        self, program: Any, kernel: Kernel, shape: Shape | None, arguments: Sequence[Any]
    ) -> Launch:
        """`arguments` are arrays, ints and floats; the first is the count of items or boxes."""


def _arrays(named: Mapping[str, Any]) -> dict[str, Array]:
    found: dict[str, Any] = {}
    map_arguments(found.__setitem__, named)
    return {name: x for name, x in found.items() if isinstance(x, Array)}


def _strides(layout: Layout) -> dict[str, int]:
    _, across, march = marching_order(layout.strides[:-1], 0)
    return dict(zip(STRIDES, (across, march, layout.size), strict=True))


def _trace(
    function: Callable[..., None],
    named: Mapping[str, Any],
    guard: Guard | None,
    ndim: int,
    real: str,
) -> tuple[Kernel, dict[str, Any]]:
    """A kernel whose parameter types come from the very values that it will be given."""
    if guard:
        named = {**named, "guard": guard[0]}
    arrays = _arrays(named)
    types = map_arguments(lambda _, x: x.type if isinstance(x, Array) else x, named)
    kernel = trace(function, types, ndim, real, ("guard", guard[1]) if guard else None)
    strides = {f"{name}_stride": x.shape[-1] for name, x in arrays.items()}
    return kernel, {**arrays, **strides, **kernel.scalars}


def _dump(source: Source, backend: str, number: int) -> None:
    if folder := os.environ.get("DISTFV_DUMP"):
        Path(folder).mkdir(parents=True, exist_ok=True)
        suffix = {"cpu": "c", "opencl": "cl"}.get(backend, "cu")
        Path(folder, f"{number:02}_{source.name}.{suffix}").write_text(source.text)

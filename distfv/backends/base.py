"""What every back end offers: arrays, and kernels that are bound once and then replayed."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.layout import Layout
from distfv.codegen.graph import Offset, TraceError
from distfv.codegen.printer import BOX_COLUMNS, Source
from distfv.codegen.schedule import Schedule, marching_order
from distfv.codegen.trace import ArrayType, Kernel, trace
from distfv.grid import Box

#: Work for the device, ready to be queued by a call.
Launch = Callable[[], object]
#: A table and the slot of it that must be positive for a kernel to run.
Guard = tuple["Array", int]


def nothing() -> None:
    """The launch of a kernel that has no cells or items."""


@dataclass(frozen=True, eq=False)
class Array:
    """Device memory: one row or several. With a `layout` it is a field, with one entry a cell."""

    backend: "Backend"
    data: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    layout: Layout | None

    @property
    def type(self) -> ArrayType:
        rows = self.shape[0] if len(self.shape) == 2 else None
        return ArrayType(self.dtype.name, rows, self.layout is not None)

    def get(self) -> NDArray[Any]:
        """A host copy of the whole array."""
        return self.backend.read(self, 0, int(np.prod(self.shape))).reshape(self.shape).copy()

    def set(self, values: Any, start: int = 0) -> None:
        """Overwrite the entries from `start` on."""
        self.backend.write(self, start, np.ascontiguousarray(values, self.dtype).ravel())

    def cells(self, box: Box, row: int = 0) -> NDArray[Any]:
        """A field's values in a box, on the host, valid until the next launch."""
        assert self.layout is not None
        span, first = self.layout.span(box), row * self.shape[-1]
        return self.layout.shaped(
            self.backend.read(self, first + span.start, first + span.stop), box
        )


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

    def __init__(self) -> None:
        self.compile_seconds = 0.0
        self.kernels: dict[str, Kernel] = {}
        self._programs: dict[str, Any] = {}

    def __str__(self) -> str:
        return f"{self.name} ({self.device})"

    def array(self, host: NDArray[Any], layout: Layout | None = None) -> Array:
        """Device memory with the contents of `host`, which the caller must not use again."""
        host = np.ascontiguousarray(host)
        return Array(self, self._adopt(host.reshape(-1)), host.shape, host.dtype, layout)

    def items(
        self, function: Callable[..., None], count: int, /, guard: Guard | None = None, **named: Any
    ) -> Launch:
        """Bind an item kernel, which calls `function(i, **named)` for each i below `count`."""
        if not count:
            return nothing
        kernel, values = _trace(function, named, guard, 0, "float64")
        return self._launch(kernel, self._item_source(kernel), values | {"count": count})

    def stencil(
        self,
        function: Callable[..., None],
        boxes: Iterable[Box],
        real: str,
        /,
        guard: Guard | None = None,
        **named: Any,
    ) -> Launch:
        """Bind a stencil, which calls `function(**named)` for each cell of some boxes."""
        (layout,) = {x.layout for x in named.values() if isinstance(x, Array) and x.layout}
        ndim = len(layout.box.lo)
        kernel, values = _trace(function, named, guard, ndim, real)
        schedule = Schedule(kernel)
        if schedule.ghost > layout.ghost:
            raise TraceError(f"{kernel.name} needs {schedule.ghost} layers of ghost cells")
        source, (width, height, length) = self._stencil_source(schedule, layout.box)
        limit = {1: (width,), 2: (width, length), 3: (width, height, length)}[ndim]
        table = [
            (layout.index(tile.lo), *marching_order(tile.extent, 1))
            for box in boxes
            for tile in box.tiles(limit)
        ] or [(layout.index(layout.box.lo), 1, 1, -2 * schedule.ghost)]  # reductions still end
        _, across, march = marching_order(layout.strides[:-1], 0)
        values |= {
            "count": len(table),
            "boxes": self.array(np.array(table, np.int64).reshape(-1, len(BOX_COLUMNS))),
            "partials": self.array(np.zeros(len(table) * max(len(kernel.reductions), 1))),
            "across": across,
            "march": march,
            "component": layout.size,
        }
        return self._launch(kernel, source, values)

    def _launch(self, kernel: Kernel, source: Source, values: Mapping[str, Any]) -> Launch:
        if source.text not in self._programs:
            start = time.perf_counter()
            _dump(source, self.name, len(self._programs))
            self._programs[source.text] = self._compile(source)
            self.kernels[source.text] = kernel
            self.compile_seconds += time.perf_counter() - start
        arguments = [values[name] for name in source.parameters]
        return self._bind(self._programs[source.text], kernel, arguments)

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
    def _stencil_source(self, schedule: Schedule, window: Box) -> tuple[Source, Offset]:
        """A stencil's source, and the largest box that it should be given within `window`."""

    @abstractmethod
    def _compile(self, source: Source) -> Any: ...

    @abstractmethod
    def _bind(self, program: Any, kernel: Kernel, arguments: Sequence[Any]) -> Launch:
        """`arguments` are arrays, ints and floats; the first is the count of items or boxes."""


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
    arrays = {name: x for name, x in named.items() if isinstance(x, Array)}
    types = {**named, **{name: x.type for name, x in arrays.items()}}
    kernel = trace(function, types, ndim, real, ("guard", guard[1]) if guard else None)
    strides = {f"{name}_stride": x.shape[-1] for name, x in arrays.items()}
    return kernel, {**arrays, **strides, **kernel.scalars}


def _dump(source: Source, backend: str, number: int) -> None:
    if folder := os.environ.get("DISTFV_DUMP"):
        Path(folder).mkdir(parents=True, exist_ok=True)
        suffix = {"cpu": "c", "opencl": "cl"}.get(backend, "cu")
        Path(folder, f"{number:02}_{source.name}.{suffix}").write_text(source.text)

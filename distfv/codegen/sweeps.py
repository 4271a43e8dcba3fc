"""Traces the work on an element into sweeps.

In a sweep, every line of the element along one axis goes through the same unrolled arithmetic. Work
joins the open sweep for as long as it keeps to that axis. A value that a later sweep reads passes
through a buffer, which is used again once nothing needs it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from distfv.codegen.graph import Graph, Node
from distfv.codegen.trace import array_name

Shape = tuple[int, ...]


@dataclass(eq=False)
class Tensor:
    """A value at each point. It is a `line` of nodes in the sweep that made it, or is `stored`."""

    shape: Shape
    sweep: int = -1
    line: list[Node] = field(default_factory=list)
    stored: "Stored | None" = None
    #: The last sweep that reads it, and where it waits until then.
    needed: int = -1
    buffer: int | None = None


class Stored(NamedTuple):
    """One row of a table, of the `kind` own, common or gather. A gather indexes a `vector`."""

    kind: str
    table: str
    row: int = 0
    rows: int = 1
    vector: str = ""


@dataclass
class Sweep:
    axis: int
    #: The number of lines along each of the other two axes.
    across: Shape
    #: The points of tensors that it makes, in order.
    made: list[tuple[Tensor, int]] = field(default_factory=list)

    @property
    def lines(self) -> int:
        return math.prod(self.across)


class Sweeps:
    """The `Element` that a kernel is given."""

    def __init__(self, graph: Graph, real: str) -> None:
        self._graph, self._real = graph, real
        self.sweeps: list[Sweep] = []
        self.tensors: list[Tensor] = []
        #: The tensor, and the point along the line, that each load is of.
        self.loads: dict[Node, tuple[Tensor, int]] = {}

    def gather(self, vector: Any, nodes: Any, shape: Shape) -> Tensor:
        stored = Stored("gather", array_name(nodes[0]), vector=array_name(vector[0, 0]))
        source = self._tensor(shape, stored)
        return self.along(2, lambda line: line, source)

    def scatter(self, vector: Any, nodes: Any, values: Tensor) -> None:
        self.result = self.along(2, lambda line: line, values)
        self.destination = Stored("gather", array_name(nodes[0]), vector=array_name(vector[0, 0]))
        vector[0, 0] = self.result.line[0]  # which marks it as written

    def own(self, table: Any, rows: int, shape: Shape) -> list[Tensor]:
        name = array_name(table[0])
        return [self._tensor(shape, Stored("own", name, row, rows)) for row in range(rows)]

    def common(self, table: Any, shape: Shape) -> Tensor:
        return self._tensor(shape, Stored("common", array_name(table[0])))

    def along(self, axis: int, function: Callable[[Any], Any], values: Tensor) -> Tensor:
        sweep = self._open(axis, values.shape)
        line = function([self._read(values, k) for k in range(values.shape[axis])])
        result = self._made((*values.shape[:axis], len(line), *values.shape[axis + 1 :]), line)
        # Mirrored points share their terms, so they are made together.
        order = sorted(range(len(line)), key=lambda k: min(k, len(line) - 1 - k))
        sweep.made += [(result, k) for k in order]
        return result

    def pointwise(self, function: Callable[..., Any], *tensors: Tensor) -> list[Tensor]:
        shape = tensors[-1].shape
        sweep = self._open(self.sweeps[-1].axis, shape)
        length = shape[sweep.axis]
        points = [function(*(self._read(x, k) for x in tensors)) for k in range(length)]
        results = [self._made(shape, line) for line in zip(*points, strict=True)]
        sweep.made += [(result, k) for k in range(length) for result in results]
        return results

    def allocate(self) -> int:
        """Give a buffer to each tensor that needs one, and return their number.

        A line is read before it is written, so a sweep may fill the buffers that it empties.
        """
        busy_until: list[int] = []
        for tensor in self.tensors:
            if not tensor.stored and tensor.needed > tensor.sweep:
                free = (k for k, last in enumerate(busy_until) if last <= tensor.sweep)
                tensor.buffer = next(free, len(busy_until))
                busy_until[tensor.buffer : tensor.buffer + 1] = [tensor.needed]
        return len(busy_until)

    def _open(self, axis: int, shape: Shape) -> Sweep:
        across = (*shape[:axis], *shape[axis + 1 :])
        if not self.sweeps or (self.sweeps[-1].axis, self.sweeps[-1].across) != (axis, across):
            self.sweeps.append(Sweep(axis, across))
        return self.sweeps[-1]

    def _tensor(self, shape: Shape, stored: Stored | None = None) -> Tensor:
        self.tensors.append(Tensor(shape, len(self.sweeps) - 1, stored=stored))
        return self.tensors[-1]

    def _made(self, shape: Shape, line: Sequence[Any]) -> Tensor:
        tensor = self._tensor(shape)
        tensor.line = [self._graph.cast(x, self._real) for x in line]
        return tensor

    def _read(self, tensor: Tensor, k: int) -> Node:
        now = len(self.sweeps) - 1
        if not tensor.stored and tensor.sweep == now:
            return tensor.line[k]
        tensor.needed, k = now, k % tensor.shape[self.sweeps[-1].axis]
        name = tensor.stored.table if tensor.stored else "held"
        node = self._graph.node("field", (), self._real, (name, self.tensors.index(tensor), now, k))
        self.loads[node] = tensor, k
        return node

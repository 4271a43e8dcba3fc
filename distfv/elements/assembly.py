"""Runs a kernel over all elements, between the halo and its transpose.

Elements that touch no ghost are done in two halves: one while the halo travels, and one while the
ghosts' sums travel back. Every sum has a fixed order. On the CPU, threads add into the vector from
chunks of elements that share no node. A GPU sets the results aside, and a thread sums each node's.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Guard, Launch, nothing
from distfv.backends.cpu import CpuBackend
from distfv.codegen.elements import MOST_LANES, batched
from distfv.elements.lagrange import Lagrange
from distfv.linalg.nodes import FIRST, Integers, NodeSpace
from distfv.linalg.sparse import SparseMatrix
from distfv.linalg.system import Product
from distfv.parallel.transports import Transport

#: A chunk has at least so many nodes, and a thread at most so many chunks.
_CHUNK_NODES, _CHUNKS_A_THREAD = 8192, 64


@dataclass(frozen=True, eq=False)
class Vectors:
    """The vectors of some nodes."""

    lagrange: Lagrange
    space: NodeSpace


class Assembly:
    """It serves every degree that is coarsened from `lagrange`, as those have the same owners."""

    def __init__(self, lagrange: Lagrange, transport: Transport, graphs: bool = True) -> None:
        self.transport, self.backend, self._graphs = transport, transport.backend, graphs
        self.is_cpu = isinstance(self.backend, CpuBackend)
        step = lagrange.degree
        self._corners = lagrange.table[:, ::step, ::step, ::step]
        is_rim = (self._corners >= lagrange.nodes.owned).any(axis=(1, 2, 3))
        interior = np.flatnonzero(~is_rim)
        half = len(interior) // 2 if transport.world.size > 1 else len(interior)
        parts = interior[:half], np.flatnonzero(is_rim), interior[half:]
        padded = [np.r_[part, np.full(-len(part) % MOST_LANES, -1)] for part in parts]
        #: The cells as kernels take them. Those at -1 only fill up batches.
        self.order: Integers = np.concatenate(padded)
        starts = np.cumsum([0, *map(len, padded)]).tolist()
        self._parts = [(start, start + len(x)) for start, x in zip(starts, parts, strict=False)]
        self.vectors, self._table = cache(self._vectors), cache(self._new_table)
        self._chunks, self._sums = cache(self._new_chunks), cache(self._new_sums)
        self._aside = cache(self._new_aside)

    def product(
        self,
        function: Callable[..., None],
        lanes: int,
        reads: Vectors,
        adds: Vectors,
        **named: Any,
    ) -> Product:
        """The kernel is given the `nodes` that it adds to, and its `origins` if those differ."""
        named["nodes"], named["chunks"] = self._table(adds.lagrange, lanes), None
        if reads.lagrange is not adds.lagrange:
            named["origins"] = self._table(reads.lagrange, lanes)
        spans = [[(start // lanes, -(-stop // lanes))] for start, stop in self._parts]
        if self.is_cpu:
            size = max(x.lagrange.table[:1].size for x in (reads, adds))
            named["chunks"], spans = self._chunks(lanes, size)

        traced: dict[object, Callable[..., Launch]] = {}

        def launches(source: Array, target: Array, guard: Guard | None) -> list[Launch]:
            space, aside = adds.space, target if self.is_cpu else self._aside(adds)
            arrays = {"source": source, "target": aside}
            if (key := (source.dtype, guard)) not in traced:
                traced[key] = self.backend.elements(
                    function, space.real, lanes, guard, **arrays, **named
                )
            bind = partial(traced[key], **arrays)
            early, rim, late = ([bind(*span) for span in part] for part in spans)
            if self.is_cpu:
                early.insert(0, space.clearing(target, guard))
            else:
                ghosts, owned = self._sums(adds.lagrange, lanes)
                rim.append(ghosts.bind(aside, target, guard))
                late.append(owned.bind(aside, target, guard))
            (sending, filling), back = reads.space.halo(source), space.returning(target, guard)
            whole = [*sending, *early, *filling, *rim, *back[0], *late, *back[1]]
            return [launch for launch in whole if launch is not nothing]

        return launches

    def _vectors(self, lagrange: Lagrange, real: str, rows: int) -> Vectors:
        space = NodeSpace(lagrange.nodes, self.transport, real, rows, self._graphs)
        return Vectors(lagrange, space)

    def _places(self, lagrange: Lagrange, lanes: int) -> Integers:
        is_cell = self.order >= 0
        places = (
            lagrange.table.reshape(-1, 1, np.prod(lagrange.table.shape[1:]))[self.order] + FIRST
        )
        places[~is_cell] = 0
        return batched(places, lanes, self.is_cpu).ravel()

    def _new_table(self, lagrange: Lagrange, lanes: int) -> Array:
        return self.backend.array(self._places(lagrange, lanes))

    def _new_aside(self, vectors: Vectors) -> Array:
        entries = len(self.order) * int(np.prod(vectors.lagrange.table.shape[1:]))
        return self.backend.array(np.zeros((vectors.space.rows, entries), vectors.space.real))

    def _new_sums(self, lagrange: Lagrange, lanes: int) -> list[SparseMatrix]:
        places, end = self._places(lagrange, lanes), FIRST + lagrange.nodes.owned
        entries = map(np.flatnonzero, (places >= end, (places > 0) & (places < end)))
        return [SparseMatrix.of_sums(self.backend, places[some], some) for some in entries]

    def _new_chunks(self, lanes: int, size: int) -> tuple[Array, list[list[tuple[int, int]]]]:
        """The ends of all chunks, and for each part, the chunks of each colour among those."""
        assert isinstance(self.backend, CpuBackend)
        threads, ends, spans = self.backend.threads, list[tuple[int, int]](), []
        for start, stop in self._parts:
            count = min((stop - start) * size // _CHUNK_NODES, _CHUNKS_A_THREAD * threads)
            count = count if threads > 1 and count >= 4 * threads else 1
            cuts = np.linspace(start // lanes, -(-stop // lanes), count + 1).astype(int)
            colours = self._colours(cuts * lanes) if count > 1 else np.zeros(int(stop > start))
            spans.append(part := list[tuple[int, int]]())
            for colour in np.unique(colours):
                first = len(ends)
                ends += [(cuts[k], cuts[k + 1]) for k in np.flatnonzero(colours == colour)]
                part.append((first, len(ends)))
        return self.backend.array(np.array(ends, np.int64).ravel()), spans

    def _colours(self, cuts: Integers) -> NDArray[np.int64]:
        """Each chunk takes the lowest colour that no earlier one at any of its corners has."""
        taken, colours = np.zeros(self._corners.max() + 1, np.uint64), []
        for k, (start, stop) in enumerate(itertools.pairwise(cuts)):
            cells = self.order[start:stop]
            corners = self._corners[cells[cells >= 0]]
            used = int(np.bitwise_or.reduce(taken[corners], axis=None))
            colour = (~used & used + 1).bit_length() - 1
            colours.append(colour if colour < 64 else 64 + k)  # beyond the bits, each goes alone
            taken[corners] |= np.uint64((1 << colour) % 2**64)
        return np.array(colours)

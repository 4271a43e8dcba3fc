"""Marks the cells where a flood's grid changes level, and binds the kernels that serve them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Guard, Launch
from distfv.backends.layout import Cells, Layout
from distfv.grid import Box
from distfv.kernels import seams as kernels
from distfv.kernels.seams import Cuts, Water
from distfv.kernels.terrain import Kind, Role
from distfv.levels import children, corners, level_of, parents
from distfv.parallel.exchange import bind_exchange
from distfv.parallel.patchwork import Patchwork
from distfv.parallel.transports import Transport


class Seams:
    """Gives covered ghost cells their `kind`. Building one is collective.

    A launch serves the seams whose coarse side is on one of some `levels`, and passes `named`
    arguments on to its kernel.
    """

    def __init__(self, patchwork: Patchwork, kind: NDArray[np.uint8]) -> None:
        self._patchwork, around = patchwork, patchwork.around
        self.role = role = _roles(patchwork, kind)
        faces = np.flatnonzero(around.is_lent & around.way.any(axis=0))
        faces = faces[role[patchwork.ghosts[faces]] >= Role.LENT]
        faces = faces[role[patchwork.places(around.inner[:, faces])] == Role.EDGE]
        #: This rank's faces between an edge cell and a coarser one: those two, and their axis.
        self.faces = (
            around.inner[:, faces],
            parents(around.cell[:, faces]),
            abs(around.way[:, faces]).argmax(axis=0),
        )
        self._face_ghosts = patchwork.ghosts[faces]
        self._lenders = patchwork.stars(around.lenders)
        # Place 0 is no cell's, and stands for the children that a patch does not store.
        self._children = np.zeros((1 << patchwork.grid.ndim, self._lenders.shape[1]), np.int64)
        self._children[around.child, around.lender] = patchwork.ghosts[around.lent]
        self._cuts, fine = _cuts(patchwork, kind, role)
        self._states, self._passings = patchwork.plan(around.needed), patchwork.plan(fine)

    def copying(self, state: Array, transport: Transport) -> tuple[list[Launch], list[Launch]]:
        """The launches that start bringing other ranks' cells; and those that finish, and then
        fill the ghost cells that are copies.
        """
        send, receive = bind_exchange(self._states, state, transport)
        return send, [*receive, *bind_exchange(self._patchwork.copying(), state, transport)[0]]

    def passing(self, passed: Array, transport: Transport) -> list[Launch]:
        """The launches that tell cut cells what other ranks' edge cells have given them."""
        send, receive = bind_exchange(self._passings, passed, transport)
        return [*send, *receive]

    def averaging(self, levels: range, water: Water, **named: Any) -> Launch:
        (families,) = self._among(levels, water.state, self._patchwork.families)
        return _items(kernels.average, families, water=water, families=families, **named)

    def lending(self, levels: range, water: Water, **named: Any) -> Launch:
        lines = self._lines(self._lenders[0])
        tables = self._among(levels, water.state, self._lenders, self._children, lines)
        named |= zip(("stars", "ghosts", "lines"), tables, strict=True)
        return _items(kernels.lend, tables[0], water=water, **named)

    def saving(self, levels: range, state: Array, books: Array, **named: Any) -> Launch:
        """`books` are from `savings`."""
        edges, lenders, axes = self.faces
        places = self._patchwork.places
        table = np.array([places(lenders), places(edges), self._face_ghosts, axes])
        (faces,) = self._among(levels, state, table)
        return _items(kernels.save_passings, faces, state=state, faces=faces, books=books, **named)

    def savings(self, levels: range) -> NDArray[np.float64]:
        count = np.isin(level_of(self.faces[1][-1]), levels).sum()
        return np.zeros((1 + self._patchwork.grid.ndim, count))

    def finishing(self, levels: range, water: Water, **named: Any) -> Launch:
        cuts = Cuts(*self._among(levels, water.state, *self._cuts))
        return _items(kernels.finish_cut, cuts.lines, cuts=cuts, water=water, **named)

    def rating_cuts(self, levels: range, **named: Any) -> list[Launch]:
        """Their signals enter cells of half their size."""
        places = self._cuts[0][0]
        return self._rating(places[np.isin(self._patchwork.levels(places), levels)], 2, **named)

    def rating_edges(self, levels: range, **named: Any) -> list[Launch]:
        edges, lenders, _ = self.faces
        places = self._patchwork.places(edges[:, np.isin(level_of(lenders[-1]), levels)])
        return self._rating(places, 1, **named)

    def _rating(
        self, places: Cells, factor: int, clock: Array, slot: int, guard: Guard | None, **named: Any
    ) -> list[Launch]:
        """The launches that raise a slot of a clock to the rate of the signals in some cells."""
        if not len(places):
            return []
        backend, layout = clock.backend, Layout(Box((0,), (len(places),)), 0)
        rates = backend.array(layout.zeros(np.float64), layout)
        cells = backend.array(np.array([places, self._lines(places), layout.indices(layout.box)]))
        named |= {"guard": guard, "cells": cells, "rates": rates, "factor": factor}
        fastest: dict[str, Any] = {"guard": guard, "rates": rates, "clock": clock, "slot": slot}
        return [
            _items(kernels.rate_cells, cells, **named),
            backend.stencil(kernels.find_fastest, [layout.box], "float64", **fastest),
        ]

    def _lines(self, places: Cells) -> Cells:
        layout = self._patchwork.layout
        return layout.lines(np.array(layout.cells(places)))

    def _among(self, levels: range, like: Array, *tables: NDArray[Any]) -> list[Array]:
        """On the device: the columns of tables whose first entry is a place on those levels."""
        chosen = np.isin(self._patchwork.levels(tables[0][0]), levels)
        return [like.backend.array(table[..., chosen]) for table in tables]


def _items(kernel: Any, table: Array, /, **named: Any) -> Launch:
    """With an item for each column of a table."""
    return table.backend.items(kernel, table.shape[-1], **named)


def _roles(patchwork: Patchwork, kind: NDArray[np.uint8]) -> NDArray[np.uint8]:
    around, layout = patchwork.around, patchwork.layout
    covered, lent = patchwork.ghosts[around.is_covered], patchwork.ghosts[around.is_lent]
    fine = patchwork.places(children(around.cell[:, around.is_covered]))
    kind[covered] = np.where((kind[fine] == Kind.NODATA).all(axis=0), Kind.NODATA, Kind.INNER)
    covered, lent = (ghosts[kind[ghosts] != Kind.NODATA] for ghosts in (covered, lent))
    role = layout.zeros(np.uint8)
    role[covered] = Role.COVERED
    role[lent] = np.where(patchwork.levels(lent) == patchwork.lagging, Role.LAGGING, Role.LENT)
    steps = np.multiply.outer(layout.strides[:-1], [-1, 1]).reshape(-1, 1)
    for ghosts, beside in ((covered, Role.CUT), (lent, Role.EDGE)):
        near = (ghosts + steps).clip(0, layout.size - 1)
        role[near[(role[near] == Role.PLAIN) & (kind[near] != Kind.NODATA)]] = beside
    return role


def _cuts(
    patchwork: Patchwork, kind: NDArray[np.uint8], role: NDArray[np.uint8]
) -> tuple[list[NDArray[Any]], Cells]:
    """The tables of `Cuts`, and the fine cells that they name."""
    cut, grid = patchwork.around.cut, patchwork.grid
    stars = patchwork.stars(cut)
    is_cut = role[stars[0]] == Role.CUT
    stars, cells, arms = stars[:, is_cut], cut.centres[:, is_cut], cut.arms[..., is_cut]
    is_seam = (role[stars[1:]] == Role.COVERED).reshape(grid.ndim, 2, -1)
    shape = grid.ndim, 1 << grid.ndim - 1, cells.shape[1]
    edges, ratios, fine = np.zeros(shape, np.int64), np.zeros(shape), []
    for axis, end in np.ndindex(grid.ndim, 2):
        some, is_facing = is_seam[axis, end], corners(grid.ndim)[axis] != end
        fine.append(children(arms[:, axis, end, some])[:, is_facing])
        edges[axis][:, some] = places = patchwork.places(fine[-1])
        ratio = grid.areas(fine[-1][-1]) / grid.areas(cells[-1, some])
        ratios[axis][:, some] = ratio * (kind[places] != Kind.NODATA)
    lines, signs = patchwork.layout.lines(patchwork.homes(cells)), 1 * is_seam[:, 1] - is_seam[:, 0]
    tables = [stars, lines, signs, np.concatenate(edges), np.concatenate(ratios)]
    return tables, np.hstack([x.reshape(grid.ndim, -1) for x in fine])

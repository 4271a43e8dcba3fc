"""Marks the cells where a flood's grid changes level, and binds the kernels that serve them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.backends.base import Array, Guard, Launch
from distfv.backends.layout import Layout
from distfv.grid import Box
from distfv.kernels import seams as kernels
from distfv.kernels.seams import Cuts, Water
from distfv.kernels.terrain import Kind, Role, Terrain
from distfv.levels import children, corners, parents
from distfv.models.stepper import Stepper
from distfv.parallel.exchange import bind_exchange
from distfv.parallel.patchwork import Patchwork
from distfv.parallel.transports import Transport


class Seams:
    """Gives covered ghost cells their `kind`. Building one is collective."""

    def __init__(self, patchwork: Patchwork, kind: NDArray[np.uint8]) -> None:
        self._patchwork, around, layout = patchwork, patchwork.around, patchwork.layout
        covered = patchwork.ghosts[around.is_covered]
        fine = patchwork.places(children(around.cell[:, around.is_covered]))
        kind[covered] = np.where((kind[fine] == Kind.NODATA).all(axis=0), Kind.NODATA, Kind.INNER)

        self.role = role = layout.zeros(np.uint8)
        steps = np.multiply.outer(layout.strides[:-1], [-1, 1]).reshape(-1, 1)
        groups = {Role.COVERED: covered, Role.LENT: patchwork.ghosts[around.is_lent]}
        for mark, ghosts in groups.items():
            role[ghosts[kind[ghosts] != Kind.NODATA]] = mark
        for (mark, ghosts), beside in zip(groups.items(), (Role.CUT, Role.EDGE), strict=True):
            near = (ghosts[role[ghosts] == mark] + steps).clip(0, layout.size - 1)
            role[near[(role[near] == Role.PLAIN) & (kind[near] != Kind.NODATA)]] = beside

        faces = np.flatnonzero(around.is_lent & around.way.any(axis=0))
        faces = faces[role[patchwork.ghosts[faces]] == Role.LENT]
        faces = faces[role[patchwork.places(around.inner[:, faces])] == Role.EDGE]
        #: This rank's faces between an edge cell and a coarser one: those two, and their axis.
        self.faces = (
            around.inner[:, faces],
            parents(around.cell[:, faces]),
            abs(around.way[:, faces]).argmax(axis=0),
        )
        self._find_cuts(kind)
        self._states, self._passings = patchwork.plan(around.needed), patchwork.plan(self._fine)

    def _find_cuts(self, kind: NDArray[np.uint8]) -> None:
        patchwork, cut, grid = self._patchwork, self._patchwork.around.cut, self._patchwork.grid
        stars = patchwork.stars(cut)
        is_cut = self.role[stars[0]] == Role.CUT
        stars, cells, arms = stars[:, is_cut], cut.centres[:, is_cut], cut.arms[..., is_cut]
        is_seam = (self.role[stars[1:]] == Role.COVERED).reshape(grid.ndim, 2, -1)
        signs = is_seam[:, 1].astype(int) - is_seam[:, 0]
        shape = grid.ndim, 1 << grid.ndim - 1, cells.shape[1]
        edges, ratios, fine = np.zeros(shape, np.int64), np.zeros(shape), []
        for axis, end in np.ndindex(grid.ndim, 2):
            some, is_facing = is_seam[axis, end], corners(grid.ndim)[axis] != end
            fine.append(children(arms[:, axis, end, some])[:, is_facing])
            edges[axis][:, some] = places = patchwork.places(fine[-1])
            ratio = grid.areas(fine[-1][-1]) / grid.areas(cells[-1, some])
            ratios[axis][:, some] = ratio * (kind[places] != Kind.NODATA)
        self._fine = np.hstack([x.reshape(grid.ndim, -1) for x in fine])
        lines = patchwork.layout.lines(patchwork.homes(cells))
        self._cuts = (
            stars,
            lines,
            signs,
            *(x.reshape(shape[0] * shape[1], -1) for x in (edges, ratios)),
        )

    def bind_ghosts(
        self, state: Array, terrain: Terrain, transport: Transport
    ) -> tuple[list[Launch], list[Launch]]:
        """The launches that start filling ghost cells within the grid, and those that finish."""
        patchwork, backend, water = self._patchwork, state.backend, Water(state, terrain)
        around, families = patchwork.around, patchwork.families
        stars = patchwork.stars(around.lenders)
        ghosts = np.zeros((len(families) - 1, stars.shape[1]), np.int64)  # place 0 is no cell's
        ghosts[around.child, around.lender] = patchwork.ghosts[around.lent]
        send, receive = bind_exchange(self._states, state, transport)
        tables: dict[str, Any] = {"stars": backend.array(stars), "ghosts": backend.array(ghosts)}
        return send, [
            *receive,
            *bind_exchange(patchwork.copying(), state, transport)[0],
            backend.items(
                kernels.average, families.shape[1], water=water, families=backend.array(families)
            ),
            backend.items(kernels.lend, stars.shape[1], water=water, **tables),
        ]

    def bind_finish(
        self, state: Array, terrain: Terrain, stepper: Stepper, transport: Transport, **named: Any
    ) -> list[Launch]:
        """The launches that follow the step, and take the same arguments."""
        send, receive = bind_exchange(self._passings, named["exchanges"].passed, transport)
        finish = state.backend.items(
            kernels.finish_cut,
            len(self._cuts[1]),
            guard=stepper.guard,
            cuts=Cuts(*map(state.backend.array, self._cuts)),
            water=Water(state, terrain),
            clock=stepper.clock,
            **named,
        )
        return [*send, *receive, finish]

    def bind_rate(
        self, state: Array, stepper: Stepper, guard: Guard | None, **named: Any
    ) -> list[Launch]:
        """The launches that raise the clock's rate to that of the cut cells."""
        backend, layout = state.backend, Layout(Box((0,), (len(self._cuts[1]),)), 0)
        rates = backend.array(layout.zeros(np.float64), layout)
        stars, lines = map(backend.array, self._cuts[:2])
        return [
            backend.items(
                kernels.rate_cut,
                layout.box.size,
                stars=stars,
                lines=lines,
                state=state,
                rates=rates,
                first=layout.index([0]),
                **named,
            ),
            backend.stencil(
                kernels.fastest_cut,
                [layout.box],
                "float64",
                guard=guard,
                rates=rates,
                clock=stepper.clock,
            ),
        ]

"""Conjugate gradients, for symmetric positive operators. Each makes one reduction an iteration."""

from typing import Any

from distfv.backends.base import Launch, nothing
from distfv.kernels.linalg import krylov
from distfv.linalg.krylov import QueuedKrylov
from distfv.linalg.preconditioners import Diagonal
from distfv.linalg.system import LaunchedSystem

_NEEDS = "The operator may be singular, or not symmetric and positive: try gmres or bicgstab"


class FusedCg(QueuedKrylov):
    """One pass over memory an iteration with a pointwise preconditioner, and two besides any other.

    A vector of several components is solved as one system, with the same single reduction.
    """

    _NEEDS = _NEEDS

    def _prepare(self) -> None:
        space, given = self._space, self._preconditioner
        self._p, tables = (
            (self._vector(), self._vector()),
            {"sums": self._sums, "slots": self._slots},
        )
        choosing = space.backend.items(
            krylov.cg_scalars, 1, None, is_pointwise=isinstance(given, Diagonal), **tables
        )
        deciding = [space.transport.total(self._sums), choosing]
        if isinstance(self.system, LaunchedSystem):
            self._opening, self._turns = self._launched_passes(deciding)
        elif isinstance(given, Diagonal):
            self._opening, self._turns = self._whole_passes(deciding, given.divides)
        else:
            self._opening, self._turns = nothing, self._split_passes(deciding)

    def _whole_passes(self, deciding: list[Launch], divides: bool) -> tuple[Launch, list[Launch]]:
        space, reach, pair = self._space, self.system.reach, (self._vector(), self._r)
        named = {"operator": self.system.operator, "divides": divides, "sums": self._sums}
        beginning = space.stencil(krylov.cg_begin, r=self._r, u=pair[0], **named)
        named |= {"slots": self._slots, "x": self.x}
        turns = [
            [
                *deciding,
                *space.exchange(u[0], 2 * reach),
                *space.exchange(p[0], 2 * reach),
                space.stencil(krylov.cg_pass, self._stepping, u=u, p=p, **named),
            ]
            for u, p in ((pair, self._p), (pair[::-1], self._p[::-1]))
        ]
        opening = [*space.exchange(self._r, reach), beginning]
        return space.recorded(opening), [*map(space.recorded, turns)]

    def _launched_passes(self, deciding: list[Launch]) -> tuple[Launch, list[Launch]]:
        space, given, (p, s) = self._space, self._preconditioner, self._p
        named: dict[str, Any] = {"operator": self.system.operator, "sums": self._sums}
        opening: Launch = nothing
        if isinstance(given, Diagonal):
            u, r, divides, preconditioning = self._vector(), None, given.divides, []
            opening = space.stencil(krylov.cg_begin, divides=divides, r=self._r, u=u, **named)
            measuring = space.stencil(krylov.cg_energy, self._running, u=u, **named)
        else:
            u, r, divides = self._vector(given.real), self._r, False
            preconditioning = given.bind(r, u, self._running)
            measuring = space.stencil(krylov.cg_measure, self._running, r=r, u=u, p=p, s=s, **named)
        named |= {"divides": divides, "slots": self._slots, "chain": (self.x, u, p, s), "r": r}
        iteration = [
            *preconditioning,
            *self.system.prepare(u, self._running),
            measuring,
            *deciding,
            space.stencil(krylov.cg_advance, self._stepping, **named),
        ]
        return opening, [space.recorded(iteration)]

    def _split_passes(self, deciding: list[Launch]) -> list[Launch]:
        space, reach, u = self._space, self.system.reach, self._vector(self._preconditioner.real)
        preconditioning = self._preconditioner.bind(self._r, u, self._running)
        turns = []
        for p, next_p in (self._p, self._p[::-1]):
            named = {"operator": self.system.operator, "r": self._r, "u": u, "p": p}
            moved = {"slots": self._slots, "x": self.x, "next_p": next_p}
            launches = [
                *preconditioning,
                *space.exchange(u, reach),
                *space.exchange(p, reach),
                space.stencil(krylov.cg_measure, self._running, sums=self._sums, **named),
                *deciding,
                space.stencil(krylov.cg_descend, self._stepping, **named, **moved),
            ]
            turns.append(space.recorded(launches))
        return turns


class PipelinedCg(QueuedKrylov):
    """The reduction travels while the preconditioner and the operator work."""

    _NEEDS = _NEEDS

    def _prepare(self) -> None:
        space, system, precondition = self._space, self.system, self._preconditioner.bind
        self._TRUSTED = 1e6 if space.real == "float64" else 1e4  # its recurrences drift sooner
        u, w, m, n, *directions = (self._vector() for _ in range(8))
        updating = space.stencil(
            krylov.pipelined_pass,
            self._stepping,
            slots=self._slots,
            sums=self._sums,
            chain=(self.x, self._r, u, w, m, n),
            directions=tuple(directions),
        )
        start, finish = space.transport.overlapped_total(self._sums)
        iteration = [
            start,
            *precondition(w, m, self._running),
            *system.bind(m, n, self._running),
            finish,
            space.backend.items(krylov.pipelined_scalars, 1, sums=self._sums, slots=self._slots),
            updating,
        ]
        opening = [*precondition(self._r, u, self._running), *system.bind(u, w), updating]
        self._opening, self._turns = space.recorded(opening), [space.recorded(iteration)]

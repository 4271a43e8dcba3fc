"""Conjugate gradients, for symmetric positive operators. Each makes one reduction an iteration."""

from typing import Any

from distfv.backends.base import Launch, nothing
from distfv.kernels.linalg import krylov
from distfv.linalg.krylov import QueuedKrylov

_NEEDS = "The operator may be singular, or not symmetric and positive: try gmres or bicgstab"


class FusedCg(QueuedKrylov):
    """One pass over memory an iteration with a pointwise preconditioner, and two besides any other.

    A vector of several components is solved as one system, with the same single reduction.
    """

    _NEEDS = _NEEDS

    def _prepare(self) -> None:
        space, is_pointwise = self._space, bool(self._preconditioner.pointwise)
        self._p = self._vector(), self._vector()
        choosing = space.backend.items(
            krylov.cg_scalars, 1, sums=self._sums, slots=self._slots, predicts=not is_pointwise
        )
        deciding = [space.transport.total(self._sums), choosing]
        if is_pointwise:
            passes = self._whole_passes()
            self._opening = space.recorded(passes[0])  # which goes nowhere, but measures
            self._turns = [space.recorded([*deciding, *passes[turn]]) for turn in (1, 0)]
        else:
            self._opening, self._turns = nothing, self._split_passes(deciding)

    def _whole_passes(self) -> list[list[Launch]]:
        space, r, p = self._space, (self._r, self._vector()), self._p
        named: dict[str, Any] = {
            "operator": self.system.operator,
            "precondition": self._preconditioner.pointwise,
            "slots": self._slots,
            "sums": self._sums,
            "x": self.x,
        }
        return [
            [
                *space.exchange(r[now], 2 * self.system.reach),
                *space.exchange(p[now], 2 * self.system.reach),
                space.stencil(
                    krylov.cg_pass,
                    self._stepping,
                    **named | {"r": r[now], "p": p[now], "next_r": r[later], "next_p": p[later]},
                ),
            ]
            for now, later in ((0, 1), (1, 0))
        ]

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

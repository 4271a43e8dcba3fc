"""Joins the coarse levels of a flood, which take long steps, to the fine ones.

Lagging cells wait, with the same state in both buffers, while the fine ones step. Their ghost
children are carried forward in time, and what passes to those is saved up. Once `kernels.clock`
finds their step due, they take it as any cell does, and are given those savings.
"""

from distfv.backends.base import Array, Guard, Launch
from distfv.backends.stencil import Stencil
from distfv.kernels.clock import Clock, hand_over_rate
from distfv.kernels.copies import copy_rows
from distfv.kernels.seams import Ahead
from distfv.models.shallow_water.fields import Fields
from distfv.models.shallow_water.gears import Gear
from distfv.models.shallow_water.seams import Seams


class Lagging:
    def __init__(self, slow: Gear, fast: Gear, seams: Seams, fields: Fields) -> None:
        self._slow, self._fast, self._seams, self._fields = slow, fast, seams, fields
        #: The levels that meet only lagging ones, and the last.
        self._inner, self._last = slow.levels[:-1], slow.levels[-1:]
        self._savings = slow.clock.backend.array(seams.savings(self._last))

    def filling(self, turn: int) -> list[Launch]:
        """The launches that fill the ghost cells at the seams of the lagging levels."""
        slow, fast, fields = self._slow, self._fast, self._fields
        # The long step starts from the fine cells as they were when it began.
        both = fast.water(turn)._replace(twin=fields.buffers[1 - turn])
        ahead = Ahead(fast.clock, slow.clock, friction=fields.friction, **fast.setting)
        return [
            self._seams.averaging(self._last, both, guard=(slow.clock, int(Clock.FIRST))),
            self._seams.lending(self._last, fast.water(turn), guard=fast.guard, ahead=ahead),
            *slow.filling(turn, self._inner),
        ]

    def saving(self, turn: int) -> Launch:
        """It must follow the books of sections, which take what passed in one step."""
        fields, slow = self._fields, self._slow.clock
        named = {"guard": self._fast.guard, "passed": fields.passed, "slow": slow}
        return self._seams.saving(self._last, fields.buffers[turn], self._savings, **named)

    def finishing(self, turn: int) -> list[Launch]:
        slow = self._slow
        return [*slow.finishing(turn, self._inner), *slow.finishing(turn, self._last, True)]

    def doubling(self, turn: int, guard: Guard | None) -> Stencil:
        """The stencil that copies the lagging cells of one buffer to the other."""
        source, target = self._fields.buffers[turn], self._fields.buffers[1 - turn]
        return self._slow.stencil(copy_rows, guard=guard, source=source, target=target)

    def rating(self, state: Array, guard: Guard | None) -> list[Launch]:
        """The launches that tell the main clock what limits the long step."""
        clock, slow = self._fast.clock, self._slow.clock
        named = {"clock": clock, "slot": int(Clock.SEAM_RATE), "guard": guard, "state": state}
        return [
            *self._seams.rating_edges(self._last, **named, **self._fast.setting),
            clock.backend.items(hand_over_rate, 1, guard=guard, clock=clock, slow=slow),
        ]

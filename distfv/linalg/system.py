"""An operator together with the vectors that it acts on."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from distfv.backends.base import Array, Guard, Launch
from distfv.kernels.linalg.operators import Operator
from distfv.kernels.linalg.vectors import apply
from distfv.linalg.space import Space

T = TypeVar("T", bound=Operator, covariant=True)


@dataclass(frozen=True)
class System(Generic[T]):
    """The operator reads cells up to `reach` away."""

    space: Space
    operator: T
    reach: int = 1

    def bind(self, x: Array, image: Array, guard: Guard | None = None) -> list[Launch]:
        applying = self.space.stencil(apply, guard, operator=self.operator, x=x, image=image)
        return [*self.space.exchange(x, self.reach), applying]

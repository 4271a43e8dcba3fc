"""Everything about a lattice, derived from the moments of a Gaussian.

A lattice's velocities have components of -1, 0 and 1, and its moments the matching powers 1, 0 and 2
of them. A Gaussian with mean u and covariance I/3 + A has the generating function
exp(s.u + s.(I/3 + A).s / 2). At rest its moments give the weights; to second order in u, the
equilibrium; and whole, the result of a collision that keeps no cumulant beyond the second.

Populations are stored less their weights, and the density enters only as a pressure (He and Luo
1997). So every expression here is zero at rest, which saves the digits that single precision has.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from distfv.kernels.ops import Value

#: A velocity, or the powers of one that make a moment.
Key = tuple[int, ...]
Formulas = Callable[..., dict[Key, Value]]

#: The dimensions of each, and the most components of a velocity that are not zero.
LATTICES = {"D2Q9": (2, 2), "D3Q19": (3, 2), "D3Q27": (3, 3)}


@dataclass(frozen=True)
class Lattice:
    """Its formulas take the density's excess, then vectors and tensors component by component."""

    name: str

    @staticmethod
    @cache
    def named(name: str) -> "Lattice":
        return Lattice(name)

    @property
    def ndim(self) -> int:
        return LATTICES[self.name][0]

    @cached_property
    def velocities(self) -> list[Key]:
        """Opposite ones are equally far from the two ends."""
        every = itertools.product((-1, 0, 1), repeat=self.ndim)
        return [c for c in every if sum(map(abs, c)) <= LATTICES[self.name][1]]

    def opposite(self, k: int) -> int:
        return len(self.velocities) - 1 - k

    @cached_property
    def moments(self) -> list[Key]:
        return [tuple(x % 3 for x in c) for c in self.velocities]

    def of_order(self, order: int) -> list[Key]:
        """The first are those along the axes, in order."""
        found = [key for key in self.moments if sum(key) == order]
        return sorted(found, key=lambda key: (max(key), key), reverse=True)

    @cached_property
    def weights(self) -> list[float]:
        import sympy

        rows = [[sympy.prod(map(pow, c, key)) for c in self.velocities] for key in self.moments]
        return [*map(float, sympy.Matrix(rows).LUsolve(sympy.Matrix([*self._at_rest.values()])))]

    @cached_property
    def equilibrium(self) -> Formulas:
        """Of the density and u."""
        density, u, _, _ = self._symbols
        return _compiled([density, *u], self._second_order)

    @cached_property
    def forcing(self) -> Formulas:
        """Of u and a force: half of what the force adds in a step (Guo, Zheng and Shi 2002)."""
        _, u, _, force = self._symbols
        changes = {
            key: sum(f * moment.diff(x) for x, f in zip(u, force, strict=True)) / 2
            for key, moment in self._second_order.items()
        }
        return _compiled([*u, *force], changes)

    @cached_property
    def gaussian(self) -> Formulas:
        """Of the density, u and A."""
        density, u, stress, _ = self._symbols
        return _compiled([density, *u, *stress], self._stored)

    @cached_property
    def _symbols(self) -> tuple[Any, Any, Any, Any]:
        from sympy import Symbol, symbols

        counts = {"u": self.ndim, "a": len(self.of_order(2)), "f": self.ndim}
        u, stress, force = (symbols(f"{name}:{count}") for name, count in counts.items())
        return Symbol("density"), u, stress, force

    @cached_property
    def _whole(self) -> dict[Key, Any]:
        import sympy

        (_, u, stress, _), s = self._symbols, sympy.symbols(f"s:{self.ndim}")
        exponent = sum(a * b + a**2 / 6 for a, b in zip(s, u, strict=True))
        for key, entry in zip(self.of_order(2), stress, strict=True):
            exponent += entry * sympy.prod(map(pow, s, key)) / max(key)

        @cache
        def factor(key: Key) -> Any:
            """What multiplies the exponential in one of its derivatives."""
            if not any(key):
                return sympy.Poly(1, *s, *u, *stress)
            axis = key.index(max(key))
            lower = factor(tuple(n - (k == axis) for k, n in enumerate(key)))
            return lower.diff(s[axis]) + lower * exponent.diff(s[axis])

        return {key: factor(key).eval(dict.fromkeys(s, 0)).as_expr() for key in self.moments}

    @cached_property
    def _at_rest(self) -> dict[Key, Any]:
        return {key: moment.as_coeff_Add()[0] for key, moment in self._whole.items()}

    @cached_property
    def _stored(self) -> dict[Key, Any]:
        density = self._symbols[0]
        return {
            k: x + density * self._at_rest[k] - self._at_rest[k] for k, x in self._whole.items()
        }

    @cached_property
    def _second_order(self) -> dict[Key, Any]:
        import sympy

        _, u, stress, _ = self._symbols

        def is_kept(term: Any) -> bool:
            return not term.has(*stress) and sympy.total_degree(term, *u) <= 2

        return {
            k: sympy.Add(*filter(is_kept, sympy.Add.make_args(x))) for k, x in self._stored.items()
        }


def _compiled(arguments: Sequence[Any], expressions: dict[Key, Any]) -> Formulas:
    """A function of plain arithmetic, which can be traced."""
    import sympy

    nested = [sympy.horner(x, *arguments) if x.free_symbols else x for x in expressions.values()]
    function = sympy.lambdify(arguments, nested, [], cse=True, docstring_limit=0)
    return lambda *values: dict(zip(expressions, function(*values), strict=True))

"""Everything about a lattice, derived from the moments of a Gaussian.

A lattice's velocities have components of -1, 0 and 1, and its moments the matching powers 2, 0 and
1 of them. A Gaussian with mean u and covariance I/3 + A has the generating function
exp(s.u + s.(I/3 + A).s / 2). At rest its moments give the weights; to second order in u, the
equilibrium; and whole, the result of a collision that keeps no cumulant beyond the second.

Populations are stored less their weights, and the density enters only as a pressure (He and Luo
1997). So every expression here is zero at rest, which saves the digits that single precision has.
"""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from distfv.kernels.lattice.formulas import evaluate
from distfv.kernels.ops import Value

#: A velocity, or the powers of one that make a moment.
Key = tuple[int, ...]
Formulas = Callable[..., dict[Key, Value]]

#: The dimensions of each, and the most components of a velocity that are not zero.
LATTICES = {"D2Q9": (2, 2), "D3Q19": (3, 2), "D3Q27": (3, 3)}


@dataclass(frozen=True)
class Lattice:
    """Its formulas take a list for each of their arguments, and give a value for each moment.

    Those that give the moments after a collision halve each once for each axis that it has, which
    the way back to populations would otherwise have to do.
    """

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
        at_rest = [moment.as_coeff_Add()[0] for moment in self._whole.values()]
        return [*map(float, sympy.Matrix(rows).LUsolve(sympy.Matrix(at_rest)))]

    @cached_property
    def stress(self) -> Formulas:
        """Of force, density, u and moments: how far those of second order are from equilibrium."""
        moments = dict(zip(self.moments, self._symbols["m"], strict=True))
        excess = {k: moments[k] + self._pushed[k] - self._equilibrium[k] for k in self.of_order(2)}
        return self._formulas("f r u m", excess, halved=False)

    @cached_property
    def relaxed(self) -> Formulas:
        """Of keep, gain, force, density, u and moments.

        The first two have the shares of the old moment and of equilibrium, for even and odd ones.
        """
        keep, gain, results = self._symbols["k"], self._symbols["g"], {}
        for key, moment in zip(self.moments, self._symbols["m"], strict=True):
            equilibrium, pushed, parity = self._equilibrium[key], self._pushed[key], sum(key) % 2
            mixed = keep[parity] * (moment + 2 * pushed) + gain[parity] * (equilibrium + pushed)
            results[key] = (mixed if sum(key) > 1 else equilibrium + pushed).expand()
        return self._formulas("k g f r u m", results)

    @cached_property
    def gaussian(self) -> Formulas:
        """Of force, density, u and A."""
        import sympy

        order = [*self._symbols["u"], *self._symbols["a"]]
        results = {k: sympy.horner(x, *order) + self._pushed[k] for k, x in self._stored.items()}
        return self._formulas("f r u a", results)

    def _formulas(self, names: str, results: Mapping[Key, Any], halved: bool = True) -> Formulas:
        symbols = [symbol for name in names.split() for symbol in self._symbols[name]]
        scaled = {k: x / 2 ** (halved * sum(map(bool, k))) for k, x in results.items()}

        def formulas(*arguments: Iterable[Value]) -> dict[Key, Value]:
            values = dict(zip(symbols, itertools.chain(*arguments), strict=True))
            return {key: evaluate(x, values) for key, x in scaled.items()}

        return formulas

    @cached_property
    def _symbols(self) -> dict[str, Any]:
        from sympy import symbols

        counts = {"r": 1, "k": 2, "g": 2, "a": len(self.of_order(2)), "m": len(self.moments)}
        counts |= dict.fromkeys("ufs", self.ndim)
        return {name: symbols(f"{name}:{count}") for name, count in counts.items()}

    @cached_property
    def _whole(self) -> dict[Key, Any]:
        import sympy

        s, u, stress = (self._symbols[name] for name in "sua")
        exponent = sum(a * b + a**2 / 6 for a, b in zip(s, u, strict=True))
        for key, entry in zip(self.of_order(2), stress, strict=True):
            exponent += entry * sympy.prod(map(pow, s, key)) / max(key)
        ring, *variables = sympy.ring([*s, *u, *stress], sympy.QQ)
        exponent = ring(exponent)

        @cache
        def factor(key: Key) -> Any:
            """What multiplies the exponential in one of its derivatives."""
            if not any(key):
                return ring(1)
            axis = key.index(max(key))
            lower = factor(tuple(n - (k == axis) for k, n in enumerate(key)))
            return lower.diff(variables[axis]) + lower * exponent.diff(variables[axis])

        origin = [(x, 0) for x in variables[: self.ndim]]
        return {key: factor(key).subs(origin).as_expr() for key in self.moments}

    @cached_property
    def _stored(self) -> dict[Key, Any]:
        parts = {key: moment.as_coeff_Add() for key, moment in self._whole.items()}
        return {key: rest * self._symbols["r"][0] + moving for key, (rest, moving) in parts.items()}

    @cached_property
    def _equilibrium(self) -> dict[Key, Any]:
        from sympy import Add

        def is_kept(term: Any) -> bool:
            powers = term.as_powers_dict()
            return (
                not term.has(*self._symbols["a"]) and sum(powers[x] for x in self._symbols["u"]) < 3
            )

        return {key: Add(*filter(is_kept, Add.make_args(x))) for key, x in self._stored.items()}

    @cached_property
    def _pushed(self) -> dict[Key, Any]:
        """Half of what a force adds in a step (Guo, Zheng and Shi 2002)."""
        pairs = [*zip(self._symbols["u"], self._symbols["f"], strict=True)]
        return {k: sum(f * x.diff(u) for u, f in pairs) / 2 for k, x in self._equilibrium.items()}

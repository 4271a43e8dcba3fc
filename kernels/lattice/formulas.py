"""Hands SymPy's polynomials to the generator, as chains of fused multiply-adds."""

import math
from collections.abc import Mapping
from typing import Any

from distfv.kernels.ops import Value, fused


def evaluate(expression: Any, values: Mapping[Any, Value]) -> Value:
    """Factors are taken in the order of `values`, so put first those that all cells share.

    A term with a factor that is the integer 0 is left out. The graph shares whatever is repeated.
    """
    ranks = {symbol: rank for rank, symbol in enumerate(values)}

    def rank(part: Any) -> int:
        return max((ranks[x] for x in part.free_symbols), default=-1)

    def factors(term: Any) -> list[Value]:
        found: list[Value] = []
        for part in sorted(term.as_ordered_factors(), key=rank):
            base, power = part.as_base_exp() if part.is_Pow else (part, 1)
            found += [
                float(base) if base.is_Number else values[base] if base.is_Symbol else added(base)
            ] * power
        return found

    def added(terms: Any) -> Value:
        result: Value = 0
        for term in sorted(terms.as_ordered_terms(), key=rank):
            if not any(map(_is_absent, parts := factors(term))):
                *first, last = parts
                if _is_absent(result) or not first:
                    result = result + math.prod(parts)
                else:
                    result = fused(math.prod(first), last, result)
        return result

    return added(expression)


def _is_absent(value: Value) -> bool:
    return isinstance(value, int) and not value

"""The precisions of fields, by the names that users give them."""

from distfv.errors import InputError

REALS = {"double": "float64", "single": "float32"}


def real_of(precision: str) -> str:
    if precision not in REALS:
        raise InputError(f"precision is one of {', '.join(REALS)}, not {precision!r}")
    return REALS[precision]

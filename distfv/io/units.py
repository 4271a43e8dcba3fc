"""The units in which files give heights, rain, discharges, winds, pressures and times."""

import re
from typing import NamedTuple


class Unit(NamedTuple):
    """Its size in SI, and its powers of the metre, the second and the kilogram."""

    size: float
    powers: tuple[int, int, int]


_SIZES = {
    (1, 0, 0): {
        "m|met(er|re)s?": 1.0,
        "km|kilomet(er|re)s?": 1e3,
        "cm|centimet(er|re)s?": 1e-2,
        "mm|millimet(er|re)s?": 1e-3,
        "in|inch(es)?": 0.0254,
        "ft|foot|feet": 0.3048,
        "usfoot": 1200 / 3937,
    },
    (0, 1, 0): {
        "s|secs?|seconds?": 1.0,
        "mins?|minutes?": 60.0,
        "h|hrs?|hours?": 3600.0,
        "d|days?": 86400.0,
    },
    (0, 0, 1): {"kg": 1.0},
    (3, 0, 0): {"l|lit(er|re)s?": 1e-3},
    (3, -1, 0): {"cumecs?|cms": 1.0, "cfs": 0.3048**3},
    (1, -1, 0): {"kn|kts?|knots?": 1852 / 3600, "mph": 0.44704},
    (-1, -2, 1): {"pa|pascals?": 1.0, "hpa|mb|mbar|millibars?": 1e2, "kpa": 1e3},
}
_TERM = re.compile(r"\s*(/|per\b)?[\s.*]*(\d+(?=\s*[a-z]))?\s*([a-z]+)(?:\^|\*\*)?(-?\d)?")
_SUPERSCRIPTS = str.maketrans("⁻¹²³", "-123")


def parse_unit(text: str) -> Unit | None:
    """Reads the spellings of UDUNITS and of people, such as "kg m-2 s-1" and "mm/hr"."""
    text = re.sub(r"us.survey.f(oo|ee)t|ftus|us-ft", "usfoot", text.strip().lower())
    text = text.translate(_SUPERSCRIPTS)
    if not text or _TERM.sub("", text):
        return None
    size, powers = 1.0, (0, 0, 0)
    for divides, count, word, exponent in _TERM.findall(text):
        known = (
            (x, p) for p, some in _SIZES.items() for k, x in some.items() if re.fullmatch(k, word)
        )
        if not (found := next(known, None)) or count.startswith("0"):
            return None
        power = int(exponent or 1) * (-1 if divides else 1)
        size *= (int(count or 1) * found[0]) ** power
        metres, seconds, mass = (a + power * b for a, b in zip(powers, found[1], strict=True))
        powers = (metres, seconds, mass)
    if powers[0] == -2 and powers[2] == 1:  # a mass of water on an area is a depth
        return Unit(size / 1000, (1, powers[1], 0))
    return Unit(size, powers)


def metres_per(text: str) -> float | None:
    """The size of a unit of length. A datum may follow it, as in "ft above MSL"."""
    unit = parse_unit(text) or parse_unit(text.strip().partition(" ")[0])
    return unit.size if unit and unit.powers == (1, 0, 0) else None

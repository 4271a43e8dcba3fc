"""What each series of a case measures, and how its values become SI."""

import re
from dataclasses import dataclass

from distfv.errors import InputError
from distfv.io.records import Record
from distfv.io.units import Unit, parse_unit

DEPTH = (1, 0, 0)


@dataclass(frozen=True)
class Measure:
    """`units` are those of a key that does not name its own. The `others` would do as well."""

    units: str | None
    is_signed: bool = True
    others: tuple[str, ...] = ()

    def unit(self, given: str | None, record: Record | None = None, scale: float = 1) -> Unit:
        """From the case's `units`, or else the file's. A heading may hold something else."""
        if self.units is None:
            return Unit(1.0, (0, 0, 0))
        fitting = [parse_unit(text) for text in (self.units, *self.others)]
        assert fitting[0] is not None
        text = given or (record.units if record else "")
        unit = parse_unit(text) or (
            parse_unit(text.split()[0])
            if " " in text.strip() and fitting[0].powers == DEPTH
            else None
        )
        is_heading = not given and record is not None and record.entry == "line"
        if not text or (is_heading and unit is None):
            return fitting[0]
        owner = "units" if given or not record else f"{record.name} says"
        if unit is None or unit.powers not in [one.powers for one in fitting if one]:
            raise InputError(
                f"{owner} {text!r}, which cannot be turned into {self.units}: "
                f'write {{ file = ..., units = "{self.units}" }} with the true units'
            )
        if is_heading and scale != 1 and unit != fitting[0]:
            raise InputError(
                f"{owner} {text!r}, and there is a scale too: give units, to say what it scales"
            )
        return unit


RAIN = Measure("mm/h", is_signed=False, others=("mm",))
DISCHARGE = Measure("m3/s", is_signed=False, others=("m2/s",))
FLOW = Measure("m3/s")
LEVEL = Measure("m")
VELOCITY = Measure("m/s")
SPEED = Measure("m/s", is_signed=False)
PRESSURE = Measure("Pa", is_signed=False)
ANGLE = Measure(None)

_BY_WORD = {
    "rate": RAIN,
    "discharge": DISCHARGE,
    "level": LEVEL,
    "levels": LEVEL,
    "u": VELOCITY,
    "v": VELOCITY,
    "speed": SPEED,
    "direction": ANGLE,
    "surface": PRESSURE,
}


def measure_of(key: str) -> Measure:
    return _BY_WORD[re.findall("[a-z]+", key)[-1]]

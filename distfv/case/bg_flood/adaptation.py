"""BG_Flood's keys for its quadtree."""

from typing import Any

from distfv.case.bg_flood.parameters import Entry, Parameters
from distfv.errors import InputError

_BEDS, _DEPTHS = ("zb", "zo"), ("h", "hh")


class Adaptation:
    """The case's grid is the `coarsest` level, which may be negative."""

    def __init__(self, given: Parameters) -> None:
        first = int(given.number("initlevel") or 0)
        low, high = (given.number(name) for name in ("minlevel", "maxlevel"))
        self._given, self.coarsest = given, first if low is None else int(low)
        self._levels = (first if high is None else int(high)) - self.coarsest
        if self._levels < 0:
            raise InputError(f"{given.path}: maxlevel is below minlevel")

    def rules(self, initial: dict[str, Any]) -> list[dict[str, Any]]:
        """Without a criterion, BG_Flood refines wherever there is water at the start."""
        if self._levels:
            self._given.assume("Adaptation", "Threshold,0,h")
        return self._given.last("adaptation", lambda entry: self._rules(entry, initial)) or []

    def _rules(self, entry: Entry, initial: dict[str, Any]) -> list[dict[str, Any]]:
        if not self._levels:
            raise InputError("minlevel and maxlevel are the same, so it has no effect")
        match entry.parts[0].lower(), *entry.parts[1:]:
            case "targetlevel", *files if files:
                return [
                    {"level": k, "map": self._given.file(file), "above": self.coarsest + k - 0.5}
                    for file in files
                    for k in range(1, self._levels + 1)
                ]
            case "threshold", low, name:
                return [{"level": self._levels, **_range(name, float(low), None, initial)}]
            case "inrange", low, high, name:
                return [{"level": self._levels, **_range(name, float(low), float(high), initial)}]
        raise ValueError("must be Threshold,value,var or Inrange,low,high,var or Targetlevel,file")


def _range(name: str, low: float, high: float | None, initial: dict[str, Any]) -> dict[str, Any]:
    """The keys for where a variable starts between two values."""
    if name in _BEDS:
        return {"above": low, "below": high}
    if name in _DEPTHS and isinstance(level := initial.get("level"), float):
        return {"above": None if high is None else level - high, "below": level - low}
    key = "depth" if name in _DEPTHS else {"zs": "level", "uu": "u", "vv": "v"}.get(name, name)
    if not isinstance(initial.get(key), list):
        raise InputError(f"the case has no map of {name}, so nothing is refined: add [[refine]]")
    return {"map": initial[key], "above": low, "below": high}

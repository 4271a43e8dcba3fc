"""BG_Flood's keys for what is written."""

import re
from pathlib import PurePath
from typing import Any

from distfv.case.bg_flood.clock import Clock
from distfv.case.bg_flood.parameters import Entry, Parameters
from distfv.models.shallow_water.outputs import FIELDS, MAXIMA, MEANS, MORE_FIELDS

_VARIABLES = {
    "h": "depth",
    "hh": "depth",
    "zs": "level",
    "zb": "bed",
    "u": "u",
    "uu": "u",
    "v": "v",
    "vv": "v",
    "U": "speed",
    "hgw": "infiltration",
    "hmax": "max_depth",
    "zsmax": "max_level",
    "Umax": "max_speed",
    "hUmax": "max_depth_speed",
    "twet": "wet_duration",
    "hmean": "mean_depth",
    "zsmean": "mean_level",
    "umean": "mean_u",
    "vmean": "mean_v",
    "Umean": "mean_speed",
}


def output_tables(given: Parameters, clock: Clock) -> dict[str, Any]:
    taken: set[str] = set()

    def unique(name: str) -> str:
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        return name

    def variables(entry: Entry) -> list[str]:
        if unknown := [word for word in entry.parts if word and word not in _VARIABLES]:
            given.leave(entry, f"distfv does not write {', '.join(unknown)}")
        return [_VARIABLES[word] for word in entry.parts if word in _VARIABLES]

    def gauge(entry: Entry) -> dict[str, Any]:
        file, x, y = entry.parts
        return {"name": unique(PurePath(file).stem), "at": [float(x), float(y)]}

    def region(entry: Entry) -> dict[str, Any]:
        x1, x2, y1, y2 = map(float, entry.parts[1:5])
        name = unique(re.sub(r"[^A-Za-z0-9_-]", "_", PurePath(entry.parts[0]).stem)[:50])
        own = {"times": clock.output_times(entry.parts[5:])} if entry.parts[5:] else when
        return {"name": name, "box": [sorted([x1, x2]), sorted([y1, y2])], "fields": fields, **own}

    names = {name for some in given.each("outvars", variables) for name in some}
    fields = [one.name for one in FIELDS + MORE_FIELDS if one.name in names]
    means = [one.name for one in MEANS if one.name in names]
    if means:
        given.remark("the means span the whole run, not each interval")
    when = {
        "interval": given.number("outputtimestep outtimestep outputstep") or None,
        "times": given.last("toutput", lambda entry: clock.output_times(entry.parts)),
    }
    is_packed, step = given.flag("smallnc"), given.number("scalefactor")
    output = {
        **when,
        "fields": fields,
        "maxima": means and [*(one.name for one in MAXIMA), *means],
        "wet_depth": given.number("wet_threshold") or (0.1 if "wet_duration" in names else None),
        "pack": (step or 0.01) if is_packed else None,
    }
    gauges = given.each("tsnodesout tsoutput", gauge)
    return {"gauge": gauges, "output": {**output, "region": given.each("outzone", region)}}

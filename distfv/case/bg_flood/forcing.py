"""BG_Flood's keys for boundaries, weather, rivers and culverts."""

from typing import Any

import shapely

from distfv.case.bg_flood.clock import Clock
from distfv.case.bg_flood.ground import Extent
from distfv.case.bg_flood.parameters import Entry, Parameters
from distfv.errors import InputError
from distfv.io.polygons import read_shapes

_TYPES = {"0": "wall", "1": "open", "2": "level", "3": "tide"}
_SIDES = {"left": "west", "right": "east", "bot": "south", "bottom": "south", "top": "north"}


def forcing_tables(given: Parameters, clock: Clock, extent: Extent | None) -> dict[str, Any]:
    def series(text: str, ends_run: bool = True, column: int = 2, **more: Any) -> dict[str, Any]:
        """BG_Flood holds the ends of series that do not end its run, and reads no units."""
        file = given.file(text)
        is_text = ".nc" not in file.lower()
        clock.record(file, ends_run or not is_text)
        options = {"column": column, "beyond": None if ends_run else "hold"} if is_text else {}
        return {"file": file, **options, **more}

    def river(entry: Entry) -> dict[str, Any]:
        x1, x2, y1, y2 = map(float, entry.parts[1:])
        # BG_Flood feeds every cell that a rectangle touches, so it may be a line or a point.
        box = [[min(a, b), max(a, b) + 1e-6 * (a == b)] for a, b in ((x1, x2), (y1, y2))]
        return {"box": box, "discharge": series(entry.parts[0])}

    def wind(entry: Entry) -> dict[str, Any]:
        if len(entry.parts) > 1:
            parts = {
                k: series(x, units="m/s", gaps="zero")
                for k, x in zip("uv", entry.parts, strict=True)
            }
        else:
            parts = {"speed": series(entry.value), "direction": series(entry.value, column=3)}
        return {**parts, "drag": given.number("cd") or 0.002, "air_density": 1.25}

    def pressure(entry: Entry) -> dict[str, Any]:
        size = 100 if (given.number("pa2m") or 0) > 1e-3 else 1
        surface = series(entry.value, False, units="hPa" if size > 1 else "Pa")
        return {"surface": surface, "reference": (given.number("paref") or 101300 / size) * size}

    structures = given.each("culvert", _culvert)
    return {
        "rain": {
            "rate": given.last(
                "rain rainfile", lambda x: series(x.value, False, units="mm/h", gaps="zero")
            )
        },
        "wind": given.last("wind windfiles", wind),
        "pressure": given.last("atmp atmpfile", pressure),
        "inflow": given.each("river rivers", river),
        "culvert": [one for one in structures if "discharge" not in one],
        "pump": [one for one in structures if "discharge" in one],
        "boundary": _Boundaries(given, series, extent).table(),
    }


def _culvert(entry: Entry) -> dict[str, Any]:
    kind, x1, y1, x2, y2, *more = map(float, entry.parts)
    size, barrels, shape, manning, exit_loss, entry_loss = [
        *more,
        *[1, 1, 0, 0.013, 0.7, 0.5][len(more) :],
    ][:6]
    ends = [[x1, y1], [x2, y2]]
    if kind == 0:
        return {"ends": ends, "discharge": size}
    return {
        "ends": ends,
        **({"diameter": size} if shape else {"width": size, "height": size}),
        "barrels": barrels,
        "inverts": more[7:9] if len(more) >= 9 else None,
        "manning": manning,
        "entry_loss": entry_loss,
        "exit_loss": exit_loss,
        "one_way": kind == 1,
    }


class _Boundaries:
    def __init__(self, given: Parameters, series: Any, extent: Extent | None) -> None:
        self._extent = extent
        self._given, self._series, self._ramp = given, series, given.number("bndtaper")
        self._sides: dict[str, list[dict[str, Any]]] = {}

    def table(self) -> dict[str, Any]:
        given = self._given
        rest = given.last("aoibnd remainderbnd remainbndtype aoibndtype", self._plain)
        for word, side in _SIDES.items():
            # The type and the file may be on separate lines.
            if entries := given.each(f"{word} {word}bnd {word}bndfile", lambda entry: entry):
                self._sides[side] = [
                    self._side(entries[-1], [x for one in entries for x in one.parts])
                ]
        given.each("bnd bndseg", self._segment)
        return {"default": rest or "wall"} | {
            side: some if len(some) > 1 else some[0] for side, some in self._sides.items()
        }

    def _plain(self, entry: Entry) -> str:
        if entry.value not in ("0", "1"):
            raise InputError("only a wall or an open edge can be the default")
        return _TYPES[entry.value]

    def _side(self, entry: Entry, parts: list[str]) -> dict[str, Any]:
        kinds = [_TYPES[x] for x in parts if x in _TYPES]
        files = [x for x in parts if x not in _TYPES]
        kind = kinds[-1] if kinds else "level"
        if kind in ("wall", "open"):
            return {"type": kind}
        if not files or not files[-1].strip("-0123456789"):
            place = f"{self._given.path}, line {entry.line}"
            raise InputError(
                f"{place}: {entry.key} needs a type from 0 to 3, and 2 and 3 a file of levels"
            )
        return {"type": kind, "level": self._series(files[-1], False), "ramp": self._ramp or None}

    def _segment(self, entry: Entry) -> None:
        place, *parts = entry.parts
        side = self._side(entry, ["1"] if parts == ["0"] else parts)
        if place.lower() in ("all", "file", *_SIDES):
            for name in [_SIDES[place.lower()]] if place.lower() in _SIDES else _SIDES.values():
                self._sides[name] = [side]
            return
        if self._extent is None:
            raise InputError(
                "the terrain must be at hand to find where the polygon meets the sides"
            )
        shapes = read_shapes(self._given.located(self._given.file(place))[0])[0]
        area = shapely.union_all(shapely.make_valid(shapes))
        (west, south, east, north) = self._extent
        edges = {
            "west": (west, south, west, north),
            "east": (east, south, east, north),
            "south": (west, south, east, south),
            "north": (west, north, east, north),
        }
        spans = [
            (name, part.bounds[int(x0 == x1) :: 2])
            for name, (x0, y0, x1, y1) in edges.items()
            for part in shapely.get_parts(
                area.intersection(shapely.LineString([(x0, y0), (x1, y1)]))
            )
            if part.length
        ]
        if not spans:
            raise InputError("the polygon crosses no side of the grid")
        for name, span in spans:
            self._sides.setdefault(name, []).append({**side, "span": list(span)})

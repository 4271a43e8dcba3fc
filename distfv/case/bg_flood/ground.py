"""BG_Flood's keys for the grid, the ground and the starting state."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from distfv.case.bg_flood.clock import Clock
from distfv.case.bg_flood.parameters import Entry, Parameters
from distfv.errors import InputError
from distfv.io.rasters import Raster, open_raster

Extent = Sequence[float]

_LAWS = {0: "quadratic", -1: "manning", 1: "roughness_length"}
_HOT_NAMES = {
    "level": "zs eta ZS ETA zs_P0",
    "depth": "h hh h_P0",
    "u": "u uu uvel UVEL u_P0",
    "v": "v vv vvel VVEL v_P0",
}


def ground_tables(given: Parameters, level: int) -> tuple[dict[str, Any], Extent | None]:
    """For the grid of a level, with its west, south, east and north, if they are known."""
    names = "bathy bathyfile bathymetry depfile depthfile topofile topo dem"
    if not (files := given.each(names, lambda entry: given.file(entry.value))):
        raise InputError(f"{given.path} names no terrain: it needs a line such as DEM = topo.nc?z")
    is_down = given.flag("posdown")
    layers = [{"file": file, "positive": "down"} if is_down else file for file in files]
    law = given.last("frictionmodel", lambda entry: _law(entry.value)) or "quadratic"
    is_double = given.flag("doubleprecision")
    grid, extent = _grid(given, _opened(given, files[0]), level)
    tables = {
        "precision": None if is_double is None else "double" if is_double else "single",
        "grid": grid,
        "earth": {"radius": given.number("radius"), "latitude": given.number("lat") or None},
        "terrain": {
            "elevation": _single(layers),
            "within": given.last("aoi aoipoly", lambda entry: given.file(entry.value)),
        },
        "fluid": {"gravity": given.number("g"), "density": given.number("rho")},
        "friction": {law: _single(given.each("cf roughness cfmap", given.layer) or [1e-4])},
        "infiltration": {
            "initial": given.last("il rain_il initialloss", given.layer) or None,
            "continuing": given.last("cl rain_cl continuousloss", given.layer) or None,
        },
    }
    return tables, extent


def start_tables(given: Parameters, clock: Clock, boundary: dict[str, Any]) -> dict[str, Any]:
    return {
        "initial": _initial(given, clock, boundary),
        "deformation": given.each("deform", lambda entry: _deformation(given, clock, entry)),
    }


def _law(text: str) -> str:
    if float(text) not in _LAWS:
        raise ValueError("must be -1, 0 or 1")
    return _LAWS[int(float(text))]


def _single(layers: list[Any]) -> Any:
    return layers[0] if len(layers) == 1 else layers


def _opened(given: Parameters, file: str) -> Raster | None:
    with suppress(InputError):
        return open_raster(*given.located(file))
    return None


def _grid(
    given: Parameters, terrain: Raster | None, level: int
) -> tuple[dict[str, Any], Extent | None]:
    edges: list[Any] = [given.number(names) for names in ("xo xmin", "yo ymin", "xmax", "ymax")]
    bounds = None
    if edges != [None] * 4 and terrain:
        own = terrain.bounds
        wanted = [whole if edge is None else edge for edge, whole in zip(edges, own, strict=True)]
        edges = np.clip(wanted, own[:2] * 2, own[2:] * 2).tolist()
        if not np.allclose(edges, wanted, rtol=0, atol=1e-3 * abs(terrain.transform.a)):
            given.remark("the extent is cut to the terrain's; BG_Flood would repeat its edge")
    if None not in edges:
        bounds = [edges[0::2], edges[1::2]]
    elif edges != [None] * 4:
        raise InputError(
            f"{given.path} gives only part of the extent, and its terrain cannot be read"
        )
    spacing = given.number("dx")
    if level and not spacing and terrain:
        spacing = abs(terrain.transform.a)
    crs = given.last("crs_ref crs spatialref spatial_ref wtk crsinfo crs_info", lambda x: x.value)
    if given.flag("spherical geo"):
        crs = "EPSG:4326"
    grid = {
        "bounds": bounds,
        "spacing": spacing and spacing / 2**level,
        "crs": None if crs == "no_crs" else crs,
    }
    return grid, edges if bounds else terrain.bounds if terrain else None


def _initial(given: Parameters, clock: Clock, boundary: dict[str, Any]) -> dict[str, Any]:
    level, offset = given.number("zsinit initzs"), given.number("zsoffset") or 0.0
    levels = [
        segment["level"]
        for side in boundary.values()
        for segment in (side if isinstance(side, list) else [side])
        if isinstance(segment, dict) and segment.get("level")
    ]
    for series in levels:
        series["offset"] = offset or None
    band = int(given.number("hotstep") or 0) + 1
    if hot := given.last("hotstartfile", lambda entry: _hot_start(given, entry, band)):
        return hot
    if level is None and levels:  # a warm start
        records = [
            clock.record(x["file"]) if ".nc" not in x["file"].lower() else None for x in levels
        ]
        starts = [np.interp(0, clock.times_of(x), x.values) for x in records if x]
        if len(starts) < len(levels):
            given.remark("check initial.level: BG_Flood starts from the mean level of the sides")
        level = float(np.mean(starts)) if starts else 0.0
    return {"level": (level or 0.0) + offset}


def _hot_start(given: Parameters, entry: Entry, band: int) -> dict[str, Any]:
    file, found = given.file(entry.value).partition("?")[0], {}
    for key, names in _HOT_NAMES.items():
        for name in names.split():
            if key not in found and (raster := _opened(given, f"{file}?{name}")):
                found[key] = {"file": f"{file}?{name}", "band": band if raster.bands > 1 else None}
    if "level" in found and "depth" in found:  # on dry ground the level is that of the old bed
        del found["level"]
    if not found.keys() & {"level", "depth"}:
        raise InputError("the file cannot be read, or has no zs or h")
    if any(_opened(given, f"{file}?{name}") for name in ("zb", "ZB", "zb_P0")):
        given.remark("the bed is that of the terrain, not that of hotstartfile")
    return {key: [-1e4 if key == "level" else 0.0, layer] for key, layer in found.items()}


def _deformation(given: Parameters, clock: Clock, entry: Entry) -> dict[str, Any]:
    file, start, duration, *_ = [*entry.parts, "", ""]
    time = clock.since_start(start) if start else 0
    if time < 0:
        raise InputError("it begins before the run")
    return {
        "uplift": given.file(file),
        "time": time or None,
        "rise_time": float(duration or 0) or None,
    }

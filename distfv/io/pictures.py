"""Pictures of a finished or running job."""

import math
from pathlib import Path
from typing import Any

import matplotlib
import netCDF4
import numpy as np
import pandas as pd
from matplotlib.colors import LightSource, ListedColormap, LogNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.io.files import writing
from distfv.io.folder import Folder

#: Larger grids are thinned to about this many cells a side.
_PIXELS = 1600
_MOST_GAUGES = 12


def draw(folder: Folder) -> list[Path]:
    """Draw the flood, and the gauges if there are any. Returns the pictures' paths."""
    if not folder.fields.is_file():
        raise InputError(f"{folder.path} holds no results: there is no {folder.fields.name}")
    with (
        netCDF4.Dataset(folder.fields) as fields,
        matplotlib.rc_context({"text.parse_math": False}),
    ):
        if not len(fields["time"]):
            raise InputError(f"{folder.fields} has no frame yet")
        draw_flood = _flood_map if "y" in fields.dimensions else _profile
        figures = {folder.flood_picture: draw_flood(folder, fields)}
        if folder.gauges.is_file():
            readings = pd.read_csv(folder.gauges, converters={"gauge": str}).dropna()
            if len(readings):
                figures[folder.gauge_picture] = _hydrographs(readings)
        for path, figure in figures.items():
            with writing(path):
                figure.savefig(path, dpi=150)
    return list(figures)


def _thinned(variable: Any, frame: int | None = None) -> NDArray[np.float64]:
    """The largest value in each block of cells, so that narrow streams stay visible."""
    lead = () if frame is None else (frame,)
    height, width = variable.shape[-2:]
    ky, kx = math.ceil(height / _PIXELS), math.ceil(width / _PIXELS)
    bands = []
    for row in range(0, height, 64 * ky):
        band = np.ma.filled(variable[(*lead, slice(row, row + 64 * ky))].astype(float), np.nan)
        band = np.fmax.reduceat(band, np.arange(0, len(band), ky), axis=0)
        bands.append(np.fmax.reduceat(band, np.arange(0, width, kx), axis=1))
    return np.vstack(bands)


def _flood_map(folder: Folder, fields: Any) -> Figure:
    bed, time = _thinned(fields["bed"]), float(fields["time"][-1])
    if folder.maxima.is_file() and folder.summary.is_file():
        with netCDF4.Dataset(folder.maxima) as maxima:
            depth, title = _thinned(maxima["max_depth"]), f"Greatest depth in {_span(maxima.until)}"
    else:
        depth, title = _thinned(fields["depth"], -1), f"Depth after {_span(time)}"

    # Crop to the cells that have data.
    edges, window = [], []
    for axis, name in enumerate("yx"):
        used = np.flatnonzero(np.isfinite(bed).any(axis=1 - axis))
        low, high = fields[name].outer_edges
        lattice = np.linspace(low, high, bed.shape[axis] + 1)
        edges.append(lattice[[used[0], used[-1] + 1]])
        window.append(slice(used[0], used[-1] + 1))
    bed, depth = bed[tuple(window)], depth[tuple(window)]
    (south, north), (west, east) = edges
    unit, metres = ("km", 1e3) if max(east - west, north - south) > 5e3 else ("m", 1)
    shape = (north - south) / (east - west)
    placed: dict[str, Any] = {
        "extent": np.array([west, east, south, north]) / metres,
        "origin": "lower",
        "aspect": "equal" if 0.1 < shape < 10 else "auto",
    }

    figure = Figure(figsize=(9, float(np.clip(7.2 * shape + 0.9, 3, 10))), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    axes.ticklabel_format(useOffset=False, style="plain")
    dy, dx = (north - south) / bed.shape[0], (east - west) / bed.shape[1]
    axes.imshow(_relief(bed, dx, dy), cmap="gray", vmin=-0.5, vmax=1.1, **placed)
    deepest = float(np.nanmax(np.where(np.isfinite(depth), depth, 0))) or 1.0
    shallowest = min(0.05, deepest / 100)
    water = np.ma.masked_where(~(depth > shallowest), depth)
    blues = ListedColormap(matplotlib.colormaps["YlGnBu"](np.linspace(0.35, 1, 256)))
    is_all_deep = water.count() and water.min() > deepest / 10
    norm = None if is_all_deep else LogNorm(shallowest, deepest)
    image = axes.imshow(water, cmap=blues, norm=norm, interpolation="nearest", **placed)
    figure.colorbar(image, label="depth (m)", shrink=0.8, format="%g")
    return figure


def _relief(bed: NDArray[np.float64], dx: float, dy: float) -> NDArray[np.float64]:
    """Shading by a light in the north-west."""
    if min(bed.shape) < 2:
        return np.where(np.isnan(bed), np.nan, 0.7)
    slope_y, slope_x = np.nan_to_num(np.gradient(bed, dy, dx))
    normal = np.dstack([-slope_x, -slope_y, np.ones_like(bed)])
    shade = normal @ LightSource(315, 45).direction / np.linalg.norm(normal, axis=-1)
    return np.where(np.isnan(bed), np.nan, shade)


def _profile(folder: Folder, fields: Any) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.add_subplot(title="Water level", xlabel="x (m)", ylabel="elevation (m)")
    cells = slice(None, None, math.ceil(len(fields["x"]) / (8 * _PIXELS)))
    x, bed, times = fields["x"][cells], fields["bed"][cells], fields["time"][:]
    for frame in np.unique(np.linspace(0, len(times) - 1, 6).round().astype(int)):
        axes.plot(x, fields["level"][frame, cells], label=_span(times[frame]))
    axes.fill_between(x, axes.get_ylim()[0], bed, color="0.75", zorder=3)
    axes.legend()
    return figure


def _hydrographs(readings: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 6), layout="constrained")
    depth, speed = figure.subplots(2, sharex=True)
    names = readings["gauge"].unique()
    for name in names[:_MOST_GAUGES]:
        one = readings[readings["gauge"] == name]
        depth.plot(one["time"], one["depth"])
        speed.plot(one["time"], np.hypot(one["u"], one["v"]))
    more = f" (the first {_MOST_GAUGES} of {len(names)})" * (len(names) > _MOST_GAUGES)
    depth.set(title=f"Gauges{more}", ylabel="depth (m)")
    speed.set(xlabel="time (s)", ylabel="speed (m/s)")
    figure.legend(depth.lines, names[:_MOST_GAUGES], loc="outside right upper")
    return figure


def _span(seconds: float) -> str:
    return f"{seconds / 3600:.3g} h" if seconds >= 7200 else f"{seconds:.4g} s"

"""Charts of a run: hydrographs beside what was measured, flows, the ledger, and 1-D profiles."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from distfv.io.pictures.run import Run, span, spread_frames, time_unit

_MOST_PANELS = 24
_FORCES = ("drag", "lift", "side")
_UNITS = {"level": "m", "depth": "m", "discharge": "m³/s"} | dict.fromkeys(_FORCES, "N")


def hydrographs(run: Run) -> Figure | None:
    """Those with a measured record come first."""
    if not len(run.gauges):
        return None
    panels = [key for key in run.observed if key[1] != "discharge"]
    for name, rows in run.gauges.groupby("name", sort=False):
        if all(name != other for other, _ in panels):
            is_deep = run.is_flood and rows["depth"].min() > np.ptp(rows["depth"])
            panels.append((name, "level" if is_deep else rows.columns[2]))
    return _panels(run, panels)


def flows(run: Run) -> Figure | None:
    if not len(run.flows):
        return None
    keys = [(name, "discharge") for name in run.flows["name"].unique()]
    return _panels(run, sorted(keys, key=lambda key: key not in run.observed))


def forces(run: Run) -> Figure | None:
    if not len(run.forces):
        return None
    names = run.forces["name"].unique()
    return _panels(
        run, [(name, field) for name in names for field in _FORCES if field in run.forces]
    )


def _panels(run: Run, panels: Sequence[tuple[str, str]]) -> Figure:
    shown, scores = panels[:_MOST_PANELS], {(name, field): x for name, field, x in run.scores()}
    columns = 1 if len(shown) < 4 else 2 if len(shown) < 11 else 3
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(9, 1.2 + 2 * rows), layout="constrained")
    if len(panels) > len(shown):
        figure.suptitle(f"The first {len(shown)} of {len(panels)}")
    for number, (name, field) in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, number)
        units = _UNITS.get(field) or getattr(run.fields.variables.get(field), "units", "m/s")
        times, values = run.series(name, field)
        unit, size = time_unit(max(times, default=0))
        if (name, field) in run.observed:
            at, measured = run.observed[name, field]
            axes.plot(at / size, measured, ".", color="0.25", markersize=3, label="measured")
        axes.plot(np.divide(times, size), values, label="computed")
        axes.set(xlabel=f"time ({unit})", ylabel=f"{field} ({units})")
        axes.set_title(name[:40], loc="left", fontsize=10)
        axes.grid(alpha=0.3)
        if found := scores.get((name, field)):
            text = (
                f"peak {found.peak - found.measured_peak:+.3g} {units}\n"
                f"RMS {found.rms:.3g} {units}\nNSE {found.nash_sutcliffe:.2f}"
            )
            axes.legend(title=text, fontsize=8, title_fontsize=8, alignment="left")
    return figure


def ledger(run: Run) -> Figure | None:
    if len(table := run.ledger) < 2:
        return None
    unit, size = time_unit(table["time"].max())
    figure = Figure(figsize=(9, 4), layout="constrained")
    title = f"Volume ledger; its error is at most {table['error'].max():.0e} of all the water"
    axes = figure.add_subplot(
        title=title, xlabel=f"time ({unit})", ylabel=f"volume (m{'²³'[len(run.axes) - 1]})"
    )
    axes.plot(table["time"] / size, table["final"] - table["initial"], "k", label="gain in storage")
    for name in ("rain", "inflow", "outflow", "infiltration"):
        if table[name].any():
            axes.plot(table["time"] / size, table[name], label=name)
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def profiles(run: Run) -> Figure:
    fields, figure = run.fields, Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.add_subplot(title="Water level", xlabel="x (m)", ylabel="elevation (m)")
    cells = slice(None, None, math.ceil(len(fields["x"]) / 10_000))
    x, beds = fields["x"][cells], fields["bed"][..., cells]
    beds = np.broadcast_to(np.ma.filled(beds, np.nan), (len(run.times), len(x)))
    for frame in spread_frames(run.times, 6):
        if "level" in fields.variables:
            axes.plot(x, fields["level"][frame, cells], label=span(run.times[frame]))
        elif "depth" in fields.variables:
            axes.plot(x, beds[frame] + fields["depth"][frame, cells], label=span(run.times[frame]))
    axes.plot(x, beds[-1], color="0.5", label="bed")
    axes.fill_between(x, axes.get_ylim()[0], beds[-1], color="0.75", zorder=3)
    axes.legend()
    return figure

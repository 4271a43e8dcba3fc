"""Pictures of a gas, or of any other law: its fields, their schlieren, and the vorticity."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from distfv.io.pictures.film import chosen_frames, picture_of
from distfv.io.pictures.run import PIXELS, Run

_MOST_FIELDS = 6


class Flow:
    """A 3-D grid is cut at the z where its first field varies most in the last frame."""

    def __init__(self, run: Run) -> None:
        self._run, variables = run, run.fields.variables
        self._names = [
            name for name, x in variables.items() if x.ndim > 1 and "time" in x.dimensions
        ]
        self._cells = [
            slice(None, None, math.ceil(len(variables[x]) / PIXELS / (1 if run.axes[1:] else 8)))
            for x in run.axes[:2]
        ]
        self._cut: tuple[int, ...] = ()
        if len(run.axes) == 3 and self._names:
            planes = range(0, len(variables["z"]), math.ceil(len(variables["z"]) / 32))
            self._cut = (max(planes, key=lambda k: variables[self._names[0]][-1, k].std()),)

    def overview(self) -> Figure | None:
        if not self._names:
            return None
        return self._lines() if len(self._run.axes) == 1 else self._maps(-1, {}, _MOST_FIELDS)

    def animation(self) -> list[Image.Image]:
        if len(self._run.axes) == 1 or not self._names:
            return []
        limits: dict[str, Any] = {}
        self._maps(-1, limits, 2)
        return [picture_of(self._maps(k, limits, 2), 70) for k in chosen_frames(self._run.times)]

    def _values(self, name: str, frame: int) -> Any:
        values = self._run.fields[name][(frame, *self._cut, *self._cells[::-1])]
        return np.ma.filled(values.astype(float), np.nan)

    def _lines(self) -> Figure:
        run, names = self._run, self._names[:_MOST_FIELDS]
        figure = Figure(figsize=(9, 1 + 2.2 * len(names)), layout="constrained")
        for name, (axes,) in zip(
            names, figure.subplots(len(names), sharex=True, squeeze=False), strict=True
        ):
            for frame in np.unique(np.linspace(0, len(run.times) - 1, 5).round().astype(int)):
                axes.plot(
                    run.fields["x"][self._cells[0]],
                    self._values(name, frame),
                    label=f"t = {run.times[frame]:.4g}",
                )
            axes.set(ylabel=name)
            axes.grid(alpha=0.3)
        figure.axes[-1].set(xlabel="x")
        figure.axes[0].legend()
        return figure

    def _panels(self, frame: int) -> Iterator[tuple[str, Any, str]]:
        """The title, the values and the colours of each."""
        first, *others = self._names
        values = self._values(first, frame)
        steps = [self._run.fields[x][c] for x, c in zip("xy", self._cells, strict=True)]
        yield first, values, "viridis"
        if min(values.shape) > 1:
            steepness = np.hypot(*np.gradient(values, *steps[::-1]))
            yield (
                "schlieren",
                np.exp(-4 * steepness / (np.nanpercentile(steepness, 99.5) or 1)),
                "gray",
            )
            if {"u", "v"} <= set(self._names):
                u, v = (self._values(name, frame) for name in "uv")
                yield (
                    "vorticity",
                    np.gradient(v, steps[0], axis=1) - np.gradient(u, steps[1], axis=0),
                    "RdBu_r",
                )
        yield from (
            (name, self._values(name, frame), "viridis")
            for name in others
            if name not in ("u", "v", "w")
        )

    def _maps(self, frame: int, limits: dict[str, Any], most: int) -> Figure:
        """`limits` has the range of each panel's colours, or receives it."""
        run, panels = self._run, [*self._panels(frame)][:most]
        (west, east), (south, north) = (run.fields[axis].outer_edges for axis in "xy")
        shape = float(np.clip((north - south) / (east - west), 0.25, 3))
        columns = min(len(panels), 1 if shape < 0.4 else 2 if shape < 1.6 else 5)
        rows, width = math.ceil(len(panels) / columns), min(11 / columns, 1 + 5.5 / shape)
        figure = Figure(
            figsize=(width * columns, rows * ((width - 1.2) * shape + 0.7) + 0.3),
            layout="constrained",
        )
        cut = "".join(f", z = {run.fields['z'][k]:.4g}" for k in self._cut)
        figure.suptitle(f"t = {run.times[frame]:.4g}{cut}")
        for number, (title, values, colours) in enumerate(panels, 1):
            low, high = np.percentile(np.nan_to_num(values), [0.1, 99.9])
            top = max(-low, high)
            low, high = limits.setdefault(
                title, (-top, top) if title == "vorticity" else (low, high)
            )
            placed: Any = {
                "extent": (west, east, south, north),
                "origin": "lower",
                "aspect": shape * (east - west) / (north - south),
            }
            image = figure.add_subplot(rows, columns, number, title=title).imshow(
                values, colours, vmin=low, vmax=high, **placed
            )
            if title != "schlieren":
                figure.colorbar(image, shrink=0.8, extend="both")
        return figure

"""Pictures of a gas, or of any other law: its fields, their schlieren, and the vorticity."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from distfv.io.pictures.film import chosen_frames, picture_of
from distfv.io.pictures.planes import Plane
from distfv.io.pictures.run import Run, spread_frames

_MOST_FIELDS = 6


class Flow:
    """A 3-D grid is cut where `cut` says, as in "y=0.5", or else across z."""

    #: The panels of the animation, or None for the first two.
    _FILMED: tuple[str, ...] | None = None

    def __init__(self, run: Run, cut: str | None = None) -> None:
        self._run, variables = run, run.fields.variables
        self._names = [
            name for name, x in variables.items() if x.ndim > 1 and "time" in x.dimensions
        ]
        if cut:
            self._plane = Plane.named(run, cut)
        else:
            self._plane = Plane(run, "z", self._liveliest()) if len(run.axes) == 3 else Plane(run)

    def overview(self) -> Figure | None:
        if not self._names:
            return None
        return self._lines() if len(self._run.axes) == 1 else self._maps(-1, {})

    def animation(self) -> list[Image.Image]:
        if len(self._run.axes) == 1 or not self._names:
            return []
        limits: dict[str, Any] = {}
        self._maps(-1, limits, True)
        return [picture_of(self._maps(k, limits, True), 70) for k in chosen_frames(self._run.times)]

    def _liveliest(self) -> int:
        """The plane in which the first field varies most in the last frame."""
        count, fields = len(self._run.fields["z"]), self._run.fields
        planes = range(0, count, math.ceil(count / 32)) if self._names else ()
        return max(
            planes, key=lambda k: np.ma.filled(fields[self._names[0]][-1, k].std(), 0), default=0
        )

    def _lines(self) -> Figure:
        run, names = self._run, self._names[:_MOST_FIELDS]
        figure = Figure(figsize=(9, 1 + 2.2 * len(names)), layout="constrained")
        for name, (axes,) in zip(
            names, figure.subplots(len(names), sharex=True, squeeze=False), strict=True
        ):
            for frame in spread_frames(run.times, 5):
                axes.plot(
                    self._plane.centres[0],
                    self._plane.values(name, frame),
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
        plane = self._plane
        values = plane.values(first, frame)
        yield first, values, "viridis"
        if min(values.shape) > 1:
            steepness = np.hypot(*np.gradient(values, *plane.centres[::-1]))
            scale = np.percentile(np.nan_to_num(steepness), 99.5) or 1
            if first != "solution":
                yield "schlieren", np.exp(-4 * steepness / scale), "gray"
            if set(plane.components) <= set(self._names):
                yield "vorticity", plane.vorticity(frame), "RdBu_r"
        for name in (x for x in others if x not in ("u", "v", "w")):
            yield name, plane.values(name, frame), "viridis"

    def _decorate(self, axes: Axes, title: str, frame: int) -> None:
        """Draw over a panel."""

    def _maps(self, frame: int, limits: dict[str, Any], is_filmed: bool = False) -> Figure:
        """`limits` has the range of each panel's colours, or receives it."""
        plane, panels = self._plane, [*self._panels(frame)][:_MOST_FIELDS]
        if is_filmed:
            panels = [x for x in panels if x[0] in (self._FILMED or ())] or panels[:2]
        columns = min(len(panels), 1 if plane.shape < 0.4 else 2 if plane.shape < 1.6 else 5)
        rows, width = math.ceil(len(panels) / columns), min(11 / columns, 1 + 5.5 / plane.shape)
        height = rows * ((width - 1.4) * plane.shape + 0.9) + 0.3
        figure = Figure(figsize=(width * columns, height), layout="constrained")
        figure.suptitle(", ".join(filter(None, [f"t = {self._run.times[frame]:.4g}", plane.place])))
        for number, (title, values, colours) in enumerate(panels, 1):
            known = values[np.isfinite(values)]
            low, high = np.percentile(known, [0.1, 99.9]) if known.size else (0, 0)
            if title == "vorticity" and known.size:  # that of walls would hide the rest
                low, high = np.array([-1, 1]) * (np.percentile(abs(known), 98) or max(-low, high))
            axes = figure.add_subplot(rows, columns, number, title=title)
            image = plane.show(axes, values, colours, limits.setdefault(title, (low, high)))
            self._decorate(axes, title, frame)
            if title != "schlieren":
                figure.colorbar(image, shrink=0.8, extend="both")
        return figure

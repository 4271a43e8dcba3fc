"""A plane of a run's cells, thinned for drawing."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from distfv.errors import InputError
from distfv.io.pictures.run import PIXELS, Run


class Plane:
    """All of a 2-D run; or the cells of a 3-D one that have a number along the axis `normal`."""

    def __init__(self, run: Run, normal: str | None = None, number: int = 0) -> None:
        self._fields, self.axes = run.fields, [name for name in run.axes if name != normal]
        most = PIXELS * (8 if len(run.axes) == 1 else 1)
        cells: dict[str, Any] = {
            name: number
            if name == normal
            else slice(None, None, math.ceil(len(run.fields[name]) / most))
            for name in run.axes
        }
        self._cells = [*cells.values()][::-1]
        self.centres = [np.ma.getdata(run.fields[name][cells[name]]) for name in self.axes]
        self.bounds = [tuple(run.fields[name].outer_edges) for name in self.axes]
        self.place = f"{normal} = {run.fields[normal][number]:.4g}" if normal else ""
        #: The names of the velocity's components within it.
        self.components = ["uvw"[run.axes.index(name)] for name in self.axes]

    @staticmethod
    def named(run: Run, text: str) -> "Plane":
        """As in "y=0.5"."""
        normal, _, place = (part.strip().lower() for part in text.partition("="))
        if len(run.axes) != 3 or normal not in run.axes:
            raise InputError(f"--slice {text}: needs a 3-D run and an axis, as in y=0.5")
        low, high = run.fields[normal].outer_edges
        try:
            if low <= float(place) <= high:
                return Plane(run, normal, int(abs(run.fields[normal][:] - float(place)).argmin()))
        except ValueError:
            pass
        raise InputError(
            f"--slice {text}: {normal} must be a number from {low:.10g} to {high:.10g}"
        )

    @property
    def shape(self) -> float:
        """The height over the width at which it is drawn."""
        (west, east), (south, north) = self.bounds
        return float(np.clip((north - south) / (east - west), 0.15, 3))

    def values(self, name: str, frame: int) -> Any:
        return np.ma.filled(self._fields[name][(frame, *self._cells)].astype(float), np.nan)

    def vorticity(self, frame: int) -> Any:
        u, v = (self.values(name, frame) for name in self.components)
        return np.gradient(v, self.centres[0], axis=1) - np.gradient(u, self.centres[1], axis=0)

    def show(self, axes: Axes, values: Any, colours: str, limits: Any) -> AxesImage:
        """Cells without a value are grey."""
        (west, east), (south, north) = self.bounds
        placed: Any = {"extent": (west, east, south, north), "origin": "lower"}
        aspect = self.shape * (east - west) / (north - south)
        axes.set(facecolor="0.6", xlabel=self.axes[0], ylabel=self.axes[1])
        return axes.imshow(values, colours, vmin=limits[0], vmax=limits[1], aspect=aspect, **placed)

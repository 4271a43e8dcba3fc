"""Pictures of a viscous flow: its speed with streamlines, its vorticity, and tracer particles."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.ndimage import map_coordinates

from distfv.io.pictures.film import chosen_frames
from distfv.io.pictures.flows import Flow
from distfv.io.pictures.planes import Plane

_TRACERS = 1500
#: Between two frames, tracers take at most so many steps, each of this share of the plane.
_MOST_STEPS, _STEP = 40, 1 / 150
#: The steps that are drawn as a streak, and the share of tracers that start anew at each frame.
_STREAK, _RENEWED = 6, 0.1


class Current(Flow):
    """In 3-D, streamlines and tracers follow the velocity within the plane."""

    _FILMED = ("tracers", "vorticity")

    def slices(self) -> Figure | None:
        """The speed in the three middle planes of a 3-D run."""
        run = self._run
        if len(run.axes) < 3:
            return None
        planes = [Plane(run, name, len(run.fields[name]) // 2) for name in run.axes]
        speeds = [self._speed(plane, -1) for plane in planes]
        top = max(np.nan_to_num(x).max() for x in speeds)
        widths = [1 / plane.shape for plane in planes]
        figure = Figure(figsize=(12, 1.4 + 9.5 / max(sum(widths), 2)), layout="constrained")
        figure.suptitle(f"speed at t = {run.times[-1]:.4g}")
        for plane, speed, axes in zip(
            planes, speeds, figure.subplots(1, 3, width_ratios=widths), strict=True
        ):
            image = plane.show(axes, speed, "viridis", (0, top))
            axes.set(title=plane.place)
        figure.colorbar(image, shrink=0.8)
        return figure

    def _liveliest(self) -> int:
        """Bodies are most often in the middle."""
        return len(self._run.fields["z"]) // 2

    def _panels(self, frame: int) -> Iterator[tuple[str, Any, str]]:
        plane, speed = self._plane, self._speed(self._plane, frame)
        yield "speed", speed, "viridis"
        if min(speed.shape) > 1:
            yield "vorticity", plane.vorticity(frame), "RdBu_r"
            yield "tracers", speed, "magma"
        for name in (x for x in self._names if x not in ("u", "v", "w")):
            yield name, plane.values(name, frame), "coolwarm"

    def _decorate(self, axes: Axes, title: str, frame: int) -> None:
        plane = self._plane
        if title == "tracers":
            streaks = self._streaks[frame % len(self._run.times)]
            axes.add_collection(LineCollection(streaks, colors="w", linewidths=0.6), autolim=False)
        elif title == "speed" and min(map(len, plane.centres)) > 1:
            x, y = (np.linspace(some[0], some[-1], len(some)) for some in plane.centres)
            u, v = (plane.values(name, frame) for name in plane.components)
            axes.streamplot(x, y, u, v, color="w", linewidth=0.5, arrowsize=0.6)
            axes.set(xlim=plane.bounds[0], ylim=plane.bounds[1])

    def _speed(self, plane: Plane, frame: int) -> Any:
        return np.sqrt(sum(plane.values(name, frame) ** 2 for name in "uvw"[: len(self._run.axes)]))

    @cached_property
    def _streaks(self) -> dict[int, Any]:
        """By frame, the tracers' latest places. Between frames the velocity is linear in time."""
        plane, times, random = self._plane, self._run.times, np.random.default_rng(0)
        (low, high), streaks = np.transpose(plane.bounds)[..., None], {}
        cells = np.array([[len(x)] for x in plane.centres])
        places = random.uniform(low, high, (2, _TRACERS))

        def at(velocity: Any, points: Any) -> Any:
            numbers = ((points - low) / (high - low) * cells - 0.5)[::-1]
            return np.array(
                [map_coordinates(x, numbers, order=1, mode="nearest") for x in velocity]
            )

        frames = chosen_frames(times) or [0, len(times) - 1]
        for before, frame in zip([0, *frames], frames, strict=False):
            old, new = (
                np.nan_to_num([plane.values(x, k) for x in plane.components])
                for k in (before, frame)
            )
            span, path = times[frame] - times[before], [places]
            longest = _STEP * (high - low).max() / max(abs(old).max(), abs(new).max(), 1e-300)
            count = int(np.clip(np.ceil(span / longest), 1, _MOST_STEPS))
            dt = min(span / count, longest)
            for left in range(count, 0, -1):  # by the midpoint rule, up to the frame's time
                velocity = new + (old - new) * ((left - 0.5) * dt / (span or 1))
                path.append(
                    path[-1] + dt * at(velocity, path[-1] + dt / 2 * at(velocity, path[-1]))
                )
            streaks[frame] = np.transpose(path[-_STREAK:], (2, 0, 1))
            is_lost = ((path[-1] < low) | (path[-1] > high)).any(axis=0)
            is_lost |= random.random(_TRACERS) < _RENEWED
            places = np.where(is_lost, random.uniform(low, high, places.shape), path[-1])
        return streaks

"""The frames of an animation."""

from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from distfv.io.pictures.run import spread_frames

_MOST_FRAMES = 60


def chosen_frames(times: Any) -> list[int]:
    """There are none unless the run has frames between its start and its end."""
    return spread_frames(times, _MOST_FRAMES) if len(times) > 2 else []


def picture_of(figure: Figure, dpi: float) -> Image.Image:
    figure.set_dpi(dpi)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB")

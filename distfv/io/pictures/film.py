"""The frames of an animation."""

from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

_MOST_FRAMES = 60


def chosen_frames(times: Any) -> list[int]:
    """There are none unless the run has frames between its start and its end."""
    spread = np.linspace(0, len(times) - 1, _MOST_FRAMES).round().astype(int)
    return sorted({*spread.tolist()}) if len(times) > 2 else []


def picture_of(figure: Figure, dpi: float) -> Image.Image:
    figure.set_dpi(dpi)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB")

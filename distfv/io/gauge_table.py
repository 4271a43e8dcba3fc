"""The table of gauge readings, which only ever gains whole rows."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.io.files import writing


def start_table(path: Path, fields: Sequence[str]) -> None:
    _write(path, "w", [["time", "gauge", *fields]])


def append_readings(
    path: Path, names: Sequence[str], times: Sequence[float], readings: NDArray[np.float64]
) -> None:
    """`readings` is by (time, gauge, field)."""
    # A spreadsheet would run a name that looks like a formula.
    texts = [f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name for name in names]
    rows = (
        [time, name, *values]
        for time, moment in zip(times, (readings + 0).tolist(), strict=True)
        for name, values in zip(texts, moment, strict=True)
    )
    _write(path, "a", rows)


def _write(path: Path, mode: str, rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    with writing(path), path.open(mode + "b") as file:
        file.write(text.getvalue().encode())

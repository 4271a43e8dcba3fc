"""Tables of results, which only ever gain whole rows."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.io.files import writing


def as_text(name: str) -> str:
    """A spreadsheet would run a name that looks like a formula."""
    return f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name


def named_rows(
    names: Sequence[str], times: Sequence[float], readings: NDArray[np.float64]
) -> Iterator[list[Any]]:
    """`readings` is by (time, name, column)."""
    texts = [*map(as_text, names)]
    for time, moment in zip(times, (readings + 0).tolist(), strict=True):
        yield from ([time, name, *values] for name, values in zip(texts, moment, strict=True))


def write_rows(path: Path, rows: Iterable[Sequence[Any]], mode: str = "a") -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    with writing(path), path.open(mode + "b") as file:
        file.write(text.getvalue().encode())

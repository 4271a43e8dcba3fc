"""Reads long text tables of coordinates: the points of a polygon, or of a raster."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.io.tables import AXIS_HEADINGS, refuse_failed_formulas, split_table

MAX_BYTES = 2 << 30


@dataclass(frozen=True)
class Points:
    """`columns` are x, y and any values, whose `units` may be known."""

    columns: NDArray[np.float64]
    is_geographic: bool
    units: str


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 30} GB of text: convert it to GeoTIFF")


def read_points(path: Path, count: int) -> Points:
    """The layout is worked out from the first lines, as that of a series is."""
    import pandas as pd

    check_size(path)
    refuse_failed_formulas(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = "".join(islice(iter(lambda: file.readline(10_000), ""), 300))
    table = split_table(path, head, f"{count} numbers")
    used = sorted([table.time_column, *table.value_columns])
    if not count <= len(used) <= 3:
        raise InputError(
            f"{path} has {len(used)} columns of numbers, but needs {', '.join('xyz'[:count])}"
        )
    x, y = map(table.headed, AXIS_HEADINGS)
    if x in used and y in used:
        used = [x, y, *(k for k in used if k not in (x, y))]
    has_commas = any("," in cell for k in used for cell in table.column(k))
    try:
        frame = pd.read_csv(
            path,
            sep=r"\s+" if table.separator == " " else table.separator,
            decimal="," if has_commas else ".",
            skiprows=table.rows[0][0] - 1,
            header=None,
            usecols=used[:count],
            dtype=float,
            comment="#",
            skipinitialspace=True,
            encoding="utf-8-sig",
            encoding_errors="replace",
        ).dropna(how="all")
    except ValueError as error:
        raise InputError(f"{path} cannot be read as a table of numbers: {error}") from error
    columns = frame[used[:count]].to_numpy().T
    if not np.isfinite(columns[:2]).all():
        raise InputError(f"{path} has a row without both its coordinates")
    first = table.headings[used[0]] if table.headings else ""
    return Points(columns, first.lower().startswith("lon"), table.units(used[-1]))

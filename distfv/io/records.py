"""Reads a record of times and values from the cells of a text table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.io.tables import CLASS_HEADING, CLOCK, DATE, GAP, NUMBER, Table, read_table

_ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_TIME_UNITS = {r"min|mins|minutes?": 60, r"h|hrs?|hours?": 3600, r"d|days?": 86400}


@dataclass(frozen=True)
class Record:
    """Gaps are NaN. `times` are seconds: since 1970 in UTC, if the record `is_dated`."""

    name: str
    times: NDArray[np.float64]
    values: NDArray[np.float64]
    #: The line of the file, or the row of the case, that holds each entry.
    lines: NDArray[np.int64]
    is_dated: bool = False
    #: What `lines` count; nothing, if it does not change in time.
    entry: str = "line"
    #: What the file says of the values.
    units: str = ""
    #: The start and the end of the time for which each value stands, if the file gives them.
    spans: NDArray[np.float64] | None = None

    def place(self, entry: int) -> str:
        return f"{self.name}, {self.entry} {self.lines[entry]}" if self.entry else self.name

    def entries(self, chosen: slice) -> "Record":
        arrays: Any = {key: x[chosen] for key, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, **arrays)


def read_record(path: Path, column: str | int | None = None, zone: tzinfo = UTC) -> Record:
    """`column` is a heading, or a number from 1. Dates without a time zone are taken in `zone`."""
    table = read_table(path)
    lines = np.array([number for number, _ in table.rows])
    chosen = _choose_column(path, table, column)
    stamps, readings = table.column(table.time_column), table.column(chosen)
    heading = table.headings[table.time_column] if table.headings else ""
    is_dated, is_clock = bool(DATE.match(stamps[0])), bool(CLOCK.fullmatch(stamps[0]))
    kind = DATE.match if is_dated else CLOCK.fullmatch if is_clock else NUMBER.fullmatch
    for line, stamp in zip(lines, stamps, strict=True):
        if not kind(stamp):
            raise InputError(f"{path}, line {line}: {stamp[:40]!r} is not a time like the first")
    values, *seconds = _numbers(
        path, lines, [readings] if is_dated or is_clock else [readings, stamps]
    )
    if is_dated:
        times = _dates(path, lines, stamps, zone)
    elif is_clock:
        times = np.array([np.polyval([*map(float, f"{s}:0".split(":")[:3])], 60) for s in stamps])
    elif "date" in heading.lower():
        raise InputError(f"{path}, line {lines[0]}: {stamps[0]!r} is not a date; write YYYY-MM-DD")
    else:
        times = seconds[0] * _seconds_per_unit(f"{heading} {table.units(table.time_column)}")
    return Record(str(path), times, values, lines, is_dated, units=table.units(chosen))


def _choose_column(path: Path, table: Table, wanted: str | int | None) -> int:
    names = dict(enumerate(table.headings))
    columns = {k: names.get(k) or k + 1 for k in table.value_columns}
    if isinstance(wanted, str):
        word = wanted.strip().lower()
        found = [
            k
            for k, name in columns.items()
            if word in (str(name).lower(), re.split(r" *[(\[]", str(name).lower())[0])
        ]
    else:
        found = [k for k in columns if wanted in (None, k + 1)]
    if len(found) == 1:
        return found[0]
    problem = f"no single column {wanted!r}" if wanted else f"{len(found)} columns of values"
    raise InputError(
        f'{path} has {problem}: write {{ file = "{path.name}", column = ... }} '
        f"with one of {', '.join(map(repr, columns.values()))}"
    )


def read_classes(path: Path, column: str | int | None) -> dict[float, float]:
    """A table's values by class, which is the first number in a row unless a heading says."""
    table = read_table(path)
    if (key := table.headed(CLASS_HEADING)) in table.value_columns:
        table = replace(table, time_column=key)
    lines = np.array([number for number, _ in table.rows])
    columns = [table.column(k) for k in (table.time_column, _choose_column(path, table, column))]
    classes: dict[float, float] = {}
    for line, name, value in zip(lines, *_numbers(path, lines, columns), strict=True):
        if name % 1 != 0 or classes.setdefault(name, value) != value:
            raise InputError(
                f"{path}, line {line}: a class needs a whole number and just one value"
            )
    return classes


def _numbers(
    path: Path, lines: NDArray[np.int64], columns: Sequence[Sequence[str]]
) -> list[NDArray[np.float64]]:
    """Commas separate thousands in a file with decimal points, and otherwise mark decimals."""
    commas = [(k, x) for cells in columns for k, x in enumerate(cells) if "," in x]
    has_points = any("." in x for cells in columns for x in cells)
    if commas and has_points != all(_GROUPED.fullmatch(x) for _, x in commas):
        k, example = commas[0]
        raise InputError(
            f"{path}, line {lines[k]}: the comma in {example!r} may mark decimals or thousands; "
            "write numbers with a decimal point and no thousands separator"
        )

    def number(k: int, cell: str) -> float:
        if GAP.fullmatch(cell):
            return np.nan
        plain = cell.replace(",", "" if has_points else ".").lower().replace("d", "e")
        if NUMBER.fullmatch(cell) and plain.count(".") < 2 and np.isfinite(value := float(plain)):
            return value
        raise InputError(f"{path}, line {lines[k]}: {cell[:40]!r} is not a number")

    return [np.array([number(k, cell) for k, cell in enumerate(cells)]) for cells in columns]


def _seconds_per_unit(heading: str) -> int:
    words = re.findall(r"[a-z]+", heading.lower())
    found = (n for unit, n in _TIME_UNITS.items() for word in words if re.fullmatch(unit, word))
    return next(found, 1)


def _dates(
    path: Path, lines: NDArray[np.int64], stamps: Sequence[str], zone: tzinfo
) -> NDArray[np.float64]:
    import pandas as pd

    numeric = [m for stamp in stamps if (m := re.match(r"(\d\d?)([-/.])(\d\d?)\2", stamp))]
    day_first = any(int(m[1]) > 12 or m[2] == "." for m in numeric)
    month_first = any(int(m[3]) > 12 for m in numeric)
    if day_first == month_first and (unclear := [m for m in numeric if int(m[1]) != int(m[3])]):
        stamp = unclear[0].string
        raise InputError(
            f"{path}, line {lines[stamps.index(stamp)]}: {stamp!r} may have the day or the month "
            "first; write dates as YYYY-MM-DD"
        )
    dates = pd.to_datetime(stamps, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    if dates.hasnans:
        k = int(dates.isna().argmax())
        raise InputError(f"{path}, line {lines[k]}: {stamps[k][:40]!r} is not a date")
    seconds = (dates - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()
    offset = zone.utcoffset(None)
    is_local = np.array([not _ZONE.search(stamp) for stamp in stamps])
    return np.asarray(seconds - is_local * (offset.total_seconds() if offset else 0))

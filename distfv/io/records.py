"""Reads a record of times and values from a text table, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distfv.errors import InputError

MAX_BYTES = 64 << 20

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eEdD][-+]?\d+)?")
_CLOCK = re.compile(r"\d+:\d\d(:\d\d(\.\d*)?)?")
_DATE = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{8}T|\d\d?\.?[- ][A-Za-z]{3,9}\.?[-, ]+\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d\d?,? \d{4})"
)
_AFTER_DATE = re.compile(r"\d\d?:\d\d.*|[AP]M|UTC|GMT|Z|[-+]\d\d:\d\d", re.IGNORECASE)
_ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$", re.IGNORECASE)
_GAP = re.compile(r"|nan|na|n/a|#n/a|null|none|-+", re.IGNORECASE)
_TIME_UNITS = {r"min|mins|minutes?": 60, r"h|hrs?|hours?": 3600, r"d|days?": 86400}

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Record:
    """Gaps are NaN. `times` are seconds: since 1970 in UTC, if the record `is_dated`."""

    name: str
    times: NDArray[np.float64]
    values: NDArray[np.float64]
    #: The line of the file, or the row of the case, that holds each entry.
    lines: NDArray[np.int64]
    is_dated: bool = False
    unit: str = "line"

    def place(self, entry: int) -> str:
        return f"{self.name}, {self.unit} {self.lines[entry]}"


def read_record(path: Path, column: str | int | None = None, zone: tzinfo = UTC) -> Record:
    """`column` is a heading, or a number from 1. Dates without a time zone are taken in `zone`."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than a series may be, {MAX_BYTES >> 20} MB")
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("\u2212", "-")
    lines = [(k, line) for k, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;|"')]
    rows = _split(lines, _choose_separator(lines))
    first = next((k for k, (_, cells) in enumerate(rows) if _is_entry(cells)), None)
    if first is None:
        raise InputError(f"{path} has no row of a time and a value; it must be a UTF-8 text table")
    while (
        first and _is_time(rows[first - 1][1][0]) and len(rows[first - 1][1]) == len(rows[first][1])
    ):
        first -= 1  # a row whose value is bad or missing is no heading
    entries = [row for row in rows[first:] if not row[1][0].startswith("#")]
    width = max(len(cells) for _, cells in entries)
    headings = next((cells for _, cells in rows[:first][::-1] if len(cells) >= width), [])
    index = _choose_column(path, column, [cells for _, cells in rows[:first]], width)

    numbers = np.array([number for number, _ in entries])
    stamps = [cells[0] for _, cells in entries]
    readings = [cells[index] if index < len(cells) else "" for _, cells in entries]
    is_dated, is_clock = bool(_DATE.match(stamps[0])), bool(_CLOCK.fullmatch(stamps[0]))
    kind = _DATE.match if is_dated else _CLOCK.fullmatch if is_clock else _NUMBER.fullmatch
    for number, stamp in zip(numbers, stamps, strict=True):
        if not kind(stamp):
            raise InputError(f"{path}, line {number}: {stamp[:40]!r} is not a time like the first")
    columns = [readings] if is_dated or is_clock else [readings, stamps]
    values, *seconds = _numbers(path, numbers, columns)
    if is_dated:
        times = _dates(path, numbers, stamps, zone)
    elif is_clock:
        times = np.array([np.polyval([*map(float, f"{s}:0".split(":")[:3])], 60) for s in stamps])
    else:
        times = seconds[0] * _seconds_per_unit(headings[0] if headings else "")
    return Record(str(path), times, values, numbers, is_dated)


def _is_time(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _CLOCK.fullmatch(cell) or _DATE.match(cell))


def _is_entry(cells: Sequence[str]) -> bool:
    return _is_time(cells[0]) and any(map(_NUMBER.fullmatch, cells[1:]))


def _split(lines: Iterable[tuple[int, str]], separator: str) -> list[Row]:
    rows = []
    for number, line in lines:
        line = re.sub(r"(?<=\S)\s+#.*", "", line)
        line = " ".join(line.split()) if separator == " " else line[: csv.field_size_limit()]
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        while cells and not cells[0] and any(map(_is_time, cells[2:])):  # a table may be indented
            cells.pop(0)
        while len(cells) > 2 and _DATE.match(cells[0]) and _AFTER_DATE.fullmatch(cells[1]):
            cells[:2] = [" ".join(cells[:2])]
        rows.append((number, cells or [""]))
    return rows


def _choose_separator(lines: Sequence[tuple[int, str]]) -> str:
    """The first that leaves the most rows with only a time and numbers."""

    def score(separator: str) -> int:
        return sum(
            1 + all(_NUMBER.fullmatch(x) or _GAP.fullmatch(x) for x in cells[1:])
            for _, cells in _split([*lines[:100], *lines[-100:]], separator)
            if _is_entry(cells)
        )

    return max(";\t|, ", key=score)


def _choose_column(
    path: Path, column: str | int | None, above: Sequence[list[str]], width: int
) -> int:
    headings = max(above[::-1], key=len, default=[])
    choices = f"one of {', '.join(map(repr, headings[1:]))}" if len(headings) >= width else ""
    choices = choices or f"a number from 2 to {width}"
    if column is None:
        if width == 2:
            return 1
        raise InputError(
            f"{path} has {width - 1} columns of values: "
            f'write {{ file = "{path.name}", column = ... }} with {choices}'
        )
    if isinstance(column, int):
        if 2 <= column <= width:
            return column - 1
    else:
        for cells in above[::-1]:
            names = [name.lstrip("# ").casefold() for name in cells]
            if names[1:].count(column.strip().casefold()) == 1:
                # A date and a time of day in two columns have become one.
                is_split = len(names) > 2 and "date" in names[0] and "time" in names[1]
                return names.index(column.strip().casefold(), 1) - is_split
    raise InputError(f"{path} has no single column {column!r}: choose {choices}")


def _numbers(
    path: Path, lines: NDArray[np.int64], columns: Sequence[Sequence[str]]
) -> list[NDArray[np.float64]]:
    """Commas are decimal marks, unless they could be separating thousands."""
    with_comma = [(k, x) for cells in columns for k, x in enumerate(cells) if "," in x]
    if with_comma:
        k, example = with_comma[0]
        has_points = any("." in x for cells in columns for x in cells)
        if has_points or all(re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+", x) for _, x in with_comma):
            raise InputError(
                f"{path}, line {lines[k]}: the comma in {example!r} may mark decimals or 1000s; "
                "write numbers with a decimal point and no thousands separator"
            )

    def number(k: int, cell: str) -> float:
        if _GAP.fullmatch(cell):
            return np.nan
        if _NUMBER.fullmatch(cell) and cell.count(",") + cell.count(".") < 2:
            value = float(cell.replace(",", ".").lower().replace("d", "e"))
            if np.isfinite(value):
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

"""Splits a text table of times and values into cells, as people and spreadsheets save them."""

import csv
import mmap
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from distfv.errors import InputError

MAX_BYTES = 64 << 20

NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eEdD][-+]?\d+)?")
CLOCK = re.compile(r"\d+:\d\d(:\d\d(\.\d*)?)?")
DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}|\d{8}T|\d\d?\.?[- ][A-Za-z]{3,9}\.?[-, ]+\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
)
GAP = re.compile(r"|nan|na|n/a|#n/a|null|none|-+", re.IGNORECASE)

_AFTER_DATE = re.compile(r"\d\d?:\d\d.*|[AP]M|UTC|GMT|Z|[-+]\d\d:\d\d", re.IGNORECASE)
_TIME_HEADING = re.compile(r"#? *(t|time|date|datetime|timestamp|seconds)\s*([(\[_].*)?", re.I)
AXIS_HEADINGS = tuple(
    re.compile(rf"#? *({words})(?![a-z]).*", re.I)
    for words in ("x|lon|long|longitude|east|easting", "y|lat|latitude|north|northing")
)
#: What a spreadsheet saves for a formula that failed. Starting a row, it looks like a comment.
#: The pattern leads with its "#", which makes the search ten times faster.
_FAILED_FORMULA = re.compile(
    rb'#((?<=[\r\n]#)|(?<=[\r\n]"#))(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)'
)
CLASS_HEADING = re.compile(r"#? *(class|code|id|category)(?![a-z]).*", re.I)

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """`rows` have their line numbers. `headings` are empty unless every column has one."""

    headings: list[str]
    rows: list[Row]
    time_column: int
    separator: str
    #: The row below the headings, if there is one before the entries.
    subheadings: list[str]

    def units(self, index: int) -> str:
        """What stands in brackets in a column's heading, or else below the heading."""
        heading, below = (
            row[index] if index < len(row) else "" for row in (self.headings, self.subheadings)
        )
        bracketed = re.findall(r"[(\[]([^()\[\]]*)[)\]]", f"{heading} {below}")
        return str(bracketed[-1] if bracketed else below)

    def column(self, index: int) -> list[str]:
        return [cells[index] if index < len(cells) else "" for _, cells in self.rows]

    def headed(self, pattern: re.Pattern[str]) -> int | None:
        """The first column whose heading fits."""
        return next((k for k, text in enumerate(self.headings) if pattern.fullmatch(text)), None)

    @property
    def value_columns(self) -> list[int]:
        """The other columns that hold a number; remarks and names do not."""
        columns = range(max(len(cells) for _, cells in self.rows))
        others = (k for k in columns if k != self.time_column)
        return [k for k in others if any(map(NUMBER.fullmatch, self.column(k)))]


def read_table(path: Path) -> Table:
    """Titles, comments and empty rows are left out."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than a series may be, {MAX_BYTES >> 20} MB")
    refuse_failed_formulas(path)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return split_table(path, text, "a time and a value")


def refuse_failed_formulas(path: Path) -> None:
    if not path.stat().st_size:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if found := _FAILED_FORMULA.search(data):
            line = len(data[: found.end()].splitlines())
            raise InputError(f"{path}, line {line} starts with the error {found[0].decode()}")


def split_table(path: Path, text: str, entry: str) -> Table:
    """`entry` says what a row should hold."""
    text = re.sub(r"(?<=\d)[\u00a0\u202f](?=\d{3})", "", text)  # spaces between thousands
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    lines = [(k, line) for k, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;|"')]
    rows = _split(lines, separator := _choose_separator(lines))
    last = next((cells for _, cells in reversed(rows) if _is_entry(cells)), None)
    if last is None:
        raise InputError(f"{path} has no row of {entry}; it must be a UTF-8 text table")

    # The entries begin with the first row that is like the last, even if it lacks its value.
    key = next(k for k, cell in enumerate(last) if _is_time(cell))
    first = next(
        k for k, (_, cells) in enumerate(rows) if _is_entry(cells) and _has_time(cells, key)
    )
    while first and _has_time(cells := rows[first - 1][1], key) and len(cells) <= len(last):
        first -= 1
    # Below sure headings, a row with a number is an entry however damaged, and not a title.
    sure = [k for k, (_, cells) in enumerate(rows[:first]) if _is_headings(cells, last)]
    below = range(sure[-1] + 1, first) if sure else ()
    first = next((k for k in below if any(map(NUMBER.fullmatch, rows[k][1]))), first)
    entries = [row for row in rows[first:] if not row[1][0].startswith("#")]
    candidates = (_headings(cells, last) for _, cells in rows[:first])
    # Of two rows of headings, the second holds units.
    fitting = [cells for cells in candidates if len(cells) >= len(last)][-2:]
    named = (cells for cells in fitting if any(map(_TIME_HEADING.fullmatch, cells)))
    headings = next(named, fitting[-1] if fitting else [])
    dated = (k for k, cell in enumerate(last) if DATE.match(cell) or CLOCK.fullmatch(cell))
    titled = (k for k, cell in enumerate(headings[: len(last)]) if _TIME_HEADING.fullmatch(cell))
    units = fitting[-1] if fitting and fitting[-1] is not headings else []
    return Table(headings, entries, next(dated, next(titled, key)), separator, units)


def _is_headings(cells: Sequence[str], entry: Sequence[str]) -> bool:
    names = (_TIME_HEADING, *AXIS_HEADINGS, CLASS_HEADING)
    return len(cells) >= len(entry) and any(x.fullmatch(cell) for x in names for cell in cells)


def _is_time(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or CLOCK.fullmatch(cell) or DATE.match(cell))


def _has_time(cells: Sequence[str], column: int) -> bool:
    return column < len(cells) and _is_time(cells[column])


def _is_entry(cells: Sequence[str]) -> bool:
    is_comment = cells[0].startswith("#")
    return not is_comment and sum(map(_is_time, cells)) > 1 and any(map(NUMBER.fullmatch, cells))


def _split(lines: Iterable[tuple[int, str]], separator: str) -> list[Row]:
    rows = []
    for number, line in lines:
        line = re.sub(r"(?<=\S)\s+#.*", "", line[:10_000])
        line = " ".join(line.split()) if separator == " " else line
        cells: list[str] = []
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True)):
            if cells and DATE.match(cells[-1]) and _AFTER_DATE.fullmatch(cell.strip()):
                cells[-1] += f" {cell.strip()}"
            else:
                cells.append(cell.strip())
        while cells and not cells[-1]:
            cells.pop()
        rows.append((number, cells or [""]))
    return rows


def _choose_separator(lines: Sequence[tuple[int, str]]) -> str:
    """The first that gives the most entries, above all ones that hold only times and numbers."""

    def score(separator: str) -> int:
        return sum(
            1 + all(_is_time(cell) or bool(GAP.fullmatch(cell)) for cell in cells)
            for _, cells in _split([*lines[:100], *lines[-100:]], separator)
            if _is_entry(cells)
        )

    return max(";\t|, ", key=score)


def _headings(cells: list[str], entry: Sequence[str]) -> list[str]:
    """A date and a time of day in two columns have become one cell of each entry."""
    cells = cells[1:] if cells[0] == "#" else [cells[0].lstrip("# "), *cells[1:]]
    for k, (cell, following) in enumerate(pairwise(cells)):
        is_pair = "date" in cell.lower() and "time" in following.lower()
        if is_pair and len(cells) > len(entry):
            return [*cells[: k + 1], *cells[k + 2 :]]
    return cells

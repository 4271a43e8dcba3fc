"""Turns the series of a case into ones that cover the run, or says why they do not."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from pathlib import Path

import numpy as np

from distfv.case import schema
from distfv.case.maps import about
from distfv.errors import InputError
from distfv.io.records import Record, read_record
from distfv.models.inputs import Series


class Timeline:
    """The series of a case by key, on one clock. `start` is its date at time 0, if it has one."""

    def __init__(self, given: Mapping[str, schema.Series], time: schema.Time, folder: Path) -> None:
        self._given, self._end = given, time.end
        self.records: dict[str, Record] = {}
        for key, series in given.items():
            with about(key):
                if series.rows is not None:
                    times, values = np.array(series.rows).T
                    record = Record(
                        "the list", times, values, np.arange(len(times)) + 1, unit="row"
                    )
                elif series.file is not None:
                    zone = (time.start and time.start.tzinfo) or UTC
                    record = _read(folder / series.file, series.column, zone)
                else:
                    continue
                self.records[key] = _ascending(record)
        self.start = time.start or self._first_date()

    def series(self, key: str, is_rate: bool = False) -> Series:
        """A rate must not be negative."""
        given = self._given[key]
        with about(key):
            if key in self.records:
                series = self._covering(self.records[key], given, is_rate)
            else:
                series = Series.constant(given.value or 0.0).transformed(given.scale)
            if is_rate and series.values.min() < 0:
                raise InputError("must not be negative")
        return series

    def span(self, key: str) -> tuple[float, float]:
        """The first and last time of a record, in seconds from the start of the run."""
        record = self.records[key]
        return float(record.times[0] - self._zero(record)), float(
            record.times[-1] - self._zero(record)
        )

    def _zero(self, record: Record) -> float:
        return self.start.timestamp() if record.is_dated and self.start else 0.0

    def _first_date(self) -> datetime | None:
        firsts = {record.times[0]: key for key, record in self.records.items() if record.is_dated}
        if len(firsts) > 1:
            raise InputError(
                f"time.start: needed, as {' and '.join(firsts.values())} begin on different dates"
            )
        return datetime.fromtimestamp(min(firsts), UTC) if firsts else None

    def _covering(self, record: Record, given: schema.Series, is_rate: bool) -> Series:
        times, values = record.times - self._zero(record), record.values * given.scale
        rows = np.arange(len(times))
        if given.gaps == "zero":
            values = np.nan_to_num(values)
        elif given.gaps == "skip":
            rows = rows[~np.isnan(values)]
        times, values = times[rows], values[rows]
        slack = 1e-9 * self._end
        if given.beyond == "error" and (times[0] > slack or times[-1] < self._end - slack):
            dates = f" from {self.start:%Y-%m-%d %H:%M:%S %Z}" if record.is_dated else ""
            form = "file" if given.file else "rows"
            raise InputError(
                f"{record.name} covers {times[0]:.10g} to {times[-1]:.10g} s{dates}, "
                f"but the run is 0 to {self._end:.10g} s. Extend it, or write {{ {form} "
                '= ..., beyond = "hold" } or "zero"'
            )
        first = max(int(np.searchsorted(times, 0, "right")) - 1, 0)
        used = slice(first, int(np.searchsorted(times, self._end)) + 1)
        for row, value in zip(rows[used], values[used], strict=True):
            if np.isnan(value):
                raise InputError(
                    f'{record.place(row)} has no value; gaps = "skip" or "zero" allows that'
                )
            if is_rate and value < 0:
                raise InputError(f"{record.place(row)} is negative")
        if given.between != "linear":
            times, values = np.repeat(times, 2), np.repeat(values, 2)
            times, values = (
                (times[1:], values[:-1]) if given.between == "earlier" else (times[:-1], values[1:])
            )
        if given.beyond == "zero":
            times, values = np.r_[times[0], times, times[-1]], np.r_[0, values, 0]
        return Series.between(times, values, self._end)


def _read(path: Path, column: str | int | None, zone: tzinfo) -> Record:
    if path.name.partition("?")[0].lower().endswith((".nc", ".nc4")):
        raise InputError(
            f"{path}: a series must be a text table; gridded forcing cannot be read yet"
        )
    return read_record(path, column, zone)


def _ascending(record: Record) -> Record:
    steps = np.diff(record.times)
    if len(steps) and (steps < 0).all():  # newest first
        return replace(
            record, times=record.times[::-1], values=record.values[::-1], lines=record.lines[::-1]
        )
    if (steps < 0).any():
        raise InputError(f"{record.place(int((steps < 0).argmax()) + 1)}: time goes backwards")
    return record

"""Columns of numbers, from text or arrays, sorted into times and channels."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.errors import InputError
from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.labels import base_unit, names_axis, names_count, names_time
from tdrsim.io.scope_formats.time_base import TimeBase, fit_times
from tdrsim.signals.channel import Channel, Trace

Place = Callable[[int], str]

_INTERVALS = (
    *("sampleinterval", "samplinginterval", "sampleperiod", "samplingperiod"),
    *("dt", "xinc", "xincrement", "tinterval"),
)
_RATES = ("samplerate", "samplingrate", "sampleratehz", "samplingfrequency", "fs")
_JUDGED_ROWS = 1 << 16


@dataclass(frozen=True, eq=False)
class Column:
    """``last_digit`` is the place value to which its first number was printed, if it was.

    ``is_time`` is None where only its label and its values can tell.
    """

    name: str
    unit: str
    values: NDArray[Any]
    last_digit: float = np.inf
    is_time: bool | None = None
    gain: float = 1.0


@dataclass(frozen=True, eq=False)
class Export:
    """Columns, and what the file states about them. Times are in seconds.

    ``time_unit`` is for a column of times that has none. With "samples", it gives no time base.
    """

    format: str
    columns: list[Column]
    dt: float | None = None
    start: float = 0.0
    rows: float = 0
    segments: int = 1
    peak_detect: bool = False
    time_unit: str = "s"


def stated_interval(settings: Mapping[str, Any], read: Callable[[Any, str], float]) -> float | None:
    """From the settings or variables that commonly hold it. ``read`` gives NaN for no number."""
    intervals = [read(settings[key], "s") for key in _INTERVALS if key in settings]
    rates = [read(settings[key], "Sa/s") for key in _RATES if key in settings]
    intervals += [1 / rate for rate in rates if rate > 0]
    return next((interval for interval in intervals if 1e-18 < interval < 1e9), None)


def to_trace(path: Path, export: Export, place: Place) -> Trace:
    """Each channel takes the time column on its left, or else the first."""
    longest = max((len(column.values) for column in export.columns), default=0)
    if longest < export.rows:
        raise damaged(path, f"its header promises {export.rows:.0f} rows, and it has {longest}")
    columns = _with_first_judged(path, export)
    times = [column for column in columns if _is_time(column)]
    time = times[0] if times else None
    groups: dict[Column | None, list[Column]] = {}
    for column in columns:
        if column in times:
            time = column
        else:
            groups.setdefault(time, []).append(column)

    channels: list[Channel] = []
    segments, peak_detect = export.segments, export.peak_detect or _has_envelope(columns)
    for time, group in groups.items():
        base = TimeBase(export.dt, export.start)
        if time is not None:
            base, paired = _time_base(path, time, group, export, place)
            segments, peak_detect = max(segments, base.segments), peak_detect or paired
        for column in group:
            name = column.name or str(len(channels) + 1)
            rows = _filled_rows(column, f"value in column {name!r}", place)
            start = base.start + rows.start * (base.dt or 0)
            codes = column.values[rows]
            channels.append(Channel(name, codes, base.dt, column.gain, 0, column.unit, start))
    return Trace(str(path), export.format, tuple(channels), segments, peak_detect)


def rises(column: Column) -> bool:
    """As times do, even if they are rounded or start again. A signal falls as often."""
    steps = _first_steps(column)
    return bool((steps > 0).sum() > 3 * (steps < 0).sum())


def are_whole(values: NDArray[Any]) -> bool:
    """As codes are. A column is seldom read to its end, since volts soon show a fraction."""
    with np.errstate(invalid="ignore"):
        return not any((part % 1 > 0).any() for part in (values[:1000], values))


def volts_by_custom(column: Column) -> Column:
    """For a format that holds volts without saying so. Whole numbers may be codes instead."""
    if column.unit or (are_whole(column.values) and column.values.any()):
        return column
    return replace(column, unit="V")


def _counts_rows(column: Column) -> bool:
    steps = _first_steps(column)
    return bool((steps == 1).sum() > len(steps) / 2 and float(column.values[0]).is_integer())


def _first_steps(column: Column) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        return np.diff(column.values[:_JUDGED_ROWS].astype(np.float64))


def _is_time(column: Column) -> bool:
    if column.is_time is not None:
        return column.is_time
    return base_unit(column.unit)[1] == "s" or names_time(column.name)


def _with_first_judged(path: Path, export: Export) -> list[Column]:
    """A first column that keeps rising is the time or the row's number, unless it is named else."""
    columns = export.columns
    if len(columns) < 2 or columns[0].is_time is not None:
        return columns
    first, *others = columns
    if first.unit.lower().endswith(("hz", "hertz")):
        raise unsupported(path, "holds a spectrum, not samples in time")
    if not first.unit and base_unit(first.name)[1] == "s" and rises(first):
        return [replace(first, unit=first.name), *others]
    unlabelled = not first.unit and (first.name in ("", "#1") or names_axis(first.name))
    if _is_time(first) or not (unlabelled or first.unit.startswith("sample")) or not rises(first):
        return columns
    if any(map(_is_time, others)):
        return others if _counts_rows(first) else columns
    if export.dt and not first.name and not _counts_rows(first):
        _check_step(path, first, export.dt, export.time_unit)
    return [replace(first, is_time=True), *others]


def _check_step(path: Path, column: Column, dt: float, unit: str) -> None:
    """Rising values that belie the stated interval may be a ramp as well as times."""
    steps = _first_steps(column)
    step = float(np.nanmean(steps[steps >= 0]))
    scales = (1, 1e-3, 1e-6, 1e-9, 1e-12) if unit == "samples" else (base_unit(unit)[0],)
    # Half of it, where each time comes twice.
    if not any(0.45 < step * scale / dt < 1.1 for scale in scales):
        raise InputError(
            f"{path} states a sample interval of {dt:g} s, but its first column rises by "
            f"{step:.4g} a row. State time_column = 1 (--time-column 1) if it holds the times, "
            "and time_column = false (--time-column none) if it is a channel."
        )


def _has_envelope(columns: list[Column]) -> bool:
    names = " ".join(f"{column.name} {column.unit}" for column in columns).lower()
    return all(re.search(rf"(?<![a-z]){end}(imum)?(?![a-z])", names) for end in ("min", "max"))


def _time_base(
    path: Path, time: Column, group: list[Column], export: Export, place: Place
) -> tuple[TimeBase, bool]:
    """In seconds, and whether the rows are pairs from peak detection."""
    stated = export.dt
    counts = names_count(time.name) or (not names_time(time.name) and _counts_rows(time))
    scale, unit = base_unit(time.unit or ("samples" if counts else export.time_unit))
    if unit not in ("s", "sample", "samples"):
        raise InputError(f"{path} has its times in {unit!r}. Label them s, ms, us or ns.")
    rows = _filled_rows(time, "time", place)
    times = time.values[rows]
    if len(times) < 2:
        raise damaged(path, "it has fewer than two samples")
    paired = _are_peak_pairs(times, time.last_digit, group[0].values[rows])
    every = 2 if paired else 1
    base = fit_times(
        times[::every], stated and stated / scale, lambda row: place(rows.start + every * row)
    )
    if unit.startswith("sample"):
        before = base.start / (base.dt or 1)
        return TimeBase(stated, export.start + before * (stated or 0), base.segments), paired
    dt = base.dt and base.dt * scale / every
    return TimeBase(dt, base.start * scale - rows.start * (dt or 0), base.segments), paired


def _are_peak_pairs(times: NDArray[Any], last_digit: float, values: NDArray[Any]) -> bool:
    """Every time comes twice, and not because it was rounded."""
    if len(times) < 4 or times[0] != times[1] or times[1] == times[2]:
        return False
    if not np.array_equal(times[:-1:2], times[1::2]):
        return False
    if float(times[2]) - float(times[1]) > 1.5 * last_digit:
        return True
    lows, highs = values[:-1:2], values[1::2]
    ordered = (lows <= highs).all() or (lows >= highs).all()
    return bool(ordered and (values[1:] > values[:-1]).any() and (values[1:] < values[:-1]).any())


def _filled_rows(column: Column, what: str, place: Place) -> slice:
    """Scopes leave cells empty before and after a channel's record. Within it, none may be."""
    values = column.values
    with np.errstate(invalid="ignore"):
        if values.dtype.kind != "f" or not np.isnan(values.min(initial=0)):
            return slice(0, len(values))
    empty = np.isnan(values)
    rows = slice(int(empty.argmin()), len(values) - int(empty[::-1].argmin()))
    if empty[rows].any():
        raise InputError(
            f"{place(rows.start + int(empty[rows].argmax()))} has no {what}. "
            "Give a capture without gaps."
        )
    return rows

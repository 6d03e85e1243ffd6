"""Results to standard output, and everything else to standard error."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tdrsim.readout.scoring import Score

_WIDEST_CONFUSION = 30
_MOST_PLAYINGS = 6
_UNITS = {"_time": "s", "dt": "s", "sample_rate": "Sa/s", "_volts": "V", "noise": "V"}


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def print_json_of_each(results: Sequence[Mapping[str, Any]]) -> None:
    print_json(results[0] if len(results) == 1 else {"recordings": results})


def print_written(path: Path, as_json: bool) -> None:
    if as_json:
        print_json({"file": str(path)})
    else:
        print(f"Wrote {path}")


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [[_cell(value) for value in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def print_settings(settings: Mapping[str, Any]) -> None:
    from tdrsim.experiment.writing import shown

    print_table((), [(key, shown(key, value, digits=7)) for key, value in settings.items()])


def print_recording(path: Path, as_json: bool) -> None:
    """What a command has just written. Its warnings have been given already."""
    from tdrsim.running.describing import info

    summary = info(path)
    if as_json:
        print_json(summary)
        return
    shown = (
        "file",
        "task",
        "rows",
        "features",
        "sampling",
        "disagreement",
        "overlap_difference",
        "captures",
    )
    print_summary({name: summary[name] for name in shown if name in summary})


def print_summary(summary: Mapping[str, Any]) -> None:
    rows = []
    for name, value in summary.items():
        if name == "warnings":
            rows += [("warning", warning) for warning in value]
        elif name not in ("captures", "channels"):
            rows.append((name.replace("_", " "), _described(name, value)))
    print_table((), rows)
    if channels := summary.get("channels"):
        print()
        lines = [[_described(*item) for item in channel.items()] for channel in channels]
        print_table(("Channel", "Samples", "Interval", "Unit", "Least", "Greatest"), lines)
    if playings := summary.get("captures"):
        _print_playings(playings)


def _described(name: str, value: Any) -> object:
    from tdrsim.units import format_quantity

    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_cell(_described(key, one))}" for key, one in value.items())
    if name == "dt" and value is None:
        return "not stated"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return " to ".join(map(_cell, value))
    if name in ("disagreement", "overlap_difference"):
        return f"{100 * value:.2g}% of the states' variation"
    unit = next((unit for ending, unit in _UNITS.items() if name.endswith(ending)), None)
    return format_quantity(value, unit, 7) if unit else value


def _print_playings(playings: Sequence[Mapping[str, Any]]) -> None:
    """One column each."""
    shown = playings[:_MOST_PLAYINGS]
    lines = {
        "rows": lambda one: "{} to {}".format(*one["rows"]),
        "aligned by": lambda one: one["method"],
        "start, sample": lambda one: f"{one['start_sample']:.2f}",
        "samples a slot": lambda one: f"{one['samples_a_slot']:.6g}",
        "clock, ppm": lambda one: f"{(one['clock_ratio'] - 1) * 1e6:+.2f}",
        "polarity": lambda one: f"{one['polarity']:+d}",
        "confidence, σ": lambda one: f"{one['confidence']:.0f}",
        "clipped, %": lambda one: f"{100 * one['clipped']:.2g}",
        "bits used": lambda one: f"{one['bits_used']:.1f}",
        "signal to noise, dB": lambda one: f"{one['signal_to_noise_db']:.0f}",
        "gain drift, %": lambda one: f"{100 * one['gain_drift']:+.1f}",
        "echo, %": lambda one: "none" if one["no_echo"] else f"{100 * one['echo_size']:.0f}",
        "cut short": lambda one: "yes" if one["cut_short"] else "no",
    }
    if "bias" in shown[0]:
        lines["locked bias, V"] = lambda one: f"{one['bias']:.4g}"
        lines["drift, V of bias"] = lambda one: f"{one['bias_drift']:+.4f}"

    def cell(line: Callable[[Any], object], playing: Mapping[str, Any]) -> object:
        try:
            return line(playing)
        except KeyError:
            return "unknown"

    print()
    rows = [(name, *(cell(line, one) for one in shown)) for name, line in lines.items()]
    print_table(("", *(one["source"] for one in shown)), rows)
    if len(playings) > len(shown):
        print(f"And {len(playings) - len(shown)} more, which --json lists.")


def print_scores(scores: Sequence["Score"]) -> None:
    for index, score in enumerate(scores):
        print("\n" * bool(index) + f"{_cell(score.task)}, {score.tested}")
        counted = ("Errors", "Error rate", "95% interval") if score.tally else ()
        rows = [_score_row(result) for result in (score, *score.baselines)]
        print_table(("", "NMSE", "NRMSE", *counted), rows)
        if score.tally and len(score.tally.labels) <= _WIDEST_CONFUSION:
            labels, counts = score.tally.labels, score.tally.confusion.tolist()
            print("\nConfusion: a row for each true value, a column for each answer")
            print_table(
                ("", *labels), [(name, *row) for name, row in zip(labels, counts, strict=True)]
            )


def _score_row(score: "Score") -> tuple[object, ...]:
    if (tally := score.tally) is None:
        return score.name, score.nmse, score.nrmse
    interval = "{:.2g} to {:.2g}".format(*tally.interval)
    return score.name, score.nmse, score.nrmse, tally.errors, tally.error_rate, interval


def _cell(value: object) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)
    # Names from users' files must not steer the terminal.
    return "".join(letter if letter.isprintable() else " " for letter in text)

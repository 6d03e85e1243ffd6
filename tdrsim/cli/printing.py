"""Results to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tdrsim.readout.scoring import Score

_WIDEST_CONFUSION = 30


def tell(message: str) -> None:
    print(message, file=sys.stderr)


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


def print_summary(summary: Mapping[str, Any]) -> None:
    from tdrsim.units import format_quantity

    rows = []
    for name, value in summary.items():
        if name.endswith("_time"):
            value = format_quantity(value, "s")
        elif isinstance(value, Mapping):
            value = ", ".join(f"{_cell(amount)} {kind}" for kind, amount in value.items())
        if name == "warnings":
            rows += [("warning", warning) for warning in value]
        else:
            rows.append((name.replace("_", " "), value))
    print_table((), rows)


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

"""Results to standard output."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tdrsim as td
from tdrsim.core.display import as_text


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def print_json_of_each(results: Sequence[Mapping[str, Any]]) -> None:
    print_json(results[0] if len(results) == 1 else {"recordings": results})


def print_written(path: Path, as_json: bool) -> None:
    if as_json:
        print_json({"file": str(path)})
    else:
        print(f"Wrote {path}")


def print_result(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.as_dict())
    else:
        print(result)


def print_recording(path: Path, as_json: bool) -> None:
    """What a command has just written. Its warnings have been given already."""
    summary = td.info(path)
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
    from tdrsim.io.recording.summaries import summary_tables

    print(as_text(summary_tables(summary)))

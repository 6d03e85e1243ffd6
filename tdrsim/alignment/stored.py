"""A playing that a recording keeps, with its raw samples and the clock that was found for them."""

from collections.abc import Mapping
from typing import Any

from tdrsim.io.recording.reader import Recording
from tdrsim.signals.pattern import SHORT_MARKS, USUAL_MARKS, Pattern


def played_pattern(recording: Recording, playing: Mapping[str, Any]) -> tuple[Pattern, int]:
    """What the generator played, as far as is known, and the row at which the playing begins."""
    assert recording.mask is not None
    first, stop = playing.get("played_rows", playing["rows"])
    looped = "flash_memory_rewrites" in recording.provenance.get("plan", {})
    partial = '"rows"' in recording.provenance.get("replay", {}).get("options", "")
    whole = "played_rows" in playing or stop == len(recording.states)
    marked = playing["method"] == "sync marks" and whole and not partial
    layout = SHORT_MARKS if looped else USUAL_MARKS
    pattern = Pattern(
        recording.mask, recording.task.inputs[first:stop], marked=marked, layout=layout
    )
    return pattern, playing["rows"][0] - first

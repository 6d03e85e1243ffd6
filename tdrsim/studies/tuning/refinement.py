"""A few real shots about the twin's best, for what the twin does not know."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from tdrsim.core.parameters import Range
from tdrsim.sources.knobs import delay_of
from tdrsim.studies.tuning.search import Settings, Trial
from tdrsim.studies.tuning.space import Space, greatest_input

_SCALE_STEP, _PHASE_STEP = 0.15, 0.04
_LATER = 0.1


def refine(
    space: Space, found: list[Trial], play: Callable[[Settings], Trial], runs: int
) -> list[Trial]:
    """Play the twin's best, with and without its own mask. Then step each setting either way."""
    ranked = sorted(found, key=lambda trial: trial.error)
    plain = next(one for one in ranked if "mask.weights" not in one.settings)
    starts = [ranked[0], *[plain] * (plain is not ranked[0])]
    trials = [play(start.settings) for start in starts[:runs]]
    for size, name in itertools.product(
        (1.0, 0.5, 0.25), ("window", "drive.bias", "peak", "ratio")
    ):
        for direction in (1, -1):
            improved = False
            while len(trials) < runs:
                best = min(trials, key=lambda trial: trial.error)
                moved = next(_moved(space, best.settings, name, direction * size), None)
                if moved is None or any(moved == trial.settings for trial in trials):
                    break
                trials.append(play(moved))
                if trials[-1].error >= best.error:
                    break
                improved = True
            if improved:
                break
    return trials


def _moved(space: Space, settings: Settings, name: str, step: float) -> Iterator[Settings]:
    """Nothing, if that setting is not searched or would leave its range."""
    experiment, ends = space.experiment.with_settings(settings), space.dimensions
    change: dict[str, Any] = {}
    if name == "window" and "ratio" in ends and step > 0:
        # A slower device than its twin has settled further, later in the slot.
        window = [round(edge + _LATER * step, 4) for edge in experiment.mask_settings.window]
        change = {"mask.window": window} if window[1] <= 1 else {}
    elif name == "drive.bias" and isinstance(limits := ends.get(name), Range):
        half_wave = (experiment.device.full_bias or 0.0) / 2
        bias = round(experiment.drive_settings.bias + _PHASE_STEP * step * half_wave, 4)
        change = {name: bias} if limits.low <= bias <= limits.high else {}
    elif name == "peak" and isinstance(limits := ends.get("drive.scale", ends.get(name)), Range):
        scale = float(f"{experiment.drive_settings.scale * (1 + _SCALE_STEP * step):.5g}")
        limit = space.knobs.max_volts or 0
        fits = abs(scale) * greatest_input(experiment, limit) <= limit
        fits &= name in ends or limits.low <= scale <= limits.high
        change = {"drive.scale": scale} if fits else {}
    elif name == "ratio" and "ratio" in ends:
        delay = delay_of(experiment)
        change = space.playable(delay / (delay / experiment.node_time + 0.15 * step))
    if change:
        yield settings | change

"""The guided first run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tdrsim.output import choose_folder
from tdrsim.readout.scoring import Score, score
from tdrsim.report import overview_figure, save_figure
from tdrsim.running.simulation import simulate
from tdrsim.templates import init

_EXPERIMENTS = ("narma10", "santa-fe")


@dataclass(frozen=True)
class Demo:
    folder: Path
    scores: tuple[Score, ...]
    pictures: tuple[Path, ...]


def run_demo(
    folder: str | Path | None = None, *, force: bool = False, tell: Callable[[str], None] = print
) -> Demo:
    """Simulate and score the shipped experiments, telling the command for each step.

    The files go to ``folder``, which by default is a new one named tdrsim-demo.
    """
    folder = choose_folder(folder, "tdrsim-demo", force=force)
    folder.mkdir(exist_ok=True)
    tell("The first run after installing compiles the integrator, which takes a few seconds.")
    scores, pictures = [], []
    for name in _EXPERIMENTS:
        experiment, recording = folder / f"{name}.toml", folder / f"{name}.h5"
        tell(f"\n$ tdrsim init {name} -o {experiment}")
        init(name, experiment, force=force)
        tell(f"$ tdrsim simulate {experiment} -o {recording}")
        simulate(experiment, recording, force=force)
        picture = recording.with_suffix(".png")
        tell(f"$ tdrsim score {recording} --figure {picture}")
        scores.append(score(recording))
        pictures.append(save_figure(overview_figure(recording, scores[-1]), picture, force=force))
    return Demo(folder, tuple(scores), tuple(pictures))

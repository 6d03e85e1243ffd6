"""Arguments and options that several commands share."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tdrsim.core.errors import InputError

if TYPE_CHECKING:
    from tdrsim.experiment.experiment import Experiment

ExperimentFile = Annotated[
    Path, Argument(metavar="EXP", help="An experiment file, or a recording to run again.")
]
Recordings = Annotated[list[Path], Argument(metavar="REC...", help="One or more recordings.")]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Force = Annotated[bool, Option("--force", help="Replace files that exist.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
FigureFile = Annotated[Path | None, Option("--figure", help="Also draw it, as PNG, SVG or PDF.")]
Workers = Annotated[int | None, Option(help="Processes to use. By default, one a core.")]
Resume = Annotated[bool, Option("--resume", help="Continue a run that was stopped.")]
Transcript = Annotated[
    Path | None, Option(help="Add the dialogue with the instruments to this file.")
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a key, as in node.phase=0.3. Repeatable."),
]


def experiment_from(
    path: Path, overrides: list[str] | None, device: Path | None = None
) -> "Experiment":
    from tdrsim.experiment.experiment import load_experiment
    from tdrsim.io.settings import parse_assignment

    return load_experiment(path, dict(map(parse_assignment, overrides or [])), device=device)


def check_outputs(
    outputs: dict[str, Path | None], sources: list[Path], *, force: bool, resume: bool = False
) -> None:
    """Refuse, before any work, the options' files that could not be written after it."""
    from tdrsim.io.atomic import check_output

    paths = {option: path for option, path in outputs.items() if path is not None}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError(f"{' and '.join(paths)} need a file name each.")
    for option, path in paths.items():
        check_output(path, force=force, resume=resume and option == "--output", sources=sources)
        if option == "--figure":
            from tdrsim.report.style import check_figure_name

            check_figure_name(path)


def locked_figure(figure: Path | None) -> AbstractContextManager[None]:
    """So that another run's figure cannot take the name during a long study."""
    from tdrsim.io.locks import locked_output

    return locked_output(figure) if figure else nullcontext()


def quantity(option: str, text: str | None, unit: str) -> float | None:
    from tdrsim.core.units import parse_quantity

    try:
        return None if text is None else parse_quantity(text, unit)
    except InputError as error:
        raise InputError(f"{option} {text}: {error}") from error

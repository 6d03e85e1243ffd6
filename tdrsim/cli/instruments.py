"""Commands that talk to instruments, or play them: acquire, check and mock."""

import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from tdrsim.cli.options import (
    AsJson,
    ExperimentFile,
    Force,
    Overrides,
    Resume,
    Transcript,
    experiment_from,
)
from tdrsim.cli.printing import print_json, print_recording, print_summary
from tdrsim.core.display import Table
from tdrsim.core.errors import InputError
from tdrsim.core.progress import tell


def acquire(
    experiment: ExperimentFile,
    bench: Annotated[str, Option("--bench", metavar="BENCH", help='A bench file, or "mock".')],
    output: Annotated[Path | None, Option("--output", "-o", help="The recording to write.")] = None,
    device: Annotated[
        Path | None,
        Option(metavar="DEV", help="The mock's device, or what is known of the real one."),
    ] = None,
    repeats: Annotated[int, Option(help="Playings of each shot to average.")] = 1,
    shots: Annotated[int, Option(help="Split the input into at least this many shots.")] = 1,
    lead: Annotated[
        int | None, Option(help="Rows played again before each shot, for the device to forget.")
    ] = None,
    bias_lock: Annotated[
        bool, Option("--bias-lock", help="Correct drift through the supply, before each shot.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan, and play nothing.")] = False,
    resume: Resume = False,
    transcript: Transcript = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run an experiment on instruments, into a recording."""
    from tdrsim.sources.acquisition import acquire, plan_acquisition

    if output is None and not dry_run:
        raise InputError("Name the recording to write, with -o.")
    loaded = experiment_from(experiment, overrides, device)
    options: dict[str, Any] = {
        "repeats": repeats,
        "shots": shots,
        "lead": lead,
        "transcript": transcript,
    }
    if output is None or dry_run:
        (print_json if as_json else print_summary)(plan_acquisition(loaded, bench, **options))
        return
    try:
        path = acquire(
            loaded, bench, output, bias_lock=bias_lock, resume=resume, force=force, **options
        )
    except (KeyboardInterrupt, SystemExit):
        tell("Stopped. This run left no drive on, and --resume continues from any finished shots.")
        raise
    print_recording(path, as_json)


def check(
    bench: Annotated[Path, Option("--bench", metavar="BENCH", help="A bench file.")],
    loopback: Annotated[
        bool,
        Option("--loopback", help="Also play a pattern, over a cable from generator to scope."),
    ] = False,
    transcript: Transcript = None,
    as_json: AsJson = False,
) -> None:
    """Test the links and, over a direct cable, volts and timing."""
    from tdrsim.bench.self_test import check

    findings = check(bench, loopback=loopback, transcript=transcript)
    passed = all(finding.passed for finding in findings)
    if as_json:
        print_json({"passed": passed, "findings": [asdict(finding) for finding in findings]})
    else:
        rows = [(one.name, "ok" if one.passed else "FAILED", one.detail) for one in findings]
        print(Table((), rows).text())
    if not passed:
        kept = f"{transcript} holds" if transcript else "Run it with --transcript FILE to keep"
        sys.exit(f"Error: The check failed. {kept} the dialogue, for a report of the fault.")


def mock(
    write_bench: Annotated[
        Path, Option(metavar="BENCH", help="Written once the instruments listen.")
    ],
    device: Annotated[
        Path | None, Option(metavar="DEV", help="The device. By default, the shipped one.")
    ] = None,
    generator: Annotated[str, Option(help="The generator's family.")] = "trueform",
    scope: Annotated[str, Option(help="The scope's family.")] = "infiniivision",
    supply: Annotated[str, Option(help="The bias supply's family, or none.")] = "e3631a",
    link: Annotated[
        Literal["usual", "socket", "vxi11", "vicp", "serial"],
        Option(help="The kind of link to serve."),
    ] = "usual",
    loopback: Annotated[bool, Option("--loopback", help="A cable in place of the device.")] = False,
    bias_drift: Annotated[float, Option(help="Radians of phase gained with each playing.")] = 0.0,
    seed: Annotated[int, Option(help="For its noise and its clock.")] = 0,
    force: Force = False,
) -> None:
    """Serve mock instruments on 127.0.0.1 until stopped."""
    from tdrsim.experiment.experiment import load_device
    from tdrsim.io.atomic import check_output
    from tdrsim.mock.bench import MockBench

    check_output(write_bench, force=force, sources=filter(None, [device]))
    with MockBench(
        load_device(device),
        generator=generator,
        scope=scope,
        supply=None if supply == "none" else supply,
        link=link,
        loopback=loopback,
        bias_drift=bias_drift,
        seed=seed,
    ) as bench:
        bench.write_bench(write_bench, force=force)
        tell(f"The mock bench is listening, and {write_bench} describes it. Ctrl-C stops it.")
        while True:
            time.sleep(1)

"""What sweeps and searches ask of their source: a simulation, a twin or a bench."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tdrsim.bench.file import BenchFile, BenchLike
from tdrsim.core.errors import InputError, InUseError, StorageError
from tdrsim.drivers.contracts import SafetyError
from tdrsim.experiment.experiment import Experiment
from tdrsim.io.recording.journal import digest
from tdrsim.io.recording.reader import Recording
from tdrsim.sources.bench import bench_for, is_mock, refuse_unread_by_bench
from tdrsim.sources.simulation import check_overrides

STOPPING = (SafetyError, InUseError, StorageError)
"""Errors that end a study, and are never put down to the settings of one run."""


@dataclass(frozen=True)
class Instruments:
    """A bench whose instruments have answered."""

    file: BenchFile
    kind: str
    identities: dict[str, str]
    max_volts: float
    nearest_rate: Callable[[float], float]

    def check_limits(self, experiment: Experiment) -> None:
        from tdrsim.bench.plan import peak_volts
        from tdrsim.sources.acquisition import drive_of

        peak_volts(self.file, drive_of(experiment, self.file), experiment.task.inputs)

    @contextmanager
    def acquired(self, experiment: Experiment, keep: Path | None = None) -> Iterator[Recording]:
        from tdrsim.sources.acquisition import acquire

        with tempfile.TemporaryDirectory(prefix="tdrsim-") as folder:
            path = acquire(experiment, self.file, keep or Path(folder, "run.h5"), force=True)
            with Recording(path) as recording:
                yield recording


@contextmanager
def instruments_of(
    bench: BenchLike | None, experiment: Experiment, keys: Mapping[str, Any]
) -> Iterator[Instruments | None]:
    """``keys`` are those that will be varied. It reserves the instruments, and sets nothing."""
    if bench is None:
        yield None
        return
    from tdrsim.bench.reservation import reserved
    from tdrsim.bench.station import connect

    with bench_for(bench, experiment) as file, reserved(file):
        if file.bias is None and "drive.bias" in keys:
            raise InputError(
                f"{file.source} has no [bias], so varying drive.bias would do nothing."
            )
        with connect(file, look_only=True) as station:
            found = Instruments(
                file,
                station.kind,
                station.identities,
                station.max_volts,
                station.generator.nearest_rate,
            )
        yield found


def source_of(experiment: Experiment, instruments: Instruments | None) -> str:
    if instruments:
        return instruments.kind
    return "simulated device" if experiment.has("device") else "simulation"


def job_of(experiment: Experiment, instruments: Instruments | None) -> dict[str, Any]:
    """What a resumed run must share with the stopped one, the contents of its files included."""
    job = {"experiment": experiment.to_toml(), "files": digest(*experiment.arrays.contents())}
    job["source"] = source_of(experiment, instruments)
    return job | (instruments.file.wiring() | instruments.identities if instruments else {})


def check_read(experiment: Experiment, changes: Mapping[str, Any], bench: BenchLike | None) -> None:
    """Refuse keys that the source does not read: a map of them would show only noise."""
    changed = experiment.with_settings(changes)
    if bench is None:
        check_overrides(changed)
    else:
        refuse_unread_by_bench(changed, device=not is_mock(bench))
    if changes:
        changed = experiment.as_loaded().with_settings(changes)
        if bench is None:
            changed.refuse_unread(("drive.sample_rate", "device.latency"), "a simulation")
        else:
            refuse_unread_by_bench(changed, device=True)

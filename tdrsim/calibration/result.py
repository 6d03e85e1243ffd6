"""What a calibration found, and the file that keeps it with its raw measurements."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from tdrsim.calibration.measure.edges import RoughTimes
from tdrsim.calibration.measure.shots import Shot
from tdrsim.core.checks import Floats
from tdrsim.core.display import Table, Tabular
from tdrsim.core.errors import InputError, warn
from tdrsim.core.parameters import Fitted, Parameter, declared, marked
from tdrsim.core.units import format_quantity
from tdrsim.dynamics.nodes.ikeda import DelayNode, Loop
from tdrsim.dynamics.nodes.ikeda_device import Device
from tdrsim.experiment.load import load_device, load_experiment
from tdrsim.experiment.writer import shown
from tdrsim.io.atomic import new_file
from tdrsim.io.recording.hdf5 import Format, read_tree, write_tree
from tdrsim.io.settings import read_toml

CALIBRATION = Format("calibration", 1)
DEVICE_NUMBERS = tuple(marked(Device, Parameter))
PLAIN_LOOPS = "Calibration knows only the kind ikeda, with one delay and first-order filters."


@dataclass(frozen=True, eq=False)
class Measurements:
    """``sampling`` is the bench's table for the device file. ``earlier`` is an updated file."""

    shots: Sequence[Shot]
    timing: RoughTimes | None
    sampling: Mapping[str, Any] = field(default_factory=dict)
    provenance: Mapping[str, Any] = field(default_factory=dict)
    earlier: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Tabular):
    """``text`` is the device file. ``curves`` holds the measured and twin volts that are drawn.

    Its `device`, `uncertainties` and `residual` are in seconds, volts and radians.

    >>> small = td.load_experiment(td.init(), {"task.train": 200, "task.test": 100})
    >>> found = td.calibrate_from(td.acquire(small, "mock", "run.h5"), "twin.toml")
    >>> f"{found.device.delay:.2e} s"
    '1.46e-05 s'
    """

    text: str
    measurements: Measurements
    curves: Mapping[str, Mapping[str, Floats]]
    fit_seconds: float
    simulation_seconds: float
    path: Path | None = None

    def __fspath__(self) -> str:
        """It stands for its device file."""
        if self.path is None:
            raise InputError(
                "This calibration was read from its measurements. Name its device file."
            )
        return str(self.path)

    @cached_property
    def device(self) -> Device:
        return device_of(tomllib.loads(self.text))

    @cached_property
    def _findings(self) -> dict[str, Any]:
        findings: dict[str, Any] = tomllib.loads(self.text)["calibration"]
        return findings

    @property
    def uncertainties(self) -> dict[str, float]:
        """One standard error of each value that was fitted."""
        return dict(self._findings["uncertainty"])

    @property
    def not_fixed(self) -> dict[str, str]:
        """The keys that the data say nothing sure of, and why."""
        return dict(self._findings["not_fixed"])

    @property
    def residual(self) -> float:
        return float(self._findings["residual"])

    @property
    def noise_floor(self) -> float:
        return float(self._findings["noise_floor"])

    @property
    def describes(self) -> bool:
        return bool(self._findings["describes"])

    @property
    def values(self) -> dict[str, Any]:
        written = tomllib.loads(self.text)["device"]
        kept = {name: getattr(self.device, name) for name in written if name in DEVICE_NUMBERS}
        return {"nonlinearity": written["nonlinearity"], "tap": self.device.shown, **kept}

    def tables(self) -> list[Table]:
        return [Table((), self._rows(), note=self._verdict())]

    def _rows(self) -> list[tuple[str, str, str]]:
        """Each key, its value and its uncertainty, as text."""
        rows = []
        for name, value in self.values.items():
            key, error = f"device.{name}", self.uncertainties.get(name)
            doubt = f"± {shown(key, error, digits=2)}" if error else ""
            why = self.not_fixed.get(name)
            rows.append((name, shown(key, value, error, 12 if error else 4), why or doubt))
        return rows + [
            (name, "not fixed", why)
            for name, why in self.not_fixed.items()
            if name not in self.values
        ]

    def _verdict(self) -> str:
        residual, floor = (
            format_quantity(volts, "V", 3) for volts in (self.residual, self.noise_floor)
        )
        share = 100 * self.residual / self._findings["signal"]
        return (
            f"On a new drive the twin is off by {residual} RMS ({share:.2g}% of the signal); the "
            f"noise floor is {floor}."
        )

    def describe(self) -> dict[str, Any]:
        kept = ("created", "shots", "peak_volts", "describes", "warnings")
        instruments = self.measurements.provenance.get("instruments", {})
        return {
            "format": CALIBRATION.name,
            "source": self.measurements.provenance.get("source", "recordings"),
            **{role: settings["identity"] for role, settings in instruments.items()},
            **{name: self._findings[name] for name in kept},
        }

    def as_dict(self) -> dict[str, Any]:
        timing = {"fit_seconds": self.fit_seconds, "simulation_seconds": self.simulation_seconds}
        return {"device": self.values, **self._findings, **timing}

    def __repr__(self) -> str:
        return f"Calibration({self._findings['measurements']!r}, describes={self.describes})"


def device_of(tables: Mapping[str, Any]) -> Device:
    device = load_experiment({"device": tables["device"]}).device
    if beyond := beyond_calibration(device):
        raise InputError(f"The device has {beyond}. {PLAIN_LOOPS}")
    return cast("Device", device)


def beyond_calibration(system: object) -> str | None:
    """What a node or a device has that calibration does not model."""
    if not isinstance(system, Device | DelayNode):
        return "another kind than ikeda"
    fitted = {*marked(Loop, Fitted), "nonlinearity", "tap"}
    for name in declared(Loop):
        if isinstance(value := getattr(system, name), tuple):
            return f"a list for {name}"
        if value is not None and name not in fitted:
            return f"the key {name}"
    return None


def save_measurements(
    path: Path, found: Measurements | Calibration, *, force: bool = False
) -> None:
    measured = found.measurements if isinstance(found, Calibration) else found
    tree = {
        "shots": {str(at): shot.as_tree() for at, shot in enumerate(measured.shots)},
        "timing": measured.timing and asdict(measured.timing),
        "sampling": measured.sampling,
        "provenance": json.dumps(measured.provenance),
        "earlier": measured.earlier,
    }
    if isinstance(found, Calibration):
        names = ("text", "curves", "fit_seconds", "simulation_seconds")
        tree["result"] = {name: getattr(found, name) for name in names}
    with new_file(path, force=force) as draft, CALIBRATION.create(draft) as file:
        write_tree(file, tree)


def load_measurements(path: str | Path) -> Measurements:
    return _read(Path(path))[0]


def load_calibration(path: str | Path) -> Calibration:
    """From the file of its measurements, or from the device file that names that.

    >>> small = td.load_experiment(td.init(), {"task.train": 200, "task.test": 100})
    >>> found = td.calibrate_from(td.acquire(small, "mock", "run.h5"), "twin.toml")
    >>> td.load_calibration("twin.toml").uncertainties == found.uncertainties
    True
    """
    path, device_file = Path(path), None
    if path.suffix.lower() == ".toml":
        if not (name := read_toml(path).get("calibration", {}).get("measurements")):
            raise InputError(f"{path} was not written by `tdrsim calibrate`.")
        path, device_file = path.parent / str(name), path
    measured, result = _read(path)
    if result is None:
        raise InputError(f"{path} holds the measurements of a calibration that gave no device.")
    if device_file and (beyond := beyond_calibration(load_device(device_file))):
        warn(f"{device_file} now has {beyond}. This calibration is of the device without that.")
    return Calibration(measurements=measured, path=device_file, **result)


def _read(path: Path) -> tuple[Measurements, dict[str, Any] | None]:
    with CALIBRATION.open(path) as file:
        tree = read_tree(file)
        shots = [Shot.from_tree(tree["shots"][str(at)]) for at in range(len(tree["shots"]))]
        timing = RoughTimes(**tree["timing"]) if "timing" in tree else None
        provenance = json.loads(tree["provenance"])
        measured = Measurements(shots, timing, tree["sampling"], provenance, tree.get("earlier"))
    return measured, tree.get("result")

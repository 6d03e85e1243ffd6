"""An experiment: its checked settings, and the task, mask and reservoir that they describe."""

import copy
import functools
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import h5py
import tomli_w

from tdrsim.core.errors import InputError, existing_file, warn
from tdrsim.core.parameters import Whole
from tdrsim.dynamics.device import Device
from tdrsim.experiment.device_settings import DeviceSettings, SamplingSettings
from tdrsim.experiment.files import NamedArrays
from tdrsim.experiment.layers import (
    TABLES,
    checked,
    dotted,
    is_whole_device,
    where_it_belongs,
    with_function,
    with_overrides,
)
from tdrsim.experiment.mask_settings import MaskSettings
from tdrsim.experiment.node_settings import DriveSettings, Function, NodeSettings
from tdrsim.experiment.origin import DEVICE_TABLES, Origin, read_device_file
from tdrsim.experiment.reservoir_settings import ReservoirSettings
from tdrsim.experiment.task_settings import TaskSettings
from tdrsim.experiment.templates import templates
from tdrsim.io.recording.contents import Task
from tdrsim.io.recording.reader import Recording
from tdrsim.io.settings import Settings, normal_keys, parse_toml, read_toml, validate
from tdrsim.reservoirs.base import Reservoir
from tdrsim.signals.mask import Mask

FILE_KEYS = ("file", "input_file", "curve")


class _TopLevel(Settings):
    seed: Whole = 0


class Experiment:
    """The contents of an experiment file, as nested mappings. It never changes once made.

    ``task``, ``mask`` and ``reservoir`` are built when first asked for. ``function`` replaces the
    node's nonlinearity by a Python function.
    """

    source: str
    seed: int
    function: Function | None
    arrays: NamedArrays
    _origin: Origin
    _written: dict[str, Any]
    _tables: dict[str, Settings]

    def __init__(
        self,
        settings: Mapping[str, Any],
        *,
        source: str = "The experiment",
        arrays: NamedArrays | None = None,
        function: Function | None = None,
        origin: Origin | None = None,
    ) -> None:
        written = {"reservoir": {}, **copy.deepcopy(normal_keys(settings, source))}
        for key, value in written.items():
            if key not in ("seed", *TABLES):
                raise InputError(f"{source}: {key} is not known. {where_it_belongs(key)}")
            if key != "seed" and not isinstance(value, Mapping):
                raise InputError(f"{source}: {key} = {value!r} must be a table. Write [{key}].")
        origin = origin or Origin.of(written)
        if function is not None:
            written = with_function(written, function, origin.keys, source)
        whole = [name for name in TABLES if name in written]
        if "device" in whole and not is_whole_device(written["device"]):
            whole.remove("device")
        vars(self).update(
            source=source,
            seed=validate(_TopLevel, {"seed": written.get("seed", 0)}, "", source).seed,
            function=function,
            arrays=arrays or NamedArrays(Path.cwd()),
            _origin=origin,
            _written=written,
            _tables={name: checked(name, written[name], source) for name in whole},
        )

    def __setattr__(self, name: str, value: object) -> None:
        self.__delattr__(name)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(
            f"An experiment never changes, so its {name} cannot be set or deleted. Make a changed "
            'copy, as in experiment.with_settings({"seed": 2}).'
        )

    def __repr__(self) -> str:
        return f"Experiment({self.source!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as what it was made from, so that a worker builds the rest for itself."""
        made = functools.partial(
            Experiment,
            source=self.source,
            arrays=self.arrays,
            function=self.function,
            origin=self._origin,
        )
        return made, (self._written,)

    @property
    def overridden(self) -> tuple[str, ...]:
        return self._origin.keys

    @property
    def device_file(self) -> Path | None:
        return self._origin.device_file

    def with_settings(self, overrides: Mapping[str, Any]) -> "Experiment":
        """A copy with other values, such as ``{"node.phase": 0.3}``. "none" removes a key."""
        if not overrides:
            return self
        overrides = normal_keys(overrides, self.source)
        source = self.source.removesuffix(" with its overrides") + " with its overrides"
        written = with_overrides(self._written, overrides, source)
        return self._changed(written, self._origin.after(overrides), source)

    def with_device(self, path: str | Path) -> "Experiment":
        """A copy with a device file's tables, under the experiment's own keys and overrides."""
        path = Path(path)
        origin = replace(self._origin, device_file=path)
        rest = {name: table for name, table in self._written.items() if name not in DEVICE_TABLES}
        tables = origin.over(read_device_file(path), self.source)
        changed = self._changed(rest | tables, origin, self.source)
        changed.arrays.paths.append(path)
        if self.device_file is None and "device" in origin.replaceable:
            before, after = (dotted(one._device_tables()) for one in (self, changed))
            if lost := [key for key in before if before[key] != after.get(key)]:
                warn(f"{path} replaces the device of {self.source}, and so its {', '.join(lost)}.")
        return changed

    def own_tables(self) -> dict[str, Any]:
        """The tables of `to_toml` to save. A device file that no override changed stays apart."""
        given = self.sampling_settings.model_fields_set
        return self._origin.to_save(tomllib.loads(self.to_toml()), given)

    def as_loaded(self) -> "Experiment":
        """A copy whose overrides count as lines of its file, which need not all be read."""
        return self._changed(self._written, replace(self._origin, keys=()), self.source)

    def refuse_unread(self, unread: tuple[str, ...], reader: str, remedy: str = "") -> None:
        """Refuse an override that would change nothing, because ``reader`` ignores it."""
        for key in self.overridden:
            if key in unread or key.partition(".")[0] in unread:
                raise InputError(
                    f"{key} is not read by {reader}, so setting it does nothing. {remedy}"
                )

    def warn_of_unread_sampling(self, unread: tuple[str, ...], reader: str) -> None:
        """Keys that were written for a device file's scope, in a run that has no such scope."""
        written = self._origin.amendments.get("sampling", {})
        usual = SamplingSettings().model_dump()
        own = [f"sampling.{key}" for key, value in written.items() if value != usual.get(key)]
        ignored = [key for key in own if key in unread or "sampling" in unread]
        if ignored and "device" not in self._origin.replaceable:
            warn(
                f"{self.source}: {reader} does not read {', '.join(ignored)}. Only the simulated "
                "scope of `simulate --device` does."
            )

    @property
    def task_settings(self) -> TaskSettings:
        return cast("TaskSettings", self._required("task"))

    @property
    def reservoir_settings(self) -> ReservoirSettings:
        return cast("ReservoirSettings", self._required("reservoir"))

    @property
    def mask_settings(self) -> MaskSettings:
        return cast("MaskSettings", self._required("mask"))

    @property
    def node_settings(self) -> NodeSettings:
        return cast("NodeSettings", self._required("node"))

    @property
    def drive_settings(self) -> DriveSettings:
        return cast("DriveSettings", self._required("drive"))

    @property
    def sampling_settings(self) -> SamplingSettings:
        return cast("SamplingSettings", self._tables.get("sampling", SamplingSettings()))

    @functools.cached_property
    def device(self) -> Device:
        settings = cast("DeviceSettings", self._required("device"))
        with self.naming_source():
            return settings.build(self.arrays, self.function)

    @property
    def files(self) -> list[Path]:
        """Every file or folder that it comes from or names, whether or not this run reads it."""
        named = (getattr(table, key, None) for table in self._tables.values() for key in FILE_KEYS)
        return [*self.arrays.paths, *(self.arrays.locate(name) for name in named if name)]

    def table(self, name: str) -> dict[str, Any]:
        """A table's keys in SI units, with their defaults."""
        return self._required(name).model_dump(mode="json", exclude_none=True)

    @property
    def node_time(self) -> float:
        if self.mask_settings.node_time is None:
            raise InputError(
                f'{self.source}: mask.node_time is missing. Give it, as in node_time = "160 ns".'
            )
        return self.mask_settings.node_time

    @property
    def known_features(self) -> int:
        """The number of states where the settings give it outright, and otherwise 1."""
        reservoir = self.reservoir_settings
        return getattr(self.mask_settings if reservoir.masked else reservoir, "nodes", None) or 1

    def has(self, table: str) -> bool:
        return table in self._written

    @functools.cached_property
    def task(self) -> Task:
        settings = self.task_settings
        with self.naming_source():
            task = settings.build(self.seed_or(settings.seed), self.arrays)
        # Rows changed in place would be recorded under settings that do not give them.
        for rows in (task.inputs, task.targets, task.split):
            if rows is not None:
                rows.flags.writeable = False
        return task

    @functools.cached_property
    def mask(self) -> Mask:
        settings, channels = self.mask_settings, self.task.inputs.shape[1]
        with self.naming_source():
            return settings.build(self.seed_or(settings.seed), channels, self.arrays)

    @functools.cached_property
    def reservoir(self) -> Reservoir:
        with self.naming_source():
            if self.has("device") and self.reservoir_settings.kind != "delay":
                raise InputError("A device is a delay reservoir. Leave [reservoir] out.")
            return self.reservoir_settings.build(self)

    def value(self, key: str) -> Any:
        """Of a key such as "node.delay", in SI units. None if it is not set."""
        name, _, key = key.partition(".")
        return self.table(name).get(key) if key else self.seed

    def to_toml(self) -> str:
        """The experiment in SI units, with every default filled in."""
        tables = {name: self.table(name) for name in self._tables}
        if self.has("task"):
            tables["task"].update(self.task_settings.defaults_from(self.task))
        tables["reservoir"].update(self.reservoir_settings.defaults())
        return tomli_w.dumps({"seed": self.seed, **tables})

    def seed_or(self, own: int | None) -> int:
        return self.seed if own is None else own

    def _required(self, name: str) -> Settings:
        if name not in self._written:
            raise InputError(f"{self.source}: [{name}] is missing. `tdrsim init` shows its keys.")
        if name in self._tables:
            return self._tables[name]
        try:
            return checked(name, self._written[name], self.source)
        except InputError as error:
            raise InputError(f"{error} Or give a device file for it to amend.") from error

    def _device_tables(self) -> dict[str, Any]:
        return {"device": self.table("device"), "sampling": self.sampling_settings.model_dump()}

    def _changed(self, written: Mapping[str, Any], origin: Origin, source: str) -> "Experiment":
        return Experiment(
            written,
            source=source,
            arrays=self.arrays.derived(),
            function=self.function,
            origin=origin,
        )

    @contextmanager
    def naming_source(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error).startswith(self.source):
                raise
            raise InputError(f"{self.source}: {error}") from error


ExperimentLike = Experiment | Mapping[str, Any] | str | Path


def load_experiment(
    source: ExperimentLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    device: str | Path | None = None,
    function: Function | None = None,
) -> Experiment:
    """An experiment from its file, from a recording of it, or from nested mappings.

    ``overrides`` are like ``{"node.phase": 0.3}``. The files that an experiment file names are
    looked for beside it. A ``device`` file adds its tables, under the experiment's own keys.
    """
    if isinstance(source, Experiment):
        if function is not None:
            raise InputError("Give the function when the experiment is first loaded.")
        experiment = source
    elif isinstance(source, Mapping):
        experiment = Experiment(source, function=function)
    else:
        path = existing_file(source)
        recorded = h5py.is_hdf5(path)
        settings, copies = _stored_in(path) if recorded else (read_toml(path), {})
        arrays = NamedArrays(path.parent, copies)
        arrays.paths.append(path)
        experiment = Experiment(
            settings,
            source=str(path),
            arrays=arrays,
            function=function,
            origin=Origin.of_recording(settings) if recorded else None,
        )
    if device is not None:
        experiment = experiment.with_device(device)
    return experiment.with_settings(overrides or {})


def load_device(path: str | Path | None = None) -> Device:
    """The device of a device file; by default, the shipped one."""
    return load_experiment({}, device=path or templates()["device"]).device


def _stored_in(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    with Recording(path) as recording:
        if recording.experiment is None:
            raise InputError(f"{path} holds no experiment. Name an experiment file.")
        return parse_toml(recording.experiment, str(path)), recording.model

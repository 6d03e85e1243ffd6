"""An experiment: its checked settings, and the task, mask and reservoir that they describe."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import h5py
import tomli_w

from tdrsim.errors import InputError, existing_file, suggest
from tdrsim.experiment.device_settings import DEVICES, DeviceSettings, SamplingSettings
from tdrsim.experiment.files import NamedArrays
from tdrsim.experiment.mask_settings import MASKS, MaskSettings
from tdrsim.experiment.node_settings import NODES, DriveSettings, Function, NodeSettings
from tdrsim.experiment.reservoir_settings import (
    CHAINS,
    RESERVOIRS,
    ChainSettings,
    ReservoirSettings,
)
from tdrsim.experiment.task_settings import TASKS, TaskSettings
from tdrsim.masking.mask import Mask
from tdrsim.models.device import Device
from tdrsim.recording.contents import Task
from tdrsim.recording.reader import Recording
from tdrsim.reservoir import Reservoir
from tdrsim.settings import (
    Settings,
    Whole,
    normal_key,
    normal_keys,
    normal_word,
    parse_toml,
    pick_kind,
    read_toml,
    validate,
)
from tdrsim.templates import templates

# For each table that comes in kinds: the key that selects one, its default, and the kinds.
_KINDS: dict[str, tuple[str, str | None, Mapping[str, type[Settings]]]] = {
    "task": ("kind", None, TASKS),
    "reservoir": ("kind", "delay", RESERVOIRS),
    "mask": ("kind", "uniform", MASKS),
    "node": ("nonlinearity", None, NODES),
    "device": ("nonlinearity", None, DEVICES),
}
_PLAIN: dict[str, type[Settings]] = {"drive": DriveSettings, "sampling": SamplingSettings}
_TABLES = (*_KINDS, *_PLAIN)
FILE_KEYS = ("file", "input_file", "curve")


class _TopLevel(Settings):
    seed: Whole = 0


class Experiment:
    """The contents of an experiment file, as nested mappings. It never changes once made.

    ``task``, ``mask`` and ``reservoir`` are built when first asked for. ``function`` replaces the
    node's nonlinearity by a Python function.
    """

    def __init__(
        self,
        settings: Mapping[str, Any],
        *,
        source: str = "The experiment",
        arrays: NamedArrays | None = None,
        function: Function | None = None,
    ) -> None:
        self.source, self.function = source, function
        self.arrays = arrays or NamedArrays(Path.cwd())
        self.overridden: tuple[str, ...] = ()
        self.device_file: Path | None = None
        self._written: dict[str, Any] = {"reservoir": {}, **normal_keys(settings, source)}
        if function is not None:
            name = getattr(function, "__name__", type(function).__name__)
            chain = normal_word(self._written["reservoir"].get("kind")) == "chain"
            table = "reservoir" if chain else "device" if "device" in self._written else "node"
            named = {f"{table}.nonlinearity": "function", f"{table}.function": name}
            self._written = _overridden(self._written, named, source)
        for key, value in self._written.items():
            if key not in ("seed", *_TABLES):
                raise InputError(f"{source}: {key} is not known. {_where_it_belongs(key)}")
            if key != "seed" and not isinstance(value, Mapping):
                raise InputError(f"{source}: {key} = {value!r} must be a table. Write [{key}].")
        self.seed = validate(_TopLevel, {"seed": self._written.get("seed", 0)}, "", source).seed
        self._tables = {name: self._check(name) for name in _TABLES if name in self._written}

    def __repr__(self) -> str:
        return f"Experiment({self.source!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as what it was made from, so that a worker builds the rest for itself."""
        made = functools.partial(
            Experiment, source=self.source, arrays=self.arrays, function=self.function
        )
        return made, (self._written,)

    def with_settings(self, overrides: Mapping[str, Any]) -> "Experiment":
        """A copy with other values, such as ``{"node.phase": 0.3}``. "none" removes a key."""
        if not overrides:
            return self
        overrides = {normal_key(key): value for key, value in overrides.items()}
        source = self.source.removesuffix(" with its overrides") + " with its overrides"
        changed = Experiment(
            _overridden(self._written, overrides, source),
            source=source,
            arrays=self.arrays.derived(),
            function=self.function,
        )
        changed.overridden = (*self.overridden, *overrides)
        changed.device_file = self.device_file
        return changed

    def with_device(self, path: str | Path) -> "Experiment":
        """A copy with the `[device]` and `[sampling]` tables of a device file."""
        path = Path(path)
        tables = read_toml(path)
        tables.pop("calibration", None)
        if "device" not in tables or not tables.keys() <= {"device", "sampling"}:
            raise InputError(
                f"{path} has {', '.join(tables) or 'no tables'}. A device file has [device], and "
                "may have [sampling]. `tdrsim init device` writes one."
            )
        Experiment(tables, source=str(path))  # So that a mistake in it is named by its own file.
        if "curve" in tables["device"]:
            tables["device"]["curve"] = str((path.parent / tables["device"]["curve"]).resolve())
        arrays = self.arrays.derived()
        arrays.paths.append(path)
        changed = Experiment(
            {**self._written, **tables}, source=self.source, arrays=arrays, function=self.function
        )
        changed.overridden, changed.device_file = self.overridden, path
        return changed

    def refuse_unread(self, unread: tuple[str, ...], reader: str, remedy: str = "") -> None:
        """Refuse an override that would change nothing, because ``reader`` ignores it."""
        for key in self.overridden:
            if key in unread or key.partition(".")[0] in unread:
                raise InputError(
                    f"{key} is not read by {reader}, so setting it does nothing. {remedy}"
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
        return table in self._tables

    @functools.cached_property
    def task(self) -> Task:
        settings = self.task_settings
        with self.naming_source():
            return settings.build(self.seed_or(settings.seed), self.arrays)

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
        if name not in self._tables:
            raise InputError(f"{self.source}: [{name}] is missing. `tdrsim init` shows its keys.")
        return self._tables[name]

    def _check(self, name: str) -> Settings:
        table = self._written[name]
        if name not in _KINDS:
            return validate(_PLAIN[name], table, name, self.source)
        chosen, settings = _kind_of(name, table, self.source)
        return validate(settings, {**table, **chosen}, name, self.source)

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
    looked for beside it. A ``device`` file adds its tables.
    """
    if isinstance(source, Experiment):
        if function is not None:
            raise InputError("Give the function when the experiment is first loaded.")
        experiment = source
    elif isinstance(source, Mapping):
        experiment = Experiment(source, function=function)
    else:
        path = existing_file(source)
        settings, copies = _stored_in(path) if h5py.is_hdf5(path) else (read_toml(path), {})
        arrays = NamedArrays(path.parent, copies)
        arrays.paths.append(path)
        experiment = Experiment(settings, source=str(path), arrays=arrays, function=function)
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


def _kind_of(
    name: str, table: Mapping[str, Any], source: str
) -> tuple[dict[str, str], type[Settings]]:
    """The keys that select the table's class, as the manual spells them, and the class."""
    selector, default, kinds = _KINDS[name]
    table = {selector: default, **table} if default else table
    kind, settings = pick_kind(kinds, selector, table, name, source)
    if not issubclass(settings, ChainSettings):
        return {selector: kind}, settings
    table = {"nonlinearity": "sigmoid", **table}
    function, chain = pick_kind(CHAINS, "nonlinearity", table, name, source)
    return {selector: kind, "nonlinearity": function}, chain


def _overridden(
    written: Mapping[str, Any], overrides: Mapping[str, Any], source: str
) -> dict[str, Any]:
    result = {
        key: dict(value) if isinstance(value, dict) else value for key, value in written.items()
    }
    for dotted, value in overrides.items():
        name, _, key = dotted.partition(".")
        if not key:
            result[name] = value
            continue
        table = result.setdefault(name, {})
        if not isinstance(table, dict):
            raise InputError(f"{source}: {dotted} is not known, since {name} is not a table.")
        if name in _KINDS and key in (_KINDS[name][0], "nonlinearity"):
            # The file's keys for the old kind would be mistakes under the new one.
            known = _kind_of(name, {**table, key: value}, source)[1].model_fields
            for old in [
                old for old in table if old not in known and f"{name}.{old}" not in overrides
            ]:
                del table[old]
        removed = value is None or (isinstance(value, str) and value == "none" and key != "scaling")
        if removed and key in table:
            del table[key]
        else:
            table[key] = None if removed else value
    return result


def _where_it_belongs(key: str) -> str:
    for name in ("task", "node", "mask", "reservoir"):
        kinds = _KINDS[name][2]
        if any(key in settings.model_fields for settings in kinds.values()):
            return f"Did you mean {name}.{key}?"
    return suggest(key, ("seed", *_TABLES))

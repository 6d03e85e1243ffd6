"""The bench file, which describes the wiring and its limits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tdrsim.core.errors import InputError, suggest
from tdrsim.core.parameters import Amperes, Count, Number, Time, Volts
from tdrsim.drivers.contracts import GeneratorWiring, Load, ScopeWiring, SupplyWiring
from tdrsim.io.settings import Settings, Word, normal_keys, read_toml, validate


def _as_load(value: object) -> object:
    written = re.sub(r"[\s_-]", "", str(value)).lower()
    if re.fullmatch(r"50(\.0*)?(ohms?|ω)?", written):
        return "50 ohm"
    megohm = re.fullmatch(r"1(\.0*)?\s*M\s*([Oo]hms?|Ω|Ω)?", str(value).strip())
    if megohm or written in ("high", "highz", "hiz", "inf", "open", "1000000", "1000000.0"):
        return "high"
    raise InputError('Give "50 ohm", or "high" for an input of 1 Mohm or so.')


def _as_source(value: object) -> object:
    written = str(value).strip().lower()
    if written in ("ext", "external"):
        return "external"
    if number := re.fullmatch(r"(c|ch|chan|channel)?\s*([1-8])", written):
        return int(number[2])
    raise InputError('Give a channel\'s number, or "external".')


def _as_factor(value: object) -> object:
    """As printed on a probe: 10:1, 10x or x10."""
    if not isinstance(value, str) or re.fullmatch(r"[-+\d.,e]+", value):
        return value
    number, times = r"(\d+\.?\d*|\.\d+)", "[x\N{MULTIPLICATION SIGN}]"
    written = re.sub(r"\s", "", value).lower()
    if found := re.fullmatch(f"{number}(?::1|{times})?|{times}{number}", written):
        return float(found[1] or found[2])
    raise InputError(
        "Give the volts at the probe's tip over those at the scope: 10 for a probe that divides "
        "by ten, and 0.1 for an amplifier with a gain of ten."
    )


def _plausible(most: float, unit: str) -> AfterValidator:
    """A slip of the unit must not lift a limit."""

    def check(value: float) -> float:
        if abs(value) > most:
            raise InputError(
                f"That is {value:g} {unit}, and {most:g} {unit} is the most allowed. For "
                f"thousandths write m{unit}, with a small m."
            )
        return value

    return AfterValidator(check)


LoadSetting = Annotated[Load, BeforeValidator(_as_load)]
ChannelNumber = Annotated[Count, Field(le=8)]
Level = Annotated[Volts, _plausible(100, "V")]
Limit = Annotated[Level, Field(gt=0)]
ProbeFactor = Annotated[Number, Field(ge=1e-4, le=1e4), BeforeValidator(_as_factor)]


class _Instrument(Settings):
    resource: Annotated[str, Field(min_length=1)]
    channel: ChannelNumber = 1
    profile: str | None = None
    visa_library: str = "@py"
    timeout: Annotated[Time, Field(le=600)] = 5.0


class _Generator(_Instrument):
    max_volts: Limit
    load: LoadSetting
    filter: Annotated[Literal["off", "step", "normal"], Word] = "step"
    external_gain: Annotated[Number, Field(gt=0)] | None = None
    max_device_volts: Annotated[Volts, Field(gt=0), _plausible(1e4, "V")] | None = None

    @model_validator(mode="after")
    def _amplifier_has_a_limit(self) -> Self:
        if self.external_gain is not None and self.max_device_volts is None:
            raise InputError(
                "external_gain needs max_device_volts, the peak that the device bears."
            )
        return self


class _Scope(_Instrument):
    impedance: LoadSetting | None = None
    trigger_source: Annotated[int | Literal["external"], BeforeValidator(_as_source)] = "external"
    trigger_level: Volts = ScopeWiring.trigger_level
    drive_channel: ChannelNumber | None = None
    probe_factor: ProbeFactor | None = None
    drive_probe_factor: ProbeFactor | None = None

    @model_validator(mode="after")
    def _two_channels(self) -> Self:
        if self.drive_channel == self.channel:
            raise InputError("drive_channel is the same as channel. Give the copy's own.")
        if self.drive_probe_factor is not None and self.drive_channel is None:
            raise InputError("drive_probe_factor needs drive_channel, the channel that it is on.")
        return self


class _Bias(_Instrument):
    max_volts: Level
    min_volts: Level = 0.0
    current_limit: Annotated[Amperes, Field(gt=0), _plausible(0.9, "A")] = 0.01
    step: Annotated[Volts, Field(gt=0), _plausible(5, "V")] = 0.1
    on_exit: Annotated[Literal["hold", "off"], Word] = "hold"

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.min_volts < self.max_volts:
            raise InputError("min_volts, which is 0 V unless given, must be below max_volts.")
        return self


@dataclass(frozen=True)
class BenchFile:
    """``generator.max_volts`` is the tighter of the file's two limits, which ``limit`` names.

    ``external_gain`` serves that limit alone: volts are always those at the generator.
    """

    source: str
    generator: GeneratorWiring
    scope: ScopeWiring
    bias: SupplyWiring | None
    external_gain: float
    limit: Literal["max_volts", "max_device_volts"]
    bias_step: float
    bias_on_exit: Literal["hold", "off"]
    kind: Literal["bench", "mock bench"] = "bench"

    def wiring(self) -> dict[str, Any]:
        """What a resumed run must find as it was.

        Addresses, time-outs and limits may change: they are what a user mends after a stop.
        """
        kept = {
            "generator": ("channel", "load", "filter"),
            "scope": (
                "channel",
                "drive_channel",
                "impedance",
                "probe_factor",
                "drive_probe_factor",
            ),
        }
        return {
            f"{table}.{key}": getattr(getattr(self, table), key)
            for table in kept
            for key in kept[table]
        }


BenchLike = BenchFile | Mapping[str, Any] | str | Path


def files_of(bench: BenchLike | None) -> list[Path]:
    return [Path(bench)] if isinstance(bench, str | Path) else []


def load_bench(bench: BenchLike) -> BenchFile:
    if isinstance(bench, BenchFile):
        return bench
    if isinstance(bench, Mapping):
        source, folder, tables = "the bench", Path.cwd(), normal_keys(bench, "the bench")
    else:
        source, folder, tables = str(bench), Path(bench).parent, read_toml(Path(bench))
    names = ("generator", "scope", "bias")
    for name, table in tables.items():
        if name not in names or not isinstance(table, Mapping):
            raise InputError(f"{source}: {name} is not a table of a bench. {suggest(name, names)}")
    for name in names[:2]:
        if name not in tables:
            raise InputError(f"{source}: [{name}] is missing. `tdrsim init bench` shows its keys.")

    def wiring(settings: _Instrument, *others: str) -> dict[str, Any]:
        profile = settings.profile and str(folder / settings.profile)
        return settings.model_dump(exclude=set(others)) | {"profile": profile}

    generator = validate(_Generator, tables["generator"], "generator", source)
    scope = validate(_Scope, tables["scope"], "scope", source)
    bias = validate(_Bias, tables["bias"], "bias", source) if "bias" in tables else None
    gain = generator.external_gain or 1.0
    most = min(generator.max_volts, (generator.max_device_volts or float("inf")) / gain)
    keys = wiring(generator, "external_gain", "max_device_volts")
    keys["max_volts"] = most
    return BenchFile(
        source=source,
        generator=GeneratorWiring(**keys),
        scope=ScopeWiring(**wiring(scope)),
        bias=SupplyWiring(**wiring(bias, "step", "on_exit")) if bias else None,
        external_gain=gain,
        limit="max_volts" if most == generator.max_volts else "max_device_volts",
        bias_step=bias.step if bias else 0.0,
        bias_on_exit=bias.on_exit if bias else "hold",
    )

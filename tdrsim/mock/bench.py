"""A generator, a scope and a bias supply around a simulated device, served on this computer."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Self, get_args

import tomli_w

from tdrsim.checks import check_count, check_finite
from tdrsim.errors import InputError
from tdrsim.mock.families import GENERATORS, SCOPES, SUPPLIES
from tdrsim.mock.faults import Fault, check_choice
from tdrsim.mock.instrument import Instrument, Link
from tdrsim.mock.links.servers import Server, serve
from tdrsim.mock.wiring import DEVICE_CHANNEL, DRIVE_CHANNEL, Wiring
from tdrsim.models.device import Device
from tdrsim.output import new_file
from tdrsim.sampling.chain import SamplingChain
from tdrsim.seeds import random_stream

_LOADS = {"50 ohm": 50.0, "high": math.inf}
_USUAL_CLOCK_ERROR = 30.0
_LONGEST_CATCHING_UP = 2.0


class MockBench:
    """A context manager, whose servers listen from entry to exit. See `docs/mock.md`.

    ``load`` is the true load on the generator. ``clock_error`` is the scope's, in ppm, and
    ``bias_drift`` the radians of phase gained with each playing. ``generator_points`` and
    ``scope_points`` give smaller memories than the models have.
    """

    def __init__(
        self,
        device: Device,
        *,
        generator: str = "trueform",
        scope: str = "infiniivision",
        supply: str | None = "e3631a",
        link: Literal["usual", "socket", "vxi11", "serial"] = "usual",
        loopback: bool = False,
        load: Literal["50 ohm", "high"] = "50 ohm",
        clock_error: float | None = None,
        generator_points: int | None = None,
        scope_points: int | None = None,
        faults: Sequence[Fault] = (),
        bias_drift: float = 0.0,
        seed: int = 0,
    ) -> None:
        check_choice("generator", generator, GENERATORS)
        check_choice("scope", scope, SCOPES)
        if supply is not None:
            check_choice("supply", supply, SUPPLIES)
        check_choice("link", link, ("usual", *get_args(Link)))
        check_choice("load", load, _LOADS)
        check_finite(bias_drift=bias_drift)
        memories = {"generator_points": generator_points, "scope_points": scope_points}
        check_count(**{name: points for name, points in memories.items() if points is not None})
        drawn = random_stream(seed, "mock clock").uniform(-_USUAL_CLOCK_ERROR, _USUAL_CLOCK_ERROR)
        self.clock_error = SamplingChain(
            1, drawn if clock_error is None else clock_error
        ).clock_error
        self._wiring = wiring = Wiring(
            device,
            loopback=loopback,
            load=_LOADS[load],
            clock_error=self.clock_error,
            bias_drift=bias_drift,
            faults=faults,
            seed=seed,
        )
        source = GENERATORS[generator](wiring, generator_points)
        recorder = SCOPES[scope](wiring, scope_points, source.instrument)
        self._instruments: dict[str, Instrument] = {
            "generator": source.instrument,
            "scope": recorder.panel,
        }
        if supply is not None:
            self._instruments["bias"] = SUPPLIES[supply](wiring).panel
        cabled = source.has_trigger_output and recorder.has_external_input
        self._external_trigger = cabled or source.instrument is recorder.panel
        self._link, self._load = link, load
        self._servers: dict[Instrument, Server] = {}
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        if self._servers or self._wiring.closing.is_set():
            raise InputError("This mock bench has been started before. Make a new one.")
        with ExitStack() as exits:
            exits.callback(self._wiring.worker.shutdown, cancel_futures=True)
            exits.callback(self._servers.clear)
            for instrument in dict.fromkeys(self._instruments.values()):
                self._servers[instrument] = serve(instrument, self._link)
                exits.callback(self._servers[instrument].close)
            exits.callback(self._wiring.closing.set)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._exits:
            self._caught_up()

    def bench_settings(self) -> dict[str, dict[str, Any]]:
        """The tables of a bench file that describes this bench."""
        if not self._servers:
            raise InputError("The mock bench is not listening. Use it in a `with` statement.")
        trigger: dict[str, Any] = {"trigger_source": "external", "trigger_level": 1.0}
        if not self._external_trigger:
            trigger = {
                "trigger_source": DRIVE_CHANNEL,
                "trigger_level": 0.02,
                "drive_channel": DRIVE_CHANNEL,
            }
        tables: dict[str, dict[str, Any]] = {
            "generator": {"channel": 1, "max_volts": 2.0, "load": self._load},
            "scope": {"channel": DEVICE_CHANNEL, **trigger},
            "bias": {"channel": 1, "max_volts": 6.0, "min_volts": 0.0},
        }
        return {
            table: {"resource": self._servers[instrument].resource, **tables[table]}
            for table, instrument in self._instruments.items()
        }

    def write_bench(self, path: str | Path, *, force: bool = False) -> None:
        text = tomli_w.dumps(self.bench_settings())
        with new_file(path, force=force) as draft:
            draft.write_text(text, encoding="utf-8")

    @property
    def peak_volts(self) -> float:
        """The greatest magnitude ever at the generator's connector."""
        return self._caught_up().peak_volts

    @property
    def output_on(self) -> bool:
        return self._caught_up().output_on

    @property
    def bias_volts(self) -> list[float]:
        """Every level that the supply's output has had, which is 0 while it is off."""
        return list(self._caught_up().bias_volts)

    @property
    def playings(self) -> int:
        """Bursts, and starts of a repeating waveform, with the output on."""
        return self._caught_up().playings

    @property
    def uploads(self) -> int:
        return self._caught_up().uploads

    @property
    def rejected(self) -> list[str]:
        """Each refused command, as ``family: command (reason)``."""
        return list(self._caught_up().rejected)

    @property
    def exchanges(self) -> dict[str, int]:
        """The messages received so far, by role."""
        return dict(self._caught_up().schedule.exchanges)

    @property
    def injected(self) -> list[Fault]:
        """A fault for each time that one has struck."""
        return list(self._caught_up().schedule.injected)

    def _caught_up(self) -> Wiring:
        """A write returns before its command is carried out, so an observer waits for that."""
        deadline = time.monotonic() + _LONGEST_CATCHING_UP
        while time.monotonic() < deadline:
            # A pseudo-terminal hands its bytes over a moment after the write.
            time.sleep(0.001)
            if all(server.caught_up for server in self._servers.values()):
                break
        return self._wiring

"""The Red Pitaya's inputs, captured into a ring in deep memory."""

import math
import time
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tdrsim.drivers import red_pitaya
from tdrsim.drivers.red_pitaya import DECIMATIONS, PAGE_BYTES, SAMPLE_BYTES
from tdrsim.drivers.scopes.base import Horizontal, ScopeDriver, ScopeProfile
from tdrsim.drivers.scpi import Setting, setting
from tdrsim.signals.channel import Channel

_FULL_SCALE = {"LV": 1.0, "HV": 20.0}
_READ_POINTS = 50_000


class RedPitayaProfile(ScopeProfile):
    """``jumper`` is how the inputs' jumpers are set, which the board cannot tell."""

    jumper: Literal["LV", "HV"]


class RedPitayaScope(ScopeDriver[RedPitayaProfile]):
    """The queries are from the command table of the maker's SCPI server."""

    profile_type = RedPitayaProfile
    dialect = red_pitaya.DIALECT
    error_query = red_pitaya.ERROR_QUERY

    def ask_memory(self) -> int:
        _, region = red_pitaya.split_memory(self, "ACQ", since="2.00-18")
        self._board = red_pitaya.ask_board(self, self.profile.max_rate[0])
        size = region.size // len(self.recorded) // PAGE_BYTES * PAGE_BYTES
        self._addresses = {
            channel: region.start + index * size for index, channel in enumerate(self.recorded)
        }
        return size // SAMPLE_BYTES

    def possible_rates(self, max_rate: float) -> list[float]:
        return [max_rate / decimation for decimation in reversed(DECIMATIONS)]

    def input_settings(self) -> list[Setting]:
        gains = [setting(f"ACQ:SOUR{channel}:GAIN", self.profile.jumper) for channel in self.active]
        return [Setting("ACQ:RST"), Setting("ACQ:DATA:FORMAT BIN"), *gains]

    def set_range(
        self, channel: int, low: float, high: float, settings: dict[str, Any]
    ) -> tuple[float, float]:
        return -_FULL_SCALE[self.profile.jumper], _FULL_SCALE[self.profile.jumper]

    def reset_probe(self, channel: int, settings: dict[str, Any]) -> tuple[float, float]:
        return 1.0, 1.0

    def trigger_settings(self) -> list[Setting]:
        level = self.level_setting("ACQ:TRIG:LEV ", "ACQ:TRIG:LEV?")
        return [level] if self.trigger_channel else []

    def set_timing(self, before: float, span: float, sample_rate: float) -> Horizontal:
        self._interval = 1 / sample_rate
        self._before = math.ceil(before * sample_rate)
        self._points = math.ceil(span * sample_rate)
        settings = [setting("ACQ:AXI:DEC", round(self.rates[-1] / sample_rate))]
        for channel, address in self._addresses.items():
            source = f"ACQ:AXI:SOUR{channel}"
            settings += [
                Setting(f"{source}:SET:Buffer {address},{SAMPLE_BYTES * self.memory}"),
                setting(f"{source}:Trig:Dly", self._points - self._before),
                Setting(f"{source}:ENable ON"),
            ]
        return Horizontal(sample_rate, span, self.apply(*settings) | {"board": self._board})

    def start(self) -> None:
        self.send("ACQ:STOP", "ACQ:START")
        # It has no state that tells when the part before the trigger is filled.
        time.sleep(self._before * self._interval)
        source = f"CH{self.trigger_channel}" if self.trigger_channel else "AWG"
        self.send(f"ACQ:TRIG {source}_PE")

    def is_armed(self) -> bool:
        # TD also stands for a trigger that is not enabled yet.
        return self.link.query("ACQ:TRIG:STAT?") == "WAIT"

    def is_done(self) -> bool:
        done = all(self.is_on(f"ACQ:AXI:SOUR{each}:TRIG:FILL?") for each in self.recorded)
        if done:
            self.send("ACQ:STOP")
        return done

    def fetch(self, channel: int) -> Channel:
        first = self.whole(f"ACQ:AXI:SOUR{channel}:Trig:Pos?") - self._before
        self.apply(setting("ACQ:AXI:DATA:UNITS", "RAW"))
        codes = self._ring(channel, first, self._points, ">i2").astype(np.int16)
        # Only the board knows its calibration, so the two extreme samples are read again as volts.
        self.apply(setting("ACQ:AXI:DATA:UNITS", "VOLTS"))
        ends = int(codes.argmin()), int(codes.argmax())
        low, high = (float(self._ring(channel, first + index, 1, ">f4")[0]) for index in ends)
        lowest, highest = (int(codes[index]) for index in ends)
        nominal = _FULL_SCALE[self.profile.jumper] / 2 ** (self.profile.bits - 1)
        gain = (high - low) / (highest - lowest) if high != low else nominal
        if not 0.5 < gain / nominal < 2:
            raise self.link.unexpected("the query of its volts", (lowest, low, highest, high))
        return Channel(
            f"IN{channel}",
            codes,
            dt=self._interval,
            gain=gain,
            offset=low - gain * lowest,
            start=-self._before * self._interval,
        )

    def _ring(self, channel: int, first: int, points: int, code_type: str) -> NDArray[Any]:
        parts = []
        end = first + points
        while first < end:
            position = first % self.memory
            count = min(end - first, _READ_POINTS, self.memory - position)
            query = f"ACQ:AXI:SOUR{channel}:DATA:Start:N? {position},{count}"
            parts.append(self.codes(query, count, code_type))
            first += count
        return np.concatenate(parts)

"""JDS6600, which has numbered registers in place of SCPI."""

import itertools
import math
import re
from collections.abc import Callable

import numpy as np

from tdrsim.mock.generators.generator import MockGenerator
from tdrsim.mock.instrument import MockInstrument, Model
from tdrsim.mock.scpi import RefusalError, require
from tdrsim.mock.signals import SINE, SQUARE, Voltage, Waveform
from tdrsim.mock.wiring import Wiring

_MODEL = Model("jds6600", "", links=("serial",), terminator=b"\r\n", serial=(115200, 1))
_REQUEST = re.compile(r":([rwab])(\d\d)=(\d{1,12}(?:,\d{1,12})*)\.", re.ASCII)
_TABLE_POINTS, _HIGHEST_CODE, _SLOTS = 2048, 4095, 60
_BUILT_IN_SHAPES = 17
# TDRSIMMOCK on a telephone's keys, since a serial number here is all digits.
_SERIAL_NUMBER = 8_377_466_625
# A channel's register is followed by the same for channel 2.
_OUTPUTS, _SHAPE, _FREQUENCY, _AMPLITUDE, _OFFSET, _DUTY, _PHASE = 20, 21, 23, 25, 27, 29, 31
_ACTION, _MODE, _CYCLES, _TRIGGER = 32, 33, 49, 50
_SOUND, _BRIGHTNESS, _LANGUAGE, _SYNC, _SLOTS_SHOWN = _SYSTEM = range(51, 56)
_SYNCED = (_FREQUENCY, _SHAPE, _AMPLITUDE, _DUTY, _OFFSET)
_BURST_MODE = 9
_MODES_AS_READ = {0: 0, 1: 16, 2: 32, 4: 64, 5: 72, 6: 80, 7: 88, 8: 96, _BURST_MODE: 104}
# The first three differ only in the unit that is displayed.
_HERTZ_PER_COUNT = (1e-2, 1e-2, 1e-2, 1e-5, 1e-8)
_GREATEST_OF_A_CHANNEL = {
    _SHAPE: [100 + _SLOTS],
    _FREQUENCY: [6_000_000_000, len(_HERTZ_PER_COUNT) - 1],
    _AMPLITUDE: [20_000],
    _OFFSET: [1999],
    _DUTY: [1000],
}
_GREATEST = {
    **_GREATEST_OF_A_CHANNEL,
    **{register + 1: limits for register, limits in _GREATEST_OF_A_CHANNEL.items()},
    _OUTPUTS: [1, 1],
    _PHASE: [3600],
    _ACTION: [1, 1, 1, 1],
    _MODE: [_BURST_MODE],
    _CYCLES: [1_048_575],
    _TRIGGER: [3],
    _SOUND: [1],
    _BRIGHTNESS: [12],
    _LANGUAGE: [1],
    _SYNC: [1] * len(_SYNCED),
    _SLOTS_SHOWN: [_SLOTS],
}


class _Port(MockInstrument):
    def __init__(self, wiring: Wiring, carry_out: Callable[[str, int, list[int]], str]) -> None:
        super().__init__(_MODEL, "generator", wiring)
        self._carry_out = carry_out

    def answer(self, message: bytes) -> bytes:
        text = message.decode("latin-1").strip()
        try:
            if request := _REQUEST.fullmatch(text):
                values = [int(value) for value in request[3].split(",")]
                reply = self._carry_out(request[1], int(request[2]), values)
                return reply.encode() + self.model.terminator
            require(not text, "Not a request")
        except RefusalError as refusal:
            self.log_refusal(text, str(refusal))
        return b""


class MockJDS6600(MockGenerator):
    max_points = _TABLE_POINTS
    has_trigger_output = False

    def install(self) -> None:
        self.instrument = _Port(self.wiring, self._carry_out)
        self._acknowledgement = ":ok" + "." * self.wiring.variant("a full stop after ok")
        self._registers = {number: [0] * len(limits) for number, limits in _GREATEST.items()}
        self._registers |= {0: [60], 1: [_SERIAL_NUMBER], _CYCLES: [5], _SLOTS_SHOWN: [_SLOTS]}
        left = {_FREQUENCY: [100_000, 0], _AMPLITUDE: [12_000], _OFFSET: [1200], _DUTY: [500]}
        for register, values in left.items():
            self._registers[register] = self._registers[register + 1] = values
        self._system_shift = self.wiring.variant("system registers read one higher")
        blank = Waveform.of_codes(np.full(_TABLE_POINTS, 2048), _HIGHEST_CODE)
        self._shapes = dict.fromkeys(range(_BUILT_IN_SHAPES), SINE) | {1: SQUARE}
        self._shapes |= {100 + slot: blank for slot in range(1, _SLOTS + 1)}

    def output_on(self, channel: int) -> bool:
        return bool(self._registers[_OUTPUTS][channel - 1])

    def drive(self, channel: int) -> Voltage:
        waveform = self._shapes[self._value(_SHAPE, channel)]
        count, unit = self._registers[_FREQUENCY + channel - 1]
        rate = max(count, 1) * _HERTZ_PER_COUNT[unit] * len(waveform)
        bursts = channel == 1 and self._value(_MODE) == _BURST_MODE
        cycles = max(self._value(_CYCLES), 1) if bursts else math.inf
        gain = self._value(_AMPLITUDE, channel) / 2000
        return Voltage(waveform, rate, gain, (self._value(_OFFSET, channel) - 1000) / 100, cycles)

    def _value(self, register: int, channel: int = 1) -> int:
        return self._registers[register + channel - 1][0]

    def _read(self, register: int) -> str:
        if register == _MODE:
            shown = [_MODES_AS_READ[self._value(_MODE)]]
        elif _SYSTEM.start <= register <= _SYSTEM.stop:
            written = register - self._system_shift
            shown = self._registers[written] if written in _SYSTEM else [0]
        else:
            require(register in self._registers, "No such register")
            shown = self._registers[register]
        return f":r{register:02}={','.join(map(str, shown))}."

    def _carry_out(self, verb: str, number: int, values: list[int]) -> str:
        if verb == "r":
            # The value is how many further registers to read.
            return "\r\n".join(map(self._read, range(number, number + values[0] + 1)))
        if verb == "w":
            self._write(number, values)
            return self._acknowledgement
        require(1 <= number <= _SLOTS, "No such slot")
        if verb == "b":
            codes = np.rint((self._shapes[100 + number].values + 1) * (_HIGHEST_CODE / 2))
            return f":b{number:02}=" + "".join(f"{code:.0f}," for code in codes)
        require(len(values) == _TABLE_POINTS and max(values) <= _HIGHEST_CODE, "Not a table")
        self._shapes[100 + number] = Waveform.of_codes(np.array(values), _HIGHEST_CODE)
        self.wiring.uploads += 1
        self.refresh()
        return self._acknowledgement

    def _write(self, register: int, values: list[int]) -> None:
        limits = _GREATEST.get(register, [])
        require(len(values) == len(limits), "No such register, or not its number of values")
        is_shape = register in (_SHAPE, _SHAPE + 1)
        require(not is_shape or values[0] in self._shapes, "No such waveform")
        require(register != _MODE or values[0] in _MODES_AS_READ, "No such mode")
        self._registers[register] = list(map(min, values, limits))
        if register in itertools.compress(_SYNCED, self._registers[_SYNC]):
            self._registers[register + 1] = self._registers[register]
        self.refresh()
        if register == _ACTION and values == [1, 0, 0, 1] and self._value(_TRIGGER) == 0:
            self.fire(1)

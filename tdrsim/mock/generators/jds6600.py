"""JDS6600, which has numbered registers in place of SCPI."""

import math
import re
from collections.abc import Callable

import numpy as np

from tdrsim.mock.generators.generator import Generator
from tdrsim.mock.instrument import Instrument, Model
from tdrsim.mock.scpi import RefusalError, require
from tdrsim.mock.signals import SINE, SQUARE, Drive, Waveform
from tdrsim.mock.wiring import Wiring

_MODEL = Model("jds6600", "", links=("serial",), terminator=b"\r\n", serial=(115200, 1))
_REQUEST = re.compile(r":([rwab])(\d\d)=(\d{1,12}(?:,\d{1,12})*)\.", re.ASCII)
_TABLE_POINTS, _HIGHEST_CODE, _SLOTS = 2048, 4095, 60
_OUTPUTS, _SHAPE, _FREQUENCY, _AMPLITUDE, _OFFSET = 20, 21, 23, 25, 27
_ACTION, _MODE, _CYCLES, _TRIGGER = 32, 33, 49, 50
_BURST_MODE = 9
_GREATEST = {
    _OUTPUTS: [1, 1],
    _SHAPE: [100 + _SLOTS],
    _FREQUENCY: [6_000_000_000, 0],
    _AMPLITUDE: [20_000],
    _OFFSET: [1999],
    _ACTION: [1, 1, 1, 1],
    _MODE: [_BURST_MODE],
    _CYCLES: [1_048_575],
    _TRIGGER: [3],
}


class _Port(Instrument):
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


class JDS6600(Generator):
    most_points = _TABLE_POINTS
    has_trigger_output = False

    def install(self) -> None:
        self.instrument = _Port(self.wiring, self._carry_out)
        self._acknowledgement = ":ok" + "." * self.wiring.variant("a full stop after ok")
        self._registers = {number: [0] * len(limits) for number, limits in _GREATEST.items()}
        self._registers |= {0: [60], 1: [1_000_000_006], _CYCLES: [5]}
        self._registers |= {_FREQUENCY: [100_000, 0], _AMPLITUDE: [12_000], _OFFSET: [1200]}
        blank = Waveform.of_codes(np.full(_TABLE_POINTS, 2048), _HIGHEST_CODE)
        self._shapes = {0: SINE, 1: SQUARE} | {100 + slot: blank for slot in range(1, _SLOTS + 1)}

    def output_on(self) -> bool:
        return bool(self._value(_OUTPUTS))

    def drive(self) -> Drive:
        waveform = self._shapes[self._value(_SHAPE)]
        rate = max(self._value(_FREQUENCY), 1) / 100 * len(waveform)
        cycles = max(self._value(_CYCLES), 1) if self._value(_MODE) == _BURST_MODE else math.inf
        gain, offset = self._value(_AMPLITUDE) / 2000, (self._value(_OFFSET) - 1000) / 100
        return Drive(waveform, rate, gain, offset, cycles)

    def _value(self, register: int) -> int:
        return self._registers[register][0]

    def _carry_out(self, verb: str, number: int, values: list[int]) -> str:
        if verb == "r":
            require(number in self._registers, "No such register")
            shown = [8 * self._value(_MODE)] if number == _MODE else self._registers[number]
            return f":r{number:02}={','.join(map(str, shown))}."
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
        require(register != _SHAPE or values[0] in self._shapes, "No such waveform")
        self._registers[register] = list(map(min, values, limits))
        self.refresh()
        if register == _ACTION and values == [1, 0, 0, 1] and self._value(_TRIGGER) == 0:
            self.fire()

"""From volts at the connector to an amplitude and codes: the one guard, for every generator."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tdrsim.checks import Floats
from tdrsim.drivers.contracts import SafetyError
from tdrsim.drivers.series import round_up


@dataclass(frozen=True)
class Levels:
    """``amplitude`` is peak to peak, as the generator is to be told it. Offset is always zero."""

    amplitude: float
    codes: NDArray[np.int32]
    bits_lost: float
    volts_a_code: float


@dataclass(frozen=True, kw_only=True)
class Converter:
    """``volts = gain * amplitude / 2 * x``, where x runs from -1 to 1 over ``codes``.

    ``gain`` is 1 where the amplitude is stated for the load that is connected. Otherwise the 50 ohm
    source makes it 2 (stated for 50 ohm, into a high load) or 1/2 (the reverse).
    """

    codes: tuple[int, int]
    gain: float
    least_amplitude: float
    amplitude_step: float
    max_volts: float

    def levels(self, volts: Floats, points: int) -> Levels:
        """``volts``, with zeros appended up to ``points``, on as many codes as can be used."""
        peak = guarded_peak(volts, self.max_volts)
        needed = 2 * peak / self.gain
        amplitude = round_up(max(needed, self.least_amplitude), self.amplitude_step)
        middle = (self.codes[0] + self.codes[1]) / 2
        codes_a_volt = (self.codes[1] - middle) / (self.gain * amplitude / 2)
        scaled = np.full(points, middle)
        scaled[: len(volts)] += volts * codes_a_volt
        # A sample at the limit is rounded inwards, since the nearest code may lie beyond it.
        reach = min(self.max_volts * codes_a_volt, self.codes[1] - middle)
        np.clip(scaled, math.ceil(middle - reach), math.floor(middle + reach), out=scaled)
        bits_lost = math.log2(amplitude / needed) if 0 < needed < self.least_amplitude else 0.0
        return Levels(amplitude, np.rint(scaled).astype(np.int32), bits_lost, 1 / codes_a_volt)


def guarded_peak(volts: Floats, max_volts: float) -> float:
    peak = float(np.maximum(volts.max(), -volts.min()))
    if math.isnan(peak):
        raise SafetyError("The waveform holds values that are not numbers. Nothing was sent.")
    if not peak <= max_volts:
        raise SafetyError(
            f"The waveform peaks at {peak:.6g} V, above max_volts = {max_volts:g} V. Nothing was "
            "sent. Lower the drive."
        )
    return peak

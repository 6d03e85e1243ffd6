"""Rigol DS1000Z, MSO5000 and DHO, whose rate is the depth over the time on the screen."""

from typing import Literal

import numpy as np

from tdrsim.drivers.scopes.base import ScopeDriver, ScopeProfile, Timing, Vertical
from tdrsim.drivers.scopes.preamble import ask_preamble
from tdrsim.drivers.scpi import Setting, setting
from tdrsim.drivers.series import SLACK, series
from tdrsim.sampling.channel import Channel
from tdrsim.settings import Count

_TIME_SCALES = series(5e-9, 50)


class RigolProfile(ScopeProfile):
    """The depths that are used are ``memory`` and its tenths, down to ``least_depth``.

    ``depth_words`` spells them like 10k and 1M. With ``paged_preamble``, the preamble counts only
    the page that is being read.
    """

    impedances: tuple[Literal["high"]] = ("high",)
    time_divisions: Count
    least_depth: Count
    page_points: Count
    depth_words: bool = False
    paged_preamble: bool = False


class Rigol(ScopeDriver[RigolProfile]):
    profile_type = RigolProfile
    error_query = ":SYST:ERR?"
    vertical = Vertical(":CHAN{}:SCAL", ":CHAN{}:OFFS", offset_sign=-1)

    def possible_rates(self, most_rate: float) -> list[float]:
        rates = (float(f"{self.memory / span:.9g}") for span in self._spans())
        return sorted({min(rate, most_rate) for rate in rates})

    def sure_points(self) -> float:
        fastest = self.rates[-1]
        return max(
            span * fastest for span in self._spans() if self._fits(span, fastest, self.memory)
        )

    def input_settings(self) -> list[Setting]:
        # The time-base mode and the trigger's mode and slope are from the DHO800's guide.
        settings = [setting(":TIM:MODE", "MAIN"), setting(":ACQ:TYPE", "NORM")]
        settings += self.channel_switches(":CHAN{}:DISP")
        for channel in self.active:
            settings += [
                setting(f":CHAN{channel}:COUP", "DC"),
                setting(f":CHAN{channel}:PROB", 1),
                setting(f":CHAN{channel}:BWL", False),
                setting(f":CHAN{channel}:INV", False),
            ]
        return settings

    def trigger_settings(self) -> list[Setting]:
        source = f"CHAN{self.trigger_channel}" if self.trigger_channel else "EXT"
        return [
            setting(":TRIG:MODE", "EDGE"),
            setting(":TRIG:SWE", "NORM"),
            setting(":TRIG:EDGE:SOUR", source),
            setting(":TRIG:EDGE:SLOP", "POS"),
            self.level_setting(":TRIG:EDGE:LEV ", ":TRIG:EDGE:LEV?"),
        ]

    def set_timing(self, before: float, span: float, sample_rate: float) -> Timing:
        depths = [self.memory // 10**power for power in reversed(range(len(str(self.memory))))]
        choices = [
            (depth, shown)
            for depth in depths
            for shown in reversed(self._spans())
            if depth >= self.profile.least_depth
            and shown >= span
            and self._fits(shown, sample_rate, depth)
        ]
        # The depth is ignored while it is stopped.
        self.send(":RUN")
        # A model that lacks the rate takes a slower one, and the next choice makes up for that.
        for depth, shown in choices:
            settings = self.apply(setting(":TIM:SCAL", shown / self.profile.time_divisions))
            self.link.write(f":ACQ:MDEP {self._spell_depth(depth)}")
            self.pop_errors()
            if (rate := self.number(":ACQ:SRAT?")) >= sample_rate * (1 - SLACK):
                break
        position = setting(":TIM:MAIN:OFFS", shown / 2 - before, within=shown / 200)
        settings |= self.apply(position, Setting(":STOP")) | {
            "ACQ:MDEP": self.link.query(":ACQ:MDEP?")
        }
        return Timing(rate, shown, settings | {"ACQ:SRAT": rate})

    def start(self) -> None:
        self.link.write(":STOP")
        self.wait_until(self.is_done, self.link.timeout, "has not stopped. Try again.")
        self.link.write(":SING")

    def is_armed(self) -> bool:
        # No trigger is latched, so a STOP that comes before these may be the last capture's.
        return self._state() in ("WAIT", "TD")

    def is_done(self) -> bool:
        return self._state() == "STOP"

    def fetch(self, channel: int) -> Channel:
        wide = self.profile.bits > 8
        code_type = "<u2" if wide else "u1"
        self.apply(
            setting(":WAV:SOUR", f"CHAN{channel}"),
            setting(":WAV:MODE", "RAW"),
            setting(":WAV:FORM", "WORD" if wide else "BYTE"),
            setting(":WAV:STAR", 1),
        )
        preamble = ask_preamble(self, int(wide))
        points = round(preamble.points)
        if self.profile.paged_preamble:
            # At its top rate, a short span does not fill the depth.
            span = self.profile.time_divisions * self.number(":TIM:SCAL?")
            points = min(self.whole(":ACQ:MDEP?"), round(span / preamble.x_increment))
        if points < 1:
            raise self.link.unexpected("the query of its length", points)
        pages = []
        for first in range(0, points, self.profile.page_points):
            last = min(first + self.profile.page_points, points)
            self.link.write(f":WAV:STAR {first + 1}")
            self.link.write(f":WAV:STOP {last}")
            pages.append(self.codes(":WAV:DATA?", last - first, code_type))
        return Channel(
            f"CH{channel}",
            np.concatenate(pages),
            dt=preamble.x_increment,
            gain=preamble.y_increment,
            offset=-(preamble.y_origin + preamble.y_reference) * preamble.y_increment,
            start=preamble.x_origin,
        )

    def _spans(self) -> list[float]:
        return [self.profile.time_divisions * scale for scale in _TIME_SCALES]

    @staticmethod
    def _fits(span: float, rate: float, depth: int) -> bool:
        return span * rate <= depth * (1 + 10 * SLACK)

    def _spell_depth(self, depth: int) -> str:
        for size, letter in ((10**6, "M"), (10**3, "k")):
            if self.profile.depth_words and depth % size == 0:
                return f"{depth // size}{letter}"
        return str(depth)

    def _state(self) -> str:
        state = self.link.query(":TRIG:STAT?")
        if state not in ("RUN", "WAIT", "TD", "AUTO", "STOP"):
            raise self.link.unexpected(":TRIG:STAT?", state)
        return state

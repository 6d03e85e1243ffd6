"""Rigol DS1000Z, MSO5000 and DHO, whose rate follows from the depth and the time scale."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tdrsim.core.parameters import Count, Rate
from tdrsim.drivers.scopes.base import Horizontal, ScopeDriver, ScopeProfile, Several
from tdrsim.drivers.scopes.preamble import ask_preamble
from tdrsim.drivers.scopes.vertical import Vertical
from tdrsim.drivers.scpi import Setting, as_number, setting
from tdrsim.drivers.series import SLACK, series
from tdrsim.signals.channel import Channel

_TIME_SCALES = series(5e-9, 50)
_SCALES_TRIED = 4


class RigolProfile(ScopeProfile):
    """The depths that are used are ``memory`` and its tenths, down to ``min_depth``.

    ``depth_words`` spells them like 10k and 1M. ``rates`` lists the sample rates with one channel
    on, two on, and so on; without it they are the depth over the time on the screen. With
    ``paged_preamble``, the record is the whole depth, centred on the screen, and the preamble may
    count only a part of it. ``keep_off`` names the switches of digital channels, which take
    memory, and of rolling, which has no trigger.
    """

    impedances: tuple[Literal["high"]] = ("high",)
    time_divisions: Count
    min_depth: Count
    page_points: Count
    depth_words: bool = False
    rates: Several[Annotated[tuple[Rate, ...], Field(min_length=1)]] | None = None
    paged_preamble: bool = False
    keep_off: tuple[Literal[":LA:STAT", ":LA:ENAB", ":TIM:ROLL"], ...] = ()


class Rigol(ScopeDriver[RigolProfile]):
    profile_type = RigolProfile
    error_query = ":SYST:ERR?"
    vertical = Vertical(":CHAN{}:SCAL", ":CHAN{}:OFFS", offset_sign=-1, probe=":CHAN{}:PROB")

    def possible_rates(self, max_rate: float) -> list[float]:
        if self.profile.rates:
            rates = list(self.for_active(self.profile.rates))
        else:
            rates = [float(f"{self.memory / screen:.9g}") for screen in self._screens()]
        return sorted({min(rate, max_rate) for rate in rates})

    def sure_points(self) -> float:
        fastest = self.rates[-1]
        screen = self._screens_for(self.memory, fastest)[0]
        return fastest * self._duration(self.memory, fastest, screen)

    def input_settings(self) -> list[Setting]:
        # The time-base mode and the trigger's mode and slope are from the DHO800's guide.
        settings = [setting(":TIM:MODE", "MAIN"), setting(":ACQ:TYPE", "NORM")]
        settings += [setting(header, False) for header in self.profile.keep_off]
        settings += self.channel_switches(":CHAN{}:DISP")
        for channel in self.active:
            settings += [
                setting(f":CHAN{channel}:COUP", "DC"),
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

    def set_timing(self, before: float, span: float, sample_rate: float) -> Horizontal:
        # The depth is ignored while it is stopped.
        self.send(":RUN")
        for depth in self._depths_for(span * sample_rate):
            held = self._set_depth(depth)
            # It takes a slower rate than would fit, by a rule that differs between models.
            for screen in self._screens_for(depth, sample_rate):
                settings = self.apply(setting(":TIM:SCAL", screen / self.profile.time_divisions))
                if (rate := self.number(":ACQ:SRAT?")) >= sample_rate * (1 - SLACK):
                    break
            if not rate > 0:
                raise self.link.unexpected(":ACQ:SRAT?", rate)
            duration = self._duration(held, rate, screen)
            if duration >= span and rate >= sample_rate * (1 - SLACK):
                break
        # The position is rounded to a share of the screen, however little of it is needed.
        before += min(max(duration - span, 0) / 2, screen / 200)
        position = setting(":TIM:MAIN:OFFS", duration / 2 - before, within=screen / 200)
        settings |= self.apply(position, Setting(":STOP"))
        return Horizontal(rate, duration, settings | {"ACQ:MDEP": held, "ACQ:SRAT": rate})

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
        points = self.whole(":ACQ:MDEP?") if self.profile.paged_preamble else round(preamble.points)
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

    def _screens(self) -> list[float]:
        return [self.profile.time_divisions * scale for scale in _TIME_SCALES]

    def _screens_for(self, depth: int, rate: float) -> list[float]:
        """The times on the screen that may give ``rate``, longest first."""
        fitting = [each for each in self._screens() if each * rate <= depth * (1 + 10 * SLACK)]
        return fitting[::-1][:_SCALES_TRIED] or self._screens()[:1]

    def _depths_for(self, points: float) -> list[int]:
        """Those that hold so many, in rising order, or else the deepest."""
        least = min(max(points, self.profile.min_depth), self.memory)
        tenths = (self.memory // 10**power for power in range(len(str(self.memory))))
        return sorted(depth for depth in tenths if depth >= least)

    def _duration(self, depth: int, rate: float, screen: float) -> float:
        return depth / rate if self.profile.paged_preamble else screen

    def _set_depth(self, depth: int) -> int:
        """Return the depth that it took, which on a model with less memory is another."""
        self.link.write(f":ACQ:MDEP {self._spell_depth(depth)}")
        self.pop_errors()
        reply = self.link.query(":ACQ:MDEP?")
        if (held := as_number(reply)) is None:
            raise self.refusal(
                f"answers :ACQ:MDEP? with {reply[:20]} after it was set to {depth} points. Switch "
                "its digital channels off, or lower memory in a copy of the profile."
            )
        return round(held)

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

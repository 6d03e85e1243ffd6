"""Settings, and how to tell that a reply confirms one."""

import math
import re
from dataclasses import dataclass, replace

INFINITE_OHMS = 9.9e37
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?: ?[VS]|,RAT\w*)?")
_SWITCHES = {"1": True, "+1": True, "-1": True, "ON": True, "0": False, "+0": False, "OFF": False}

Value = bool | float | str


@dataclass(frozen=True)
class Setting:
    """A command, the query that reads it back, and what that must give, to within ``tolerance``.

    With nothing ``expected``, the reply is only recorded. With no ``query``, none is asked for.
    An ``optional`` one is left out on a model that does not know the command.
    """

    command: str
    query: str | None = None
    expected: Value | re.Pattern[str] | None = None
    tolerance: float = 0.0
    optional: bool = False

    def confirmed_by(self, reply: str) -> bool:
        if self.expected is None:
            return True
        if isinstance(self.expected, re.Pattern):
            return bool(self.expected.search(reply))
        if isinstance(self.expected, bool):
            return as_switch(reply) is self.expected
        if isinstance(self.expected, str):
            return is_keyword(reply, self.expected)
        number = as_number(reply)
        return number is not None and math.isclose(
            number, self.expected, rel_tol=1e-6, abs_tol=self.tolerance
        )


def setting(
    header: str, value: Value, *, reads: Value | None = None, within: float = 0.0
) -> Setting:
    """``header value``, read back by ``header?`` as itself, or as ``reads``."""
    expected = value if reads is None else reads
    return Setting(f"{header} {spell(value)}", f"{header}?", expected, within)


def off_if_present(header: str) -> Setting:
    """Switch off a feature that only some models or options have."""
    return replace(setting(header, False), optional=True)


def spell(value: Value) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return value if isinstance(value, str) else f"{value + 0.0:.12G}"


def as_number(reply: str) -> float | None:
    found = _NUMBER.fullmatch(reply.strip())
    return float(found[1]) if found and math.isfinite(float(found[1])) else None


def as_switch(reply: str) -> bool | None:
    return _SWITCHES.get(reply.upper())


def is_keyword(reply: str, short_form: str) -> bool:
    """Whether ``reply`` is the keyword in its short or long form: CHAN1 or "Channel1"."""
    word, wanted = reply.strip('"').upper(), short_form.strip('"').upper()
    parts = re.fullmatch(r"([A-Z]{3,})(\d*)", wanted)
    return bool(re.fullmatch(f"{parts[1]}[A-Z]*{parts[2]}", word)) if parts else word == wanted

"""Names and units, as instruments and people write them."""

import re

_BASES = {
    "s": "s|sec|secs|seconds?",
    "V": "v|volts?",
    "A": "a|amps?|amperes?",
    "W": "w|watts?",
    "Hz": "hz|hertz",
}
_PREFIXES = {
    1.0: "",
    1e-15: "f",
    1e-12: "p|(?i:pico)",
    1e-9: "n|(?i:nano)",
    1e-6: "[uµμ]|(?i:micro)",
    1e-3: "m|(?i:milli)",
    1e3: "[kK]",
}
_TIME = re.compile(
    r"t|(elapsed|relative)?time(s|stamps?|tags.*|axis|elapsed)?\d*"
    r"|zeit|temps|tiempo|tempo|tijd|tid|aika|czas|čas|время|时间|時間|시간"
)
_COUNT = re.compile(r"index|i|n|nr|no|number|row|points?|samples?(index|number|no)?|sequence")
_ACROSS = re.compile(r"x(axis|values?)?|.*time.*")
_BRACKETED = re.compile(r"(.*?)[\s_]*[(\[\uff08]\s*([^()\[\]]*?)\s*[)\]\uff09]")
# The A of "Channel A" is no unit.
_JOINED = re.compile(r"(.*?)\s*(?:\bin |/|[ _](?![aAwW]$)|(?<=^CH\d)|(?<=^[tT]ime))\s*([^\s_/]+)")


def base_unit(unit: str) -> tuple[float, str]:
    """The factor and the unit without its prefix: (0.001, "V") for "mV". Others stay as given."""
    for base, spellings in _BASES.items():
        for scale, prefix in _PREFIXES.items():
            if re.fullmatch(f"({prefix})(?i:{spellings})", unit):
                return scale, base
    return 1.0, unit


def is_unit(word: str) -> bool:
    return base_unit(word)[1] in _BASES


def names_time(name: str) -> bool:
    return bool(_TIME.fullmatch(plain_key(name)))


def names_count(name: str) -> bool:
    return bool(_COUNT.fullmatch(plain_key(name)))


def names_axis(name: str) -> bool:
    """Whether it is a name for what the samples are drawn against."""
    return names_time(name) or names_count(name) or bool(_ACROSS.fullmatch(plain_key(name)))


def split_label(label: str) -> tuple[str, str]:
    """The name and unit in "Input (mV)", "C1 in V", "t/ms", "time_s" or "CH1V"."""
    found = _BRACKETED.fullmatch(label)
    if found and (is_unit(found[2]) or re.fullmatch(r"\D{1,4}|samples?", found[2])):
        return found[1], found[2]
    found = _JOINED.fullmatch(label)
    if found and is_unit(found[2]):
        return found[1], found[2]
    return label, ""


def plain_key(name: str) -> str:
    """One spelling for "Sample Interval:", "sample_interval" and "sampleInterval"."""
    return re.sub(r"[\W_]", "", name).casefold()

"""The properties of a LeCroy scope that a line of Visual Basic sets or returns."""

import re
from typing import Any

from tdrsim.mock.parameters import ValueFormat
from tdrsim.mock.scpi import Command, RefusalError

_SCRIPT = re.compile(r"(?:RETURN=)?APP\.([\w.]+)(?:=(.+))?")


class Names:
    """An enumeration, whose names are read in any case and written in full."""

    def __init__(self, **meanings: Any) -> None:
        self._meanings = meanings

    def read(self, text: str, owner: Any) -> Any:
        for name, meaning in self._meanings.items():
            if name.upper() == text:
                return meaning
        raise RefusalError

    def write(self, value: Any, verbose: bool) -> str:
        return next(name for name, meaning in self._meanings.items() if meaning == value)


class Automation:
    def __init__(self) -> None:
        self._properties: dict[str, tuple[Any, str, ValueFormat, bool]] = {}

    def offer(
        self,
        path: str,
        owner: Any,
        attribute: str,
        parameter: ValueFormat,
        *,
        settable: bool = True,
    ) -> None:
        """``path`` is what follows ``app.`` in the script."""
        self._properties[path.upper()] = (owner, attribute, parameter, settable)

    def run(self, command: Command) -> str | None:
        match = _SCRIPT.fullmatch(re.sub(r"[\s'\"]", "", command.word().upper()))
        if not match or match[1] not in self._properties:
            raise RefusalError
        owner, attribute, parameter, settable = self._properties[match[1]]
        is_query = command.header.endswith("?")
        if is_query and not match[2]:
            return parameter.write(getattr(owner, attribute), False)
        if is_query or not match[2] or not settable:
            raise RefusalError
        setattr(owner, attribute, parameter.read(match[2], owner))
        return None

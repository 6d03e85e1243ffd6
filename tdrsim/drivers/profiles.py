"""Profile files: which models belong to a family, and what their limits are."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from tdrsim.core.bundled import bundled
from tdrsim.core.errors import InputError, existing_file
from tdrsim.core.parameters import Count
from tdrsim.io.settings import Listed, Settings, normal_keys, read_toml

Role = Literal["generator", "scope", "supply"]


class Profile(Settings):
    """The keys of every profile. ``maker`` and ``models`` may hold ``*``, ``?`` and ``[]``."""

    family: str
    maker: str = "*"
    models: Annotated[tuple[str, ...], Listed, Field(min_length=1)]
    error_queue: bool = True
    terminator: Literal["LF", "CRLF"] = "LF"
    baud: Count = 9600
    stop_bits: Literal[1, 2] = 1
    handshake: bool = False

    def describes(self, identity: str) -> bool:
        fields = identity.split(",")
        model = fields[1] if len(fields) > 1 else identity
        return _fits(fields[0], self.maker) and any(_fits(model, name) for name in self.models)


def _fits(text: str, pattern: str) -> bool:
    """Makers vary the case, spaces and hyphens. A hyphen within brackets is a range."""
    plain, wanted = (re.sub(r"[\s-](?![^\[]*\])", "", each).upper() for each in (text, pattern))
    return fnmatchcase(plain, wanted)


@dataclass(frozen=True)
class ProfileEntry:
    """One ``[[role]]`` table, on top of the keys that its file gives for all of them."""

    role: Role
    table: Mapping[str, Any]
    source: str


def read_entries(own_file: str | None) -> Iterator[ProfileEntry]:
    """From a lab's own file, or else from the shipped ones. The first that fits is used."""
    paths = [existing_file(own_file)] if own_file else sorted(bundled("drivers").glob("*.toml"))
    for path in paths:
        yield from _read_file(path)


def _read_file(path: Path) -> Iterator[ProfileEntry]:
    shared = read_toml(path)
    roles = {role: shared.pop(role) for role in get_args(Role) if role in shared}
    if not roles:
        raise InputError(
            f"{path} describes no model. Add a [[generator]], [[scope]] or [[supply]] table."
        )
    for role, tables in roles.items():
        for table in tables if isinstance(tables, list) else [tables]:
            if not isinstance(table, dict):
                raise InputError(f"{path}: {role} must be a table. Write it as [[{role}]].")
            yield ProfileEntry(role, shared | normal_keys(table, str(path)), str(path))

"""Results as tables: for a terminal, a notebook and the report alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any


@dataclass(frozen=True)
class Table:
    """``title`` goes above it and ``note`` below. Whatever it holds is shown as text."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""
    note: str = ""

    def text(self) -> str:
        lines = [[cell(value) for value in row] for row in filter(None, [self.header, *self.rows])]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        note = ["", *map(cell, self.note.splitlines())] if self.note else []
        return "\n".join([*filter(None, [cell(self.title)]), *body, *note])

    def html(self) -> str:
        def row(tag: str, values: Iterable[object]) -> str:
            return (
                "<tr>" + "".join(f"<{tag}>{escape(cell(one))}</{tag}>" for one in values) + "</tr>"
            )

        title = f"<caption>{escape(cell(self.title))}</caption>" if self.title else ""
        header = f"<thead>{row('th', self.header)}</thead>" if self.header else ""
        body = "".join(row("td", values) for values in self.rows)
        note = f"<p>{escape(self.note)}</p>" if self.note else ""
        return f"<table>{title}{header}<tbody>{body}</tbody></table>{note}"


class Tabular(ABC):
    """A result that prints, and shows in a notebook, as its command prints it."""

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def as_dict(self) -> dict[str, Any]:
        """Plain values, as ``--json`` prints them."""

    def __str__(self) -> str:
        return as_text(self.tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self.tables())

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))


def as_text(tables: Iterable[Table]) -> str:
    return "\n\n".join(table.text() for table in tables)


def cell(value: object) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)
    # Names from users' files must not steer the terminal.
    return "".join(letter if letter.isprintable() else " " for letter in text)

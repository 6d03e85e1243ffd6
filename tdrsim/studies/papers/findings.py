"""A paper's claims, each beside what was measured."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from tdrsim.core.display import Table, Tabular


@dataclass(frozen=True)
class Finding:
    """``reproduced`` follows from ``criterion``. It is None where there is no claim to judge."""

    quantity: str
    paper: str
    measured: str
    criterion: str = ""
    reproduced: bool | None = None


@dataclass(frozen=True, eq=False)
class Reproduction(Tabular):
    """A quick run has fewer seeds and settings than the paper, and so gives no verdicts."""

    quick: bool

    paper: ClassVar[str]
    readings: ClassVar[tuple[str, ...]]
    """What the paper leaves open, and how it is read here."""
    columns: ClassVar[tuple[str, ...]] = ("Quantity", "Paper", "Measured", "Criterion", "Verdict")

    def findings(self) -> Sequence[Finding]:
        raise NotImplementedError

    def table(self) -> list[tuple[str, ...]]:
        return [
            (found.quantity, found.paper, found.measured, found.criterion, self._verdict(found))
            for found in self.findings()
        ]

    def tables(self) -> list[Table]:
        return [Table(self.columns, self.table(), self.paper, "\n".join(self.readings))]

    def as_dict(self) -> dict[str, Any]:
        judged = {"reproduced": None} if self.quick else {}
        return {
            "paper": self.paper,
            "quick": self.quick,
            "readings": list(self.readings),
            "findings": [asdict(finding) | judged for finding in self.findings()],
        }

    def _verdict(self, finding: Finding) -> str:
        if finding.reproduced is None:
            return ""
        if self.quick:
            return "not judged in a quick run"
        return "reproduced" if finding.reproduced else "NOT reproduced"

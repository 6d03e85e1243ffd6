"""What a search found."""

import math
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tdrsim.display import Table, Tabular
from tdrsim.experiment.writing import settings_table
from tdrsim.studies.tuning.searching import Settings, Trial


@dataclass(frozen=True)
class Tuning(Tabular):
    """``settings`` are what changed. ``test_nmse`` has a value for each fresh seed that ran."""

    path: Path
    source: str
    settings: Settings = field(repr=False)
    start_nmse: float
    validation_nmse: float
    test_nmse: dict[int, float] = field(repr=False)
    trials: list[Trial] = field(repr=False)
    bench_trials: list[Trial] = field(repr=False)

    @property
    def nmse(self) -> float:
        return statistics.median(self.test_nmse.values() or [math.nan])

    def summary(self) -> str:
        if not (errors := self.test_nmse.values()):
            return f"It failed on every fresh seed. Source: {self.source}."
        return (
            f"Test NMSE {self.nmse:.3g} (NRMSE {math.sqrt(self.nmse):.3g}), the median of "
            f"{len(errors)} fresh seed(s), from {min(errors):.3g} to "
            f"{max(errors):.3g}. Source: {self.source}."
        )

    def tables(self) -> list[Table]:
        found = f"Validation NMSE {self.validation_nmse:.3g}, from {self.start_nmse:.3g}."
        return [settings_table(self.settings, f"{found}\n{self.summary()}\nWrote {self.path}")]

    def as_dict(self) -> dict[str, Any]:
        return {
            "file": str(self.path),
            "source": self.source,
            "settings": self.settings,
            "nmse": self.nmse if self.test_nmse else None,
            "nrmse": math.sqrt(self.nmse) if self.test_nmse else None,
            "seeds": list(self.test_nmse),
            "test_nmse": list(self.test_nmse.values()),
            "validation_nmse": self.validation_nmse,
            "start_nmse": self.start_nmse if math.isfinite(self.start_nmse) else None,
            "trials": len(self.trials),
            "bench_runs": len(self.bench_trials),
        }

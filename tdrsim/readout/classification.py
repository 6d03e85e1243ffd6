"""Counting wrong symbols and wrong classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tdrsim.core.checks import Floats, Integers


@dataclass(frozen=True, eq=False)
class ClassificationResult:
    """``confusion[true, chosen]`` counts the test cases."""

    labels: tuple[str, ...]
    confusion: Integers

    @classmethod
    def of_classes(cls, predicted: Floats, targets: Floats, labels: tuple[str, ...]) -> Self:
        """The largest output wins."""
        labels = labels or tuple(str(number) for number in range(targets.shape[1]))
        return cls._of(labels, targets.argmax(axis=1), predicted.argmax(axis=1))

    @classmethod
    def of_symbols(cls, predicted: Floats, targets: Floats, symbols: Floats) -> Self:
        """The nearest of the sorted ``symbols`` wins."""
        borders = (symbols[1:] + symbols[:-1]) / 2
        labels = tuple(f"{symbol:g}" for symbol in symbols)
        true, chosen = (borders.searchsorted(values.ravel()) for values in (targets, predicted))
        return cls._of(labels, true, chosen)

    @classmethod
    def _of(cls, labels: tuple[str, ...], true: Integers, chosen: Integers) -> Self:
        counts = np.bincount(true * len(labels) + chosen, minlength=len(labels) ** 2)
        return cls(labels, counts.reshape(len(labels), -1))

    @property
    def cases(self) -> int:
        return int(self.confusion.sum())

    @property
    def errors(self) -> int:
        return self.cases - int(self.confusion.trace())

    @property
    def error_rate(self) -> float:
        return self.errors / self.cases

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's 95% interval for the error rate, if the cases are independent."""
        from scipy.special import betaincinv

        wrong, right = self.errors, self.cases - self.errors
        low = float(betaincinv(wrong, right + 1, 0.025)) if wrong else 0.0
        return low, float(betaincinv(wrong + 1, right, 0.975)) if right else 1.0

    def as_dict(self) -> dict[str, Any]:
        return {
            "errors": self.errors,
            "cases": self.cases,
            "error_rate": self.error_rate,
            "error_rate_interval": list(self.interval),
            "labels": list(self.labels),
            "confusion": self.confusion.tolist(),
        }

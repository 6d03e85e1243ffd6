"""The `[mask]` table."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Annotated

from pydantic import AfterValidator, Field

from tdrsim.core.errors import InputError
from tdrsim.core.parameters import Count, Number, Size, Time, Whole
from tdrsim.experiment.files import NamedArrays, TableSettings
from tdrsim.experiment.task_settings import Keys
from tdrsim.io.settings import Listed, Settings
from tdrsim.signals.mask import MAXIMUM_LAG, Mask, mask_columns, random_bias
from tdrsim.signals.window import DEFAULT_WINDOW, as_window

Lags = Annotated[tuple[Annotated[Whole, Field(le=MAXIMUM_LAG)], ...], Listed, Field(min_length=1)]


class MaskSettings(Settings):
    kind: str
    seed: Whole | None = None
    nodes: Count | None = None
    node_time: Time | None = None
    window: Annotated[tuple[Number, Number], AfterValidator(as_window)] = DEFAULT_WINDOW
    lags: Lags = (0,)
    bias: Size = 0.0

    @abstractmethod
    def build(self, seed: int, channels: int, arrays: NamedArrays) -> Mask: ...


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise InputError("Give the least weight and then the greatest, as in [0, 1].")
    return ends


class Drawn(MaskSettings):
    """Drawn by the constructor of `Mask` that has the kind's name, and moved onto ``range``."""

    nodes: Count
    range: Annotated[tuple[Number, Number], AfterValidator(_rising)] | None = None

    @property
    def largest_weight(self) -> float:
        return max(map(abs, self.range or (1.0,)))

    def build(self, seed: int, channels: int, arrays: NamedArrays) -> Mask:
        draw: Callable[..., Mask] = getattr(Mask, self.kind.replace("-", "_"))
        keys = self.model_dump(exclude={"kind", "seed", "node_time", "window", "range"})
        mask = draw(seed=seed, channels=channels, **keys)
        if self.range is None:
            return mask
        low, high = self.range
        return Mask((high + low) / 2 + (high - low) / 2 * mask.weights, mask.bias, mask.columns)


class Multilevel(Drawn):
    levels: Annotated[Whole, Field(ge=2)]


class FromFile(TableSettings, MaskSettings):
    file: str
    columns: Keys | None = None
    bias_column: str | int | None = None

    def build(self, seed: int, channels: int, arrays: NamedArrays) -> Mask:
        columns = mask_columns(channels, self.lags)
        if self.bias_column is not None and (self.bias or not self.columns):
            raise InputError(
                "With mask.bias_column, name mask.columns too and leave out mask.bias."
            )
        read = partial(arrays.columns, rows=self.nodes, table_format=self.table_format)
        weights = read("mask", self.file, self.columns, None if self.columns else len(columns))
        if weights.shape[1] != len(columns) and len(weights) == len(columns):
            weights = weights.T
        if weights.shape[1] != len(columns):
            raise InputError(
                f"{self.file} has {weights.shape[1]} column(s), but {channels} input channel(s) at "
                f"{len(self.lags)} lag(s) need {len(columns)}. Name them in mask.columns."
            )
        if self.nodes not in (None, len(weights)):
            raise InputError(
                f"mask.nodes = {self.nodes}, but {self.file} holds {len(weights)} nodes. "
                "Leave mask.nodes out."
            )
        if self.bias_column is None:
            return Mask(weights, random_bias(len(weights), self.bias, seed), columns)
        return Mask(weights, read("mask_bias", self.file, [self.bias_column]), columns)


class Given(MaskSettings):
    weights: Annotated[tuple[Annotated[tuple[Number, ...], Listed], ...], Field(min_length=1)]
    biases: tuple[Number, ...] | None = None

    def build(self, seed: int, channels: int, arrays: NamedArrays) -> Mask:
        nodes = len(self.weights)
        if self.nodes not in (None, nodes):
            raise InputError(f"mask.nodes = {self.nodes}, but mask.weights has {nodes} rows.")
        if self.biases is not None and self.bias:
            raise InputError("mask.biases gives each slot's bias. Leave out mask.bias.")
        biases = random_bias(nodes, self.bias, seed) if self.biases is None else self.biases
        return Mask(self.weights, biases, mask_columns(channels, self.lags))


MASKS: dict[str, type[MaskSettings]] = {
    "uniform": Drawn,
    "binary": Drawn,
    "multilevel": Multilevel,
    "maximum-length": Drawn,
    "file": FromFile,
    "given": Given,
}

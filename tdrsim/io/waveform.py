"""The drive in volts, for upload to a generator by any means."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.core.limits import check_disk, check_memory
from tdrsim.core.rows import blocks
from tdrsim.core.units import format_quantity
from tdrsim.io.atomic import new_file
from tdrsim.signals.pattern import Pattern

_BYTES_PER_POINT = {".npy": 8, ".mat": 8, ".csv": 14, ".txt": 14}
_MAX_MAT_POINTS = 250_000_000


def samples_per_slot(sample_rate: float, node_time: float) -> int:
    exact = sample_rate * node_time
    if round(exact) < 1 or not math.isclose(exact, round(exact), rel_tol=1e-9):
        counts = sorted({max(math.floor(exact), 1), math.ceil(exact)})
        rates = " or ".join(format_quantity(count / node_time, "Sa/s", 12) for count in counts)
        raise InputError(
            f"drive.sample_rate = {format_quantity(sample_rate, 'Sa/s', 9)} gives {exact:.9g} "
            f"samples in a slot of {format_quantity(node_time, 's', 9)}. A slot needs a whole "
            f"number: use {rates}."
        )
    return round(exact)


@dataclass(frozen=True, eq=False)
class Waveform:
    """What a generator plays: the masked input between its sync marks, starting and ending at 0 V.

    ``scale`` is volts per unit of masked input, ``node_time`` a slot's seconds, and ``sample_rate``
    the points a second. `waveform` makes one.

    >>> td.waveform(td.init()).samples_per_slot  # 160 ns at 50 MSa/s.
    8
    """

    pattern: Pattern
    scale: float
    node_time: float
    sample_rate: float

    def __post_init__(self) -> None:
        samples_per_slot(self.sample_rate, self.node_time)
        if self.scale == 0:
            raise InputError("drive.scale is 0 V, which would play nothing.")

    def __len__(self) -> int:
        return len(self.pattern.played) * self.samples_per_slot

    @property
    def samples_per_slot(self) -> int:
        return round(self.sample_rate * self.node_time)

    def volts(self) -> Floats:
        check_memory(16 * len(self), f"A waveform of {len(self)} points", "Save it as NPY.")
        return np.concatenate([levels.repeat(self.samples_per_slot) for levels in self._levels()])

    def describe(self) -> dict[str, Any]:
        least, greatest = sorted(self.scale * level for level in self.pattern.extent[:2])
        return {
            "points": len(self),
            "sample_rate": self.sample_rate,
            "samples_a_slot": self.samples_per_slot,
            "play_time": len(self) / self.sample_rate,
            "first_input_point": -self.pattern.played.start * self.samples_per_slot,
            "lowest_volts": min(least, 0.0),
            "highest_volts": max(greatest, 0.0),
        }

    def save(self, path: str | Path, *, force: bool = False) -> Path:
        """NPY and CSV hold one column of volts; MAT holds ``volts`` and ``sample_rate``."""
        path = Path(path)
        suffix = path.suffix.lower()
        if suffix not in _BYTES_PER_POINT:
            raise InputError(f"{path}: a waveform's name must end in .npy, .csv, .txt or .mat.")
        if suffix == ".mat" and len(self) > _MAX_MAT_POINTS:
            raise InputError(f"{len(self)} points are too many for a MAT file. Save them as NPY.")
        with new_file(path, force=force) as draft, draft.open("wb") as file:
            check_disk(
                path, _BYTES_PER_POINT[suffix] * len(self), "Use fewer steps or a lower rate."
            )
            if suffix == ".mat":
                from scipy.io import savemat

                variables = {"volts": self.volts(), "sample_rate": self.sample_rate}
                savemat(file, variables, oned_as="column")
            elif suffix == ".npy":
                header = {"descr": "<f8", "fortran_order": False, "shape": (len(self),)}
                np.lib.format.write_array_header_1_0(file, header)
                for levels in self._levels():
                    file.write(levels.repeat(self.samples_per_slot).data)
            else:
                for levels in self._levels():
                    file.writelines(
                        b"%.9g\n" % level * self.samples_per_slot for level in levels.tolist()
                    )
        return path

    def _levels(self) -> Iterator[Floats]:
        played, at_once = self.pattern.played, max((1 << 20) // self.samples_per_slot, 1)
        for block in blocks(played.start, played.stop, at_once, "Writing"):
            # Adding zero turns the -0.0 of a negative scale into 0.0.
            yield self.scale * self.pattern.levels(block.start, block.stop) + 0.0

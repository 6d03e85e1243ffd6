"""Checking that pieces from different captures belong in one recording."""

import math
from collections.abc import Sequence

import numpy as np

from tdrsim.alignment.agreement import DisagreementError, allowed_departure
from tdrsim.alignment.pieces import Piece
from tdrsim.core.errors import warn
from tdrsim.signals.state_noise import noise_in_states, variation

_COMPARED_ROWS, _ROWS_TO_FORGET, _SIZED_ROWS = 20, 30, 200
_PART_GAINS, _SEQUENCE_GAINS = 1.5, 4.0


def check_join(earlier: Piece, later: Piece, noise: float | None) -> bool:
    """By the rows that both parts hold, or failing those by their gain and level.

    ``noise`` is that of one sample. It returns whether shared rows showed that they agree.
    """
    border = later.rows.start
    before = earlier.states(max(border - _SIZED_ROWS, earlier.rows.start), border)
    size = variation(before) or 1.0
    shared = border - later.alignment.rows.start
    if shared >= _ROWS_TO_FORGET + _COMPARED_ROWS and len(before) >= _COMPARED_ROWS:
        gap = later.states(border - _COMPARED_ROWS, border) - before[-_COMPARED_ROWS:]
        period = min(piece.alignment.clock.period for piece in (earlier, later))
        allowed = allowed_departure(
            size, period, noise_in_states(noise, period, later.alignment.cutter.window)
        )
        difference = math.sqrt(np.mean(gap**2) / 2)
        if difference <= allowed:
            return True
        found = (
            f"in rows {border - _COMPARED_ROWS} to {border}, which both hold, they differ by "
            f"{100 * difference / size:.0f}% of the states' variation"
        )
    else:
        after = later.states(border, min(border + _SIZED_ROWS, later.rows.stop))
        gain, step = _gain(later) / _gain(earlier), abs(after.mean() - before.mean()) / size
        if 1 / _PART_GAINS < gain < _PART_GAINS and step < 1:
            return False
        found = f"the second has {gain:.2g} times the gain, and a level {step:.2g} deviations away"
    raise DisagreementError(
        f"{earlier.label} and {later.label} do not join: {found}. The device drifted, a setting "
        "changed, or the second began too late to forget its start."
    )


def unsettled_rows(later: Piece, washout: int) -> range:
    """The first rows of a part, which lack their past if the device began it from rest."""
    settled = later.alignment.rows.start + max(washout, _ROWS_TO_FORGET)
    return range(later.rows.start, min(settled, later.rows.stop))


def check_alike(sequences: Sequence[Piece]) -> None:
    """Only a warning, since a nonlinear device does answer some sequences more than others."""
    gains = np.array([_gain(piece) for piece in sequences])
    ratios = gains / (np.median(gains) or 1.0)
    for piece, ratio in zip(sequences, ratios, strict=True):
        if not 1 / _SEQUENCE_GAINS < ratio < _SEQUENCE_GAINS:
            warn(
                f"{piece.label} answers the drive {ratio:.2g} times as strongly as most. Check "
                "that it was recorded with the same probe, polarity and bias."
            )


def _gain(piece: Piece) -> float:
    """The spread of the response over that of the drive, with the polarity's sign."""
    start, stop = piece.rows.start, min(piece.rows.stop, piece.rows.start + 5 * _SIZED_ROWS)
    drive = piece.capture.pattern.rows(slice(start, stop))
    response = piece.states(start, stop)
    return piece.alignment.polarity * float(response.std() / (drive.std() or 1.0)) or 1e-300

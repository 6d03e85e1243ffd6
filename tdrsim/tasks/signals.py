"""Tasks on random signals: recall, white noise, a radio channel, and sines among squares."""

from typing import Annotated

import numpy as np

from tdrsim.core.parameters import Count, Parameter, check_arguments
from tdrsim.core.rows import DelayedInputs
from tdrsim.core.seeds import random_stream
from tdrsim.io.recording.contents import Task
from tdrsim.tasks.split import check_steps, from_arrays

# The weights of d[n + 2] down to d[n - 7].
_CHANNEL = (0.08, -0.12, 1.0, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01)


def digit_recall(steps: Count, *, lags: Count = 20, seed: int = 0) -> Task:
    """Random digits from 0 to 9. Target k is the digit k steps ago, for k from 1 to ``lags``.

    >>> task = td.tasks.digit_recall(100, lags=3)
    >>> np.array_equal(task.targets[10], task.inputs[[9, 8, 7], 0])
    True
    """
    check_arguments(digit_recall, locals())
    check_steps(steps * (1 + lags // 4))
    digits = random_stream(seed, "task").integers(0, 10, (steps, 1)).astype(np.float64)
    return from_arrays(digits, DelayedInputs(digits, lags + 1)[:][:, 1:], name="Digit recall")


def white_noise(steps: Count, *, seed: int = 0) -> Task:
    """Inputs uniform on [-1, 1], and no targets: the input that capacities are measured with.

    >>> round(float(td.tasks.white_noise(10_000).inputs.var()), 1)  # The variance is 1/3.
    0.3
    """
    check_steps(steps)
    return from_arrays(random_stream(seed, "task").uniform(-1, 1, steps), name="White noise")


def channel_equalisation(
    steps: Count,
    *,
    snr_db: Annotated[float, Parameter(min=-300, max=300)] = 20.0,
    target_delay: Annotated[int, Parameter(min=0, max=7)] = 2,
    seed: int = 0,
) -> Task:
    """Recovering symbols d from {-3, -1, 1, 3} after echoes, distortion and Gaussian noise.

    The state after u[n] is to give ``d[n - target_delay]``. ``snr_db``, in decibels, compares the
    variances of the distorted signal and of the noise.

    >>> np.unique(td.tasks.channel_equalisation(100, snr_db=24).targets)
    array([-3., -1.,  1.,  3.])
    """
    check_arguments(channel_equalisation, locals())
    check_steps(steps)
    random = random_stream(seed, "task")
    symbols = random.choice([-3.0, -1.0, 1.0, 3.0], steps + len(_CHANNEL) - 1)
    echoed = np.convolve(symbols, _CHANNEL, "valid")
    distorted = echoed + 0.036 * echoed**2 - 0.011 * echoed**3
    inputs = distorted + random.normal(0, distorted.std() * 10 ** (-snr_db / 20), steps)
    targets = symbols[7 - target_delay :][:steps]
    name = f"Channel equalisation at {snr_db:g} dB"
    return from_arrays(inputs, targets, name=name, target_kind="symbols")


def sine_square(
    steps: Count, *, period: Annotated[Count, Parameter(min=4)] = 12, seed: int = 0
) -> Task:
    """Telling sine waves from square ones. Each ``period`` steps, one of the two is drawn.

    >>> task = td.tasks.sine_square(120, period=12)
    >>> task.classes, task.targets.shape
    (('sine', 'square'), (120, 2))
    """
    check_arguments(sine_square, locals())
    check_steps(steps + period)
    phase = np.arange(period) / period
    shapes = np.array([np.sin(2 * np.pi * phase), np.where(phase < 0.5, 1.0, -1.0)])
    labels = random_stream(seed, "task").integers(0, 2, -(-steps // period))
    return from_arrays(
        shapes[labels].ravel()[:steps],
        np.eye(2)[labels.repeat(period)[:steps]],
        name="Sine or square",
        target_kind="classes",
        classes=("sine", "square"),
    )

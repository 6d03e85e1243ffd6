"""The Santa Fe laser series. `data/README.md` has its credit."""

import numpy as np

from tdrsim.core.bundled import bundled
from tdrsim.core.parameters import Count
from tdrsim.io.recording.contents import Task
from tdrsim.tasks.split import predict_ahead


def santa_fe(*, horizon: Count = 1) -> Task:
    """Predicting a chaotic far-infrared laser ``horizon`` steps ahead.

    The series has 10,093 measured intensities, from 0 to 255.

    >>> len(td.tasks.santa_fe(horizon=3).inputs)
    10090
    """
    series = np.loadtxt(bundled("data", "santa_fe_laser.txt"))
    return predict_ahead(series, horizon, name="Santa Fe laser")

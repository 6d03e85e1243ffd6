"""The delay equation by the method of steps and SciPy's DOP853. It shares no code with tdrsim."""

import bisect
import itertools

import numpy as np
from scipy.integrate import solve_ivp


class Solution:
    """x' = -x - highpass ∫x + gain f(x(t - delay) + drive), with time in response times."""

    def __init__(self, f, drive, *, slot, delay, gain, highpass=0.0):
        self.slot, self.slots = slot, len(drive)
        end = slot * len(drive)
        edges = slot * np.arange(len(drive) + 1)
        stops = edges
        if delay:
            echoes = (edges[:, np.newaxis] + delay * np.arange(7)).ravel()
            stops = np.concatenate([echoes, np.arange(0, end, delay)])
        stops = np.unique(np.round(stops[stops <= end * (1 + 1e-12)], 11))
        self.starts, self.pieces = [], []
        state = np.zeros(2)
        for start, stop in itertools.pairwise(stops):
            level = drive[int((start + stop) / 2 / slot)]

            def slope(time, values, level=level):
                delayed = self.at(time - delay)[0] if delay else values[0]
                return [-values[0] - highpass * values[1] + gain * f(delayed + level), values[0]]

            piece = solve_ivp(
                slope, (start, stop), state, "DOP853", rtol=3e-14, atol=1e-14, dense_output=True
            )
            state = piece.y[:, -1]
            self.starts.append(start)
            self.pieces.append(piece.sol)

    def at(self, time):
        """x and its integral."""
        if time <= 0 or not self.pieces:
            return np.zeros(2)
        return self.pieces[bisect.bisect_right(self.starts, time) - 1](time)

    def means(self, window):
        start, stop = ((np.arange(self.slots) + edge) * self.slot for edge in window)
        if window[0] == window[1]:
            return np.array([self.at(time)[0] for time in start])
        integrals = [self.at(b)[1] - self.at(a)[1] for a, b in zip(start, stop, strict=True)]
        return np.array(integrals) / (stop - start)

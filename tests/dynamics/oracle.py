"""Delay equations by the method of steps and SciPy's DOP853. It shares no code with tdrsim."""

import bisect
import itertools

import numpy as np
from scipy.integrate import solve_ivp

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


class MethodOfSteps:
    """``y' = slope(y, J, y(t - delay), ...)`` from a constant past. J holds for a slot."""

    def __init__(self, slope, past, drive, *, slot, delays=(), trips=6, precision=1e-12):
        self.slot, self.drive, self.past = slot, np.ravel(drive), np.array(past) * 1.0
        end = slot * len(self.drive)
        echoes = [
            sum(path)
            for count in range(trips + 1)
            for path in itertools.combinations_with_replacement(delays, count)
        ]
        stops = np.add.outer(slot * np.arange(len(self.drive) + 1), echoes).ravel()
        stops = np.append(stops, np.arange(0, end, min(filter(None, delays), default=end)))
        stops = slot * np.unique(np.round(stops[stops <= end * (1 + 1e-12)] / slot, 11))
        self.starts, self.pieces = [], []
        state = self.past
        for start, stop in itertools.pairwise(stops):
            level = self.level((start + stop) / 2)

            def now(time, values, level=level):
                earlier = (self.at(time - delay) if delay else values for delay in delays)
                return slope(values, level, *earlier)

            errors = {"rtol": precision, "atol": precision / 3}
            piece = solve_ivp(now, (start, stop), state, "DOP853", dense_output=True, **errors)
            state = piece.y[:, -1]
            self.starts += list(piece.t[:-1])
            self.pieces += piece.sol.interpolants

    def level(self, time):
        return self.drive[min(int(time / self.slot), len(self.drive) - 1)] if time >= 0 else 0.0

    def at(self, time):
        if time <= 0 or not self.pieces:
            return self.past
        return self.pieces[bisect.bisect_right(self.starts, time) - 1](time)

    def means(self, window, output=lambda y: y[0]):
        """A row for each slot."""
        return self.means_in_time(window, lambda time: output(self.at(time)))

    def means_in_time(self, window, value_at):
        found = []
        for slot in range(len(self.drive)):
            start, stop = ((slot + edge) * self.slot for edge in window)
            if start == stop:
                found.append(value_at(start))
                continue
            cuts = np.unique(np.clip([*self.starts, stop], start, stop))
            times = cuts[:-1, np.newaxis] + np.outer(np.diff(cuts), _NODES + 1) / 2
            weights = np.outer(np.diff(cuts), _WEIGHTS).ravel() / (2 * (stop - start))
            found.append(weights @ np.array([value_at(time) for time in times.ravel()]))
        return np.array(found)


class Solution(MethodOfSteps):
    """x' = -x - highpass ∫x + gain f(x(t - delay) + drive), with time in response times."""

    def __init__(self, f, drive, *, slot, delay, gain, highpass=0.0):
        def slope(y, level, delayed):
            return [-y[0] - highpass * y[1] + gain * f(delayed[0] + level), y[0]]

        super().__init__(slope, [0, 0], drive, slot=slot, delays=[delay], precision=3e-14)


def by_slot(states, nodes):
    """From (steps, outputs × nodes) to (slots, outputs)."""
    steps = len(states)
    return states.reshape(steps, -1, nodes).swapaxes(1, 2).reshape(steps * nodes, -1)


def white(steps, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, steps)

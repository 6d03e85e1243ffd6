"""Sharing out sequences so that each share has every class, and no group is on two sides."""

import numpy as np

from tdrsim.core.checks import Floats, Integers


def spread_evenly(labels: Integers, groups: Integers, random: np.random.Generator) -> Floats:
    """A place on (0, 1) for each sequence, the same within a group.

    The groups are evenly spaced, and so are those of each class, so any range is a fair share.
    """
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    label = labels[first]
    mixed = np.bincount(group, labels != label[group]) > 0
    label = np.where(mixed, -1, label)
    within_class = np.empty(len(first))
    for value in np.unique(label):
        members = np.flatnonzero(label == value)
        within_class[members] = (random.permutation(len(members)) + random.random()) / len(members)
    places: Floats = (within_class.argsort().argsort() + 0.5) / len(first)
    return places[group]

"""Channels that follow each other's settings."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any


class Coupling:
    """It watches ``channels``, whose settings are attributes, from one command to the next."""

    def __init__(self, channels: Mapping[int, Any]) -> None:
        self._channels = channels
        self.remember()

    def remember(self) -> None:
        self._known = {number: dict(vars(each)) for number, each in self._channels.items()}

    def copy(self, leader: int, group: Iterable[int], settings: Collection[str]) -> None:
        values = {name: getattr(self._channels[leader], name) for name in settings}
        for number in group:
            vars(self._channels[number]).update(values)

    def spread(self, group: Collection[int], settings: Collection[str]) -> None:
        """Give the whole group each of ``settings`` that has changed on one of them."""
        for number in group:
            now, known = vars(self._channels[number]), self._known[number]
            self.copy(number, group, [name for name in settings if now[name] != known[name]])

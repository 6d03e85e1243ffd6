"""What every software reservoir offers."""

from typing import Any, Protocol, runtime_checkable

from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats


@runtime_checkable
class Reservoir(Protocol):
    """An immutable map from inputs, (steps,) or (steps, channels), to states (steps, features).

    Any object with these methods can be the ``reservoir`` of `simulate`, `sweep` and `tune`.

    >>> isinstance(td.NVAR(2), td.Reservoir)
    True
    """

    @property
    def features(self) -> int:
        """The number of states in a row."""

    def run(self, inputs: ArrayLike) -> Floats:
        """The states, starting afresh."""

    def advance(self, inputs: ArrayLike, state: Any = None) -> tuple[Floats, Any]:
        """The states, continuing from ``state``, and the state to continue from next."""

    def forgets(self, inputs: ArrayLike) -> bool:
        """Whether, under these inputs, the states stop depending on how the reservoir began."""

"""The state of all variables and objects, which a branch can fork at the cost of only what its arms change."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from leakcheck.domain.values import Slots, Value


class Change(NamedTuple):
    slots: Slots
    key: Hashable
    old: Value | None
    new: Value | None


Changes = dict[tuple[int, Hashable], Change]
"""How a fork differs from the state that it left, by object and slot."""


class State:
    def __init__(self) -> None:
        self._forks: list[dict[tuple[int, Hashable], tuple[Slots, Value | None]]] = []

    def write(self, slots: Slots, key: Hashable, value: Value | None) -> None:
        """None empties the slot."""
        if self._forks:
            self._forks[-1].setdefault((id(slots), key), (slots, slots.get(key)))
        if value is None:
            slots.pop(key, None)
        else:
            slots[key] = value

    def fork(self) -> None:
        self._forks.append({})

    def leave(self) -> Changes:
        """Go back to the state before the latest fork, and return what the fork changed."""
        changes: Changes = {}
        for place, (slots, old) in self._forks.pop().items():
            key = place[1]
            if (new := slots.get(key)) is not old:
                changes[place] = Change(slots, key, old, new)
                if old is None:
                    del slots[key]
                else:
                    slots[key] = old
        return changes

    @contextmanager
    def for_good(self) -> Iterator[None]:
        """Write what holds on every path, as a module's definitions do whichever arm first needs them."""
        forks, self._forks = self._forks, []
        try:
            yield
        finally:
            self._forks = forks

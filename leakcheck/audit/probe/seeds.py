"""Give both versions the same randomness, and each repeat fresh seeds."""

import contextlib
import random
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .patching import Function, patch

SEEDERS = "numpy.random:seed random:seed torch:manual_seed".split()
MAX_STATES = 2_000


class Seeds:
    def __init__(self) -> None:
        self.repeat = 0
        self.caller = ""
        """The execution of a fit that is under way."""
        self.states: dict[tuple[str, int], Any] = {}
        """Where the code seeds NumPy itself, the generator's state before each split and fit."""
        self._turns: Counter[str] = Counter()
        self._seeders: dict[str, Function] = {}
        self._seeded_by_user: set[str] = set()
        for target in SEEDERS:
            patch(target, partial(self._noting, target))
        for module in "_validation", "_search":
            patch(f"sklearn.model_selection.{module}:_fit_and_score", self._before_each_fold)
        # NumPy takes the entropy of every unseeded generator from here.
        entropy = random.Random(0)
        patch("numpy.random.bit_generator:randbits", lambda original: lambda bits: entropy.getrandbits(bits))

    def _noting(self, target: str, original: Function) -> Function:
        self._seeders[target] = sys.modules["torch"].default_generator.manual_seed if "torch" in target else original
        self._seeders[target](0)

        def seed(*args: Any, **kwargs: Any) -> Any:
            if all(value is None for value in (*args, *kwargs.values())):
                return None
            self._seeded_by_user.add(target)
            return original(*args, **kwargs)

        return seed

    def derived(self, *parts: object) -> int:
        return zlib.crc32(repr((self.repeat, *parts)).encode()) >> 1

    def before(self, name: str, *which: object) -> None:
        """A repair may use up random numbers or pass over folds, so each split and fit starts as in the first run."""
        key = repr((name, *which)) if which else name
        self._turns[key] += 1
        turn, own = (key, self._turns[key]), set() if self.repeat else self._seeded_by_user
        self.caller = self.caller if name == self.caller else repr(turn)
        for target in self._seeders.keys() - own:
            self._seeders[target](self.derived(*turn))
        if SEEDERS[0] in own and (turn in self.states or len(self.states) < MAX_STATES):
            np.random.set_state(self.states.setdefault(turn, np.random.get_state()))

    def _before_each_fold(self, original: Function) -> Function:
        def fit_and_score(*args: Any, **kwargs: Any) -> Any:
            test = kwargs.get("test", args[5] if len(args) > 5 else ())
            self.before(self.caller, len(test), *test[:3], kwargs.get("candidate_progress"))
            return original(*args, **kwargs)

        return fit_and_score

    def fresh(self, name: str, given: Any) -> int:
        """Splits that the code seeds alike stay alike."""
        return (
            self.derived(int(given)) if isinstance(given, int | np.integer) else self.derived(name, self._turns[name])
        )


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """The probe's own work must not use up the code's random numbers."""
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])

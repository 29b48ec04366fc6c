"""Give both versions the same randomness, and each repeat a fresh split."""

import contextlib
import copy
import random
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from .calls import Call, is_classifier, is_search
from .patching import Function, patch
from .tables import is_pandas

SEED = 0
SEEDERS = "numpy.random:seed random:seed torch:manual_seed".split()
_seeded_by_user: set[str] = set()
_originals: dict[str, Function] = {}


def start() -> None:
    for target in SEEDERS:
        patch(target, lambda original, target=target: _noting(target, original))  # type: ignore[misc]
    # NumPy takes the entropy of every unseeded generator from here.
    entropy = random.Random(SEED)
    patch("numpy.random.bit_generator:randbits", lambda original: lambda bits: entropy.getrandbits(bits))
    # Worker processes would have seeds of their own. The audit's runs use the cores instead.
    patch("joblib:Parallel.__init__", _in_one_process)
    _reseed(SEED)


def _noting(target: str, original: Function) -> Function:
    _originals[target] = original
    original(SEED)

    def seed(*args: Any, **kwargs: Any) -> Any:
        if all(value is None for value in (*args, *kwargs.values())):
            return None
        _seeded_by_user.add(target)
        return original(*args, **kwargs)

    return seed


def _in_one_process(original: Function) -> Function:
    return lambda self, n_jobs=None, *args, **kwargs: original(self, 1, *args, **kwargs)


def _reseed(seed: int) -> None:
    for target in _originals.keys() - _seeded_by_user:
        _originals[target](seed)


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """The probe's own work must not use up the code's random numbers."""
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


class Seeds:
    def __init__(self, repeat: int) -> None:
        self.repeat = repeat
        self.redrawable: set[str] = set()
        self._calls: Counter[str] = Counter()

    def _derived(self, *parts: object) -> int:
        return zlib.crc32(repr((self.repeat, *parts)).encode()) >> 1

    def before(self, site: str) -> None:
        """A repair moves steps that draw random numbers, so each unseeded split and fit starts afresh."""
        self._calls[site] += 1
        _reseed(self._derived(site, self._calls[site]))

    def _fresh(self, site: str, given: Any) -> int:
        """Splits that the code seeds alike stay alike."""
        is_number = isinstance(given, int | np.integer)
        return self._derived(int(given)) if is_number else self._derived(site, self._calls[site])

    def redraw(self, site: str, call: Call) -> Any:
        """In a repeat, change the call so that it divides the rows anew. Gives its splitter, if it has one."""
        if call.name == "split":
            splitter = self._splitter(site, call.receiver)
            call.function = splitter.split
        elif call.is_cross_validation:
            splitter = call.kwargs["cv"] = self._splitter(site, _checked(call.kwargs.get("cv"), call))
        elif is_search(call.receiver):
            splitter = self._splitter(site, _checked(call.receiver.cv, call))
            if self.repeat or isinstance(call.receiver.cv, Iterator):
                call.receiver.cv = splitter
        else:
            self._redraw_once(site, call)
            return None
        return splitter

    def _redraw_once(self, site: str, call: Call) -> None:
        is_random = call.name == "train_test_split" and call.kwargs.get("shuffle", True)
        if is_random or (call.name == "sample" and is_pandas(call.receiver)):
            self.redrawable.add(site)
            if self.repeat:
                call.kwargs["random_state"] = self._fresh(site, call.kwargs.get("random_state"))
        elif call.name == "random_split":
            self.redrawable.add(site)
            if self.repeat:
                call.args = call.args[:2]
                call.kwargs["generator"] = sys.modules["torch"].Generator().manual_seed(self._fresh(site, None))

    def _splitter(self, site: str, splitter: Any) -> Any:
        if not hasattr(splitter, "random_state") or "Time" in type(splitter).__name__:
            return splitter
        self.redrawable.add(site)
        if not self.repeat or getattr(splitter, "_redrawn", False):
            return splitter
        fresh = copy.copy(splitter)
        is_shuffled = getattr(splitter, "shuffle", True)
        fresh.random_state = self._fresh(site, splitter.random_state if is_shuffled else SEED)
        fresh.shuffle = fresh._redrawn = True
        return fresh


def _checked(cv: Any, call: Call) -> Any:
    from sklearn.model_selection import check_cv

    return check_cv(cv, call.tables[1], classifier=is_classifier(call.model))

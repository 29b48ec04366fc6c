"""What each library's classes and functions do. The knowledge is in the TOML files beside this one.

A file lists its `packages`, and then names under each kind. A name matches at any depth of those packages, so
`StandardScaler` needs no module path; `stats.boxcox` also asks for the module just above it.
"""

import os
import tomllib
from collections.abc import Iterable
from enum import StrEnum, auto
from functools import cache


class Kind(StrEnum):
    # Estimators
    STEP = auto()
    """Learns from the rows, and treats each column by itself."""
    MIXING_STEP = auto()
    """Learns from the rows, and makes new columns."""
    SUPERVISED_STEP = auto()
    CLUSTERER = auto()
    STATELESS = auto()
    """Learns nothing, or only the list of categories."""
    OVERSAMPLER = auto()
    UNDERSAMPLER = auto()
    MODEL = auto()
    DUMMY = auto()
    NETWORK = auto()
    """Keeps its weights from one fit to the next."""
    DATA_MODEL = auto()
    """Takes the target and features when it is built, as in statsmodels."""
    PIPELINE = auto()
    COLUMNS = auto()
    UNION = auto()
    SEARCH = auto()
    # Ways to hold rows out
    SPLIT = auto()
    LENGTH_SPLIT = auto()
    FOLDS = auto()
    SHUFFLED_FOLDS = auto()
    GROUP_FOLDS = auto()
    TIME_FOLDS = auto()
    CROSS_VALIDATE = auto()
    BOOSTER_CV = auto()
    # Functions
    STEP_FUNCTION = auto()
    SUPERVISED_FUNCTION = auto()
    RESAMPLE = auto()
    SHUFFLE = auto()
    METRIC = auto()
    LOSS = auto()
    CURVE = auto()
    """Returns scores together with their thresholds."""
    TABLE_METRIC = auto()
    """Scores predictions, but not as one number."""
    MODEL_METRIC = auto()
    """Takes a model, features and target."""
    LOSS_FACTORY = auto()
    BOOSTER_TRAIN = auto()
    TUNER = auto()
    STOPPER = auto()
    CHECKPOINT = auto()
    CLONE = auto()
    DATASET = auto()
    LOADER = auto()
    READ = auto()
    READ_SERIES = auto()
    """Returns a table in time order."""
    SAVE = auto()
    LOAD = auto()
    DISPLAY = auto()


USER_KINDS = {
    "transformers": Kind.MIXING_STEP,
    "supervised-transformers": Kind.SUPERVISED_STEP,
    "stateless-transformers": Kind.STATELESS,
    "samplers": Kind.OVERSAMPLER,
    "splitters": Kind.SPLIT,
}
"""The keys under which `[tool.leakcheck]` extends the catalog."""

UserEntries = tuple[tuple[str, str], ...]
"""Pairs of a key of `USER_KINDS` and a dotted name."""


class Catalog:
    def __init__(self, entries: Iterable[tuple[str, str]] = ()) -> None:
        self.libraries: dict[str, dict[str, Kind]] = {}
        self.user = {name: USER_KINDS[key] for key, name in entries}
        self._unqualified: dict[str, Kind] = {}
        folder = os.path.dirname(__file__)
        # scikit-learn is read last, so that its meaning wins for a name whose import is missing.
        for file_name in sorted(os.listdir(folder), key=lambda name: (name == "sklearn.toml", name)):
            if file_name.endswith(".toml"):
                with open(os.path.join(folder, file_name), "rb") as file:
                    self._add(tomllib.load(file))

    def _add(self, library: dict[str, str]) -> None:
        packages = library.pop("packages").split()
        names = {name: Kind(kind) for kind, listed in library.items() for name in listed.split()}
        for package in packages:
            self.libraries[package] = names
        # A short lower-case word such as `train` or `scale` is too common to mean a library's function by itself.
        self._unqualified |= {name: kind for name, kind in names.items() if not name.islower() or "_" in name}

    def kind(self, qualified: str) -> Kind | None:
        """What a dotted name does. A name with no dot is one whose import the code doesn't show."""
        if self.user and (own := self.user_kind(qualified)):
            return own
        parts = qualified.split(".")
        if len(parts) == 1:
            return self._unqualified.get(qualified)
        names = self.libraries.get(parts[0])
        if names is None:
            return None
        return names.get(".".join(parts[-2:])) or names.get(parts[-1]) or names.get("*")

    def user_kind(self, qualified: str) -> Kind | None:
        dotted = "." + qualified
        return next((kind for name, kind in self.user.items() if dotted.endswith("." + name)), None)


@cache
def load(entries: UserEntries = ()) -> Catalog:
    return Catalog(entries)

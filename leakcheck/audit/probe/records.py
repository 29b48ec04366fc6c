"""What the probe's processes tell each other."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .messages import Failure, Place, Plan, Repair

Ids = Any
"""An array of row ids."""
Turn = tuple[str, str, int]
"""An expression, a digest of the rows that it scores or predicts, and how often it had met those rows before."""


class Impossible(Exception):
    """A repair can't be carried out. The text completes "not measured:"."""


@dataclass
class Fit:
    """What a model was last trained on. A network's batches add up."""

    pieces: list[Ids]
    features: Any = None
    target: Any = None


class Part(NamedTuple):
    """A score or prediction that needs a run of its own, in which nothing learns from the held rows."""

    turn: Turn
    held: str
    trained: str
    """Digests, for `Outcome.ids`."""


@dataclass
class Reading:
    """One number from one execution of a scoring expression, or from one of its folds."""

    entry: int
    place: Place
    source: tuple[str, tuple[Place, ...]]
    """The expression, and the calls that led to it."""
    execution: int
    statement: int
    metric: str
    model: str
    values: Any
    """An array: one for each candidate of a search, and otherwise just one."""
    steering: float | None
    """Where an inner split chooses, the number that the code was given."""
    direction: int
    rows: int
    part: Part
    pooled: list[Part]
    """The predictions, where each fold's model made some of them."""
    truth: str
    units: Any
    """Some of the labels, if they are numbers."""
    features: str
    can_redraw: bool
    failures: list[Failure]
    shares: dict[Any, float]
    problems: dict[int, str] = field(default_factory=dict)
    """By finding, why its repair can't be trusted."""
    deviations: Any = None
    """How far resampling the rows moves it."""
    reweighted: float | None = None

    @property
    def is_loss(self) -> bool:
        return self.direction < 0 or self.metric.startswith("neg_")


@dataclass
class Job:
    plan: Plan
    repeat: int = 0
    """0 keeps the user's own seeds."""
    repairs: list[Repair] = field(default_factory=list)
    is_first: bool = False
    is_lean: bool = False
    """Drawing and printing are left out."""
    failing: set[int] = field(default_factory=set)
    """The statements that fail as written. They run in full, so that their cells end at the same place."""
    until: int | None = None
    """The last top-level statement that is needed."""
    numbers: frozenset[str] = frozenset()
    """The expressions that complete a score by hand."""
    half: int = 0
    """Which half of the test rows chooses, where no inner split can be made."""
    may_bootstrap: bool = False
    shares: dict[int, dict[Any, float]] = field(default_factory=dict)
    """By entry, the class balance to reweight to."""
    modules: list[str] = field(default_factory=list)
    wanted: set[Turn] = field(default_factory=set)
    scored: dict[str, Ids] = field(default_factory=dict)
    held: Ids = None
    trained: Ids = None
    links: dict[int, Any] = field(default_factory=dict)
    splits: dict[tuple[str, int], list[Ids]] = field(default_factory=dict)
    states: dict[tuple[str, int], Any] = field(default_factory=dict)
    finalists: dict[str, Any] = field(default_factory=dict)
    predictions: dict[Turn, Any] = field(default_factory=dict)


@dataclass
class Outcome:
    problem: str = ""
    readings: list[Reading] = field(default_factory=list)
    ids: dict[str, Ids] = field(default_factory=dict)
    links: dict[int, Any] = field(default_factory=dict)
    splits: dict[tuple[str, int], list[str]] = field(default_factory=dict)
    """The held-out rows of each execution of a split."""
    finalists: dict[str, Any] = field(default_factory=dict)
    """By expression, the last round of a halving search."""
    predictions: dict[Turn, tuple[Any, dict[int, str]]] = field(default_factory=dict)
    """Those that were wanted, each with its problems."""
    states: dict[tuple[str, int], Any] = field(default_factory=dict)
    numbers: frozenset[str] = frozenset()
    luck: list[tuple[int, Reading, float, float]] = field(default_factory=list)
    """A finding, the best model's reading, its score without luck, and that one's error."""
    data_checks: list[tuple[str, Place, str]] = field(default_factory=list)
    suspected: list[tuple[Repair, Place, str]] = field(default_factory=list)
    unchecked: list[tuple[Place | None, str]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """The probe's own errors."""
    failures: list[Failure] = field(default_factory=list)
    failing: set[int] = field(default_factory=set)
    commands: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    scored: int = 0
    """How many held-out scores were seen."""
    peak_bytes: int = 0
    has_snapshot: bool = False

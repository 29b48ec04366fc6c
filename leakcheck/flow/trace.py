"""What the interpreter finds out. Rules read these events, and never syntax.

A *mark* is an event that a value carries along: column marks say what shaped a column's values, and the marks in a
table's history say what happened to its rows.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from leakcheck.flow.rows import Overlap, Role, Rows, Side, overlap, related, within

if TYPE_CHECKING:
    import libcst as cst

    from leakcheck.flow.data import Data
    from leakcheck.flow.sizes import Size
    from leakcheck.flow.values import Call, Estimator, Value
    from leakcheck.workspace.syntax import Span, Unit

Marks = frozenset[Hashable]
NO_MARKS: Marks = frozenset()
Mark = TypeVar("Mark")


def of_type(marks: Iterable[Hashable], kind: type[Mark]) -> list[Mark]:
    """The marks of one type. Events come in the order in which they happened."""
    found = [mark for mark in marks if type(mark) is kind]
    if len(found) > 1 and issubclass(kind, Event):
        found.sort(key=lambda event: event.when.order)  # type: ignore[attr-defined]
    return found


class Site(NamedTuple):
    unit: Unit
    top: cst.CSTNode
    """The top-level statement of the cell that holds the node."""
    statement: cst.CSTNode
    node: cst.CSTNode

    @property
    def span(self) -> Span:
        return self.unit.span(self.top, self.node)

    def at(self, node: cst.CSTNode) -> Site:
        return self._replace(node=node)


class Loop:
    """A loop that is interpreted once for all its passes. As a mark: the value changes from pass to pass."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.over_folds = False
        self.bounds: tuple[Size, Size] | None = None
        self.step: Size | None = None


class Moment(NamedTuple):
    order: int
    arms: tuple[tuple[int, int], ...]
    """The enclosing branches, each with the arm taken."""
    loops: tuple[Loop, ...]

    def can_precede(self, later: Moment) -> bool:
        """False where the two lie in different arms of one branch."""
        taken = dict(later.arms)
        return all(taken.get(branch, arm) == arm for branch, arm in self.arms)


class Event:
    def __init__(self, site: Site, when: Moment) -> None:
        self.site = site
        self.when = when


class Column(NamedTuple):
    """The value comes from this column of the same row."""

    name: str
    written: Site | None = None


class Flag(Enum):
    DATE = auto()
    DTYPE = auto()
    REPEATED = auto()
    NOISE = auto()
    """Random numbers went into it."""


class Learned(Event):
    """A step was fitted, or a statistic taken."""

    is_statistic = False
    supervised = False
    per_group = False
    about: frozenset[str] = frozenset()
    """The columns that a statistic reads."""
    needs_target = False
    """A correlation counts only if it is with the target."""
    step: Estimator | None = None
    target: Data | None = None

    def __init__(self, call: Call, when: Moment, label: str, data: Data) -> None:
        super().__init__(call.site, when)
        self.call = call
        self.label = label
        self.data = data.snapshot()

    @property
    def recipe(self) -> Hashable:
        return self.step.settings if self.step else self.label


class Through(NamedTuple):
    """The value went through a step that learns nothing."""

    recipe: Hashable


class Shifted(Event):
    """The value comes from other rows: earlier ones, or later ones."""

    is_fill = False
    about: frozenset[str] = frozenset()

    def __init__(self, site: Site, when: Moment, label: str, *, ahead: bool, in_time: bool) -> None:
        super().__init__(site, when)
        self.label = label
        self.ahead = ahead
        self.in_time = in_time
        """Whether the operation alone shows that the rows are a time series."""


class Resampled(Event):
    call: Call | None = None
    sampler: Estimator | None = None
    by_column: str | None = None
    """Where rows are drawn from one class by hand, the column that defines it."""

    def __init__(self, site: Site, when: Moment, label: str, data: Data, *, copies: bool) -> None:
        super().__init__(site, when)
        self.label = label
        self.data = data.snapshot()
        self.copies = copies


class Divided(Event):
    """Rows were set apart: by a splitting function, a splitter, a slice or a mask."""

    call: Call | None = None
    at_random = False
    ignores_groups = False
    """Groups were handed to a splitter that doesn't use them."""
    by_group = False
    """Not row by row: by group, by time, or in a way that we can't see."""
    keeps_groups = False
    varies: frozenset[Loop] = frozenset()
    """The loops on whose passes it divides the rows differently."""

    def __init__(self, site: Site, when: Moment, data: Data) -> None:
        super().__init__(site, when)
        self.data = data.snapshot()
        self.parts: list[Rows] = []


class Ordered(Event):
    """The code shows that the rows are in time order."""


class Shuffled(Event):
    pass


class Grouped(Event):
    """The code shows that several rows belong to one entity."""

    def __init__(self, site: Site, when: Moment, entity: str) -> None:
        super().__init__(site, when)
        self.entity = entity


class Filtered(NamedTuple):
    """Which rows remain depends on values with these marks."""

    marks: Marks


class Training(Event):
    call: Call | None = None
    watched: tuple[Rows, ...] = ()
    """Rows that drive early stopping, a checkpoint or a schedule."""
    is_warm = False
    """Whether the model keeps its weights between fits."""
    earlier: Training | None = None
    """The fit whose weights this one starts from."""

    def __init__(self, site: Site, when: Moment, model: Estimator, features: Data, target: Data | None) -> None:
        super().__init__(site, when)
        self.model = model
        self.settings = model.settings
        self.features = features.snapshot()
        self.target = target.snapshot() if target else None

    @property
    def rows(self) -> Rows:
        return self.features.rows


class Tuned(NamedTuple):
    """The value is, or was built from, a search's winning parameters."""

    search: Training


class Prediction(Event):
    def __init__(self, call: Call, when: Moment, model: Estimator, features: Data | None) -> None:
        super().__init__(call.site, when)
        self.call = call
        self.model = model
        self.training = model.training
        self.features = features.snapshot() if features else None


class How(Enum):
    """How a score is computed."""

    METRIC = auto()
    METHOD = auto()
    BY_HAND = auto()
    TABLE = auto()
    CURVE = auto()
    CROSS_VALIDATION = auto()
    FOLD_TABLE = auto()
    """Cross-validation that returns more than scores."""
    SEARCH = auto()
    LOGGED = auto()
    """A fit is given a second set of rows, and reports its score on them."""
    TAIL = auto()
    """Keras's `validation_split`."""
    EXPORT = auto()
    """A held-out part leaves the program, for other code to score."""


class Score(Event):
    training: Training | None = None
    prediction: Prediction | None = None
    target: Data | None = None
    call: Call | None = None
    lower_is_better = False
    blended = False
    """One of several models whose predictions were combined into the scored ones."""
    varies: frozenset[Loop] = frozenset()
    """Loops that change the predictions after the model made them, as a threshold does."""
    reduced_at: Site | None = None
    """For a score by hand, the call that turns the rows' errors into one number."""

    def __init__(self, site: Site, when: Moment, how: How, metric: str, data: Data) -> None:
        super().__init__(site, when)
        self.how = how
        self.metric = metric
        self.data = data.snapshot()

    @property
    def rows(self) -> Rows:
        return self.data.rows

    @cached_property
    def held_out(self) -> Rows | None:
        """The part that was set aside to be scored, or None for a training score."""
        part, trained = self.rows.part, self.training.rows if self.training else None
        if part and part.role is not Role.TRAIN:
            return part if part.divided or trained is None or not within(trained, part) else None
        if trained is not None and related(trained, self.rows) and overlap(trained, self.rows) is not Overlap.YES:
            return self.rows if part is None or part is trained.part or part is self.rows.root else None
        return None

    @property
    def is_cross_validation(self) -> bool:
        """Whether one call divides the rows, fits and scores."""
        return self.how in (How.CROSS_VALIDATION, How.FOLD_TABLE, How.SEARCH, How.TAIL)

    @property
    def is_explicit(self) -> bool:
        return self.how not in (How.EXPORT, How.LOGGED)

    @property
    def on_folds(self) -> bool:
        return isinstance(self.held_out, Side) and self.held_out.split.folds

    @property
    def on_test_set(self) -> bool:
        held = self.held_out
        return held is not None and self.is_explicit and held.role is not Role.VALIDATION and not self.on_folds

    @cached_property
    def division(self) -> Divided | None:
        """Where the scored rows were set apart."""
        divisions = of_type(self.data.history, Divided)
        return next((d for d in reversed(divisions) if self.held_out in d.parts), divisions[-1] if divisions else None)


class Choice(Event):
    """Scores pick a winner."""

    is_schedule = False
    """The scores steer one model's training, as a learning-rate schedule does."""

    def __init__(self, site: Site, when: Moment, scores: list[Score]) -> None:
        super().__init__(site, when)
        self.scores = scores


class Use(NamedTuple):
    """An expression was evaluated. Recorded only for repairs."""

    site: Site
    order: int
    value: Value


class Trace:
    def __init__(self) -> None:
        self.scores: list[Score] = []
        self.choices: list[Choice] = []
        self.trainings: list[Training] = []
        self.predictions: list[Prediction] = []
        self.uses: list[Use] = []
        self.cut_short: str | None = None
        """Why some of the code was not followed."""

    @property
    def held_out_scores(self) -> list[Score]:
        """Keras's `validation_split` is left out: it counts for resampling only."""
        return [score for score in self.scores if score.held_out is not None and score.how is not How.TAIL]

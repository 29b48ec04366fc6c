"""The operations that matter to a leak. Rules, stories and remedies read these, and never the source's text."""

from collections.abc import Collection, Hashable
from dataclasses import field
from enum import Enum, auto
from functools import cached_property
from typing import ClassVar

from leakcheck.domain.frozen import frozen_by_keywords
from leakcheck.domain.lineage import (
    NOTHING,
    Loop,
    Node,
    Operation,
    Trait,
    ancestors,
)
from leakcheck.domain.models import Model
from leakcheck.domain.rows import Masked, Overlap, Role, Rows, Side, Window, overlap, related, within
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Call, Value

FAR = 1000
"""An offset in rows whose size the code doesn't show."""


@frozen_by_keywords
class Learning(Operation):
    """A step was fitted, or a statistic taken."""

    learns: ClassVar[bool] = True
    label: str
    data: Table
    call: Call
    step: Model | None = None
    target: Table | None = None
    is_statistic: bool = False
    reads_labels: bool = False
    about: Node = NOTHING
    """The columns that a statistic singles out, by reading them or by picking rows with them."""
    needs_target: bool = False
    """A correlation counts only if it is with the target."""
    per_group: bool = False
    per_moment: bool = False
    """Each group is the rows of one date, which a cut in time keeps together."""
    may_be_of_one_row: bool = False
    """Its data changes from pass to pass of a loop, and was not yet known as any part."""
    is_guess: bool = False

    def passed_on(self, inherited: frozenset[Node]) -> frozenset[Node]:
        return frozenset([signal for signal in inherited if type(signal) is Loop])


@frozen_by_keywords
class Stateless(Operation):
    """The value went through a step that learns nothing."""

    recipe: Hashable


@frozen_by_keywords
class Shift(Operation):
    """The value comes from the rows between two offsets from its own."""

    label: str
    low: int
    high: int
    in_time: bool = False
    """Whether the operation alone shows that the rows are a time series."""
    is_fill: bool = False
    is_look_up: bool = False
    """It is by position, so which row is the present one is a matter of view."""
    recordings: frozenset[Loop] = frozenset()
    """Where it cuts windows from one of several recordings, the loops that go through those."""

    @property
    def forecasts(self) -> bool:
        """Whether a target that went through it is a later value. A filter of the whole series only smooths it."""
        return self.high > 0 and self.low > -FAR


@frozen_by_keywords
class Blanking(Operation):
    """A column was emptied in the rows that another column picks, so no statistic of it sees those."""

    rows: Rows


@frozen_by_keywords
class Bundling(Operation):
    """All the pieces of a recording became one row, or were laid out as rows again."""

    is_undone: bool = False
    of_entities: bool = False
    """Each row is now all that one patient or the like has."""


@frozen_by_keywords
class Thinning(Operation):
    """One row of each group was kept."""


@frozen_by_keywords
class Repetition(Operation):
    """Each value of a column now stands in several rows."""

    is_spread: bool = False
    """Its rows lie far apart, as after `tile`."""


@frozen_by_keywords
class Resampling(Operation):
    label: str
    data: Table
    copies: bool
    call: Call | None = None
    sampler: Model | None = None
    by_class: Node | None = None
    """Where rows are drawn from one class by hand, the column that defines it."""
    is_guess: bool = False


@frozen_by_keywords
class Division(Operation):
    """Rows were set apart: by a splitting function, a splitter, a slice or a mask."""

    data: Table
    parts: tuple[Rows, ...]
    call: Call | None = None
    at_random: bool = False
    by_row: bool = True
    """False by group, by time, or in a way that we can't see."""
    keeps_groups: bool = False
    ignores_groups: bool = False
    """Groups were handed to a splitter that doesn't use them."""
    is_unseeded: bool = False
    """Each run of the program divides the rows differently."""
    is_sample: bool = False
    """Only one part is drawn."""
    is_labelled: bool = False
    """Labels were divided along with the features."""
    varies: frozenset[Loop] = frozenset()
    """The loops on whose passes it divides the rows differently."""
    by: Node = NOTHING
    """For a mask, the values that it tests."""

    @property
    def whole(self) -> Rows:
        """The rows that were divided. Where only positions were, it is the table that those then picked from."""
        return self.parts[0].parent or self.data.rows


@frozen_by_keywords
class Miscount(Operation):
    """Positions that count within a part picked rows of the whole table."""

    part: Table
    whole: Table


@frozen_by_keywords
class Merging(Operation):
    """Another table was joined on, which may have repeated the rows."""


@frozen_by_keywords
class Shuffle(Operation):
    makes_positions: bool = False
    """It draws a permutation, so the rows are divided at random where that is cut."""


@frozen_by_keywords
class Evidence(Operation):
    """The code shows that rows are in time order or, with an entity, that several of them belong to one."""

    rows: Rows
    entity: str | None = None
    is_only_dated: bool = False
    """A column holds dates, and nothing sorts or indexes the rows by it."""
    after: Merging | None = None
    """It holds only for tables that went through this."""


@frozen_by_keywords
class Training(Operation):
    model: Model
    features: Table
    target: Table | None
    settings: Hashable = None
    call: Call | None = None
    watched: tuple[Table, ...] = ()
    """What drives early stopping, a checkpoint or a schedule."""
    is_warm: bool = False
    """Whether the model keeps its weights between fits."""
    earlier: tuple[Training, ...] = ()
    """The fits whose results this one starts from."""
    restarts_in: tuple[Loop, ...] = ()
    """The loops on each pass of which the model starts from fresh weights."""

    @property
    def rows(self) -> Rows:
        return self.features.rows


@frozen_by_keywords
class Tuning(Operation):
    """The value is, or was built from, a search's winning parameters."""

    is_signal: ClassVar[bool] = True
    search: Training
    data: Table
    """All that the search saw."""


@frozen_by_keywords
class Prediction(Operation):
    model: Model
    features: Table
    training: Training | None
    call: Call
    others: Table | None = None
    """More of the same rows that the model was given, which may be their labels."""
    has_gradients: bool = True
    reloaded_in: frozenset[Loop] = frozenset()
    """The loops that go through the model's checkpoints."""
    keeps_earlier: bool = False
    """The predictions that it was given still count, as in a chain of networks."""

    def passed_on(self, inherited: frozenset[Node]) -> frozenset[Node]:
        kept = (Prediction, Loop, Comparison) if self.keeps_earlier else (Loop,)
        return frozenset([self, *(signal for signal in inherited if isinstance(signal, kept))])


@frozen_by_keywords
class Comparison(Operation):
    """Predictions met the labels of their rows. A reduction of the result is a score."""

    is_signal: ClassVar[bool] = True
    predicted: Table
    truth: Table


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
    UNSEEN = auto()
    """Code that we can't see is given predictions and their labels, or a model and held-out rows."""
    PREDICTED = auto()
    """A labelled part is predicted, and not scored."""
    EXPORT = auto()
    """A held-out part leaves the program, for other code to score."""


@frozen_by_keywords
class Score(Operation):
    how: How
    metric: str
    data: Table
    target: Table | None = None
    model: Model | None = None
    prediction: Prediction | None = None
    fits: list[Training] = field(default_factory=list)
    """The model's training. A loop may train after it scores, so this can be filled in at the loop's end."""
    call: Call | None = None
    higher_is_better: bool | None = None
    is_blend: bool = False
    """One of several models whose predictions were combined into the scored ones."""
    varies: frozenset[Loop] = frozenset()
    """Loops that change the predictions after the model made them, as a threshold does."""

    def passed_on(self, inherited: frozenset[Node]) -> frozenset[Node]:
        return frozenset([self, *(signal for signal in inherited if isinstance(signal, Loop | Trait))])

    @property
    def rows(self) -> Rows:
        return self.data.rows

    @property
    def training(self) -> Training | None:
        return self.fits[0] if self.fits else None

    @property
    def held_out(self) -> Rows | None:
        """The part that was set aside to be scored, or None for a training score."""
        part, trained = self.rows.part, self.training.rows if self.training else None
        if part and part.role is not Role.TRAIN:
            is_only_a_name = part.parent is None or (part.parent.role is part.role and not part.is_divided)
            return None if is_only_a_name and trained is not None and within(trained, part) else part
        if isinstance(self.rows, Masked) and self.how is How.BY_HAND:
            return None  # as where treated rows are matched with controls, or a loss has a term for each class
        if trained is not None and related(trained, self.rows) and overlap(trained, self.rows) is not Overlap.YES:
            return self.rows if part is None or part is trained.part or part is self.rows.root else None
        if trained is not None and part is None and trained.purpose is Role.TRAIN and not related(trained, self.rows):
            return self.rows
        return None

    @property
    def rests_on_a_guess(self) -> bool:
        """Whether only a name, or code that we can't see, says that this scores held-out rows."""
        held, trained = self.held_out, self.training.rows if self.training else None
        if held is None or trained is None or self.model is None or self.how in (How.UNSEEN, How.EXPORT):
            return True
        is_cut = isinstance(held, Window | Masked) and related(held, trained) and not within(held, trained)
        return not (held.is_divided or is_cut)

    @property
    def is_cross_validation(self) -> bool:
        """Whether one call divides the rows, fits and scores."""
        return self.how in (How.CROSS_VALIDATION, How.FOLD_TABLE, How.SEARCH, How.TAIL)

    @property
    def is_explicit(self) -> bool:
        return self.how not in (How.EXPORT, How.LOGGED, How.PREDICTED)

    @property
    def on_folds(self) -> bool:
        held = self.held_out
        return (isinstance(held, Side) and held.partition.folds) or any(
            loop.over_folds and self.division and loop in self.division.varies for loop in self.when.loops
        )

    def learned_behind(self, table: Table) -> Collection[Learning]:
        """The fits and statistics that shaped a table in the runs that reach this score. Several rules ask."""
        if table not in self._learned:
            found = ancestors(table.node, Learning, self.when.condition) if table.node.is_learned else ()
            self._learned[table] = dict.fromkeys(found)
        return self._learned[table]

    @cached_property
    def _learned(self) -> dict[Table, Collection[Learning]]:
        return {}

    @cached_property
    def division(self) -> Division | None:
        """Where the scored rows were set apart."""
        divisions = ancestors(self.data.history, Division, self.when.condition)
        held = self.held_out
        return next((d for d in reversed(divisions) if held in d.parts), divisions[-1] if divisions else None)


@frozen_by_keywords
class Ranking(Operation):
    """The value is the best of some scores, a comparison of them, or in their order. Using it may pick a winner."""

    is_signal: ClassVar[bool] = True
    scores: tuple[Score, ...]
    is_best: bool = False
    rival: Value | None = None
    """For a comparison, what the score has to beat."""


@frozen_by_keywords
class Choice(Operation):
    """Scores pick a winner."""

    scores: tuple[Score, ...]
    steers_training: bool = False
    """As a learning-rate schedule does."""
    is_contest: bool = False
    """One score is tested against another."""
    is_tuner: bool = False
    is_only_reported: bool = False
    """The best score is taken, and not the candidate that has it."""


def is_judged(node: Node) -> bool:
    """Whether predictions have met their labels on the way to it."""
    return any(type(each) is Score or type(each) is Comparison for each in node.signals)


def latest_learnings(node: Node) -> list[Learning]:
    """Those that a value is made from directly, and not the earlier ones that shaped their data."""
    return ancestors(node, Learning, stop=Learning) if node.is_learned else []

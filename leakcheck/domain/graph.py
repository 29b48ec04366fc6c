"""All that is known of one program once it has been interpreted."""

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from leakcheck.domain.lineage import Moment
from leakcheck.domain.operations import Choice, Division, Evidence, How, Prediction, Score, Training
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Binding, Call, Scope, Symbol, Value
from leakcheck.workspace.syntax import Site


class Doubt(NamedTuple):
    """The code plainly trains, splits or scores here, and the thread was lost."""

    site: Site
    when: Moment
    reason: str


class Wrapping(NamedTuple):
    """A named part was made into a data set."""

    kind: str
    data: Table
    site: Site
    when: Moment


class Use(NamedTuple):
    """An expression was evaluated."""

    site: Site
    when: Moment
    value: Value
    scope: Scope


class Step(NamedTuple):
    """A library made a value from others, or changed one in place."""

    name: str
    receiver: Value | None
    call: Call
    when: Moment
    result: Value


class Store(NamedTuple):
    """A variable or an attribute was given a value."""

    site: Site
    when: Moment
    owner: Value
    name: str
    value: Value


class Graph:
    def __init__(self, *, is_whole_program: bool = True) -> None:
        self.is_whole_program = is_whole_program
        """False for a function that nothing calls, whose caller may have done anything before."""
        self.scores: list[Score] = []
        self.unlabelled: list[Score] = []
        """Test sets that a program only prepares, and of which it doesn't show whether they have labels."""
        self.choices: list[Choice] = []
        self.trainings: list[Training] = []
        self.predictions: list[Prediction] = []
        self.divisions: list[Division] = []
        self.evidence: list[Evidence] = []
        self.pooled: list[Evidence] = []
        """The rows of several files were stacked, and nothing says what a file stands for."""
        self.claims: list[tuple[Score, Binding]] = []
        """Scores that are kept under the name of a held-out part that the code has."""
        self.numeric: set[Hashable] = set()
        """The columns that it does arithmetic on."""
        self.wrapped: list[Wrapping] = []
        self.doubts: list[Doubt] = []
        self.may_train_unseen = False
        """Whether it calls unknown code that is named as a training."""
        self.saved: set[str] = set()
        """The absolute paths of the files that it writes."""
        self.loaded: set[str] = set()
        """Those that it reads without having written them."""
        self.entered: set[tuple[str, str]] = set()
        """The path and name of each of the project's functions that it calls."""
        # Only a remedy needs these three, so they are recorded on request.
        self.uses: list[Use] = []
        self.steps: list[Step] = []
        self.stores: list[Store] = []
        self._symbols: dict[Hashable, Symbol] = {}

    def symbol(self, *recipe: Hashable, is_share: bool = False) -> Symbol:
        """The same symbol for the same recipe."""
        if recipe not in self._symbols:
            self._symbols[recipe] = Symbol(is_share=is_share)
        return self._symbols[recipe]

    @cached_property
    def held_out_scores(self) -> list[Score]:
        """Keras's `validation_split` is left out: it counts for resampling and for the target only."""
        return [score for score in self.scores if score.held_out is not None and score.how is not How.TAIL]

    def sequel(self) -> Graph:
        """For a function that nothing calls. It sees the program's values, and is an experiment of its own."""
        graph = Graph(is_whole_program=False)
        graph._symbols, graph.evidence, graph.entered = self._symbols, list(self.evidence), self.entered
        return graph

    def reopen(self) -> None:
        """Forget what was worked out from the operations so far, since more will follow."""
        self.__dict__.pop("held_out_scores", None)

"""What the handlers remember of one program, apart from its values and its graph. Branches don't fork it."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from leakcheck.domain.conditions import Condition
from leakcheck.domain.lineage import Loop, Moment, Node
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Resampling, Score
from leakcheck.domain.rows import Role, Rows
from leakcheck.domain.tables import Lost, Table
from leakcheck.domain.values import Call, Contents, List, Object, Slots, Value
from leakcheck.workspace.syntax import Site


class Export(NamedTuple):
    """A table leaves the program, or goes to one of the user's functions that may lose it."""

    table: Table
    site: Site
    is_sure: bool = True


class Networks:
    def __init__(self) -> None:
        self.owners: dict[Model, Model] = {}
        """For a network that is part of another, that other."""
        self.originals: dict[Model, Model] = {}
        """For a copy, the model that it was made from."""
        self.restored: set[Model] = set()
        """Those whose weights were loaded."""
        self.pending: list[Callable[[Call], None]] = []
        """What an optimiser's next step does."""
        self.explaining: set[object] = set()
        """The functions that ask for the gradients of their inputs."""


class Naming:
    """What the code's names have said so far."""

    def __init__(self) -> None:
        self.parts: set[Role] = set()
        self.labelled: set[Role] = set()
        """The parts whose labels are named."""
        self.sequences: dict[Rows, object] = {}
        """The `sequence` of the table by whose name each set of rows got its role."""
        self.score_roles: dict[Score, set[Role]] = {}
        """The parts by whose names one assignment keeps a score. With several, we lost which one it is of."""
        self.training_loaders: dict[object, Slots] = {}
        """Each loader that is named as one for training, by its `sequence`."""
        self.training_tables: set[object] = set()
        """The `sequence` of each table that is named as one for training."""
        self.divided: set[object] = set()
        """The `sequence` of each table that was cut. However it was made, it is the whole of those parts."""
        self.misnamed: list[Table] = []
        """Loaders over the training rows that are named as held out."""
        self.as_built: dict[Value, list[Value]] = {}
        """The attributes with which each of the user's objects began."""
        self.switched: set[Rows] = set()
        """Those of data sets that the code sets an attribute of, which may make them give other samples."""
        self.has_items = False
        """Whether the code reads the columns of a recommender."""


class Passes:
    """What happens on the passes of loops."""

    def __init__(self) -> None:
        self.batches: dict[Loop, Table] = {}
        """What each loop over a loader goes through."""
        self.whole: dict[Loop | None, object] = {}
        """The `sequence` of the table whose every row a loop goes through."""
        self.thinned: set[Value] = set()
        """The rows that a list got only if some test held."""
        self.being_sampled: list[tuple[Object, int]] = []
        """The data sets of which one sample is being interpreted, and since when."""
        self.over_samples: dict[Value, Loop] = {}
        """For each of the user's data sets, the loop that stands for going through its samples."""
        self.appended: dict[tuple[List, int | None], list[tuple[Table, Condition, Site]]] = {}
        """The rows that each list was given, or one field of them."""
        self.over_recordings: set[Loop] = set()
        """Those that go through recordings which are cut into pieces."""
        self.over_entities: set[Loop] = set()
        """Those that go through the groups of a patient's id or the like."""
        self.gathered: dict[Contents, Lost] = {}
        """The `sequence` of the rows that a loop put into a list, which may be only some of those it went through."""
        self.one_entry_each: dict[Rows, tuple[Site, str]] = {}
        """The arrays in which each subject's file fills one entry: where, and the word for a subject."""
        self.statistics_tested: list[Node] = []
        """What each test that rests on a statistic depends on."""
        self.tests: dict[Hashable, tuple[int, Site, Node]] = {}
        """For what a loop tests: when and where, and what the test depends on."""


class Paths:
    def __init__(self) -> None:
        self.saved: Slots = {}
        """What the program has saved, by path."""
        self.prepared: list[Table] = []
        """The whole tables among that."""
        self.opened: set[Rows] = set()
        """What was read from files that the program did not write."""
        self.prefixes: dict[Hashable, str] = {}
        """For a path that is made of a row's values, the text that it starts with."""
        self.roles: dict[Hashable, Role | None] = {}
        """And the part that its fixed text names."""
        self.listed: dict[Rows, str] = {}
        """The folder whose files these rows are."""
        self.copies: dict[str, Resampling] = {}
        """By folder, what wrote changed copies of pictures or sounds into it."""


class Unknowns:
    """What calls into unknown code returned."""

    def __init__(self) -> None:
        self.made_at: dict[Hashable, Moment] = {}
        self.lost: dict[Hashable, Lost] = {}
        """The `sequence` of what each call gave, which is the same for the same arguments."""
        self.given: dict[Hashable, list[Table]] = {}
        """The tables that each call was given."""

"""Steps, samplers and models, and the facts about their classes that the analysis, the rewrites and the audit share."""

from collections.abc import Hashable, Iterable
from dataclasses import field
from enum import Enum, auto
from typing import NamedTuple

from leakcheck.domain.frozen import frozen
from leakcheck.domain.lineage import Moment
from leakcheck.domain.values import NONE, Call, Container, Slots, Value, text_of


class Kind(Enum):
    STEP = auto()
    SAMPLER = auto()
    MODEL = auto()
    NETWORK = auto()
    """Keeps its weights from one fit to the next."""
    PIPELINE = auto()
    COLUMNS = auto()
    UNION = auto()
    SEARCH = auto()
    FROZEN = auto()
    """Wraps something fitted, and ignores calls to fit it."""
    UNKNOWN = auto()
    """Only its methods tell what it is."""


class Facts(NamedTuple):
    kind: Kind
    learns: bool = True
    reads_labels: bool = False
    mixes: bool = False
    """It makes new columns, where other steps treat each column by itself."""
    picks_columns: bool = False
    copies: bool = False
    """A sampler that adds rows."""
    transforms_new_rows: bool = True
    fails_on_unseen: bool = False
    """It raises an error for a category that it was not fitted on."""
    cross_fits: bool = False
    """Its `fit_transform` is not `fit` and then `transform`."""
    fits_in_pipeline: bool = True
    clusters: bool = False
    also_predicts: bool = False
    is_dummy: bool = False
    is_guess: bool = False


class Part(NamedTuple):
    name: str
    model: Model
    columns: Value | None = None


@frozen
class Model(Container):
    facts: Facts
    label: str
    call: Call
    """The call that built it."""
    created: Moment
    library: str = ""
    """The dotted name of its class, if that is a library's."""
    parts: tuple[Part, ...] = ()
    slots: Slots = field(default_factory=dict)
    """Its parameters by name, and what it has learned."""

    @property
    def kind(self) -> Kind:
        return self.facts.kind

    @property
    def is_unlisted_class(self) -> bool:
        """Whether the code builds it from a class that the catalog doesn't list, and isn't just handed it."""
        return not self.library and self.label[:1].isupper()

    @property
    def variable(self) -> str | None:
        return text_of(self.slots.get(VARIABLE))

    @property
    def parameters(self) -> dict[str, Value]:
        return {name: value for name, value in self.slots.items() if isinstance(name, str)}

    @property
    def held(self) -> Iterable[Value]:
        own = [value for value in (*self.parameters.values(), *self.call.spread) if not isinstance(value, Model)]
        return *own, self.slots.get(INHERITED, NONE), *[part.model for part in self.parts]

    @property
    def settings(self) -> Hashable:
        """Equal for models that are built alike."""
        parameters = frozenset((name, value.fingerprint) for name, value in self.parameters.items())
        spread = tuple(value.fingerprint for value in self.call.spread)
        return self.label, parameters, spread, tuple(part.model.settings for part in self.parts)

    @property
    def fingerprint(self) -> Hashable:
        return self.label

    @property
    def final(self) -> Model:
        """The model inside any pipelines and searches."""
        is_wrapper = self.kind in (Kind.PIPELINE, Kind.SEARCH, Kind.FROZEN)
        return self.parts[-1].model.final if self.parts and is_wrapper else self


VARIABLE = object()
"""The slot for the first name that it was given."""
STORED = object()
"""The slot that is filled once a model, or its weights, came from a file."""
INHERITED = object()
"""The slot for what shaped a model without being a parameter, as the search that it won."""

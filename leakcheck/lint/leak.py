"""What a rule yields, and the words that rules share."""

from collections.abc import Hashable
from typing import Literal, NamedTuple

from leakcheck.domain.lineage import Operation
from leakcheck.domain.operations import How, Learning, Score
from leakcheck.domain.rows import Role
from leakcheck.domain.tables import Table
from leakcheck.libraries import guesses
from leakcheck.workspace.syntax import Site

Severity = Literal["note", "warning", "error"]
Story = tuple[tuple[Site, str], ...]

USUALLY_SMALL = " (the effect is usually small)"
TOO_GOOD = "so this score is too good"
MAY_BE_OFF = "so this score may be a little off"


class Leak(NamedTuple):
    site: Site
    """The code to change."""
    severity: Severity
    message: str
    help: str
    label: str = "here"
    story: Story = ()
    """The way from there to the score."""
    cause: Operation | None = None
    score: Score | None = None
    remedy: str | None = None
    """The name of one of `leakcheck.remedies.Kind`, where it isn't the rule's own `REMEDY`. Empty for none."""
    column: Hashable = None
    """The feature at fault, if it is one."""
    is_unsure: bool = False
    """It is listed as not followed, and is no finding."""


def named(data: Table | None, otherwise: str = "the data") -> str:
    """A table as the user calls it."""
    if data is not None and data.variable:
        return f"`{data.variable}`"
    return f"column `{data.name}`" if data is not None and isinstance(data.name, str) else otherwise


def test_set_of(score: Score) -> str:
    """By the user's name where that is of the whole set, and not of a batch or a parameter."""
    for table in filter(None, (score.data, score.target)):
        if guesses.role_of(table.variable or "") in (Role.TEST, Role.VALIDATION):
            return named(table)
    return "the test set"


def to_score(score: Score, ending: str = "so this score can't be trusted") -> Story:
    """The split and the score, as the last stops of a story."""
    if score.is_cross_validation:
        return ((score.site, f"divided into folds here, {ending}"),)
    endings = {
        How.EXPORT: "and the held-out rows leave here, to be scored elsewhere",
        How.PREDICTED: "and the held-out rows are predicted here",
    }
    last = score.site, endings.get(score.how, ending)
    division = score.division
    if division is None:
        return (last,)
    return (division.site, "divided into folds here" if score.on_folds else "split here"), last


def error_unless_guessed(score: Score, *guesses: bool) -> Severity:
    """An error needs the code to show every link."""
    return "warning" if any(guesses) or score.rests_on_a_guess else "error"


def unless_inside_a_library(leak: Leak) -> Leak:
    """A library is followed too sparingly to tell its own inner folds from the user's test set."""
    return leak._replace(is_unsure=leak.cause is not None and leak.cause.when.in_library)


def _rests_on_two_guesses(learning: Learning, score: Score) -> bool:
    """We see neither that it shapes the features nor that the rows are scored."""
    is_inner = learning.is_statistic and learning.when.in_library and score.when.in_library
    return (learning.is_guess or is_inner) and score.how in (How.EXPORT, How.PREDICTED, How.UNSEEN)


def learning_leak(learning: Learning, score: Score, message: str, advice: str, *, reads_labels: bool) -> Leak:
    """A step that reads the labels is an error. One that is known to read none usually matters little."""
    label = "computed here" if learning.is_statistic else "fitted here"
    if _rests_on_two_guesses(learning, score):
        return Leak(learning.site, "warning", message, advice, is_unsure=True)
    if reads_labels:
        severity = error_unless_guessed(score, learning.is_guess)
        return Leak(learning.site, severity, message, advice, label, to_score(score, TOO_GOOD), learning, score)
    if learning.is_guess:
        message, story = message + ", if it learns from its rows", to_score(score, "so this score may be off")
    else:
        message, story = message + USUALLY_SMALL, to_score(score, MAY_BE_OFF)
    return Leak(learning.site, "warning", message, advice, label, story, learning, score)

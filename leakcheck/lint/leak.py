"""What a rule yields, and the words that rules share."""

from typing import Literal, NamedTuple

from leakcheck.flow.data import Data
from leakcheck.flow.trace import Event, How, Score, Site

Severity = Literal["note", "warning", "error"]
Story = tuple[tuple[Site, str], ...]

USUALLY_SMALL = " (the effect is usually small)"


class Leak(NamedTuple):
    site: Site
    """The code to change."""
    severity: Severity
    message: str
    help: str
    label: str = "here"
    story: Story = ()
    """The way from there to the score."""
    cause: Event | None = None
    score: Score | None = None


def named(data: Data | None, otherwise: str = "the data") -> str:
    """A table as the user calls it."""
    if data is None:
        return otherwise
    if data.variable is None and data.name is not None:
        frame = data.view_of.variable if data.view_of else None
        return f"`{frame}[{data.name!r}]`" if frame else f"column `{data.name}`"
    return f"`{data.variable}`" if data.variable else otherwise


def to_score(score: Score, ending: str = "so this score can't be trusted") -> Story:
    """The split and the score, as the last stops of a story."""
    if score.is_cross_validation:
        return ((score.site, f"divided into folds here, {ending}"),)
    last = score.site, "and the held-out rows leave here, to be scored elsewhere" if score.how is How.EXPORT else ending
    division = score.division
    if division is None:
        return (last,)
    return (division.site, "divided into folds here" if score.on_folds else "split here"), last


TOO_GOOD = "so this score is too good"

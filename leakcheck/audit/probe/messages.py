"""What the auditor and the probe tell each other, as JSON."""

from typing import Literal, TypedDict

MARK = "__site__"
"""The auditor rewrites a watched expression to `__site__(number, expression)`."""
MARGIN = 0.01
"""The least gap that matters: in a bounded score, or as a share of a loss."""

Place = tuple[str, int | None, int]
Way = Literal[
    "none", "restrict", "restart", "postpone", "redraw", "spare", "group", "time", "blank", "mute", "causal", "inner",
    "nest", "average", "luck",
]  # fmt: skip
"""The ways to carry a remedy out while the code runs. `summary.CHANGES` puts each into words."""
Form = Literal["metric", "method", "by hand", "counted", "folds", "logged"]
"""How the code computes a score."""
Role = Literal["divides", "shuffles", "predicts", "compares", "copies", "twin", "windows", "pools", "counts"]


class Entry(TypedDict):
    """A score as the analysis knows it: an expression, and the calls that lead to it."""

    site: int
    calls: list[tuple[str, int | None, int, int]]
    how: Form
    metric: str
    model: str
    higher_is_better: bool | None
    is_held_out: bool
    may_be_training: bool
    is_averaged: bool
    """Over the passes of a loop, as folds are."""
    is_ordered: bool
    divisions: list[int]
    """Where its rows were set apart, the last place last."""
    contest: int | None
    """The same for the scores among which the code picks a winner."""
    is_table: bool
    """It gives a table, a curve or a plot, for which a number stands in."""
    roots: Literal["", "too", "only"]
    """Whether the code takes the root of this squared error, and shows only that."""
    is_silent: bool
    """It is a curve from which a point is picked, and no score of its own."""
    varies_split: bool
    steers: bool
    """The contest steers training, and the last score is the one reported."""
    decides: bool
    """False for a score that is only reported along with the winner."""


class Repair(TypedDict):
    finding: int
    way: Way
    sites: list[int]
    """The cause, or the splits to change."""
    fits: list[int]
    """The calls that fit the scored models."""
    entries: list[int]
    columns: list[str]
    column: tuple[int, int] | None
    """For a feature that the data gave away, its position and the number of features."""


class Plan(TypedDict):
    stages: list[str]
    folder: str
    search_path: list[str]
    arguments: list[str]
    files: dict[str, list[tuple[int | None, str]]]
    """The cells of each of the program's files."""
    included: list[tuple[Place, str]]
    """Each `%run` line, and its file."""
    rewritten: dict[str, list[tuple[int | None, str]]]
    """For `--fix`, the files to try out."""
    roles: list[list[Role]]
    """By site."""
    entries: list[Entry]
    repairs: list[Repair]
    unselected: list[int]
    """The findings that are to stay as they are."""
    findings: int
    groups: list[str]
    time: list[str]
    repeats: int


class Failure(TypedDict):
    place: Place
    kind: str
    message: str
    """It may quote the user's data, so it is shown in the terminal only."""
    missing: str
    """What the code lacks, in words."""


class Measurement(TypedDict):
    place: Place
    metric: str
    model: str
    findings: list[int]
    unrepaired: list[int]
    written: float
    repaired: float
    direction: int
    scale: float
    """What the margin is a share of: 1 for a bounded score, or the size of a loss."""
    rows: int
    is_paired: bool
    pairs: list[tuple[float, float]]
    error: float | None
    """The gap's standard error, by bootstrap."""
    reweighted: float | None
    alone: list[tuple[int, float]]
    """The score with just one finding left in."""
    failed: list[Place]


class Account(TypedDict):
    """It is sent after the first pair of runs, and again at the end."""

    measurements: list[Measurement]
    withheld: list[tuple[int, Place, str]]
    suspected: list[tuple[Repair, Place, str]]
    """The leaks that only the data shows."""
    data_checks: list[tuple[str, Place, str]]
    scored: int
    failures: list[Failure]
    commands: list[str]
    notices: list[str]
    unchecked: list[tuple[Place | None, str]]
    faults: list[str]
    versions: dict[str, str]
    rewrite_problem: str | None
    """Empty if the rewritten program ran as well as the written one, and None if it wasn't run."""


def describe(failure: Failure) -> str:
    _, cell, line = failure["place"]
    where = f"line {line}" if cell is None else f"cell {cell}:{line}"
    return f"{where} fails ({failure['missing'] or failure['kind']})"

"""What the auditor and the probe tell each other, as JSON."""

import re
from typing import Literal, TypedDict

HOOK = "__leakcheck__"
"""`f(x)` at a watched call is rewritten to `__leakcheck__(site number, f)(x)`."""
MAX_READINGS = 500

HeldRows = dict[str, dict[str, list[int]]]
"""By site, then by the length of the table that the site is given: the positions to leave out."""


class Watch(TypedDict):
    """One watched call. Sites are named so that a name means the same call in both versions of the code."""

    name: str
    score: Literal["", "metric", "method", "number", "folds", "search"]
    metric: str
    divides: bool
    trains: bool
    predicts: bool
    restricted: bool
    """Its fit or statistic is to leave out the held-out rows."""
    postponed: bool
    """Its sampler is to wait until a model is fitted."""
    divisions: list[str]
    trainings: list[str]
    predictions: list[str]
    restrictions: list[str]
    samplers: list[str]
    """The postponed sites whose sampling is done at this fit."""
    is_reached: bool
    """A leak that is being measured reaches this score."""
    in_folds: bool
    keeps_predictions: bool


class Program(TypedDict):
    path: str
    folder: str
    arguments: list[str]
    cells: list[tuple[int | None, str]]
    modules: dict[str, str]
    sites: list[Watch]
    contests: dict[str, tuple[list[str], bool]]
    """For each choice by test scores: the scores' sites, and whether it is the split that varies."""


class Failure(TypedDict):
    path: str
    cell: int | None
    line: int
    statement: tuple[int, int]
    kind: str
    message: str
    """It may quote the user's data, so it is shown in the terminal only."""
    missing: str
    """The package or file that was not found."""


class Job(TypedDict):
    program: Program
    repeat: int
    """0 keeps the user's own seeds."""
    until: tuple[int, int] | None
    """The cell's and the statement's position after which nothing is needed."""
    failed: list[tuple[int, int]]
    held: HeldRows | None
    """None asks the run to find out which rows are held out."""
    one_fold: list[tuple[str, int, int]]
    """Cross-validations of which one fold is needed: the site, how often it has run before, and the fold."""
    checks_data: bool


class Reading(TypedDict):
    """One execution of a scoring call."""

    site: str
    statement: tuple[int, int]
    model: str
    settings: str
    values: dict[str, float]
    by_fold: dict[str, list[list[float]]]
    """For cross-validation, each fold's score of each candidate."""
    rows: int
    truth: str
    ranks: str
    """Like `truth` a digest of the scored labels, but the same after a change of units."""
    is_training_score: bool
    can_redraw: bool
    held: list[HeldRows]
    problem: str
    bent_by: Failure | None


class Winner(TypedDict):
    reading: int
    metric: str
    best: float
    without_luck: float
    spread: tuple[float, float] | None
    candidates: int


class Outcome(TypedDict):
    readings: list[Reading]
    overflowing: list[str]
    winners: dict[str, Winner]
    data_checks: list[tuple[str, str, str]]
    """The site, the check and a message."""
    failures: list[Failure]
    commands: list[str]
    problem: str
    versions: dict[str, str]
    peak_bytes: int


class Comparison(TypedDict):
    """A question about the predictions that two runs have recorded."""

    folders: tuple[str, str]
    readings: tuple[list[int], list[int]]
    metric: str
    question: Literal["balance", "bootstrap", "block bootstrap"]


def no_outcome(problem: str = "") -> Outcome:
    return Outcome(
        readings=[], overflowing=[], winners={}, data_checks=[], failures=[], commands=[], problem=problem,
        versions={}, peak_bytes=0,
    )  # fmt: skip


def is_loss(metric: str) -> bool:
    return re.search(r"error|loss|deviance|brier|^neg_|\b(r?ms|ma|map|msl)e\b", metric) is not None


def direction(metric: str, value: float) -> int:
    """1 where a higher number is better. scikit-learn's scorers negate their losses to make it so."""
    return -1 if is_loss(metric) and value >= 0 and not metric.startswith("neg_") else 1

"""An audit's request and its result, as plain data."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from leakcheck.lint.finding import JSON_VERSION, Finding

COMPARISONS = "LC304"
"""No run can undo it, so an audit is complete without it."""

Verdict = Literal["inflated", "deflated", "negligible", "inconclusive"]


class Request(NamedTuple):
    paths: tuple[str, ...]
    arguments: tuple[str, ...] = ()
    groups: str | None = None
    time: str | None = None
    fix: bool = False
    repeats: int = 10
    select: Sequence[str] = ()
    timeout: float | None = None
    python: str | None = None
    fail_above: float | None = None


class Cost(NamedTuple):
    """The gap with just this leak left in."""

    code: str
    path: str
    cell: int | None
    line: int
    gap: float


class Score(NamedTuple):
    """One score, both ways. docs/audit.md defines the fields."""

    path: str
    cell: int | None
    line: int
    metric: str
    model: str
    codes: tuple[str, ...]
    repair: str
    as_written: float
    repaired: float
    gap: float
    margin: float
    change: str = ""
    still_leaky: tuple[str, ...] = ()
    failed_before: tuple[str, ...] = ()
    costs: tuple[Cost, ...] = ()
    gap_from_class_balance: float | None = None
    repeats: int = 0
    mean_gap: float | None = None
    interval: tuple[float, float] | None = None
    interval_method: Literal["resplit", "bootstrap"] | None = None
    paired: bool = True
    verdict: Verdict = "inconclusive"
    pairs: tuple[tuple[float, float], ...] = ()
    """Each repeat's score as written and repaired."""

    @property
    def typical_gap(self) -> float:
        return self.gap if self.mean_gap is None else self.mean_gap

    def is_flattered(self, margin: float | None = None) -> bool:
        margin = self.margin if margin is None else margin
        verdict = judge(self.typical_gap, self.interval, margin)
        return verdict == "inflated" or (verdict == "inconclusive" and self.typical_gap > margin)


def judge(gap: float, interval: tuple[float, float] | None, margin: float) -> Verdict:
    if interval is None:
        return "inconclusive"
    low, high = interval
    if low > 0 and gap >= margin:
        return "inflated"
    if high < 0 and gap <= -margin:
        return "deflated"
    return "negligible" if -margin <= low and high <= margin else "inconclusive"


class DataCheck(NamedTuple):
    check: str
    path: str
    cell: int | None
    line: int
    message: str


class NotMeasured(NamedTuple):
    code: str
    path: str
    cell: int | None
    line: int
    reason: str


class Failure(NamedTuple):
    """The user's code raised an error."""

    path: str
    cell: int | None
    line: int
    error: str
    """The error's type, or what is missing."""
    message: str
    """It may quote the data, so the JSON and the report leave it out."""


class Audit(NamedTuple):
    path: str
    stages: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    scores: Sequence[Score] = ()
    data_checks: Sequence[DataCheck] = ()
    not_measured: Sequence[NotMeasured] = ()
    failures: Sequence[Failure] = ()
    not_run: Sequence[str] = ()
    """The names of the shell commands and magics that were passed over."""
    notices: Sequence[str] = ()
    diff: str = ""
    fixed: Sequence[str] = ()
    """The files that `--fix` has changed."""
    versions: Mapping[str, str] = {}
    is_complete: bool = False
    """Whether every error and warning was measured, and the data checks saw the scores."""
    error: str | None = None
    """In a folder, why this program couldn't be audited."""
    exit_status: int = 2

    def as_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            **self._asdict(),
            "findings": [finding.as_json() for finding in self.findings],
            "scores": [s._asdict() | {"costs": [cost._asdict() for cost in s.costs]} for s in self.scores],
            "data_checks": [check._asdict() for check in self.data_checks],
            "not_measured": [item._asdict() for item in self.not_measured],
            "failures": [{k: v for k, v in item._asdict().items() if k != "message"} for item in self.failures],
            "versions": dict(self.versions),
        }

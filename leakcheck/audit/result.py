"""The result of an audit, as plain data."""

from typing import Any, Literal, NamedTuple

from leakcheck.lint.finding import JSON_VERSION, Finding

MARGIN = 0.01
"""The least gap that matters: in a bounded score, or as a share of a loss."""

Verdict = Literal["inflated", "deflated", "negligible", "inconclusive"]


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
    gap_from_class_balance: float | None = None
    repeats: int = 0
    mean_gap: float | None = None
    interval: tuple[float, float] | None = None
    interval_method: Literal["resplit", "bootstrap"] | None = None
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
    findings: list[Finding]
    scores: list[Score]
    data_checks: list[DataCheck]
    not_measured: list[NotMeasured]
    failures: list[Failure]
    not_run: list[str]
    """The names of the shell commands and magics that were passed over."""
    notices: list[str]
    diff: str
    versions: dict[str, str]
    exit_status: int

    def as_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            **self._asdict(),
            "findings": [finding.as_json() for finding in self.findings],
            "scores": [score._asdict() for score in self.scores],
            "data_checks": [check._asdict() for check in self.data_checks],
            "not_measured": [item._asdict() for item in self.not_measured],
            "failures": [{k: v for k, v in item._asdict().items() if k != "message"} for item in self.failures],
        }

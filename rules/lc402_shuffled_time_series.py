"""A time series is split at random.

## What it finds

Rows of a time-ordered table that are built from lags, rolling statistics or windows, or are labelled with a future
value, and are then split or cross-validated at random. Where the code doesn't show the time order, name the column in
the `time` setting.

## Why it matters

Neighbouring rows share most of their values, so each test row has near twins in the training set, some from its own
future. The model interpolates, where in use it would have to forecast.

## Example

```python
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

days = pd.date_range("2020-01-01", periods=300)
table = pd.DataFrame({"price": np.random.default_rng(0).normal(size=300).cumsum()}, index=days)
table["week"] = table["price"].rolling(7).mean()
table["tomorrow"] = table["price"].shift(-1)
table = table.dropna()
print(cross_val_score(Ridge(), table[["price", "week"]], table["tomorrow"], cv=KFold(shuffle=True)).mean())
```

## Repaired

```python
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

days = pd.date_range("2020-01-01", periods=300)
table = pd.DataFrame({"price": np.random.default_rng(0).normal(size=300).cumsum()}, index=days)
table["week"] = table["price"].rolling(7).mean()
table["tomorrow"] = table["price"].shift(-1)
table = table.dropna()
print(cross_val_score(Ridge(), table[["price", "week"]], table["tomorrow"], cv=TimeSeriesSplit()).mean())
```
"""

from collections.abc import Iterator

from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import ancestors
from leakcheck.domain.operations import Division, Score, Shift, Shuffle
from leakcheck.domain.readings import readings
from leakcheck.domain.tables import Form
from leakcheck.lint.leak import (
    TOO_GOOD,
    Leak,
    error_unless_guessed,
    named,
    to_score,
)
from leakcheck.lint.queries import (
    divided_by_row,
    evidence_for,
    features_of,
    is_bundled,
    pieces_of_recordings,
    target_of,
)

REMEDY = "split-by-time"


def check(graph: Graph) -> Iterator[Leak]:
    for score in graph.held_out_scores:
        if (division := divided_by_row(score)) is None or (division.is_sample and score.training is None):
            continue
        labels, lags = _later_labels(score), _lags(score, division)
        if not (labels or lags) or pieces_of_recordings(score):
            continue
        is_ordered = _is_in_time_order(graph, score, division, lags)
        built = (labels or lags)[0]
        cause = division if division.at_random else _shuffle_after(built, division, score)
        if cause is None or not (labels or is_ordered):
            continue
        rows = named(features_of(score) if division.data.form is Form.POSITIONS else division.data)
        why = "labelled with a later value" if labels else f"built from their neighbours by {built.label}"
        message = f"the rows of {rows} are {why}, and are divided at random"
        advice = "use `TimeSeriesSplit`" if score.on_folds else "hold out the latest rows, as `shuffle=False` does"
        tied = built.site, "after rows were tied to their neighbours here"
        story = tied, *to_score(score, TOO_GOOD)[cause is division :]
        severity = error_unless_guessed(score, built.is_look_up and not is_ordered)
        yield Leak(cause.site, severity, message, advice, "shuffled here", story, cause, score)


def _later_labels(score: Score) -> list[Shift]:
    target = target_of(score)
    found = [each for each in readings(target.node, score.when.condition) if each.high > 0] if target else []
    found.sort(key=lambda each: each.low <= 0)
    return [each.shift for each in found if each.shift]


def _lags(score: Score, division: Division) -> list[Shift]:
    """Positions may be divided first, and the windows cut at them later."""
    shifts = [each for each in ancestors(features_of(score).node, Shift, score.when.condition) if not each.is_fill]
    if is_bundled(division):
        shifts = [each for each in shifts if not each.recordings]
    by_position = division.data.form is Form.POSITIONS
    return [each for each in shifts if each.order < division.order or (by_position and not each.recordings)]


def _is_in_time_order(graph: Graph, score: Score, division: Division, lags: list[Shift]) -> bool:
    """Windows along a series, and earlier values of the target, make sense only in time order."""
    if evidence_for(graph, division.data.rows, of_groups=False) or any(each.in_time for each in lags):
        return True
    target, condition = target_of(score), score.when.condition
    own = {each.key for each in readings(target.node, condition) if each.column.name is not None} if target else set()
    return bool(lags) and any(each.shift and each.key in own for each in readings(features_of(score).node, condition))


def _shuffle_after(built: Shift, division: Division, score: Score) -> Shuffle | Division | None:
    """The parts of a random split are shuffled too."""
    is_any = division.data.form is Form.POSITIONS or bool(built.when.loops)
    history, condition = division.data.history, score.when.condition
    splits = [each for each in ancestors(history, Division, condition) if each.at_random and each.is_labelled]
    shuffles: list[Shuffle | Division] = [*ancestors(history, Shuffle, condition), *splits]
    return next((each for each in shuffles if is_any or each.order > built.order), None)

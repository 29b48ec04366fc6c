"""A time series is split at random.

## What it finds

Rows of a time-ordered table that are built from lags, rolling statistics or windows, or are labelled with a future
value, and are then split or cross-validated at random.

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
from leakcheck.domain.operations import (
    Shift,
    Shuffle,
    readings,
)
from leakcheck.domain.tables import Form
from leakcheck.lint.leak import (
    TOO_GOOD,
    Leak,
    error_unless_guessed,
    named,
    to_score,
)
from leakcheck.lint.queries import evidence_for, features_of, pieces_of_recordings, target_of

REMEDY = "split-by-time"


def check(graph: Graph) -> Iterator[Leak]:
    for score in graph.held_out_scores:
        division, features, target, condition = (
            score.division,
            features_of(score),
            target_of(score),
            score.when.condition,
        )
        if division is None or not division.by_row:
            continue
        in_target = readings(target.node, condition) if target else []
        labels = [each.shift for each in in_target if each.shift and each.low > 0 and not each.shift.is_fill]
        labels += [each.shift for each in in_target if each.shift and each.high > 0 and not each.shift.is_fill]
        lags = [
            each
            for each in ancestors(features.node, Shift, condition)
            if not each.is_fill and (each.order < division.order or division.data.form is Form.POSITIONS)
        ]
        if pieces_of_recordings(score):
            continue
        # Windows along a series, and earlier values of the target, make sense only in time order.
        targets = {each.key for each in in_target if each.column.name is not None}
        is_ordered = evidence_for(graph, division.data.rows, of_groups=False) or any(each.in_time for each in lags)
        is_ordered = is_ordered or any(
            each.shift and each.key in targets for each in (readings(features.node, condition) if lags else ())
        )
        if not labels and not (lags and is_ordered):
            continue
        built = (labels or lags)[0]
        shuffles = [
            each
            for each in ancestors(division.data.history, Shuffle, condition)
            if each.order > built.order or division.data.form is Form.POSITIONS or built.when.loops
        ]
        if not division.at_random and not shuffles:
            continue
        cause = division if division.at_random else shuffles[0]
        why = "labelled with a later value" if labels else f"built from their neighbours by {built.label}"
        message = f"the rows of {named(features if division.data.form is Form.POSITIONS else division.data)} are {why}, and are divided at random"
        advice = "use `TimeSeriesSplit`" if score.on_folds else "hold out the latest rows, as `shuffle=False` does"
        story = (
            (built.site, "after rows were tied to their neighbours here"),
            *to_score(score, TOO_GOOD)[cause is division :],
        )
        severity = error_unless_guessed(score, built.is_look_up and not is_ordered)
        yield Leak(cause.site, severity, message, advice, "shuffled here", story, cause, score)

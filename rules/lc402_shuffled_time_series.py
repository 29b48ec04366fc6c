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

from leakcheck.flow.trace import Ordered, Shifted, Shuffled, Trace, of_type
from leakcheck.lint.leak import TOO_GOOD, Leak, named, to_score
from leakcheck.lint.queries import features_of, target_names, target_of


def check(trace: Trace) -> Iterator[Leak]:
    for score in trace.held_out_scores:
        division, features, target = score.division, features_of(score), target_of(score)
        if division is None or division.by_group:
            continue
        labels = [mark for mark in of_type(target.marks, Shifted) if mark.ahead and not mark.is_fill] if target else []
        lags = [mark for mark in of_type(features.marks, Shifted) if not mark.is_fill]
        # Windows along a series, and earlier values of the target, make sense only in time order.
        is_ordered = of_type(score.data.history, Ordered) or any(
            lag.in_time or lag.about & target_names(score) for lag in lags
        )
        if not labels and not (lags and is_ordered):
            continue
        built = (labels or lags)[0]
        shuffles = [event for event in of_type(division.data.history, Shuffled) if event.when.order > built.when.order]
        if not division.at_random and not shuffles:
            continue
        cause = division if division.at_random else shuffles[0]
        why = "labelled with a later value" if labels else f"built from their neighbours by {built.label}"
        message = f"the rows of {named(division.data)} are {why}, and are divided at random"
        advice = "use `TimeSeriesSplit`" if score.on_folds else "hold out the latest rows, as `shuffle=False` does"
        story = ((built.site, "after rows were tied to their neighbours here"), *to_score(score, TOO_GOOD)[1:])
        yield Leak(cause.site, "error", message, advice, "shuffled here", story, cause, score)

"""A feature of a time series reads later rows.

## What it finds

`shift(-n)`, a centred window or back-filling in a feature of a time-ordered table. Building the target that way is
right.

## Why it matters

When the model is used, the later rows don't exist yet. It is scored with knowledge that it will never have.

## Example

```python
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

days = pd.date_range("2020-01-01", periods=300)
table = pd.DataFrame({"price": np.random.default_rng(0).normal(size=300).cumsum()}, index=days)
table["week"] = table["price"].rolling(7, center=True).mean()
table["tomorrow"] = table["price"].shift(-1)
table = table.dropna()
print(cross_val_score(Ridge(), table[["price", "week"]], table["tomorrow"], cv=TimeSeriesSplit()).mean())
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

from leakcheck.flow.trace import Ordered, Shifted, Trace, of_type
from leakcheck.lint.leak import TOO_GOOD, Leak, named, to_score
from leakcheck.lint.queries import features_of, target_of


def check(trace: Trace) -> Iterator[Leak]:
    for score in trace.held_out_scores:
        features, target = features_of(score), target_of(score)
        # An exported table still holds its target, and a vague one may: either would be mistaken for a feature.
        if not features.sure or score.training is None or target is None:
            continue
        forecasts = any(mark.ahead and not mark.is_fill for mark in of_type(target.marks, Shifted))
        if not forecasts and not of_type(features.history, Ordered):
            continue
        for shift in of_type(features.marks, Shifted):
            if shift.ahead and shift.when.can_precede(score.when):
                message = f"{shift.label} reads later rows into the features in {named(features, 'the table')}"
                advice = (
                    "use `ffill`" if shift.is_fill else "use earlier rows only, or drop the column from the features"
                )
                story = to_score(score, TOO_GOOD)[-1:]
                yield Leak(shift.site, "error", message, advice, "looks ahead here", story, shift, score)

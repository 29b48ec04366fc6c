"""A feature of a time series reads later rows.

## What it finds

`shift(-n)`, a centred window or difference, a forward `merge_asof`, or a decomposition, Fourier transform or two-way
filter of the whole series, in a feature of a time-ordered table. Gaps that are filled from later rows are a warning.
Building the target that way is right.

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

from collections.abc import Hashable, Iterator

from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import ancestors
from leakcheck.domain.operations import How, Score, Shift
from leakcheck.domain.readings import readings
from leakcheck.domain.tables import Table
from leakcheck.lint.leak import (
    TOO_GOOD,
    Leak,
    error_unless_guessed,
    named,
    to_score,
    unless_inside_a_library,
)
from leakcheck.lint.queries import evidence_for, features_of, target_of

REMEDY = "drop-feature"


def check(graph: Graph) -> Iterator[Leak]:
    known: dict[Hashable, list[Shift]] = {}
    for score in graph.held_out_scores:
        key = score.training, score.target is None, score.how is How.EXPORT, score.when.condition
        if key not in known:
            known[key] = _looking_ahead(graph, score) if score.training else []
        yield from (unless_inside_a_library(_leak(shift, features_of(score), score)) for shift in known[key])


def _looking_ahead(graph: Graph, score: Score) -> list[Shift]:
    """One for each place, however many columns it moves."""
    features, target, condition = features_of(score), target_of(score), score.when.condition
    ahead = [each for each in ancestors(features.node, Shift, condition) if each.high > 0 and not each.is_look_up]
    # A table whose columns we lost may still hold its target, which would be mistaken for a feature.
    is_known = (features.sure or features.is_listed) and target is not None and score.how is not How.EXPORT
    ahead = [each for each in ahead if each.is_fill or each.low < 0 or is_known]
    if not ahead:
        return []
    in_target = set(ancestors(target.node, Shift, condition)) if target else set()
    forecasts = any(each.forecasts and not each.is_fill for each in in_target)
    is_a_series = any(each.in_time and not each.recordings for each in ancestors(features.node, Shift, condition))
    if not forecasts and not is_a_series and not evidence_for(graph, features.rows, of_groups=False):
        return []
    read = readings(features.node, condition)
    reached = {each.shift for each in read if each.high > 0} | {each.fill for each in read}
    # Windows are cut from a whole series, so they hold what smoothed it even where we lost its columns.
    cut = max((each.order for each in ancestors(features.node, Shift, condition) if each.in_time), default=0)
    reached |= {each for each in ahead if each.low < 0 and each.order < cut}
    if not features.sure:
        reached -= {each for each in in_target if not each.is_fill and each.low >= 0}
    return list({each.site: each for each in ahead if each in reached and each.when.can_meet(score.when)}.values())


def _leak(shift: Shift, features: Table, score: Score) -> Leak:
    message = f"{shift.label} reads later rows into the features in {named(features, 'the table')}"
    advice = "use `ffill`" if shift.is_fill else "use earlier rows only, or drop the column from the features"
    severity, story = error_unless_guessed(score, shift.is_fill, not features.sure), to_score(score, TOO_GOOD)[-1:]
    return Leak(shift.site, severity, message, advice, "looks ahead here", story, shift, score)

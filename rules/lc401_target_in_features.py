"""The features hold the target, or a column that gives it away.

## What it finds

Features that include the target column, a column computed from the row's own target, or the column from which the
target was computed. A target that is made by shifting a feature is forecasting, and doesn't count.

## Why it matters

The model reads the answer from its input. It scores almost perfectly, and is useless once the answer is unknown.

## Example

```python
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

frame = load_diabetes(as_frame=True).frame
frame["per_bmi"] = frame["target"] / (1 + frame["bmi"])
X, y = frame.drop(columns="target"), frame["target"]
print(cross_val_score(Ridge(), X, y).mean())
```

## Repaired

```python
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

frame = load_diabetes(as_frame=True).frame
X, y = frame.drop(columns="target"), frame["target"]
print(cross_val_score(Ridge(), X, y).mean())
```
"""

import re
from collections.abc import Iterator

from leakcheck.flow.data import Data, Form, Whole
from leakcheck.flow.trace import Column, Flag, Score, Shifted, Site, Trace, Training, of_type
from leakcheck.lint.leak import TOO_GOOD, Leak, named, to_score

_REGRESSOR = re.compile(r"Regress(?<!LogisticRegress)|Ridge(?!Class)|Lasso|ElasticNet|SVR|OLS")


def check(trace: Trace) -> Iterator[Leak]:
    for score in trace.held_out_scores:
        training = score.training
        if training and training.target and not of_type(training.target.marks, Shifted):
            yield from _leaks(training, training.target, score)


def _leaks(training: Training, target: Data, score: Score) -> Iterator[Leak]:
    def leak(site: Site | None, message: str, column: str, label: str) -> Leak:
        advice = f"drop `{column}` from the features"
        return Leak(
            site or training.site, "error", message, advice, label, to_score(score, TOO_GOOD)[-1:], training, score
        )

    features, name = training.features, target.name
    if not features.sure or not target.sure or len(target.columns) > 1 or target.stem == features.stem:
        return
    sources = sorted(of_type(target.marks, Column), key=lambda column: (column.name != name, column.name))
    shown = named(features, "the features")
    if name is not None and not target.computed and _holds(features, name, sources, training):
        yield leak(features.shaped_at, f"{shown} still holds the target column `{name}`", name, "features taken here")
        return
    # A target that is simulated from the features plus noise is a test problem, and no leak.
    for source in sources if Flag.NOISE not in target.marks else ():
        if (source.name != name or target.computed) and _holds(features, source.name, sources, training):
            own = [column.written for column in sources if column.name == name and column.name != source.name]
            message = f"the target is computed from `{source.name}`, which is still among the features in {shown}"
            yield leak(next(filter(None, own), target.shaped_at), message, source.name, "target computed here")
            return
    for column, marks in features.columns.items():
        used = of_type(marks, Column)
        if name is not None and any(each.name == name and each in sources for each in used):
            written = [each.written for each in used if each.name == column and each.written]
            site = min(written, key=lambda site: (site.unit.cell.number or 0, site.span), default=features.shaped_at)
            yield leak(site, f"the feature `{column}` is computed from the target `{name}`", column, "computed here")


def _holds(features: Data, name: str, sources: list[Column], training: Training) -> bool:
    if name in features.columns:
        return any(column.name == name and column in features.columns[name] for column in sources)
    if name in features.dropped or Column(name) not in sources or features.form is Form.UNKNOWN:
        return False
    if training.target is None or training.target.table != features.table:
        return False
    is_numeric = _REGRESSOR.search(training.model.final.label) is not None
    return features.whole is Whole.ALL or (features.whole is Whole.NUMERIC and is_numeric)

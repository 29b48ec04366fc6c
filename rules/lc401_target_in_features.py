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

from collections.abc import Hashable, Iterator

from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import NOISE, Read, Write
from leakcheck.domain.operations import (
    How,
    Reading,
    Score,
    Training,
    readings,
)
from leakcheck.domain.tables import Form, Grain, Table, Whole
from leakcheck.domain.values import text_of
from leakcheck.libraries import guesses
from leakcheck.lint.leak import (
    TOO_GOOD,
    Leak,
    error_unless_guessed,
    named,
    to_score,
)
from leakcheck.workspace.syntax import Site

REMEDY = "drop-feature"


def check(graph: Graph) -> Iterator[Leak]:
    judged: set[Training] = set()
    for score in graph.scores:
        training = score.training
        if (
            training
            and training.target
            and score.held_out is not None
            and score.how is not How.EXPORT
            and training not in judged
        ):
            judged.add(training)
            yield from _leaks(training, training.target, score)


def _leaks(training: Training, target: Table, score: Score) -> Iterator[Leak]:
    def leak(site: Site | None, message: str, column: Hashable, label: str, advice: str = "") -> Leak:
        story, severity = to_score(score, TOO_GOOD)[-1:], error_unless_guessed(score)
        return Leak(
            site or training.site,
            severity,
            message,
            advice or f"drop `{column}` from the features",
            label,
            story,
            training,
            score,
            column=column,
        )

    features, name, condition = training.features, target.name, score.when.condition
    every = readings(target.node, condition)
    sources = [each for each in every if isinstance(each.column.name, str) and each.in_own_row]
    is_forecast = any(each.high > 0 and not (each.shift and each.shift.is_fill) for each in every)
    if (
        is_forecast
        or not features.sure
        or not target.sure
        or len(target.columns.as_dict()) > 1
        or target.node is features.node
    ):
        return
    name = next(iter(target.columns.as_dict()), name)
    own = [each for each in sources if each.column.name == name]
    in_features = [each for each in readings(features.columns.node, condition) if each.in_own_row]
    shown = named(features, "the model's input")
    if not target.is_computed and any(_holds(features, each, training) for each in own):
        yield leak(features.shaped_at, f"{shown} still holds the target column `{name}`", name, "features taken here")
        return
    # A target that is simulated from the features plus noise is a test problem, and no leak.
    others = [] if NOISE in target.node.signals else [each for each in sources if each not in own or target.is_computed]
    written = next(
        (each.column.site for each in own if isinstance(each.column, Write) and not target.is_computed),
        target.shaped_at,
    )
    for source in sorted(others, key=lambda each: str(each.column.name)):
        if _holds(features, source, training):
            message = (
                f"the target is computed from `{source.column.name}`, which is still among the features in {shown}"
            )
            yield leak(written, message, source.column.name, "target computed here")
            return
    keys, source_keys = {each.key for each in own}, {each.key for each in others}
    if any(each.key in keys | source_keys for each in in_features):
        for column, node in features.columns.as_dict().items():
            used = [each for each in readings(node, condition) if each.in_own_row]
            windows = [
                each.shift for each in used if each.shift and not each.shift.is_fill and each.key in keys | source_keys
            ]
            stores = [
                each.column.site for each in used if isinstance(each.column, Write) and each.column.name == column
            ]
            if windows:
                message = f"the feature `{column}` is a window that includes the row's own {'target' if any(e.key in keys for e in used) else 'outcome'}"
                yield leak(
                    stores[-1] if stores else windows[0].site,
                    message,
                    column,
                    "computed here",
                    "shift it by one row, so that it reads earlier rows only",
                )
            elif any(each.key in keys for each in used) and column != name:
                yield leak(
                    stores[-1] if stores else features.shaped_at,
                    f"the feature `{column}` is computed from the target `{name}`",
                    column,
                    "computed here",
                )


def _holds(features: Table, source: Reading, training: Training) -> bool:
    column = source.column
    if column.name in features.columns:
        return any(
            each.key == source.key and each.shift is None
            for each in readings(features.lineage_in(column.name), training.when.condition)
        )
    if not isinstance(column, Read) or column.table != features.origin or column.name in features.dropped:
        return False
    model = training.model.final
    if training.model.facts.picks_columns:
        return False
    if features.grain is not Grain.ALL or features.form in (Form.OPAQUE, Form.DATASET):
        return False  # a batch or a graph is handed over whole, and the network picks its inputs
    is_numeric = guesses.is_regressor(model.label) or guesses.is_regression_loss(text_of(model.slots.get("loss")) or "")
    return features.rest is not None and (
        features.whole is Whole.ALL or (features.whole is Whole.NUMERIC and is_numeric)
    )

"""The features hold the target, or a column that gives it away.

## What it finds

Features that include the target column, a column computed from the row's own target, or the column from which the
target was computed. So does a `rolling`, `ewm`, `expanding` or `diff` of either that is not shifted back. A target that
reads a later row is forecasting, and doesn't count.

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
from typing import NamedTuple

from leakcheck.domain.conditions import Condition, Test
from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import NOISE, Node, Read, Write, ancestors, joined
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import How, Shift, Training
from leakcheck.domain.readings import Reading, readings
from leakcheck.domain.tables import Form, Grain, Table, Whole
from leakcheck.domain.values import text_of
from leakcheck.libraries import guesses
from leakcheck.libraries.learning.estimators import members
from leakcheck.lint.leak import (
    TOO_GOOD,
    Leak,
    error_unless_guessed,
    named,
    to_score,
)
from leakcheck.workspace.syntax import Site

REMEDY = "drop-feature"
SHIFT_IT = "shift it by one row, so that it reads earlier rows only"


class Fault(NamedTuple):
    column: Hashable
    site: Site | None
    message: str
    label: str
    advice: str = ""


def check(graph: Graph) -> Iterator[Leak]:
    judged: set[Training] = set()
    for score in graph.scores:
        training = score.training
        if training is None or training in judged or score.held_out is None or score.how is How.EXPORT:
            continue
        if score.is_blend and score.target and training.target and score.target.origin != training.target.origin:
            continue  # a model of something else only goes into the scored predictions
        judged.add(training)
        for column, site, message, label, advice in _faults(graph, training, score.when.condition):
            severity, story = error_unless_guessed(score, training.features.is_listed), to_score(score, TOO_GOOD)[-1:]
            advice = advice or f"drop {f'`{column}`' if isinstance(column, str) else 'it'} from the features"
            yield Leak(site or training.site, severity, message, advice, label, story, training, score, column=column)


def _faults(graph: Graph, training: Training, condition: Condition) -> Iterator[Fault]:
    features, target = training.features, training.target
    if target and features.span and target.span and features.span.holds(target.span) and _is_plain(features, target):
        message = f"{named(features, 'the input')} is cut by position so that it still holds the target column"
        yield Fault(None, features.shaped_at, message, "features taken here", "leave that column out of the slice")
    if target is None or not target.sure or target.node is features.node:
        return
    if not features.sure and not features.is_listed and not _is_from_the_same_pick(features, target):
        return
    every, names = readings(target.node, condition), target.columns.as_dict()
    is_forecast = any(each.high > 0 for each in every)
    if is_forecast:
        return
    if len(names) > 1:
        outcomes = {each.key for each in every if each.column.name in names and each.in_own_row and not each.shift}
        faults = _made_from_it(features, None, outcomes, set(), condition) if features.sure else ()
        yield from (fault for fault in faults if fault.advice == SHIFT_IT)
        return
    name, shown = next(iter(names), target.name), named(features, "the model's input")
    sources = [each for each in every if isinstance(each.column.name, str) and each.in_own_row]
    own = [each for each in sources if each.column.name == name]
    if features.is_listed:
        yield from _made_from_it(features, name, {each.key for each in own}, set(), condition)
        return
    if not target.is_computed and any(_holds(graph, features, each, training) for each in own):
        yield Fault(
            name, features.shaped_at, f"{shown} still holds {_called(name, 'target column')}", "features taken here"
        )
        return
    if not features.sure:
        later = [name for name, node in features.columns.as_dict().items() if _is_after_the_pick(node, features)]
        yield from _made_from_it(features.select(later), name, {each.key for each in own}, set(), condition)
        return
    # A target that is simulated from the features plus noise is a test problem, and no leak.
    inputs = [] if NOISE in target.node.signals else [each for each in sources if each not in own or target.is_computed]
    kept = sorted((each.column.name for each in inputs if _holds(graph, features, each, training)), key=str)
    if kept:
        stores = (each.column.site for each in own if isinstance(each.column, Write) and not target.is_computed)
        message = f"the target is computed from `{kept[0]}`, which is still among the features in {shown}"
        yield Fault(kept[0], next(stores, target.shaped_at), message, "target computed here")
    else:
        yield from _made_from_it(features, name, {each.key for each in own}, {each.key for each in inputs}, condition)


def _is_from_the_same_pick(features: Table, target: Table) -> bool:
    """We lost which columns a table has, but the target was read from it, so that is one of them."""
    is_named = isinstance(target.name, str) and target.origin == (features.origin, target.name)
    return (
        is_named and features.form is Form.FRAME and features.picking is not None and features.picking is target.picking
    )


def _is_after_the_pick(column: Node, features: Table) -> bool:
    return any(each.picking is features.picking for each in ancestors(column, Write, stop=Write))


def _called(column: Hashable, kind: str) -> str:
    return f"the {kind} `{column}`" if isinstance(column, str) else f"the {kind}"


def _is_plain(features: Table, target: Table) -> bool:
    """Whether each row's features and target are still that row's own values."""
    return features.grain is Grain.ALL and not ancestors(joined(features.node, target.node), Shift)


def _made_from_it(
    features: Table, name: Hashable, target: set[Hashable], inputs: set[Hashable], condition: Condition
) -> Iterator[Fault]:
    """The features that read the target, or a window of what it is computed from."""
    outcomes = target | inputs
    if not any(each.in_own_row and each.key in outcomes for each in readings(features.columns.node, condition)):
        return
    for column, node in features.columns.as_dict().items():
        used = [each for each in readings(node, condition) if each.in_own_row]
        windows = [each.shift for each in used if each.shift and each.key in outcomes]
        stores = [each.column.site for each in used if isinstance(each.column, Write) and each.column.name == column]
        reads_target = any(each.key in target for each in used)
        if windows:
            what = "target" if reads_target else "outcome"
            message = f"{_called(column, 'feature')} is a window that includes the row's own {what}"
            yield Fault(column, stores[-1] if stores else windows[0].site, message, "computed here", SHIFT_IT)
        elif reads_target and column != name and isinstance(column, str):
            message = f"the feature `{column}` is computed from {_called(name, 'target')}"
            yield Fault(column, stores[-1] if stores else features.shaped_at, message, "computed here")


def _holds(graph: Graph, features: Table, source: Reading, training: Training) -> bool:
    column = source.column
    if column.name in features.columns:
        return any(
            each.key == source.key and each.shift is None
            for each in readings(features.lineage_in(column.name), training.when.condition)
        )
    if not isinstance(column, Read) or column.table != features.origin or column.name in features.dropped:
        return False
    model = training.model.final
    if _may_drop_columns(training.model) or Test(source.key, holds=False) in training.when.condition:
        return False
    is_called = training.call is not None and not training.call.values
    is_object = features.form in (Form.OPAQUE, Form.DATASET) or (is_called and features.form is Form.UNKNOWN)
    if features.grain is not Grain.ALL or is_object or training.when.in_library:
        return False  # a batch or a graph is handed over whole, and the network picks its inputs
    is_numeric = guesses.is_regressor(model.label) or guesses.is_regression_loss(text_of(model.slots.get("loss")) or "")
    is_numeric = is_numeric or source.key in graph.numeric
    if not features.sure:
        return features.rest is not None
    if features.rest is None or features.whole is Whole.NONE:
        return False
    lost_a_dummy = any(str(name).startswith(f"{column.name}_") for name in features.dropped)
    return features.whole is Whole.ALL or is_numeric or (features.whole is Whole.ENCODED and not lost_a_dummy)


def _may_drop_columns(model: Model) -> bool:
    """A selector would keep the target, of all columns. A function or one of the user's steps may well drop it."""
    if model.final.is_unlisted_class and model.final.kind is not Kind.NETWORK:
        return True  # a class that the catalog doesn't list may read only the columns that it is told to
    return any(each.facts.picks_columns and not each.facts.reads_labels for each in members(model))

"""Rows are resampled, and then cross-validated.

## What it finds

A sampler, or sampling by hand, outside the pipeline that is cross-validated or searched. Keras's `validation_split`
counts here too.

## Why it matters

After oversampling, each validation fold holds copies or blends of its own training rows: an error. A search then
favours the parameters that memorise best. After undersampling, the folds have an unreal class balance: a warning.

## Example

```python
from imblearn.over_sampling import SMOTE
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
X_res, y_res = SMOTE(random_state=0).fit_resample(X, y)
print(cross_val_score(GaussianNB(), X_res, y_res).mean())
```

## Repaired

```python
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
print(cross_val_score(make_pipeline(SMOTE(random_state=0), GaussianNB()), X, y).mean())
```
"""

from collections.abc import Iterator

from leakcheck.domain.graph import Graph
from leakcheck.domain.operations import How
from leakcheck.lint.leak import (
    TOO_GOOD,
    Leak,
    error_unless_guessed,
    named,
    to_score,
)
from leakcheck.lint.preparation import Reach, resampled_from

REMEDY = "resample-after-split"


def check(graph: Graph) -> Iterator[Leak]:
    for event, score in resampled_from(graph, Reach.FOLDS):
        rows = named(event.data)
        advice = (
            "put a sampler and the model in an `imblearn.pipeline.Pipeline`, and cross-validate that on the real rows"
        )
        if score.how is How.TAIL:
            advice = "set validation rows aside before resampling, and pass them as `validation_data`"
        elif not score.is_cross_validation:
            advice = "resample inside the loop, and only each fold's training rows"
        if event.copies:
            message = f"{event.label} makes new rows from all of {rows}, and some land in the validation folds"
            severity, story = error_unless_guessed(score, event.is_guess), to_score(score, TOO_GOOD)
            yield Leak(event.site, severity, message, advice, "resampled here", story, event, score)
        else:
            message = (
                f"{event.label} thins out {rows} before cross-validation, so the folds lose their real class balance"
            )
            yield Leak(event.site, "warning", message, advice, "resampled here", to_score(score), event, score)

"""A search's winner is cross-validated on the rows that the search saw.

## What it finds

`best_estimator_`, or a model built from `best_params_`, handed to cross-validation on the same rows, with no
untouched set scored afterwards.

## Why it matters

The parameters were picked because they do well on these rows, so new folds of the same rows don't check them.

## Example

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": range(1, 10)}).fit(X, y)
print(cross_val_score(search.best_estimator_, X, y).mean())
```

## Repaired

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": range(1, 10)})
print(cross_val_score(search, X, y).mean())
```
"""

from collections.abc import Iterator

from leakcheck.flow.rows import Overlap, overlap
from leakcheck.flow.trace import How, Trace, Tuned, of_type
from leakcheck.lint.leak import Leak, named
from leakcheck.lint.queries import is_followed_by_untouched_set


def check(trace: Trace) -> Iterator[Leak]:
    for score in trace.held_out_scores:
        if not score.on_folds or score.training is None or score.how is How.SEARCH:
            continue
        for (search,) in of_type(score.training.model.marks, Tuned):
            saw_the_folds = overlap(search.rows, score.rows) is Overlap.YES
            if saw_the_folds and not is_followed_by_untouched_set(trace, search.when.order, search.rows):
                rows = named(search.features)
                message = f"the winner of {search.model.label} is cross-validated on {rows}, where it was chosen"
                advice = (
                    "hand the search itself to cross-validation, or score the winner on rows that the search never saw"
                )
                story = ((search.site, "after it was chosen on the same rows here"),)
                yield Leak(score.site, "warning", message, advice, "scored here", story, search, score)

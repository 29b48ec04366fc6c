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

from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import signals
from leakcheck.domain.models import Kind
from leakcheck.domain.operations import How, Tuning
from leakcheck.domain.rows import Overlap
from leakcheck.lint.decisions import is_followed_by_untouched_set
from leakcheck.lint.leak import Leak, named
from leakcheck.lint.queries import final_overlap

REMEDY = "choose-on-inner-split"


def check(graph: Graph) -> Iterator[Leak]:
    for score in {each.training: each for each in reversed(graph.held_out_scores)}.values():
        if not score.on_folds or score.training is None or score.how is How.SEARCH:
            continue
        for tuning in signals(score.training.model.node, Tuning):
            search, seen = tuning.search, tuning.data
            if final_overlap(seen.rows, score.rows) is Overlap.YES and not is_followed_by_untouched_set(
                graph, search, seen.rows
            ):
                winner = (
                    f"the winner of {search.model.label}" if search.model.kind is Kind.SEARCH else "the tuned model"
                )
                message = f"{winner} is cross-validated on {named(seen)}, where it was chosen"
                advice = (
                    "hand the search itself to cross-validation, or score the winner on rows that the search never saw"
                )
                story = ((search.site, "after it was chosen on the same rows here"),)
                yield Leak(score.site, "warning", message, advice, "scored here", story, search, score)

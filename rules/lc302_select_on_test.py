"""Test scores choose a parameter, threshold, seed or model.

## What it finds

A loop that keeps the best test score, an `argmax` over test scores, or a tuner whose objective is one, with no
untouched set scored afterwards. Choosing on a set that is named as validation (`val`, `valid`, `dev`) is right.

## Why it matters

The winner is partly the candidate that was luckiest on these rows, and its score includes that luck. The more
candidates and the smaller the test set, the more of it.

## Example

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
scores = {}
for depth in range(1, 10):
    scores[depth] = DecisionTreeClassifier(max_depth=depth).fit(X_train, y_train).score(X_test, y_test)
best = max(scores, key=scores.get)
print(best, scores[best])
```

## Repaired

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": range(1, 10)}).fit(X_train, y_train)
print(search.best_params_, search.score(X_test, y_test))
```
"""

from collections.abc import Iterator

from leakcheck.domain.graph import Graph
from leakcheck.domain.operations import How
from leakcheck.lint.decisions import decided_by_test_scores, picks_an_epoch, varies_the_split
from leakcheck.lint.leak import (
    Leak,
    error_unless_guessed,
    test_set_of,
    unless_inside_a_library,
)

REMEDY = "choose-on-inner-split"


def check(graph: Graph) -> Iterator[Leak]:
    for choice, scores in decided_by_test_scores(graph):
        score = scores[-1]
        if picks_an_epoch(choice, score):
            continue
        rows = test_set_of(score)
        if varies_the_split(score) and not choice.is_tuner:
            message = "the split is chosen for its test score, so that score is the luckiest of many"
            advice = "keep one split, or report the mean over all of them with `cross_val_score`"
        else:
            is_refitted = score.training is not None and bool(score.training.when.loops)
            is_threshold = score.how is How.CURVE or bool(score.varies and not choice.is_tuner and not is_refitted)
            picked = "threshold" if is_threshold else "winner"
            message = f"scores on {rows} pick the {picked}, so its score there includes its luck"
            advice = f"choose by cross-validation or on a validation set, then score {rows} once"
        story = tuple({each.site: "by this score on the test set" for each in scores[-3:]}.items())
        for each in scores:
            leak = Leak(choice.site, error_unless_guessed(score), message, advice, "chosen here", story, choice, each)
            yield unless_inside_a_library(leak)

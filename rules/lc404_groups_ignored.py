"""Rows that share an entity are split one by one.

## What it finds

`groups=` handed to a splitter that ignores it, or a split by row where the code repeats, or groups by, an id such as
`patient_id`. An id column's name alone is not enough.

## Why it matters

Rows of one patient or user resemble each other. With some on each side, the model is rewarded for recognising the
entity, which won't help with a new one.

## Example

```python
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
patient = np.arange(len(y)) // 4
print(cross_val_score(GaussianNB(), X, y, groups=patient, cv=KFold(shuffle=True)).mean())
```

## Repaired

```python
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
patient = np.arange(len(y)) // 4
print(cross_val_score(GaussianNB(), X, y, groups=patient, cv=GroupKFold()).mean())
```
"""

from collections.abc import Iterator

from leakcheck.flow.trace import Grouped, Trace, of_type
from leakcheck.lint.leak import Leak, named, to_score

ADVICE = "split with `GroupKFold`, `StratifiedGroupKFold` or `GroupShuffleSplit`, and pass the ids as `groups`"


def check(trace: Trace) -> Iterator[Leak]:
    for score in trace.held_out_scores:
        division = score.division
        if division is None or division.by_group or division.call is None:
            continue
        story = to_score(score)[1:]
        evidence = of_type(division.data.history, Grouped)
        if division.ignores_groups:
            message = "`groups` is given, but this splitter ignores it and divides each group's rows"
        elif evidence and (division.at_random or score.on_folds):
            message = f"rows of {named(division.data)} share a `{evidence[0].entity}`, but are split one by one"
            story = ((evidence[0].site, "although this shows that rows come in groups"), *story)
        else:
            continue
        yield Leak(division.site, "warning", message, ADVICE, "split by row here", story, division, score)

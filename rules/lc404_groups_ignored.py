"""Rows that share an entity are split one by one.

## What it finds

`groups=` handed to a splitter that ignores it, or a split by row where the code repeats, or groups by, an id such as
`patient_id`. Also each subject's rows stacked, several recordings or scans each cut into many rows, or labels that are
repeated for such pieces. An id column's name alone is not enough: name it in the `groups` setting.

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

from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import ancestors
from leakcheck.domain.operations import (
    Division,
    Merging,
    Repetition,
    Resampling,
    Score,
    Shuffle,
)
from leakcheck.domain.rows import Masked
from leakcheck.lint.leak import (
    Leak,
    named,
    to_score,
)
from leakcheck.lint.queries import divided_by_row, evidence_for, has_one_row_each, pieces_of_recordings, target_of

REMEDY = "split-by-group"
ADVICE = "split with `GroupKFold`, `StratifiedGroupKFold` or `GroupShuffleSplit`, and pass the ids as `groups`"


def check(graph: Graph) -> Iterator[Leak]:
    for score in graph.held_out_scores:
        division, condition = divided_by_row(score), score.when.condition
        if division is None or division.data.rows.root.is_recording:
            continue
        if has_one_row_each(division):
            continue
        story, rows = to_score(score)[1:], named(division.data)
        is_mixed = division.at_random or bool(ancestors(division.data.history, Shuffle, condition))
        evidence = evidence_for(graph, division.data.rows, of_groups=True)
        evidence = [each for each in evidence if each.after in (None, *ancestors(division.data.history, Merging))]
        evidence = [each for each in evidence if division.when.in_library or not each.when.in_library]
        target = target_of(score)
        evidence = [each for each in evidence if target is None or each.entity != target.name]
        if any(isinstance(rows, Masked) and rows.mask.equals for rows in division.data.rows.lineage()):
            evidence = [each for each in evidence if not division.when.loops]  # each entity is split by itself
        pieces = pieces_of_recordings(score)
        if division.ignores_groups:
            message, column = "`groups` is given, but this splitter ignores it and divides each group's rows", None
        elif evidence and (is_mixed or (score.on_folds and division.call is not None)):
            message, column = (
                f"rows of {rows} share a `{evidence[0].entity}`, but are split one by one",
                evidence[0].entity,
            )
            story = ((evidence[0].site, "although this shows that rows come in groups"), *story)
        elif pieces and is_mixed:
            message, column = f"each recording is cut into many rows of {rows}, which are split one by one", None
            story = ((pieces[0].site, "after each recording was cut into rows here"), *story)
        elif repeats := [each for each in _repeated_labels(score, division) if is_mixed or each.is_spread]:
            message, column = f"each label stands for several rows of {rows}, which are split one by one", None
            story = ((repeats[0].site, "after each label was repeated here"), *story)
        else:
            continue
        yield Leak(
            division.site, "warning", message, ADVICE, "split by row here", story, division, score, column=column
        )


def _repeated_labels(score: Score, division: Division) -> list[Repetition]:
    """Rows that were copied along with their labels are LC201's."""
    target, condition = target_of(score), score.when.condition
    if target is None or ancestors(division.data.history, Resampling, condition):
        return []
    return [each for each in ancestors(target.node, Repetition, condition) if each.order < division.order]

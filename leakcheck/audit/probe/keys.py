"""Columns of the loaded table that call for another split: repeated entities, and dates."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .messages import Way
from .records import Ids, Impossible
from .rows import distinct
from .session import Session
from .tables import Table, are_classes, correlation, is_frame, ranks

MIN_ENTITIES, MIN_DATES, MIN_SHARED = 15, 30, 0.2
ALIKE_IN_ENTITY, ALIKE_IF_UNNAMED, ALIKE_IN_TIME = 0.5, 0.8, 0.7
ENTITIES = """patient subject subj participant speaker user customer client person member account device session player
student employee household donor individual animal driver visitor writer machine recording""".split()
ID_WORDS = frozenset([*"id uid uuid guid ref mrn".split(), *ENTITIES, *(each + "id" for each in ENTITIES)])
KINDS = frozenset("category class type label target group status level brand cluster department".split())
PLACES = frozenset("region country city zip postcode".split())
DATE_WORDS = frozenset("date datetime time timestamp day week month period".split())
CODE = re.compile(r"[A-Za-z]+[-_ ]?\d+")
"""A column whose name doesn't say so may still hold ids, if its values look like `A-1043`."""


class Split(NamedTuple):
    trained: Ids
    scored: Ids
    labelled: Ids
    """The rows whose labels are at hand. Of a network, these are the scored ones only."""
    labels: Any
    features: Table


def called_for(session: Session, split: Split) -> Iterator[tuple[Way, str, str]]:
    """Each way to split that the table calls for, with its column and the evidence."""
    plan, trained = session.job.plan, distinct(split.trained)
    scored = np.setdiff1d(split.scored, trained)  # copies of a row are another leak
    labelled, first = np.unique(split.labelled, return_index=True)
    ids, ends = np.concatenate([trained, scored, labelled]), np.cumsum([len(trained), len(scored)])
    ways: dict[Way, list[str]] = {"group": plan["groups"], "time": plan["time"]}
    for way, named in ways.items() if len(scored) else ():
        # The settings name columns for a whole project, and a program need not have them all.
        named = [name for name in named if name in session.keys] or named[:1]
        for name, least in dict.fromkeys(named).items() or _candidates(session, way, split.features):
            try:
                keys = np.split(ranks(session.key(name, ids, is_time=way == "time")), ends)
            except Impossible as error:
                session.outcome.unchecked += [(None, str(error))] if named else []
                continue
            is_mixed = np.isin(keys[1], keys[0]) if way == "group" else keys[1] < keys[0].max()
            if least is None:
                if not is_mixed.any():
                    continue
            elif (
                is_mixed.mean() < MIN_SHARED
                or len(np.unique(keys[1][is_mixed])) < (MIN_ENTITIES if way == "group" else MIN_DATES)
                or _likeness(keys[2], split.labels[first], within_a_key=way == "group") < least
            ):
                continue
            yield way, name, _evidence(way, name, is_mixed.mean(), are_alike=least is not None)
            break


def _candidates(session: Session, way: Way, features: Table) -> Iterator[tuple[str, float]]:
    """Each column that may be a key, with how alike the labels must be."""
    for name, pieces in session.keys.items():
        words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", name)}
        if name.startswith("#") or name == "groups=" or words & (KINDS | PLACES) or _is_encoded(name, features):
            continue
        dtypes = {values.dtype.kind for _, values in pieces.values()}
        if "M" in dtypes or (dtypes <= {"O", "U", "T"} and words & DATE_WORDS):
            yield from [(name, ALIKE_IN_TIME)] * (way == "time")
        elif way == "group" and words & ID_WORDS:
            yield name, ALIKE_IN_ENTITY
        elif way == "group" and all(CODE.fullmatch(str(each)) for _, column in pieces.values() for each in column[:50]):
            yield name, ALIKE_IF_UNNAMED


def _is_encoded(name: str, features: Table) -> bool:
    """A column that the model is given as text, or one-hot, is meant as a category."""
    kinds = {str(column): dtype.kind for column, dtype in features.dtypes.items()} if is_frame(features) else {}
    return kinds.get(name) == "O" or sum(column.startswith(f"{name}_") for column in kinds) >= MIN_ENTITIES - 1


def _likeness(key: Any, labels: Any, *, within_a_key: bool) -> float:
    """Of the labels of one key, or of one key and the next: 1 if they are the same, and 0 if they agree by chance."""
    order = np.lexsort((np.random.default_rng(0).random(len(key)), key))
    pairs, values = np.flatnonzero((np.diff(key[order]) == 0) == within_a_key), ranks(labels)[order]
    first, second = values[pairs], values[pairs + 1]
    if len(pairs) < MIN_ENTITIES:
        return 0
    if not are_classes(labels):
        return correlation(first, second)
    chance = np.sum((np.bincount(np.r_[first, second]) / (2 * len(first))) ** 2)
    return float((np.mean(first == second) - chance) / (1 - chance)) if chance < 1 else 0


def _evidence(way: Way, name: str, share: float, *, are_alike: bool) -> str:
    if way == "group":
        mixed, alike = f"share their `{name}` with a training row", f"the labels of one `{name}` are alike"
    else:
        mixed, alike = f"lie before a training row by `{name}`", "the labels are much alike from one date to the next"
    return f"{share:.0%} of the scored rows {mixed}" + f", and {alike}" * are_alike

"""What several rules ask about a score: its features, its fits, and how its rows were set apart."""

from functools import lru_cache

from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import (
    ancestors,
)
from leakcheck.domain.operations import Bundling, Division, Evidence, Score, Shift, Thinning, Training
from leakcheck.domain.rows import Masked, Overlap, Rows, overlap
from leakcheck.domain.tables import Table

final_overlap = lru_cache(maxsize=4096)(overlap)
"""Whether two sets of rows overlap. That depends on their roles, so it is remembered only while one graph is judged."""


def features_of(score: Score) -> Table:
    return score.training.features if score.training else score.data


def target_of(score: Score) -> Table | None:
    return (score.training and score.training.target) or score.target


def evidence_for(graph: Graph, rows: Rows, *, of_groups: bool) -> list[Evidence]:
    own = rows.sources
    return [
        each
        for each in graph.evidence
        if (each.entity is not None) == of_groups and not own.isdisjoint(each.rows.sources)
    ]


def divided_by_row(score: Score) -> Division | None:
    """The split that deals out rows one by one. A mask whose side has no name may only pick a class or a cluster."""
    division, held = score.division, score.held_out
    is_unnamed_mask = isinstance(held, Masked) and held.role is None
    if division is not None and score.training is not None:
        # A later cut of rows that were all held out sets nothing apart from the training rows.
        earlier = reversed(ancestors(division.data.history, Division, score.when.condition))
        trained = score.training.rows
        division = next(
            (each for each in (division, *earlier) if final_overlap(trained, each.whole) is not Overlap.NO), None
        )
    return division if division and division.by_row and not is_unnamed_mask else None


def is_bundled(division: Division) -> bool:
    """Whether each of the divided rows holds all the pieces of one recording."""
    return any(not each.is_undone for each in ancestors(division.data.history, Bundling)[-1:])


def has_one_row_each(division: Division) -> bool:
    """Whether the divided rows were made so that each patient or the like has one."""
    history, condition = division.data.history, division.when.condition
    return bool(ancestors(history, Thinning, condition)) or any(
        each.of_entities for each in ancestors(history, Bundling, condition)[-1:]
    )


def pieces_of_recordings(score: Score) -> list[Shift]:
    """The windows that were cut from several recordings before the split, if each recording has one label."""
    features, target, condition = features_of(score), target_of(score), score.when.condition
    if (division := score.division) is None or is_bundled(division):
        return []
    found = [each for each in ancestors(features.node, Shift, condition) if each.order < division.order]
    found = [each for each in found if each.recordings.difference(division.when.loops)]
    if not found or target is None:
        return found
    return [] if any(each.forecasts for each in ancestors(target.node, Shift, condition)) else found


def fits_behind(score: Score) -> list[Training]:
    """The fit that made the scored model, and the earlier ones whose results it kept."""
    found = list(score.fits)
    for training in found:
        found += [each for each in training.earlier if each not in found][: 200 - len(found)]
    return [each for each in found if each.when.can_meet(score.when)]

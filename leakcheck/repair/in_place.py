"""Repairs that move nothing: a fit that takes the wrong rows, or a call that shouldn't be there."""

import libcst as cst

from leakcheck.flow.data import Data
from leakcheck.flow.rows import Window
from leakcheck.flow.sizes import ZERO
from leakcheck.flow.trace import Learned, Resampled, Score, of_type
from leakcheck.flow.values import Ref, Scalar
from leakcheck.repair.draft import Decline, Draft, text_at
from leakcheck.repair.some_columns import root_name
from leakcheck.repair.survey import Survey, argument, method_call, names_assigned, statement_of


def reuse_training_fit(event: Learned, score: Score, survey: Survey, draft: Draft) -> None:
    """LC103: the held-out rows get what was learned from the training rows."""
    trained = score.training.features.marks if score.training else frozenset()
    twins = [
        fit
        for fit in of_type(trained, Learned)
        if fit.recipe == event.recipe and fit.data.columns.keys() == event.data.columns.keys()
    ]
    receiver = method_call(event.site.node)
    if (
        len(twins) != 1
        or receiver is None
        or twins[0].when.order > event.when.order
        or twins[0].site.node is event.site.node
    ):
        raise Decline("no one earlier fit on the training rows matches it")
    if event.is_statistic:
        _take_from_training_rows(event, twins[0], survey, draft)
        return
    holders = [name for name, value in event.call.visible.items() if value is twins[0].step]
    if not holders:
        raise Decline("the step that was fitted on the training rows is not kept in a variable")
    if receiver[1].value == "fit_transform" and (given := argument(event.call, 0, "X")):
        step = text_at(event.site.at(receiver[0])) if event.step is twins[0].step else holders[0]
        draft.replace(event.site, f"{step}.transform({text_at(given[0])})")
    elif event.step is twins[0].step and isinstance(event.site.statement, cst.Expr):
        draft.remove(statement_of(event.site))
    else:
        draft.replace(event.site, holders[0])


def _take_from_training_rows(event: Learned, twin: Learned, survey: Survey, draft: Draft) -> None:
    """Filling with a column's mean, median or mode leaves that statistic as it was, so it can be taken again."""
    receiver = method_call(twin.site.node)
    frame = root_name(receiver[0]) if receiver else None
    now = event.call.visible.get(frame.value) if frame else None
    fills = all(".fillna(" in text_at(statement_of(each.site)) for each in (event, twin))
    if (
        not fills
        or not isinstance(now, Data)
        or now.rows is not twin.data.rows
        or event.label not in ("mean", "median", "mode")
    ):
        raise Decline("only plain fills are rewritten")
    touched = now.select(twin.data.columns) if twin.data.columns else now
    if any(fit.when.order > twin.when.order for fit in of_type(touched.marks, Learned)):
        raise Decline("the training rows have changed since they were filled")
    draft.replace(event.site, text_at(twin.site))


def drop_resampling(event: Resampled, draft: Draft) -> None:
    """LC203: the held-out rows are scored as they are."""
    statement, call = statement_of(event.site), event.call
    outputs = names_assigned(statement.node)
    given = [found for position in (0, 1) if call and (found := argument(call, position, "Xy"[position]))]
    if (
        event.sampler is None
        or len(given) != 2
        or outputs is None
        or getattr(statement.node, "value", None) is not event.site.node
    ):
        raise Decline("only a plain call of a sampler is rewritten")
    inputs = [text_at(site) for site, _ in given]
    if inputs == outputs:
        draft.remove(statement)
    else:
        draft.replace(event.site, ", ".join(inputs))


def fit_on_training_part(event: Learned, score: Score, survey: Survey, draft: Draft) -> None:
    """LC101, where the step is fitted on all rows but applied to each part: its first use becomes the fit."""
    training, fit = score.training, statement_of(event.site)
    applied = survey.first_output(event)
    method, receiver = method_call(applied.call.site.node), method_call(event.site.node)
    if training is None or method is None or receiver is None or applied.given.rows is not training.rows:
        raise Decline("the step is not first applied to the training part")
    if getattr(fit.node, "value", None) is not event.site.node or method[1].value != "transform":
        raise Decline("the fit is part of a larger expression")
    if any(
        use.value is event.step
        and event.when.order < use.order
        and use.site.statement is not fit.node
        and use.order < survey.uses_at(method[0])[0].order
        for use in survey.uses
    ):
        raise Decline("other code reads the fitted step")
    labels = ""
    if event.target is not None:
        target = training.call and argument(training.call, 1, "y")
        if not target or text_at(target[0]) not in applied.call.visible:
            raise Decline("the training labels are not in a variable where the step is applied")
        labels = f", {text_at(target[0])}"
    given = argument(applied.call, 0, "X")
    assert given is not None
    draft.replace(applied.call.site.at(method[1]), "fit_transform")
    draft.wrap(given[0], "", labels)
    if isinstance(fit.node, cst.Expr):
        draft.remove(fit)
    else:
        draft.replace(event.site, text_at(fit.at(receiver[0])))


def fit_on_leading_rows(event: Learned, score: Score, survey: Survey, draft: Draft) -> None:
    """LC101 on a series that is cut by position, perhaps into windows: fit up to the cut, and transform it all."""
    rows = score.training.rows if score.training else None
    receiver, given = method_call(event.site.node), argument(event.call, 0, "X")
    is_leading = isinstance(rows, Window) and rows.parent is event.data.rows and rows.low == ZERO
    if not is_leading or not isinstance(rows, Window) or receiver is None or given is None or event.target is not None:
        raise Decline("the training rows are not the first rows of the step's input")
    whole = text_at(given[0])
    leading = f"{whole}[:{_cut_point(rows, whole, event, survey)}]"
    if receiver[1].value == "fit":
        draft.replace(given[0], leading)
    else:
        draft.replace(event.site, f"{text_at(event.site.at(receiver[0]))}.fit({leading}).transform({whole})")


def _cut_point(rows: Window, whole: str, event: Learned, survey: Survey) -> str:
    for name, value in event.call.visible.items():
        if isinstance(value, Scalar) and value.size == rows.high:
            return name
    if not rows.high.terms:
        return str(int(rows.high.constant))
    # It is computed later, so write the same computation for the step's input.
    for use in survey.uses:
        is_assigned = getattr(use.site.statement, "value", None) is use.site.node
        if is_assigned and isinstance(use.value, Scalar) and use.value.size == rows.high:
            reads = survey.names_in(use.site)
            tables = {r.site.node: whole for r in reads if isinstance(r.value, Data) and r.value.rows is rows.parent}
            known = (r for r in reads if r.site.node not in tables)
            if all(event.call.visible.get(text_at(r.site)) is r.value or isinstance(r.value, Ref) for r in known):
                return text_at(use.site, tables)
    raise Decline("the position of the split is not known where the step is fitted")

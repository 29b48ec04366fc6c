"""Split the raw data, then fit the step on the training part. The model stays the object that it was."""

import libcst as cst

from leakcheck.flow.data import Data
from leakcheck.flow.trace import Divided, Score, Site, Use, of_type
from leakcheck.flow.values import Call
from leakcheck.repair.by_hand import HandStatistic
from leakcheck.repair.draft import Decline, text_at
from leakcheck.repair.step import Parts, Step
from leakcheck.repair.survey import argument, carries, statement_of, target_of


def first_division(step: Step, score: Score) -> Divided | None:
    """The first split that the step's output meets on its way to the score."""
    later = [d for d in of_type(score.data.history, Divided) if d.when.order > step.event.when.order]
    return next((d for d in later if d is score.division or any(rows.role for rows in d.parts)), None)


def move_behind(step: Step, division: Divided, score: Score) -> None:
    step.divisions.append(division)
    call, statement = division.call, division.site.statement
    if call is not None and getattr(statement, "value", None) is call.site.node and len(division.parts) == 2:
        _behind_function(step, call, score)
    else:
        _behind_subscripts(step, division, score)


def _targets(site: Site) -> list[str]:
    target = target_of(site.statement)
    items = [element.value for element in target.elements] if isinstance(target, cst.Tuple | cst.List) else [target]
    if not all(isinstance(item, cst.Name | cst.Attribute) for item in items):
        raise Decline("the split's parts are not kept in plain variables")
    return [text_at(site.at(item)) for item in items if item]


def _behind_function(step: Step, call: Call, score: Score) -> None:
    names = _targets(call.site)
    arguments = [found for position in range(len(call.args)) if (found := argument(call, position))]
    if len(names) != 2 * len(arguments):
        raise Decline("the split's parts are not kept in plain variables")
    tables = [step.survey.table(site.node) for site, _ in arguments]
    if not carries(tables[0], step.event):
        raise Decline("the step is fitted on the target; wrap the model in `TransformedTargetRegressor`")
    replaced = {text_at(arguments[0][0]): step.bypass(arguments[0][0], tables[0], call)}
    for (site, _), table in zip(arguments[1:], tables[1:], strict=True):
        if carries(table, step.event) and isinstance(step, HandStatistic):
            step.spare_target(table)
            step.hand_over(site)
        elif carries(table, step.event) and not step.is_sampler:
            raise Decline("the step also changes the target")
        elif carries(table, step.event):
            replaced[text_at(site)] = step.bypass(site, table, call)
        elif step.is_sampler:
            raise Decline("rows that were not resampled are split together with the others")
    if (stratify := argument(call, None, "stratify")) and carries(stratify[1], step.event) and step.is_sampler:
        step.bypass(stratify[0], step.survey.table(stratify[0].node), call)
    train, test = (
        (0, 1)
        if score.division is not step.divisions[-1] or score.held_out is not step.divisions[-1].parts[0]
        else (1, 0)
    )
    parts = Parts(names[train], (names[test],), names[2 + train] if len(names) > 2 else None, call)
    parts = _after_second_split(step, parts, score)
    step.draft.insert_after(statement_of(parts.call.site), step.after_split(parts, tables[0]))


def _after_second_split(step: Step, parts: Parts, score: Score) -> Parts:
    """Where a validation part is split off the training part at once, one fit must serve all three."""
    first = step.divisions[-1]
    trained = of_type(score.training.features.history, Divided) if score.training else []
    second = next((division for division in trained if division.when.order > first.when.order), None)
    call = second and second.call
    if step.is_sampler or not second or not call or getattr(call.site.statement, "value", None) is not call.site.node:
        return parts
    given = argument(call, 0)
    if not given or text_at(given[0]) != parts.train or not step.survey.always_precedes(parts.call.site, call.site):
        return parts
    names = _targets(call.site)
    if len(names) != 2 * len(call.args) or not step.survey.always_precedes(call.site, parts.call.site):
        return parts
    for use in step.survey.uses:
        if isinstance(use.site.node, cst.Name) and first in getattr(use.value, "history", ()):
            name, is_early = use.site.node.value, use.order < second.when.order
            is_raw = (name == parts.train and (is_early or name not in names)) or (is_early and name in parts.held_out)
            if is_raw and use.site.statement is not call.site.statement and not _reads_only_size(step, use):
                return parts
    step.divisions.append(second)
    return Parts(names[0], (names[1], *parts.held_out), names[2] if len(names) > 2 else None, call)


def _reads_only_size(step: Step, use: Use) -> bool:
    parent = step.survey.parent(use.site)
    return isinstance(parent, cst.Attribute) and parent.attr.value == "shape"


def _behind_subscripts(step: Step, division: Divided, score: Score) -> None:
    """`X_train, X_test = X[a], X[b]`, by slices or by a splitter's positions."""
    training = score.training
    if training is None or training.call is None or step.is_sampler:
        raise Decline("the rows are not split by `train_test_split`")
    train, test = (_cut(step, rows) for rows in (training.rows, score.rows))
    later = max(train, test, key=lambda cut: cut[0].order)[0].site
    if not all(step.survey.always_precedes(cut[0].site, later) for cut in (train, test)):
        raise Decline("the two parts are cut in different places")
    for use, _ in train, test:
        whole = _subscripted(use.site)
        step.bypass(whole, step.survey.table(whole.node), training.call)
        step.keep_cuttable(use.site, whole)
        step.divisions += of_type(
            step.survey.table(use.site.node).history - step.survey.table(whole.node).history, Divided
        )
    if division.call and (counted := argument(division.call, 0, "X")) and carries(counted[1], step.event):
        step.bypass(counted[0], step.survey.table(counted[0].node), division.call)
    labels = argument(training.call, 1, "y")
    parts = Parts(train[1], (test[1],), None, training.call)
    if labels and isinstance(labels[0].node, cst.Name):
        assigned = [
            u
            for u in step.survey.uses
            if isinstance(u.value, Data) and u.value.content is step.survey.table(labels[0].node).content
        ]
        if assigned[0].site.unit is later.unit and assigned[0].site.span > later.span:
            later = assigned[0].site
        parts = parts._replace(train_labels=labels[0].node.value)
    whole_table = step.survey.table(_subscripted(train[0].site).node)
    step.draft.insert_after(statement_of(later), step.after_split(parts, whole_table))


def _subscripted(site: Site) -> Site:
    owner = cst.ensure_type(site.node, cst.Subscript).value
    return site.at(owner.value if isinstance(owner, cst.Attribute) and owner.attr.value in ("loc", "iloc") else owner)


def _cut(step: Step, rows: object) -> tuple[Use, str]:
    """Where the step's output is cut down to some rows, and the variable that takes them."""
    for use in step.survey.uses:
        value, statement = use.value, use.site.statement
        if (
            isinstance(use.site.node, cst.Subscript)
            and carries(value, step.event)
            and getattr(value, "rows", None) is rows
        ):
            assigned = getattr(statement, "value", None)
            items = [element.value for element in assigned.elements] if isinstance(assigned, cst.Tuple) else [assigned]
            if target_of(statement) and use.site.node in items and len(items) == len(names := _targets(use.site)):
                return use, names[items.index(use.site.node)]
            break
    raise Decline("the parts are not cut straight from the step's output into variables")

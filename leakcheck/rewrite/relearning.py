"""Make one fit, or one statistic, learn from other rows. Its result keeps its type, its shape and its place."""

from collections.abc import Callable

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Operation
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Learning, Resampling, latest_learnings
from leakcheck.domain.rows import within
from leakcheck.domain.tables import Form, Table
from leakcheck.domain.values import Const, Either, List, is_set, options_of, text_of
from leakcheck.libraries.learning.estimators import members
from leakcheck.libraries.tables.grouping import Groups
from leakcheck.libraries.tables.names import column_keys
from leakcheck.libraries.tables.statistics import LABELS
from leakcheck.lint.finding import in_words
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.editor import line_of
from leakcheck.rewrite.layouts import Container, Layout, row_key
from leakcheck.rewrite.record import Decline, arguments, bare, require
from leakcheck.rewrite.writer import Writer

Restrict = Callable[[Use], str]
"""Gives the text of the rows to learn from, for an expression that the code learns from now."""
CLASSES = dict.fromkeys(("scale", "zscore"), "StandardScaler") | {
    "minmax_scale": "MinMaxScaler", "maxabs_scale": "MaxAbsScaler", "robust_scale": "RobustScaler",
    "power_transform": "PowerTransformer", "quantile_transform": "QuantileTransformer",
}  # fmt: skip
STATISTICS = LABELS.keys() - {"describe"} | set(
    "corr corrwith chi2 f_classif f_regression r_regression mutual_info_classif mutual_info_regression".split()
)
BY_GROUP = "mean", "median", "std", "count"
UNSEEN_GROUP = "it is not known what this statistic should be for a group that the training rows lack"


def is_of_held_out_rows(remedy: Remedy) -> bool:
    rows = remedy.cause.data.rows if isinstance(remedy.cause, Learning | Resampling) else None
    return rows is not None and all(within(rows, each.held_out or each.rows) for each in remedy.scores)


def changed_by(step: Step | None) -> str:
    """The reason to give where a step changes the rows."""
    what = f"change on {in_words(*line_of(step.call.site)[1:])}" if step else "change between here and the split"
    return f"the rows {what}, in a way that can't be repeated"


def subject(writer: Writer, step: Step) -> Use:
    """The expression that a step learns from."""
    use = writer.record.operand(step)
    while isinstance(use.value, Groups):
        require(not isinstance(use.site.node, cst.Name), "the groups are made in another statement")
        use = writer.record.owner(use)
    return use


def among(writer: Writer, step: Step, rows: Layout, pick: Restrict) -> Restrict:
    """Restrict each table that has these rows. A step may go on to pick among them by value, but not by position."""
    for cut in writer.layouts.at(subject(writer, step)).cuts_from(rows):
        mask = getattr(row_key(cut), "mask", None)
        require(cut.name in ("dropna", "query") or mask, changed_by(cut))
        require(not (mask and mask.equals and not mask.negated and cut.when.loops), UNSEEN_GROUP)

    def restrict(use: Use) -> str:
        if type(use.value) in (Table, List, Either) and writer.layouts.at(use).order == rows.order:
            return pick(use)
        is_opaque = Table in map(type, options_of(use.value)) and isinstance(use.site.node, cst.Name)
        require(not is_opaque, f"the code doesn't show which rows of {writer.brief(use)} are training rows")
        return writer.substituted(use, restrict)

    return restrict


def as_class(writer: Writer, step: Step, place: Use) -> str:
    """The step that does what a function such as `scale` does."""
    names = [name for name in step.call.keywords if name != "X"]
    is_alike = len(step.call.args) < 2 and not {"axis", "copy"} & {*names} and not (names and bare(step) == "zscore")
    require(is_alike, f"no step takes these arguments of `{bare(step)}`")
    listed = ", ".join(f"{name}={writer.restate(require(writer.record.argument(step, name)), place)}" for name in names)
    return f"{writer.imported('sklearn.preprocessing.' + CLASSES[bare(step)], place)}({listed})"


def relearn(writer: Writer, cause: Operation, restrict: Restrict) -> None:
    step = writer.record.step(cause)
    require(restrict(data := subject(writer, step)) != writer.text(data), "the rows that it learns from are not known")
    if isinstance(cause, Learning):
        later_uses.check_learning(writer.record, cause)
    if type(step.receiver) is Model:
        _refit(writer, cause, step, step.receiver, restrict)
    elif bare(step) in CLASSES:
        _function(writer, step, restrict)
    elif isinstance(step.receiver, Groups):
        _by_group(writer, step, restrict)
    elif step.name == "value_counts":
        _frequencies(writer, step, restrict)
    else:
        require(bare(step) in STATISTICS, f"`{bare(step)}` can't learn from some rows and be applied to others")
        for part in writer.record.parts_of(writer.record.use_of(step)):
            if Table in map(type, options_of(part.value)):
                writer.editor.replace(part.site, restrict(part))
        if isinstance(cause, Learning):
            _guard_divisors(writer, cause, step)


def _guard_divisors(writer: Writer, cause: Learning, step: Step) -> None:
    """Among many columns, a rare flag may be constant in the training rows. Its spread becomes 1, as in a scaler."""
    record, editor, name = writer.record, writer.editor, cause.data.name
    has_axis = len(step.call.values) > (step.receiver is None) + (cause.label in ("quantile", "percentile"))
    is_many = has_axis or cause.data.form is Form.FRAME or not isinstance(name, str | None)
    for division in (each for each in record.readers[cause] if is_many and each.name == "Divide"):
        node = division.call.site.node
        use = record.part(division, require(getattr(node, "right", None) or getattr(node, "value", None)))
        text, (start, end) = writer.text(use), editor.extent(use.site)
        is_guarded = text.endswith((".replace(0, 1)", "== 0)")) or "e-" in text
        if is_guarded or cause not in latest_learnings(use.value.node) or not getattr(use.value, "is_summary", True):
            continue
        if _is_series(writer, use):
            editor.insert(use.site, editor.end_of(use.site), ".replace(0, 1)")
            continue
        own = text if text.isidentifier() else editor.fresh("spread", use.site, use.site)
        head, tail = ("", f" + ({own} == 0)") if own == text else (f"({own} := ", f") + ({own} == 0)")
        is_bare = not getattr(use.site.node, "lpar", ())
        editor.insert(use.site, start, "(" * is_bare + head)
        editor.insert(use.site, end, tail + ")" * is_bare)


def _is_series(writer: Writer, use: Use) -> bool:
    """Whether an expression is a statistic of each column of a frame, or the difference of two."""
    step = writer.record.step_at(use := writer.record.definition(use) or use)
    if step and step.name == "Subtract":
        return all(_is_series(writer, each) for each in writer.record.parts_of(use))
    is_plain = step is not None and step.name in STATISTICS and not step.call.values
    return (
        step is not None
        and is_plain
        and getattr(step.receiver, "form", None) is Form.FRAME
        and writer.layouts.of(step.receiver, step.when.order).container is Container.PANDAS
    )


def allow_unseen(writer: Writer, remedy: Remedy) -> None:
    """Have each one-hot encoder in a step pass over a category that it wasn't fitted on, for the next round."""
    step = require(remedy.cause.step if isinstance(remedy.cause, Learning) else None, "")
    for each in members(step):
        if each.facts.fails_on_unseen and each.label == "OneHotEncoder" and "handle_unknown" not in each.parameters:
            require(writer.is_private(each.call.site), "")
            writer.editor.add_argument(each.call.site, 'handle_unknown="ignore"')


def rename_method(writer: Writer, step: Step, text: str) -> None:
    """Call something else on the first argument alone."""
    site = step.call.site
    writer.editor.replace(site.at(cst.ensure_type(cst.ensure_type(site.node, cst.Call).func, cst.Attribute).attr), text)
    if len(step.call.values) > 1:
        writer.editor.remove_argument(site, 1)


def _refit(writer: Writer, cause: Operation, step: Step, model: Model, restrict: Restrict) -> None:
    record, data, labels = writer.record, subject(writer, step), writer.record.argument(step, "y")
    require(len(step.call.values) == 1 + bool(labels), "the fit takes more than features and labels")
    given = [each for each in (data, labels) if each and type(each.value) is not Const]
    if isinstance(cause, Learning):
        later_uses.check_step(model)
        require(all(each.model is not model for each in record.graph.predictions), f"{model.label} predicts too")
    else:
        is_saved = later_uses.may_be_saved(writer, model, step.call.site)
        require(writer.may_be_unsafe or not is_saved, "the saved model would learn from fewer rows: `--unsafe-fixes`")
    if step.name == "fit":
        for each in given:
            writer.editor.replace(each.site, restrict(each))
        return
    is_plain = step.name in ("fit_transform", "fit_predict") and not any(m.facts.cross_fits for m in members(model))
    require(is_plain, f"`{step.name}` of {model.label} is not the same as `fit` and then `transform`")
    some = [restrict(each) for each in given]
    if not writer.is_repeatable(data):
        some[0] = some[0].replace(writer.editor.atom(data.site), writer.hold(data, data, is_new=True))
    rename_method(writer, step, f"fit({', '.join(some)}).{step.name.removeprefix('fit_')}")


def _function(writer: Writer, step: Step, restrict: Restrict) -> None:
    data, use = subject(writer, step), writer.record.use_of(step)
    table, container = require(data.value if type(data.value) is Table else None), writer.layouts.at(data).container
    match use.site.statement:
        case cst.Assign([cst.AssignTarget(cst.Subscript())], value) if value is use.site.node:
            pass
        case _:
            is_array = bare(step) != "zscore" or container is Container.ARRAY
            require(is_array, "what `zscore` makes of a data frame depends on SciPy's version")
    some, whole, ending = restrict(data), writer.twice(data), ""
    if table.form is Form.SERIES and container is Container.PANDAS:
        some, whole, ending = f"{some}.to_frame()", f"{whole}.to_frame()", ".ravel()"
    elif table.form is not Form.FRAME:
        is_features = any(table.origin == each.features.origin for each in writer.record.graph.trainings)
        require(is_features, f"the code doesn't show whether {writer.brief(data)} is one column or a table")
    writer.editor.replace(use.site, f"{as_class(writer, step, use)}.fit({some}).transform({whole}){ending}")


def _frequencies(writer: Writer, step: Step, restrict: Restrict) -> None:
    """A value that the training rows lack counts as seen once, unless only the commonest is asked for."""
    data, site = subject(writer, step), step.call.site
    _, parent, grandparent, *_ = writer.record.around(site)
    asked = parent.attr.value if isinstance(parent, cst.Attribute) else ""
    writer.editor.replace(data.site, restrict(data))
    if asked != "idxmax" and not (asked == "index" and writer.editor.text(site.at(grandparent)).endswith("[0]")):
        is_mapping = asked not in ("index", "head") and step.call.keywords.keys() <= {"normalize"}
        require(is_mapping, "other values could then be the commonest")
        once = f"1 / len({restrict(data)})" if is_set(step.call.keywords.get("normalize")) else "1"
        ending = f".reindex({writer.twice(data)}.dropna().unique(), fill_value={once}).sort_values(ascending=False)"
        writer.editor.insert(site, writer.editor.extent(site)[1], ending)


def _by_group(writer: Writer, step: Step, restrict: Restrict) -> None:
    """A group that the training rows lack gets the statistic of all of them."""
    record, frame, name, is_fill = writer.record, subject(writer, step), step.name, False
    match [each.value for each in arguments(step.call.site)]:
        case [cst.SimpleString() as quoted] if name in ("transform", "agg"):
            name = quoted.raw_value
        case [cst.Lambda(cst.Parameters([cst.Param(cst.Name(x))]), body)] if name == "transform":
            code = "".join(step.call.site.unit.code(body).split())
            name, is_fill = next((each for each in BY_GROUP if code == f"{x}.fillna({x}.{each}())"), ""), True
    match record.owner(step).site.node:
        case cst.Subscript(cst.Call(_, [cst.Arg(by)]), [cst.SubscriptElement(cst.Index(of))]) if name in BY_GROUP:
            keys, values = record.part(step, by), record.part(step, of)
        case _:
            raise Decline(UNSEEN_GROUP)
    names, is_list = require(column_keys(keys.value), UNSEEN_GROUP), type(keys.value) is List
    require(
        text_of(values.value)
        and all(isinstance(each, str) for each in names)
        and values.value.fingerprint not in names,
        UNSEEN_GROUP,
    )
    require(all(t.target is None or t.target.name not in names for t in record.graph.trainings), later_uses.BY_CLASS)
    some, whole, key, column = restrict(frame), writer.twice(frame), writer.twice(keys), writer.twice(values)
    text = f"{some}.groupby({key})[{column}].{name}()"
    if step.name == "transform":
        text = f"{whole}[{key if is_list else f'[{key}]'}].join({text}, on={key})[{column}]"
    else:
        text += f".reindex(sorted({require(None if is_list else whole, UNSEEN_GROUP)}[{key}].dropna().unique()))"
    text += f".fillna({'1' if name == 'count' else f'{some}[{column}].{name}()'})"
    writer.editor.replace(step.call.site, f"{whole}[{column}].fillna({text})" if is_fill else text)

"""Make one fit, or one statistic, learn from other rows. Its result keeps its type, its shape and its place."""

from collections.abc import Callable

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Operation
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Learning, Training
from leakcheck.domain.tables import Form, Table
from leakcheck.domain.values import Const, text_of
from leakcheck.libraries.learning.estimators import members
from leakcheck.libraries.tables.grouping import Groups
from leakcheck.libraries.tables.statistics import LABELS
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.layouts import PICKS_ROWS, ROW_BY_ROW, Container
from leakcheck.rewrite.record import Decline, bare
from leakcheck.rewrite.writer import Writer

Restrict = Callable[[Use], str]
"""Gives the text of the rows to learn from, for an expression that the code learns from now."""
CLASSES = {
    "scale": "StandardScaler", "zscore": "StandardScaler", "minmax_scale": "MinMaxScaler", "robust_scale": "RobustScaler",
    "maxabs_scale": "MaxAbsScaler", "power_transform": "PowerTransformer", "quantile_transform": "QuantileTransformer",
}  # fmt: skip
AGAINST_LABELS = frozenset(
    "corr corrwith chi2 f_classif f_regression r_regression mutual_info_classif mutual_info_regression".split()
)


def subject(writer: Writer, step: Step) -> Use:
    """The expression that a step learns from."""
    use = writer.record.operand(step)
    while isinstance(use.value, Groups):
        use = writer.record.part(use, _owner(use.site.node))
    return use


def _owner(node: cst.CSTNode) -> cst.CSTNode:
    node = node.func if isinstance(node, cst.Call) else node
    if not isinstance(node, cst.Attribute | cst.Subscript):
        raise Decline("the groups are made in another statement")
    return node.value


def as_class(writer: Writer, step: Step, place: Use) -> str:
    """The step that does what a function such as `scale` does."""
    options = {name: writer.record.argument(step, name) for name in step.call.keywords if name != "X"}
    if len(step.call.args) > 1 or "axis" in options or "copy" in options or (bare(step) == "zscore" and options):
        raise Decline(f"no step takes these arguments of `{bare(step)}`")
    listed = ", ".join(f"{name}={writer.restate(use, place)}" for name, use in options.items() if use)
    return f"{writer.imported('sklearn.preprocessing.' + CLASSES[bare(step)], place)}({listed})"


def relearn(writer: Writer, cause: Operation, restrict: Restrict) -> None:
    record = writer.record
    step = record.step(cause)
    if isinstance(cause, Learning):
        later_uses.check(record, cause)
    if type(step.receiver) is Model:
        _refit(writer, cause, step, step.receiver, restrict)
    elif bare(step) in CLASSES:
        _function(writer, step, restrict)
    elif isinstance(step.receiver, Groups):
        _by_group(writer, step, restrict)
    elif bare(step) == "value_counts" and step.receiver:
        _frequencies(writer, step, restrict)
    elif (bare(step) in LABELS and bare(step) != "describe") or bare(step) in AGAINST_LABELS:
        for part in record.parts_of(step_use(writer, step)):
            if type(part.value) is Table:
                writer.editor.replace(part.site, restrict(part))
    else:
        raise Decline(f"`{bare(step)}` can't learn from some rows and be applied to others")


def step_use(writer: Writer, step: Step) -> Use:
    uses = writer.record.uses_at[step.call.site.node]
    return next(use for use in uses if use.when.order > step.when.order)


def is_pure(writer: Writer, use: Use) -> bool:
    step, node = writer.record.step_at(use), use.site.node
    is_known = step is not None and bare(step) in (ROW_BY_ROW | PICKS_ROWS) - {
        "fit_transform",
        "fit_predict",
        "pop",
        "sample",
    }
    return (is_known or not isinstance(node, cst.Call)) and all(
        is_pure(writer, each) for each in writer.record.parts_of(use)
    )


def _twice(writer: Writer, use: Use, restrict: Restrict) -> tuple[str, str]:
    """The rows to learn from, and all rows. What may not be evaluated twice is given a name first."""
    text = writer.editor.text(use.site)
    if is_pure(writer, use):
        return restrict(use), text
    name = writer.hold(use, use, is_new=True)
    return restrict(use).replace(writer.editor.atom(use.site), name), name


def _refit(writer: Writer, cause: Operation, step: Step, model: Model, restrict: Restrict) -> None:
    record, editor, site = writer.record, writer.editor, step.call.site
    data, labels = subject(writer, step), record.argument(step, "y")
    labels = labels if labels and type(labels.value) is not Const else None
    if len(step.call.values) > 2 or (len(step.call.values) == 2 and not labels):
        raise Decline("the fit takes more than features and labels")
    if not isinstance(cause, Training):
        later_uses.check_step(model)
        if any(each.model is model for each in record.graph.predictions):
            raise Decline(f"{model.label} also makes predictions, which would change")
    if step.name == "fit":
        for each in filter(None, (data, labels)):
            editor.replace(each.site, restrict(each))
        return
    if step.name not in ("fit_transform", "fit_predict") or any(each.facts.cross_fits for each in members(model)):
        raise Decline(f"`{step.name}` of {model.label} is not the same as `fit` and then `transform`")
    some, _ = _twice(writer, data, restrict)
    name = site.at(cst.ensure_type(cst.ensure_type(site.node, cst.Call).func, cst.Attribute).attr)
    editor.replace(name, f"fit({some}{', ' + restrict(labels) if labels else ''}).{step.name.removeprefix('fit_')}")
    if labels:
        editor.remove_argument(site, 1)


def _function(writer: Writer, step: Step, restrict: Restrict) -> None:
    data, use = subject(writer, step), step_use(writer, step)
    table, container = data.value, writer.layouts.at(data).container
    is_stored = isinstance(use.site.statement, cst.Assign) and use.site.statement.value is use.site.node
    is_stored = is_stored and isinstance(use.site.statement.targets[0].target, cst.Subscript)  # type: ignore[attr-defined]
    if bare(step) == "zscore" and container is not Container.ARRAY and not is_stored:
        raise Decline("what `zscore` makes of a data frame depends on SciPy's version")
    if not is_pure(writer, data) or type(table) is not Table:
        raise Decline(f"the argument of `{bare(step)}` would be needed twice")
    some, whole, ending = restrict(data), writer.editor.text(data.site), ""
    if table.form is Form.SERIES and container is Container.PANDAS:
        some, whole, ending = f"{some}.to_frame()", f"{writer.editor.atom(data.site)}.to_frame()", ".ravel()"
    elif table.form is not Form.FRAME and not any(
        table.origin == each.features.origin for each in writer.record.graph.trainings
    ):
        raise Decline(f"the code doesn't show whether `{writer.brief(data)}` is one column or a table")
    writer.editor.replace(use.site, f"{as_class(writer, step, use)}.fit({some}).transform({whole}){ending}")


def _frequencies(writer: Writer, step: Step, restrict: Restrict) -> None:
    """A value that the training rows lack gets a count of zero, unless only the commonest is asked for."""
    data, site = subject(writer, step), step.call.site
    parent, grandparent, *_ = list(writer.record.around(site))[1:]
    asked = parent.attr.value if isinstance(parent, cst.Attribute) else ""
    is_commonest = asked == "idxmax" or (asked == "index" and writer.editor.text(site.at(grandparent)).endswith("[0]"))
    if not is_commonest and (asked in ("index", "head") or step.call.keywords.keys() - {"normalize"}):
        raise Decline("other values could then be the commonest, and make other columns")
    some, whole = _twice(writer, data, restrict)
    writer.editor.replace(data.site, some)
    if not is_commonest:
        end = writer.editor.extent(site)[1]
        writer.editor.splice(site, end, end, f".reindex({whole}.dropna().unique(), fill_value=0)")


def _by_group(writer: Writer, step: Step, restrict: Restrict) -> None:
    """A group that the training rows lack gets the statistic of all of them."""
    editor, frame, use = writer.editor, subject(writer, step), step_use(writer, step)
    is_spread = step.name == "transform"
    name = text_of(step.call.args[0]) if step.name in ("transform", "agg") and len(step.call.values) == 1 else step.name
    match _owner(use.site.node):
        case cst.Subscript(cst.Call(cst.Attribute(owner), [cst.Arg(by)]), [cst.SubscriptElement(cst.Index(of))]):
            keys, values = (writer.record.part(step, node) for node in (by, of))
        case _:
            raise Decline("only a statistic of one column by one key can be given a value for unseen groups")
    if (
        owner is not frame.site.node
        or not (text_of(keys.value) and text_of(values.value))
        or not is_pure(writer, frame)
    ):
        raise Decline("only a statistic of one column by one key can be given a value for unseen groups")
    if name not in ("mean", "median", "min", "max", "std", "count", "size"):
        raise Decline("it is not known what this statistic should be for a group that the training rows lack")
    key, column, some = editor.text(keys.site), editor.text(values.site), restrict(frame)
    learned, all_keys = f"{some}.groupby({key})[{column}].{name}()", f"{editor.atom(frame.site)}[{key}]"
    fallback = "0" if name in ("count", "size") else f"{some}[{column}].{name}()"
    if is_spread:
        text = f"{all_keys}.map({learned}).astype(float).fillna({fallback}).rename({column})"
    else:
        text = f"{learned}.reindex(sorted({all_keys}.dropna().unique())).fillna({fallback})"
    editor.replace(use.site, text)

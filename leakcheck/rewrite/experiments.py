"""The remedies that change the experiment: another split, one feature fewer, a validation part, nested folds."""

import sys

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Operation
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Choice, Score, Shift, Shuffle, Training
from leakcheck.domain.rows import Rows
from leakcheck.domain.tables import Table
from leakcheck.domain.values import NONE, integer, is_none, text_of
from leakcheck.libraries.learning.scores import is_predicted
from leakcheck.libraries.learning.splits import Splitter
from leakcheck.remedies import Kind, Remedy
from leakcheck.rewrite.folds import builder_of, data_of
from leakcheck.rewrite.forward import index_split
from leakcheck.rewrite.layouts import CONVERSIONS, Container
from leakcheck.rewrite.record import Decline, bare, earlier, identity, is_split, require
from leakcheck.rewrite.sampling import pass_through
from leakcheck.rewrite.writer import Writer

SELECTION = "sklearn.model_selection."
DEFAULT_FOLDS = 5


def repair(writer: Writer, remedy: Remedy) -> None:
    cause = require(remedy.cause)
    if remedy.kind is Kind.SPLIT_BY_TIME:
        _by_time(writer, cause, writer.record.step(cause))
    elif remedy.kind is Kind.SPLIT_BY_GROUP:
        _by_group(writer, remedy, writer.record.step(cause))
    elif remedy.kind is Kind.DROP_FEATURE and isinstance(cause, Shift):
        _look_back(writer, writer.record.step(cause))
    elif remedy.kind is Kind.DROP_FEATURE:
        _drop(writer, remedy)
    elif isinstance(cause, Training) and all(score.is_cross_validation for score in remedy.scores):
        _nest(writer, cause, remedy)
    else:
        _validate(writer, cause, remedy)


def _by_time(writer: Writer, cause: Operation, step: Step) -> None:
    if isinstance(cause, Shuffle):
        pass_through(writer, step)
    elif is_split(step):
        for name, text in ("shuffle", "False"), ("stratify", None), ("random_state", None):
            writer.editor.set_keyword(step.call.site, name, text)
    else:
        require(bare(step) != "cross_val_predict", "folds by time don't predict the first rows")
        _replace_splitter(writer, step, "TimeSeriesSplit")


def _replace_splitter(writer: Writer, step: Step, name: str) -> None:
    is_own_loop = type(step.receiver) is Splitter
    builder = step if is_own_loop else builder_of(writer, step)
    require(is_own_loop or data_of(writer, step))
    old = step.receiver if is_own_loop else builder.call.keywords.get("cv", NONE)
    count = integer(old.args["n_splits"] if type(old) is Splitter and old.args else old) or DEFAULT_FOLDS
    text = f"{writer.imported(SELECTION + name, writer.record.use_of(builder))}(n_splits={max(count, 2)})"
    if is_own_loop:
        writer.editor.replace(writer.record.owner(step).site, text)
    else:
        writer.editor.set_keyword(builder.call.site, "cv", text)


def _by_group(writer: Writer, remedy: Remedy, step: Step) -> None:
    record, editor, site = writer.record, writer.editor, step.call.site
    data = require(record.argument(step, 0) if is_split(step) else record.argument(step, "X"))
    is_given = not is_split(step) and (
        not is_none(step.call.keywords.get("groups")) or len(step.call.args) > (2 if step.receiver else 3)
    )
    groups = "" if is_given else _groups(writer, data, remedy.column)
    if not is_split(step):
        _replace_splitter(writer, step, "GroupKFold")
        return None if is_given else editor.add_argument(site, f"groups={groups}")
    given = {name: record.argument(step, name) for name in ("test_size", "train_size", "random_state")}
    options = [f"{name}={writer.text(use)}" for name, use in given.items() if use]
    is_counted = any(integer(step.call.keywords.get(name)) for name in ("test_size", "train_size"))
    require(not is_counted, "the split counts rows, and a split by group would count groups")
    options += ["test_size=0.25"] * (not given["test_size"] and not given["train_size"])
    splitter = f"{writer.imported(SELECTION + 'GroupShuffleSplit', data)}(n_splits=1, {', '.join(options)})"
    train, test = (editor.fresh(wish, site, site) for wish in ("train_rows", "test_rows"))
    editor.insert_before(site, f"{train}, {test} = next({splitter}.split({writer.twice(data)}, groups={groups}))")
    return index_split(writer, step, train, test)


def _groups(writer: Writer, data: Use, column: object) -> str:
    """The column of ids, from the last frame of these rows that had it."""
    require(isinstance(column, str), "the code has no column that says which rows belong together")
    order = writer.layouts.at(data).order
    for use in reversed(earlier(writer.record.uses, data.when.order + 1)):
        table = use.value
        if type(table) is Table and table.name is None and isinstance(use.site.node, cst.Name):
            has_it = column in table.columns or (table.rest is not None and table.sure and column not in table.dropped)
            if has_it and writer.layouts.at(use)[:2] == (order, Container.PANDAS):
                return f"{writer.hold(use, data)}[{column!r}]"
    raise Decline(f"no frame of these rows is known to have `{column}`")


def _look_back(writer: Writer, step: Step) -> None:
    record, editor, site, name = writer.record, writer.editor, step.call.site, bare(step)
    keywords, periods = step.call.keywords, integer(next(iter(step.call.values), None))
    if "center" in keywords:
        editor.set_keyword(site, "center", None)
    elif name in ("bfill", "backfill", "interpolate") or text_of(keywords.get("method")) in ("bfill", "backfill"):
        require(type(step.receiver) is Table or name != "interpolate")
        editor.replace(
            site, f"{editor.atom(record.owner(step).site)}.ffill({'inplace=True' * ('inplace' in keywords)})"
        )
    elif name in ("shift", "diff", "pct_change") and periods:
        editor.replace(require(record.argument(step, 0) or record.argument(step, "periods")).site, str(abs(periods)))
    else:
        raise Decline(f"`{name}` has no form that reads earlier rows only")


def _drop(writer: Writer, remedy: Remedy) -> None:
    """Where the features are last a frame, before they are divided."""
    record, training = writer.record, require(remedy.cause if isinstance(remedy.cause, Training) else None)
    require(isinstance(remedy.column, str), "the code doesn't name the column")
    use, labels = data_of(writer, record.step(training))
    frames = {identity(step.receiver) for step in record.history(require(labels)) if step.receiver}
    found = None
    while True:
        part, made = record.parts.get(identity(use.value)), record.maker(use)
        found = use if writer.layouts.at(use).container is Container.PANDAS else found
        if (source := record.definition(use)) and identity(use.value) not in frames:
            use = source
        elif part and not made:
            use = require(record.argument(part[0], part[1] // 2 if is_split(part[0]) else part[1]))
        elif (
            made
            and not isinstance(use.site.node, cst.Name)
            and (bare(made) in CONVERSIONS or type(made.receiver) is Model)
        ):
            use = record.operand(made)
        else:
            break
    found = require(found, "the features are no frame, so the column can't be dropped by name")
    writer.editor.insert(found.site, writer.editor.end_of(found.site), f".drop(columns={remedy.column!r})")


def _nest(writer: Writer, search: Training, remedy: Remedy) -> None:
    for score in remedy.scores:
        step = writer.record.step(score)
        model = require(writer.record.argument(step, "estimator"), "this call can't be handed the search")
        name = writer.holder(model._replace(value=search.model), model)
        writer.editor.replace(model.site, require(name, "the search has no name there").name)


def _validate(writer: Writer, cause: Operation, remedy: Remedy) -> None:
    """Split a validation part off the training rows, and make the choice on that."""
    record, editor, held = writer.record, writer.editor, require(remedy.scores[0].held_out)
    scores = list(cause.scores) if isinstance(cause, Choice) else []
    if isinstance(cause, Score):  # models are compared, which is only fair if all are scored on the same rows
        scores = [each for each in record.graph.held_out_scores if each.held_out is held and each.training]
    trainings = [cause] if isinstance(cause, Training) else [require(each.training) for each in require(scores)]
    first = min(trainings, key=lambda each: each.order)
    given = [require(each, "the fit is not given features and labels") for each in data_of(writer, record.step(first))]
    origin = require(record.stores_by[identity(given[0].value)], "the training rows have no name")[0]
    place = record.outside(first.site, first.when, len(origin.when.calls))
    loops = record.undecided(place, place._replace(site=origin.site))
    place = record.before(place.site, place.when, next(iter(loops), None))
    names = [require(writer.holder(use, place), "each candidate has its own training rows").name for use in given]
    new = [editor.fresh(wish, place.site, place.site) for wish in ("X_fit", "X_val", "y_fit", "y_val")]
    is_shuffled = getattr(remedy.scores[0].division, "at_random", True)
    function = writer.imported(SELECTION + "train_test_split", place)
    option = "random_state=0" if is_shuffled else "shuffle=False"
    editor.insert_before(place.site, f"{', '.join(new)} = {function}({', '.join(names)}, {option})")
    end = max(each.order for each in (*trainings, *scores)) if not isinstance(cause, Score) else sys.maxsize
    for use in earlier(record.uses, end):
        if use.when.order >= place.when.order and type(use.value) is Table and type(use.site.node) is cst.Name:
            store, table = record.store(use.site.node.value, use), use.value
            is_held, is_labels = table.rows is held, table.origin == getattr(given[1].value, "origin", None)
            if store and store.when.order < place.when.order and (is_held or use.site.node.value in names):
                is_twin = is_labels or (
                    table.origin == getattr(given[0].value, "origin", None) and not is_predicted(table.node)
                )
                require(is_twin, f"{writer.brief(use)} would need a validation part too")
                editor.replace(use.site, new[2 * is_labels + is_held])
    _predict_again(writer, held, place.when.order, end)


def _predict_again(writer: Writer, held: Rows, start: int, end: int) -> None:
    """What was computed for the choice now has the validation rows. Later code gets it for the test rows again."""
    record = writer.record

    def is_stale(use: Use) -> bool:
        store = record.store(writer.text(use), use) if type(use.site.node) is cst.Name else None
        is_held = type(use.value) is Table and use.value.rows is held
        return is_held and store is not None and start < store.when.order < end

    later = record.uses[len(earlier(record.uses, end)) :]
    for name, use in {writer.text(each): each for each in reversed(later) if is_stale(each)}.items():
        store, reason = require(record.store(name, use)), f"later code needs `{name}` for the test rows"
        made = record.part(
            store, require(store.site.node.value if type(store.site.node) is cst.Assign else None, reason)
        )
        for each in writer.names_in(made):
            is_same = record.store(writer.text(each), each) is record.store(writer.text(each), use)
            require(is_same and not is_stale(each), reason)
        writer.editor.insert_before(use.site, writer.editor.text(store.site))

"""Whether later code still works once a step has learned from fewer rows, or rows are no longer resampled."""

import libcst as cst

from leakcheck.domain.graph import Step
from leakcheck.domain.lineage import ancestors
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import Division, How, Learning, Resampling
from leakcheck.domain.readings import readings
from leakcheck.domain.rows import Masked, Role, Window
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import TRUE, Const, Dict, Inert, List, Object, Ref, integer, is_set, text_of
from leakcheck.libraries.learning.estimators import members
from leakcheck.libraries.learning.scores import is_predicted
from leakcheck.libraries.tables.writing import Locator
from leakcheck.rewrite.layouts import row_key
from leakcheck.rewrite.record import Record, bare, identity, inputs, require
from leakcheck.rewrite.writer import Writer
from leakcheck.workspace.syntax import Site

SHOWS = "print display format round int float __getitem__ __setitem__ append to_dict items head sort_values item "
BOUNDS = "Add Subtract Multiply Divide Minus LessThan LessThanEqual GreaterThan GreaterThanEqual fillna replace clip "
BOUNDS += SHOWS + "where mask abs minimum maximum"
TAKES_ANY_VALUE = dict.fromkeys(("minimum", "maximum", "range", "quantile", "percentile"), BOUNDS.split())
TAKES_ANY_VALUE["frequency"] = (SHOWS + "Divide dict map replace fillna idxmax index").split()
"""For statistics that other code may rely on to cover all rows, the uses that don't."""
RANGES = frozenset({"MinMaxScaler", "minmax_scale", "MaxAbsScaler", "maxabs_scale", "minimum", "maximum"})
NEEDS_RANGE = frozenset(
    """log log1p log2 log10 sqrt boxcox box-cox arcsin arccos arctanh logit cut digitize uint8 uint16 root
    CategoricalNB NMF LatentDirichletAllocation""".split()
)
FITS_ON_POSITIVE = frozenset({"chi2", "MultinomialNB", "ComplementNB"})
OF_FIXED_WIDTH = frozenset({"SelectKBest", "SelectPercentile", "RFE", "SequentialFeatureSelector"})
OF_ANY_WIDTH = frozenset({"CountVectorizer", "TfidfVectorizer", "KBinsDiscretizer", "OneHotEncoder"})
BY_ROW = frozenset(
    "labels_ embedding_ oob_prediction_ oob_decision_function_ negative_outlier_factor_ kneighbors".split()
)
SAVES = frozenset("dump dumps save savez save_model to_csv to_parquet to_excel to_pickle".split())
MIN_NEIGHBOURS = 5
FEW_ROWS = 50
BY_CLASS = "the statistic is taken class by class, so applying it needs the held-out labels"


def may_be_saved(writer: Writer, model: Model, site: Site) -> bool:
    saved = [value for step in writer.record.named(SAVES) for value in inputs(step)]
    is_boxed = any(type(each) in (List, Dict, Object) for each in saved)
    are_seen = all(writer.is_seen(name, site.unit.path, is_global=False) for name in (".dump", ".dumps", "dump"))
    return model in saved or is_boxed or not are_seen


def check_step(step: Model) -> None:
    """It must be able to transform rows that it wasn't fitted on, or to resample fewer."""
    for each in members(step):
        facts, label = each.facts, each.label
        require(each.library and not facts.is_guess, f"what {label} can do with new rows is not known")
        require(facts.transforms_new_rows, f"{label} can't transform rows that it wasn't fitted on")
        require(not facts.fails_on_unseen, f"{label} would fail on a category that only the held-out rows have")
        require(is_set(each.slots.get("copy", TRUE)), f"{label} changes the table that it is given")
        is_ratio = type(each.slots.get("sampling_strategy", Const(None))) is Const
        require(is_ratio, f"{label} is asked for numbers of rows, which would be another ratio among fewer")
        neighbours = integer(each.slots.get("k_neighbors")) or MIN_NEIGHBOURS
        require(neighbours >= MIN_NEIGHBOURS, f"{label} is set up for a class so small that fewer rows may not do")


def check_learning(record: Record, learning: Learning) -> None:
    inside, label = members(learning.step) if learning.step else [], learning.label
    is_by_row = any(step.name in BY_ROW for each in inside for step in record.methods[each])
    require(not is_by_row, f"later code reads what {label} gave each of the rows that it was fitted on")
    allowed = TAKES_ANY_VALUE.get(label.removeprefix("group ")) if learning.is_statistic else None
    for step in record.readers[learning] if allowed else ():
        is_allowed = bare(step) in (allowed or ()) or isinstance(step.result, Inert)
        require(is_allowed, f"`{bare(step)}` may rely on the {label} being that of all rows")
    targets = {training.target.name for training in record.graph.trainings if training.target} - {None}
    classes = {rows for rows in learning.data.rows.lineage() if isinstance(rows, Masked) and rows.mask.equals}
    keys = [each.by for each in ancestors(learning.data.history, Division) if classes & {*each.parts}]
    is_by_class = any(each.column.name in targets for key in keys for each in readings(key, learning.when.condition))
    require(not (is_by_class and learning.is_statistic), BY_CLASS)
    check_range(record, learning)
    is_picking = any(each.facts.learns and (each.facts.picks_columns or each.kind is Kind.MODEL) for each in inside)
    is_resized = any(map(_changes_width, inside)) if inside else learning.needs_target or learning.reads_labels
    if is_picking or is_resized:
        _check_columns(record, learning, is_resized, targets)


def check_asserts(writer: Writer, learning: Learning, *, keeps_whole: bool) -> None:
    """Only the training rows will have exactly the range, the mean or the spread that the step gives."""
    for name in writer.editor.outline(learning.site.unit.path).measured:
        for table in (store.value for store in writer.record.stores_by[name]):
            if type(table) is Table and learning in writer.record.behind(table):
                is_kept = table.rows.purpose is Role.TRAIN or (keeps_whole and table.rows.purpose is None)
                require(is_kept, f"an `assert` may count on the exact statistics of `{name}`")


def _changes_width(step: Model) -> bool:
    if step.label == "PCA":
        return integer(step.slots.get("n_components") or step.slots.get("#0")) is None
    picks = (step.facts.picks_columns and step.facts.learns) or step.kind is Kind.MODEL
    return (
        step.label in OF_ANY_WIDTH or "add_indicator" in step.parameters or (picks and step.label not in OF_FIXED_WIDTH)
    )


def _given(record: Record, step: Step, cause: Learning | Resampling) -> list[Table]:
    given = [each.table if type(each) is Locator else each for each in (step.receiver, *step.call.values)]
    tables = [each for each in given if type(each) is Table and each.is_summary <= cause.data.is_summary]
    return [each for each in tables if cause in record.behind(each)]


def _constants(step: Step) -> list[Const]:
    values = [each for value in step.call.values for each in (value.items if type(value) is List else [value])]
    return [each for each in values if type(each) is Const]


def check_range(record: Record, learning: Learning, *, in_pipeline: bool = False) -> None:
    """A range that is learned from the training rows leaves held-out values that may lie outside it."""
    if RANGES.isdisjoint({learning.label, *(each.label for each in (members(learning.step) if learning.step else ()))}):
        return
    generic = {"fit", "fit_transform", "cross_val_score", "astype", "apply", "Power", "power"}
    for step in record.named(NEEDS_RANGE | FITS_ON_POSITIVE | generic):
        inside = [each for model in inputs(step) if type(model) is Model for each in members(model)]
        given = [*step.call.values, *(value for each in inside for value in each.parameters.values())]
        texts = [*step.call.values, *(each.parameters.get("method") for each in inside)]
        named = [*(each.name for each in given if type(each) is Ref), *filter(None, map(text_of, texts))]
        names = {name.rpartition(".")[2] for name in (step.name, *named, *(each.label for each in inside))}
        names |= {"root"} if bare(step).lower() == "power" and integer(step.call.values[-1]) is None else set()
        for table in _given(record, step, learning) if names & (NEEDS_RANGE | FITS_ON_POSITIVE) else ():
            if is_predicted(table.node):
                continue
            is_training = in_pipeline or table.rows.purpose is Role.TRAIN
            needy = min(names & (NEEDS_RANGE if is_training else NEEDS_RANGE | FITS_ON_POSITIVE), default="")
            require(not needy, f"held-out values could fall outside the learned range, which `{needy}` can't take")


def _check_columns(record: Record, learning: Learning, is_resized: bool, targets: set[object]) -> None:
    reason = f"{learning.label} would then give other columns, and later code counts on the present ones"
    for step in record.named({"__getitem__", "drop", "DataFrame", "reshape", "__setattr__", "__setitem__"}):
        names = [each for each in _constants(step) if text_of(each) and each.value not in (*targets, "columns")]
        is_sized = bare(step) == "reshape" and is_resized and any((integer(each) or 0) > 1 for each in _constants(step))
        header = step.call.keywords.get("columns") if bare(step) == "DataFrame" else None
        is_sized |= is_resized and type(header) is List and learning not in record.behind(header)
        if is_sized or len(names) > (step.name == "__setitem__"):
            require(not _given(record, step, learning), reason)
    for step in (each for each in record.methods[learning.step] if each.name == "vocabulary_"):
        require(type(record.around(step.call.site)[1]) is not cst.Subscript, reason)
    for each in record.graph.predictions:
        trained_on = record.behind(each.training.features if each.training else None)
        require(learning not in trained_on - record.behind(each.features), reason)
    for training in record.graph.trainings if is_resized else ():
        if training.model.final.kind in (Kind.NETWORK, Kind.UNKNOWN) and learning in record.behind(training.features):
            require(any(_given(record, step, learning) for step in record.named({"shape"})), reason)


def check_row_counts(record: Record, event: Resampling, *, is_passed_through: bool = False) -> None:
    """There will be other rows, and another number of them, so no later code may count on the present ones.

    Where the rows are passed through, all that is made from them changes alike.
    """
    check_resampled_folds(record, event, is_passed_through=is_passed_through)
    is_asked = any(step.name.endswith("_") for step in record.methods[event.sampler] if event.sampler)
    require(not is_asked, "later code asks the sampler what it drew")
    for step in record.named({"__getitem__", "sample"}):
        number = integer(row_key(step) or step.call.keywords.get("n") or next(iter(step.call.args), None)) or 0
        parts = {each.rows.purpose for each in _given(record, step, event) if each.grain is Grain.ALL} - {Role.TRAIN}
        is_fewer = parts if is_passed_through else parts - {None}
        require(number < FEW_ROWS or not is_fewer, f"later code counts on there being {number} rows or more")
    for division in (each for each in record.graph.divisions if event in record.behind(each.data)):
        sizes = [division.call.keywords.get(name) for name in ("test_size", "train_size")] if division.call else []
        part = division.parts[0]
        is_sliced = isinstance(part, Window) and part.role and not part.size.terms
        require(not (any(map(integer, sizes)) or division.is_sample or is_sliced), "the split counts resampled rows")
    for step in record.named(SAVES | {"reshape", "index"}):
        changed = [Role.TRAIN] if is_passed_through else list(Role)
        tables = [each for each in _given(record, step, event) if step.name != "index" or each.rows.purpose in changed]
        tables = [each for each in tables if is_passed_through or each.rows.purpose]
        if bare(step) != "reshape" or [integer(each) or 0 for each in _constants(step)][:1] > [1]:
            require(not tables, f"`{bare(step)}` would get other rows than the resampled ones that it is written for")


def check_resampled_folds(record: Record, event: Resampling, *, is_passed_through: bool = False) -> None:
    """What must hold even where only the calls of cross-validation get other rows."""
    for labels in event.call.values[1:2] if event.sampler and event.call else ():
        is_upright = any(bare(step) == "reshape" for step in record.versions[identity(labels)])
        is_upright |= type(labels) is Table and labels.form is Form.ARRAY and bool(labels.columns)
        require(not is_upright, "the sampler also flattens the labels, which later code may count on")
    for score in (each for each in record.graph.scores if event in record.behind(each.data)):
        require(score.how is not How.TAIL, "`validation_split` counts on the resampled rows")
        name = bare(record.step(score)) if score.how is How.FOLD_TABLE else ""
        is_frugal = event.label.startswith("Random")
        require(
            name != "learning_curve" or is_frugal,
            "a learning curve's smallest training sets may be too small to resample",
        )
        require(name != "cross_val_predict" or is_passed_through, "the predictions are matched with the resampled rows")

"""Whether later code still works once a step or a statistic has learned from fewer rows."""

from leakcheck.domain.graph import Step
from leakcheck.domain.lineage import Operation
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import How, Learning, Resampling
from leakcheck.domain.rows import Role, Window
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Const, Inert, List, Scalar, Value, integer, text_of
from leakcheck.libraries.learning.estimators import members
from leakcheck.libraries.tables.names import column_keys
from leakcheck.rewrite.record import Decline, Record, bare

OPERATORS = "Add Subtract Multiply Divide Minus LessThan LessThanEqual GreaterThan GreaterThanEqual "
SHOWS = "print display format round int float __getitem__ __setitem__ append to_dict items head sort_values item "
TAKES_ANY_VALUE = {
    **dict.fromkeys(
        ("minimum", "maximum", "range", "quantile", "percentile"),
        frozenset((OPERATORS + SHOWS + "fillna replace clip where mask abs minimum maximum").split()),
    ),
    "frequency": frozenset((SHOWS + "Divide map replace fillna idxmax index").split()),
}
"""For statistics that other code may rely on to cover all rows, the uses that don't."""
RANGES = frozenset({"MinMaxScaler", "minmax_scale", "minimum"})
NEEDS_POSITIVE = frozenset(
    "log log1p log2 log10 sqrt boxcox chi2 MultinomialNB ComplementNB CategoricalNB NMF LatentDirichletAllocation".split()
)
OF_FIXED_WIDTH = frozenset({"SelectKBest", "SelectPercentile", "RFE", "SequentialFeatureSelector"})
OF_ANY_WIDTH = frozenset({"CountVectorizer", "TfidfVectorizer", "KBinsDiscretizer", "OneHotEncoder"})
BY_ROW = frozenset({"labels_", "embedding_", "oob_prediction_", "oob_decision_function_", "negative_outlier_factor_"})


def check_step(step: Model) -> None:
    """It must be able to transform rows that it wasn't fitted on."""
    for each in members(step):
        if each.facts.is_guess or not each.library:
            raise Decline(f"what {each.label} can do with new rows is not known")
        if not each.facts.transforms_new_rows:
            raise Decline(f"{each.label} can't transform rows that it wasn't fitted on")
        if each.facts.fails_on_unseen:
            raise Decline(f"{each.label} would fail on a category that only the held-out rows have")


def check(record: Record, learning: Learning) -> None:
    inside = members(learning.step) if learning.step else []
    if any(step.name in BY_ROW for each in inside for step in record.methods[each]):
        raise Decline(f"later code reads what {learning.label} gave each of the rows that it was fitted on")
    allowed = TAKES_ANY_VALUE.get(learning.label.removeprefix("group ")) if learning.is_statistic else None
    for step in record.readers[learning] if allowed else ():
        if allowed and bare(step) not in allowed and not isinstance(step.result, Inert):
            raise Decline(f"`{bare(step)}` may rely on the {learning.label} being that of all rows")
    if not RANGES.isdisjoint({learning.label, *(each.label for each in inside)}):
        _check_signs(record, learning)
    is_picking = (
        learning.needs_target
        or learning.reads_labels
        and not inside
        or any(each.facts.picks_columns or each.kind is Kind.MODEL for each in inside if each.facts.learns)
    )
    is_resized = any(map(changes_width, inside)) or (is_picking and not inside)
    if is_picking or is_resized:
        _check_columns(record, learning, is_resized)


def changes_width(step: Model) -> bool:
    if step.label == "PCA":
        return integer(step.slots.get("n_components") or step.slots.get("#0")) is None and bool(step.parameters)
    picks = (step.facts.picks_columns and step.facts.learns) or step.kind is Kind.MODEL
    return step.label in OF_ANY_WIDTH or (picks and step.label not in OF_FIXED_WIDTH)


def _given(record: Record, step: Step, cause: Operation) -> list[Table]:
    values = step.receiver, *step.call.values
    return [each for each in values if type(each) is Table and cause in record.behind(each)]


def _check_signs(record: Record, learning: Learning) -> None:
    """Held-out values may now fall below zero."""
    for step in record.named(NEEDS_POSITIVE | {"fit", "fit_transform", "cross_val_score", "cross_validate"}):
        models = [each for each in (step.receiver, *step.call.values) if type(each) is Model]
        inside = [each for model in models for each in members(model)]
        names = {bare(step), *(each.label for each in inside)}
        names |= {
            getattr(v, "name", "").rpartition(".")[2]
            for each in inside
            for v in each.parameters.values()
            if type(v) is not Table
        }
        tables = _given(record, step, learning)
        if (needy := names & NEEDS_POSITIVE) and any(table.rows.purpose is not Role.TRAIN for table in tables):
            raise Decline(f"held-out values could fall below zero, which `{min(needy)}` can't take")


def _check_columns(record: Record, learning: Learning, is_resized: bool) -> None:
    """Other columns may now be picked, so no later code may count on the present ones."""
    targets = {training.target.name for training in record.graph.trainings if training.target}
    for step in record.named({"__getitem__", "drop", "DataFrame", "reshape", "__setattr__", "__setitem__"}):
        listed = [each for value in step.call.values for each in _constants(value) if each.value not in targets]
        names_columns = any(text_of(each) and each.value != "columns" for each in listed)
        is_reshape = bare(step) == "reshape" and any((integer(each) or 0) > 1 for each in listed)
        tables = [each for each in _given(record, step, learning) if not each.is_summary]
        if step.name == "__setitem__":
            tables, names_columns = (
                [t for t in tables if t is step.call.args[1]],
                len(column_keys(step.call.args[0]) or ()) > 1,
            )
        if tables and (names_columns or (is_reshape and is_resized)):
            raise Decline(f"{learning.label} would then give other columns, and later code counts on the present ones")
    for prediction in record.graph.predictions:
        training = prediction.training
        if training and learning in record.behind(training.features) - record.behind(prediction.features):
            raise Decline(
                f"{learning.label} would then give other columns, and later rows are written for the present ones"
            )
    for training in record.graph.trainings if is_resized else ():
        if training.model.final.kind in (Kind.NETWORK, Kind.UNKNOWN) and learning in record.behind(training.features):
            if not any(_given(record, step, learning) for step in record.named({"shape"})):
                raise Decline(f"{learning.label} could then give fewer columns than the network is built for")


def _constants(value: Value) -> list[Const]:
    return [each for each in (value.items if type(value) is List else [value]) if type(each) is Const]


def check_row_counts(record: Record, event: Resampling) -> None:
    """There will be another number of rows, so no later code may count on the present one."""
    for division in record.graph.divisions:
        sizes = [division.call.keywords.get(name) for name in ("test_size", "train_size")] if division.call else []
        is_sliced = (
            isinstance(division.parts[0], Window) and division.parts[0].role and not division.parts[0].size.terms
        )
        if (any(map(integer, sizes)) or division.is_sample or is_sliced) and event in record.behind(division.data):
            raise Decline("the split counts resampled rows")
    for step in record.named({"reshape", "index", "to_csv", "to_parquet", "to_excel", "to_pickle", "save"}):
        counts = [integer(each) or 0 for value in step.call.values for each in _constants(value)][:1]
        if _given(record, step, event) and (bare(step) != "reshape" or counts > [1]):
            if bare(step) != "index" or any(each.rows.purpose for each in _given(record, step, event)):
                raise Decline(f"`{bare(step)}` would get other rows than the resampled ones that it is written for")
    for score in record.graph.scores:
        if event in record.behind(score.data) and (score.how is How.TAIL or score.how is How.FOLD_TABLE):
            how = "`validation_split`" if score.how is How.TAIL else "a result with one entry a row, or a size,"
            raise Decline(f"{how} counts on the resampled rows")

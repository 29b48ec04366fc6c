"""Which rows a table holds, in which order, and in what container.

The analysis assumes the best of a step that it doesn't know. An edit can't, so this goes by lists of known ones.
"""

from collections.abc import Hashable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.models import Model
from leakcheck.domain.rows import Drawn
from leakcheck.domain.tables import ARMS, Form, Table
from leakcheck.domain.values import NONE, Axes, Dict, Either, List, Scalar, Slice, Value, is_none, is_set, options_of
from leakcheck.libraries.tables.writing import Locator
from leakcheck.rewrite.record import Record, bare, identity, is_split, last

TO_ARRAY = frozenset("values to_numpy array asarray toarray tocsr reshape hstack column_stack".split())
CONVERSIONS = TO_ARRAY | {"copy", "tolist", "to_list", "list", "to_frame", "DataFrame", "Series", "ravel", "flatten"}
ROW_BY_ROW = CONVERSIONS | frozenset(
    """__getitem__ __setitem__ __setattr__ drop pop insert assign rename select_dtypes get_dummies fillna ffill bfill
    interpolate replace clip where mask map apply applymap astype round abs str dt cat transform fit_transform predict
    fit_predict reset_index set_index add sub mul div pow isna isnull notna notnull isin between to_numeric to_datetime
    cut log log1p log2 log10 sqrt cbrt exp tanh square power sin cos nan_to_num float32 float64 scale minmax_scale
    maxabs_scale robust_scale power_transform quantile_transform normalize zscore to_categorical shift diff
    to_dict _safe_indexing csr_matrix
    Add Subtract Multiply Divide FloorDivide Power Modulo Minus BitAnd BitOr BitInvert Equal NotEqual LessThan
    LessThanEqual GreaterThan GreaterThanEqual data target frame""".split()
)
COMBINES = frozenset({"concat", "hstack", "column_stack", "concatenate", "join", "append"})
PICKS_ROWS = frozenset("__getitem__ drop dropna drop_duplicates query head tail sample sort_values shuffle".split())
BY_INDEX = {"left_index", "right_index"}
WHOLE_FILE = frozenset("index index_col sep encoding dtype parse_dates usecols columns low_memory".split())
ONLY_IN_PANDAS = frozenset("fillna iloc loc isna isnull dropna groupby".split())


class Container(Enum):
    PANDAS = auto()
    ARRAY = auto()
    SPARSE = auto()
    """Perhaps in a format that takes no index."""
    LIST = auto()
    UNKNOWN = auto()


class Layout(NamedTuple):
    order: Hashable
    """Equal for the very same rows in the same order."""
    container: Container = Container.UNKNOWN
    numbering: Hashable = None
    """If its index labels are row numbers, the order in which they were given."""
    whole: Layout | None = None
    cut: Step | None = None
    """The step that picked its rows from the `whole`. Without one, the step after which they are not known."""

    def lineage(self) -> Iterator[Layout]:
        yield self
        yield from self.whole.lineage() if self.whole else ()

    @property
    def lost_at(self) -> Step | None:
        return [*self.lineage()][-1].cut

    def is_within(self, other: Layout) -> bool:
        return any(each.order == other.order for each in self.lineage())

    def shared_with(self, other: Layout) -> Layout | None:
        """The fewest rows that both were picked from."""
        return next((each for each in other.lineage() if self.is_within(each)), None)

    def cuts_from(self, whole: Layout) -> list[Step]:
        inner = [each for each in self.lineage() if each.order != whole.order and each.is_within(whole)]
        return [each.cut for each in reversed(inner) if each.cut]


class Layouts:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._known: dict[Hashable, Layout] = {}
        self._may_give_frames = bool(record.named({"set_config", "set_output"}))
        self._frames = {getattr(step.receiver, "sequence", None) for step in record.named(ONLY_IN_PANDAS)}
        self._data_sets = {getattr(s.result, "sequence", None): s for s in record.steps if ".datasets." in s.name}

    def at(self, use: Use) -> Layout:
        return self.of(use.value, use.when.order)

    def of(self, value: Value | None, order: int) -> Layout:
        """As it is at some time."""
        value = value.table if type(value) is Locator else value
        if type(value) is Either:
            return _joined([self.of(each, order) for each in options_of(value)], identity(value))
        step = last(self._record.versions[identity(value)], order)
        if step and step.when.order in self._record.changed and type(value) is Table:
            # A table that was stored before it was changed in place is out of date.
            later = [use.value for use in self._record.mentions[identity(value)] if use.when.order > step.when.order]
            value = next(
                (each for each in (step.result, *later) if identity(each) == identity(value) and type(each) is Table),
                None,
            )
        key = identity(value), step and step.when.order, getattr(value, "sequence", None)
        if type(value) is not Table:
            return Layout(key, Container.LIST if type(value) is List else Container.UNKNOWN)
        if key not in self._known:
            self._known[key] = Layout(object())
            self._known[key] = self._after(step, value) if step else self._unmade(value, order)
        return self._known[key]

    def _unmade(self, table: Table, order: int) -> Layout:
        """One of several results, what several branches left, or a parameter of unknown origin."""
        if identity(table) in self._record.parts:
            step, position = self._record.parts[identity(table)]
            whole = self.of(step.call.values[position // 2 if is_split(step) else position], step.when.order)
            if is_split(step):
                return Layout((whole.order, table.rows), whole.container, whole.numbering, whole, step)
            return Layout(table.sequence, whole.container)
        arms = [self.of(each, order) for each in getattr(table.slots.get(ARMS), "items", ())]
        return _joined(arms, object()) if arms else self._loaded(table)

    def _loaded(self, table: Table) -> Layout:
        step = self._data_sets.get(table.sequence)
        if step and step.name.startswith("sklearn.") and is_set(step.call.keywords.get("as_frame")):
            return Layout(table.sequence, Container.PANDAS, table.sequence)
        if (
            step
            and step.name.startswith(("sklearn.datasets.make_", "sklearn.datasets.load_"))
            and "file" not in step.name
        ):
            return Layout(table.sequence, Container.ARRAY)
        return Layout(table.sequence, Container.PANDAS if table.sequence in self._frames else Container.UNKNOWN)

    def _as_saved(self, load: Step, table: Table) -> Layout:
        """A file has the rows of the table that an earlier stage wrote to it, if it was written and read whole."""
        saves = [
            step
            for step in self._record.named({"to_csv", "to_parquet"})
            if step.when.order < load.when.order and getattr(step.receiver, "sequence", None) == table.sequence
        ]
        layouts = {self.of(step.receiver, step.when.order) for step in saves}
        is_whole = all(step.call.keywords.keys() <= WHOLE_FILE for step in (load, *saves))
        return layouts.pop() if len(layouts) == 1 and is_whole else Layout(object() if saves else table.sequence)

    def _after(self, step: Step, table: Table) -> Layout:
        name, data = _name(step, table), _data_in(step)
        if not data and step.name.startswith(("pandas.", "seaborn.")):
            rows = self._as_saved(step, table)
            given = (step.call.keywords.get(name, NONE).fingerprint for name in ("index", "index_col"))
            is_numbered = all(each is None or each is False for each in given)
            return rows._replace(container=Container.PANDAS, numbering=rows.order if is_numbered else None)
        if not data:
            if step.name.startswith(("numpy.", "scipy.sparse.")):
                return Layout(table.sequence, Container.ARRAY if step.name.startswith("numpy.") else Container.SPARSE)
            return self._loaded(table)
        first, *others = layouts = [self.of(each, step.when.order) for each in data]
        source, container = data[0], self._container(step, table, first.container)
        frames = [each for each in layouts if each.container is Container.PANDAS]
        is_aligned = all(each.order == first.order for each in others) and len({f.numbering for f in frames}) < 2
        is_same = type(source) is not Table or (table.sequence == source.sequence and table.rows is source.rows)
        is_unlisted = name in ("lower", "upper", "strip", "tocsr") or step.call.keywords.keys() >= BY_INDEX
        is_by_position = name == "column_stack" or (step.name.startswith("scipy.") and name == "hstack")
        wholes = {each.whole and each.whole.order for each in layouts}
        is_listed = is_same and name in ROW_BY_ROW | COMBINES and _is_upright(step) and not _has_row_key(step)
        if is_by_position or (is_aligned and (is_listed or is_unlisted)):
            layout = (frames[0] if frames else first)._replace(container=container)
        elif name in PICKS_ROWS and not others and not is_set(step.call.keywords.get("replace")):
            is_repeatable = table.sequence == (getattr(source, "sequence", None), table.rows)
            order = first.order, table.rows if is_repeatable else table.sequence
            layout = Layout(order, container, first.numbering, first, step)
        elif name in ("concat", "append") and len(wholes) == 1 and first.whole and type(table.rows) is not Drawn:
            numbering = first.numbering if len({each.numbering for each in layouts}) == 1 else None
            layout = Layout(object(), container, numbering, first.whole, step)
        else:
            layout = Layout(object(), container, cut=step)
        return layout._replace(numbering=self._numbering(step, layout, bool(frames)))

    def _numbering(self, step: Step, layout: Layout, had_index: bool) -> Hashable:
        name, index = bare(step), step.call.keywords.get("index")
        is_set_anew = name == "set_index" or (name == "__setattr__" and step.call.args[0].fingerprint == "index")
        if layout.container is not Container.PANDAS or is_set_anew:
            return None
        if name in ("DataFrame", "Series") and not is_none(index):
            made = last(self._record.versions[identity(index)], step.when.order)
            return self.of(made.receiver, made.when.order).numbering if made and made.name == "index" else None
        is_new = name == "reset_index" or is_set(step.call.keywords.get("ignore_index"))
        return layout.order if is_new or (name in ("DataFrame", "Series") and not had_index) else layout.numbering

    def _container(self, step: Step, table: Table, given: Container) -> Container:
        name, library = _name(step, table), step.receiver.library if type(step.receiver) is Model else step.name
        if library.startswith("pandas.") and table.form in (Form.FRAME, Form.SERIES):
            return Container.PANDAS
        if library.startswith("scipy.sparse."):
            return Container.SPARSE
        if name in ("tolist", "to_list", "list", "to_dict"):
            return Container.LIST
        if name in TO_ARRAY:
            return (
                Container.UNKNOWN
                if library.startswith("scipy.") or (step.receiver and given is Container.UNKNOWN)
                else Container.ARRAY
            )
        if type(step.receiver) is Model or (
            library.startswith("sklearn.") and name not in ("shuffle", "resample", "_safe_indexing")
        ):
            is_array = library.startswith("sklearn.") and "Function" not in library and not self._may_give_frames
            return Container.ARRAY if is_array else Container.UNKNOWN
        is_foreign = "." in library and not library.startswith(("numpy.", "sklearn."))
        drops_index = name in ("ravel", "flatten", "nan_to_num") or library == "numpy.where"
        is_kept = name in ROW_BY_ROW | PICKS_ROWS | {"merge", "join", "append", "resample"} and not is_foreign
        return given if is_kept and (given is Container.ARRAY or not drops_index) else Container.UNKNOWN


def _joined(arms: list[Layout], otherwise: Hashable) -> Layout:
    if all(arm[:3] == arms[0][:3] for arm in arms):
        return arms[0]
    is_same = all(arm.order == arms[0].order for arm in arms)
    container = arms[0].container if len({arm.container for arm in arms}) == 1 else Container.UNKNOWN
    return arms[0]._replace(container=container, numbering=None) if is_same else Layout(otherwise, container)


def row_key(cut: Step) -> Value | None:
    """What a subscript picks rows by."""
    key = cut.call.args[0] if cut.name == "__getitem__" else None
    return key.keys[0] if type(key) is Axes else key


def is_prefix(cut: Step) -> bool:
    key = row_key(cut)
    return type(key) is Slice and not key.low.fingerprint and is_none(key.step)


def _data_in(step: Step) -> list[Value]:
    """What a step's result has its rows from."""
    receiver = step.receiver.table if type(step.receiver) is Locator else step.receiver
    given: list[Value] = [receiver] if type(receiver) is Table else []
    for value in step.call.values if not given or bare(step) in ("join", "merge", "append") else ():
        is_listed = type(value) is List and bare(step) in COMBINES
        given += value.values if type(value) is Dict else value.items if type(value) is List and is_listed else [value]
    if given and (type(step.receiver) is Model or (bare(step) == "DataFrame" and type(step.call.values[0]) is Table)):
        return given[:1]
    tables = [each for each in given if type(each) is Table]
    return [each for each in tables if not each.is_summary] or [*tables]


def _name(step: Step, result: Table) -> str:
    """`frame.age` is `frame["age"]`."""
    return "__getitem__" if step.name == result.name and not step.call.values else bare(step)


def _has_row_key(step: Step) -> bool:
    """A list of truths picks rows, and writing at the table's length adds one."""
    key = step.call.args[0] if step.name in ("__getitem__", "__setitem__") else None
    if type(key) is List and step.name == "__getitem__":
        return any(type(each.fingerprint) is bool or getattr(each, "truth", None) for each in key.items)
    return step.name == "__setitem__" and type(key) is Scalar and key.size is not None and not step.when.loops


def _is_upright(step: Step) -> bool:
    """Flattening, or `reshape(-1, 1)`, keeps the rows of a single column only."""
    table, *shape = (step.receiver, *step.call.values) if step.receiver else step.call.values
    is_column = type(table) is Table and (table.name is not None or len(table.columns.as_dict()) == 1)
    is_flat = all(each.fingerprint not in (1, (1, -1)) for each in shape[:1])
    return (is_column and is_flat) or bare(step) not in ("reshape", "ravel", "flatten")

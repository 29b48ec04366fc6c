"""Which rows a table holds, in which order, and in what container.

The analysis assumes the best of a step that it doesn't know. An edit can't, so this goes by lists of known ones.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.models import Model
from leakcheck.domain.rows import Drawn
from leakcheck.domain.tables import Form, Table
from leakcheck.domain.values import Dict, List, Value, is_none, is_set
from leakcheck.libraries.tables.statistics import along_columns
from leakcheck.libraries.tables.writing import Locator
from leakcheck.rewrite.record import Record, bare, earlier, identity, is_split

CONVERSIONS = frozenset(
    "copy values to_numpy array asarray toarray todense tolist to_list list to_frame DataFrame Series ravel flatten "
    "reshape squeeze".split()
)
ROW_BY_ROW = CONVERSIONS | frozenset(
    """__getitem__ __setitem__ __setattr__ drop pop insert assign rename select_dtypes get_dummies fillna ffill bfill
    interpolate replace clip where mask map apply applymap astype round abs str dt cat transform fit_transform predict
    fit_predict reset_index set_index add sub mul div pow isna isnull notna notnull isin between to_numeric to_datetime
    cut qcut log log1p log2 log10 sqrt cbrt exp tanh square power sin cos nan_to_num float32 float64 expand_dims scale
    minmax_scale maxabs_scale robust_scale power_transform quantile_transform normalize zscore to_categorical shift diff
    lower upper strip Add Subtract Multiply Divide FloorDivide Power Modulo Minus BitAnd BitOr BitInvert Equal NotEqual
    LessThan LessThanEqual GreaterThan GreaterThanEqual data target frame""".split()
)
SIDE_BY_SIDE = frozenset({"concat", "hstack", "column_stack", "concatenate", "join"})
PICKS_ROWS = frozenset(
    "__getitem__ drop dropna drop_duplicates query head tail sample sort_values sort_index shuffle".split()
)
ONLY_IN_PANDAS = frozenset("fillna iloc loc isna isnull dropna groupby".split())


class Container(Enum):
    PANDAS = auto()
    ARRAY = auto()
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
    """The step that picked its rows from the `whole`."""

    def lineage(self) -> Iterator[Layout]:
        layout: Layout | None = self
        while layout:
            yield layout
            layout = layout.whole

    def is_within(self, other: Layout) -> bool:
        return any(each.order == other.order for each in self.lineage())


class Layouts:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._known: dict[Hashable, Layout] = {}
        self._frames = {
            step.receiver.sequence
            for step in record.steps
            if step.name in ONLY_IN_PANDAS and type(step.receiver) is Table
        }
        self._may_give_frames = any(bare(step) in ("set_config", "set_output") for step in record.steps)

    def at(self, use: Use) -> Layout:
        return self.of(use.value, use.when.order)

    def of(self, value: Value | None, order: int) -> Layout:
        """As it is at some time."""
        value = value.table if type(value) is Locator else value
        versions = earlier(self._record.versions[identity(value)], order)
        if type(value) is not Table:
            return Layout((value, len(versions)), Container.LIST if type(value) is List else Container.UNKNOWN)
        key = identity(value), len(versions), value.sequence
        if key not in self._known:
            self._known[key] = Layout(object())
            self._known[key] = self._after(versions[-1], value) if versions else self._unmade(value, order)
        return self._known[key]

    def _unmade(self, table: Table, order: int) -> Layout:
        """One of several results, a parameter of unknown origin, or what several branches left."""
        if identity(table) in self._record.parts:
            step, position = self._record.parts[identity(table)]
            whole = self.of(step.call.values[position // 2 if is_split(step) else position], step.when.order)
            if is_split(step):
                return Layout((whole.order, table.rows), whole.container, whole.numbering, whole, step)
            return Layout(table.sequence, whole.container, table.sequence)
        stores = self._record.stores.items() if table.variable else ()
        stored = [store for (_, name), own in stores if name == table.variable for store in earlier(own, order)[-2:]]
        arms = {
            self.of(store.value, order)
            for store in stored
            if type(store.value) is Table
            and store.value.sequence == table.sequence
            and store.value.slots is not table.slots
        }
        if len({arm.order for arm in arms}) > 1:
            return Layout(object())
        if arms:
            return arms.pop() if len(arms) == 1 else Layout(arms.pop().order)
        return self._loaded(table)

    def _loaded(self, table: Table) -> Layout:
        for step in self._record.methods[None]:
            result = step.result
            if "sklearn.datasets" in step.name and type(result) is Table and result.sequence == table.sequence:
                if is_set(step.call.keywords.get("as_frame")):
                    return Layout(table.sequence, Container.PANDAS, table.sequence)
                if "make_" in step.name or (bare(step).startswith("load_") and "file" not in step.name):
                    return Layout(table.sequence, Container.UNKNOWN if self._may_give_frames else Container.ARRAY)
        return Layout(table.sequence, Container.PANDAS if table.sequence in self._frames else Container.UNKNOWN)

    def _after(self, step: Step, table: Table) -> Layout:
        name, keywords, order = bare(step), step.call.keywords, step.when.order
        given = [step.receiver] if type(step.receiver) in (Table, Locator) else []
        for value in step.call.values if not given or name == "join" else ():
            listed = value.items if type(value) is List and name in SIDE_BY_SIDE else [value]
            given += value.values if type(value) is Dict else listed
        data = [each for each in given if (type(each) is Table and not each.is_summary) or type(each) is Locator]
        data = data or [each for each in given[:1] if type(each) is List and type(step.receiver) is Model]
        data = data[:1] if name == "DataFrame" and type(given[0] if given else None) is Table else data
        if not data:
            is_frame = step.name.startswith(("pandas.", "seaborn."))
            is_numbered = is_frame and keywords.keys().isdisjoint({"index", "index_col"})
            container = Container.PANDAS if is_frame else Container.ARRAY if "numpy." in step.name else None
            return (
                Layout(table.sequence, container, is_numbered and table.sequence) if container else self._loaded(table)
            )
        first, *others = layouts = [self.of(each, order) for each in data]
        source = data[0].table if type(data[0]) is Locator else data[0]
        container = self._container(step, table, first)
        is_known = name in ROW_BY_ROW or (name in SIDE_BY_SIDE and type(source) is Table and table.rows is source.rows)
        is_same = type(source) is not Table or table.sequence == source.sequence or name in ("lower", "upper", "strip")
        frames = [each for each in layouts if each.container is Container.PANDAS]
        is_aligned = all(each.order == first.order for each in others) and len({f.numbering for f in frames}) < 2
        if is_known and is_same and is_aligned and _keeps_first_axis(step):
            layout = (frames[0] if frames else first)._replace(container=container)
        elif self._picks_rows(step, table, layouts):
            whole = first.whole if others and first.whole else first
            is_slice = name == "__getitem__" and table.rows.parent is not None
            rows = table.rows if is_slice and table.sequence == (getattr(source, "sequence", None), table.rows) else 0
            layout = Layout((whole.order, rows or table.sequence), container, first.numbering, whole, step)
        else:
            layout = Layout(object(), container)
        return layout._replace(numbering=self._numbering(step, layout, bool(frames)))

    def _picks_rows(self, step: Step, table: Table, layouts: list[Layout]) -> bool:
        """Whether the result has some of a table's rows, each once at most."""
        if bare(step) == "concat" and not along_columns(step.call.keywords.get("axis", List)):  # type: ignore[arg-type]
            wholes = {each.whole and each.whole.order for each in layouts}
            return len(layouts) > 1 and len(wholes) == 1 and None not in wholes and type(table.rows) is not Drawn
        return bare(step) in PICKS_ROWS and len(layouts) == 1 and not is_set(step.call.keywords.get("replace"))

    def _numbering(self, step: Step, layout: Layout, had_index: bool) -> Hashable:
        name, keywords = bare(step), step.call.keywords
        if layout.container is not Container.PANDAS or name == "set_index":
            return None
        if name == "__setattr__" and step.call.args[0].fingerprint == "index":
            return None
        if name in ("DataFrame", "Series") and not is_none(index := keywords.get("index")):
            made = earlier(self._record.versions[identity(index)], step.when.order)
            return self.of(made[0].receiver, made[0].when.order).numbering if made and made[0].name == "index" else None
        is_new = name == "reset_index" or is_set(keywords.get("ignore_index"))
        return layout.order if is_new or (name in ("DataFrame", "Series") and not had_index) else layout.numbering

    def _container(self, step: Step, table: Table, given: Layout) -> Container:
        name = bare(step)
        if step.name.startswith("pandas.") and table.form in (Form.FRAME, Form.SERIES):
            return Container.PANDAS
        if name in ("tolist", "to_list", "list"):
            return Container.LIST
        if name in ("values", "to_numpy", "toarray", "array", "asarray", "reshape", "hstack", "column_stack"):
            return Container.UNKNOWN if given.container is Container.UNKNOWN and step.receiver else Container.ARRAY
        if step.name.startswith("sklearn.") or type(step.receiver) is Model:
            library = step.receiver.library if type(step.receiver) is Model else step.name
            is_array = library.startswith("sklearn.") and "Function" not in library and not self._may_give_frames
            return Container.ARRAY if is_array else Container.UNKNOWN
        keeps = name in ROW_BY_ROW or name in PICKS_ROWS or name in ("merge", "join")
        is_changed = step.name.startswith(("scipy.", "torch.", "tensorflow.", "keras.")) or name in ("ravel", "flatten")
        is_changed |= step.name.startswith("numpy.") and name in ("where", "nan_to_num", "expand_dims", "squeeze")
        return (
            given.container if keeps and (not is_changed or given.container is Container.ARRAY) else Container.UNKNOWN
        )


def _keeps_first_axis(step: Step) -> bool:
    """`reshape(-1, 1)` does for one column, and `reshape(len(x), ...)` does for any table."""
    if bare(step) not in ("reshape", "ravel", "flatten"):
        return True
    table = step.receiver or step.call.args[0]
    return type(table) is Table and (table.name is not None or table.rest is None or table.form is Form.SERIES)

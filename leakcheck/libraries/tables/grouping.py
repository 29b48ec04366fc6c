"""`groupby`: statistics by group, and going through the groups."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, Loop, Node, Write, ancestors, blended, has_marks, joined
from leakcheck.domain.operations import Division, Merging, Thinning, is_judged
from leakcheck.domain.rows import Mask, Source
from leakcheck.domain.tables import Columns, Form, Grain, Table, Whole
from leakcheck.domain.values import NONE, Call, Const, Dict, Function, List, Scalar, Value, integer, text_of, tuple_of
from leakcheck.interpreter import calls
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.learning import scores
from leakcheck.libraries.python.scalars import name_of
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.conversion import as_table, positions, required
from leakcheck.libraries.tables.names import column_keys, pick_columns
from leakcheck.libraries.tables.statistics import LABELS, learn, singled_out, statistic
from leakcheck.workspace.syntax import Site

COUNTS = ("size", "count", "len")
ROW_BY_ROW = frozenset(
    {
        "shift",
        "diff",
        "pct_change",
        "rolling",
        "expanding",
        "ewm",
        "bfill",
        "backfill",
        "fillna",
        "interpolate",
        "resample",
    }
)


class Groups(Special):
    def __init__(self, table: Table, keys: Node, by_date: bool = False, by_entity: bool = False) -> None:
        self.table = table
        self.keys = keys
        self.by_date = by_date
        self.by_entity = by_entity

    def item(self, context: Context, key: Value, site: Site) -> Value:
        return Groups(pick_columns(self.table, key), self.keys, self.by_date, self.by_entity)

    def attribute(self, context: Context, name: str, site: Site) -> Value:
        return Scalar() if name in ("groups", "ngroups", "indices") else self.item(context, Const(name), site)

    def element(self, context: Context, loop: Loop) -> Value:
        if self.by_entity:
            context.passes.over_entities.add(loop)
        return tuple_of(Scalar(loop), replace(self.table.copy(), grain=Grain.ROW, loop=loop))

    def method(self, context: Context, name: str, call: Call) -> Value:
        first = call.args[0] if call.args else call.keywords.get("func", NONE)
        if name in ROW_BY_ROW:
            return context.table_method(self.table, name, call)
        if name in ("cumcount", "ngroup"):
            return self.table.holding(blended(self.keys), Form.SERIES)
        if name in ("idxmax", "idxmin") and not has_marks(self.table.node) and not self.table.is_summary:
            return positions(
                self.table.with_rows(self.table.rows.called(call.site), Thinning(call.site, context.py.now()))
            )
        if name in ("cumsum", "cummax", "cummin", "cumprod"):
            return context.table_method(self.table, "cum_sum", call)
        if name == "nth" or (
            name in ("head", "tail", "sample") and 1 in (integer(first), integer(call.keywords.get("n")))
        ):
            return self.table.with_rows(self.table.rows, Thinning(call.site, context.py.now()))
        if name in ("head", "tail", "filter", "get_group", "ffill", "rank"):
            return self.table.with_rows(self.table.rows)
        if name == "sample":
            return context.table_method(self._one_class(context, call.site), name, call)
        if name in ("apply", "transform") and type(first) is Function:
            return self._apply(context, first, call, name == "transform")
        if name == "transform":
            return replace(
                self.table.holding(self._learned(context, self.table, first, call)),
                name=self.table.name,
                is_computed=True,
            )
        return self._aggregate(context, name, first, call)

    def _one_class(self, context: Context, site: Site) -> Table:
        rows = self.table.rows.where(Mask(self, equals=(self,)))
        return self.table.with_rows(
            rows, Division(site, context.py.now(), data=self.table, parts=(rows,), by=self.keys)
        )

    def _apply(self, context: Context, function: Function, call: Call, keeps_rows: bool) -> Value:
        group, before = self._one_class(context, call.site), len(context.learnings)
        result = calls.call(context.py, function, call.on(replace(group, variable=self.table.variable)))
        for learning in context.learnings[before:]:
            learning.__dict__.update(
                per_group=True, per_moment=self.by_date, data=replace(learning.data, rows=self.table.rows)
            )
        table = as_table(context, result)
        if table is None:
            return self.table.holding(result.node) if keeps_rows else self._summary({}, result.node)
        if table.rows is group.rows:
            return replace(
                table, slots={}, rows=self.table.rows, history=self.table.history, sequence=self.table.sequence
            )
        return table

    def _learned(self, context: Context, table: Table, function: Value, call: Call) -> Node:
        named = function.items[0] if type(function) is List and function.items else function
        name = text_of(named) or name_of(named)
        if is_judged(table.node) or scores.is_predicted(table.node):
            return table.node
        label = (
            "frequency"
            if name in COUNTS
            else LABELS.get(name, "sum" if name == "sum" else "statistic" if type(named) is Function else None)
        )
        is_a_bound = name in ("min", "max") and isinstance(table.name, str) and guesses.is_date(table.name)
        if label is None or is_a_bound or table.grain is Grain.BATCH:
            return blended(table.node)
        learning = statistic(context, table, f"group {label}", call)
        about = self.keys if name in COUNTS else joined(singled_out(table), self.keys)
        return learn(context, replace(learning, per_group=True, per_moment=self.by_date, about=about))

    def _aggregate(self, context: Context, name: str, function: Value, call: Call) -> Value:
        table = self.table
        if name not in ("agg", "aggregate", "apply"):
            return self._summary({}, self._learned(context, table, Scalar(name=name), call))
        wanted = (
            {key: (table.column(key), each) for key, each in function.slots.items()} if type(function) is Dict else {}
        )
        for new, pair in call.keywords.items():
            is_pair = type(pair) is List and len(pair.items) == 2
            wanted[new] = (
                (pick_columns(table, pair.items[0]), pair.items[1]) if type(pair) is List and is_pair else (table, pair)
            )
        columns: dict[object, Node] = {}
        for key, (column, how) in wanted.items():
            # A day's mean stays where that day's rows were in time.
            moment = column.node if self.by_date else NOTHING
            columns[key] = Write(key, joined(self._learned(context, column, how, call), moment), call.site)
        return self._summary(columns, NOTHING if columns else self._learned(context, table, function, call))

    def _summary(self, columns: dict[object, Node], rest: Node) -> Table:
        form = Form.SERIES if self.table.form is Form.SERIES and not columns else Form.FRAME
        summary = Table.of(Source(is_summary=True), form, rest)
        return replace(summary, columns=Columns(columns), whole=Whole.ALL)


def _group_by(context: Context, table: Table, args: Arguments) -> Value:
    by = args["by"]
    names = column_keys(by) or []
    context.naming.has_items |= any(guesses.is_item(str(name)) for name in names)
    for name in [*names, name_of(by)] if len(names) <= 1 else []:
        if isinstance(name, str) and guesses.is_entity(name):
            context.note(table.rows, args.site, name, next(reversed(ancestors(table.history, Merging)), None))
    by_date = any(isinstance(name, str) and guesses.is_moment(name) for name in names)
    by_entity = guesses.is_lone_entity(names)
    return Groups(table, joined(*map(table.lineage_in, names)) if names else by.node, by_date, by_entity)


def _pivot(context: Context, table: Table, args: Arguments) -> Value:
    values = pick_columns(table, args["values"]) if args.is_set("values") else table
    return Groups(values, NOTHING).method(context, "mean" if args.name == "pivot_table" else "first", args.call.on())


def _cross_table(context: Context, args: Arguments) -> Value:
    rows, columns = required(context, args["index"]), required(context, args["columns"])
    return Groups(rows, joined(rows.node, columns.node)).method(context, "size", args.call.on())


def register(catalog: Catalog) -> None:
    catalog.method("groupby group_by", "by", _group_by)
    catalog.function("pandas", "crosstab", "index, columns", _cross_table)
    catalog.method("pivot_table pivot", "values", _pivot)

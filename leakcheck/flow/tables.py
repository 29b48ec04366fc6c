"""Attributes and methods of tables: pandas frames and series, NumPy arrays, tensors, polars frames."""

from leakcheck.flow import choices, indexing, operators, scoring
from leakcheck.flow.calls import unknown_call
from leakcheck.flow.column_lists import ColumnList, numeric
from leakcheck.flow.data import Data, Form, Whole, as_data, tables_in, without_columns
from leakcheck.flow.estimators import stand_in
from leakcheck.flow.machine import Machine
from leakcheck.flow.naming import is_date
from leakcheck.flow.rows import Condition, related
from leakcheck.flow.trace import NO_MARKS, Filtered, Flag, Learned, Ordered, of_type
from leakcheck.flow.values import (
    INERT,
    NONE,
    Call,
    Const,
    Cut,
    Function,
    Mapping,
    Native,
    Ref,
    Scalar,
    Seq,
    Value,
    constant,
    is_set,
    marks_of,
    text_of,
    texts_of,
)

on = Machine.table_methods.on
ACCESSORS = frozenset({"str", "dt", "cat", "T", "real", "dataset", "tensors"})


def along_columns(call: Call, position: int | None = None) -> bool:
    """Whether `axis` says to work across the columns of each row."""
    axis = call.get(position, "axis", "dim")
    if isinstance(axis, Seq):
        return all(constant(item) != 0 for item in axis.items)
    return constant(axis) in (1, 2, 3, -1, "columns")


@Machine.attributes.on(Data)
def _attribute(machine: Machine, data: Data, name: str) -> Value:
    if data.estimator is not None:
        return machine.attribute(data.estimator, name)
    if name in data.columns and name not in ("index", "values", "shape", "columns"):
        return data.column(name)
    match name:
        case "loc" | "iloc" | "at" | "iat" | "ix":
            return indexing.Locator(data)
        case "values":
            return data.rebuilt("array", form=Form.ARRAY)
        case "columns":
            return Scalar(without_columns(data.marks)) if data.is_summary else ColumnList(data)
        case "index":
            kept = data.marks if data.is_summary or choices.is_ranked(data) else NO_MARKS
            return data.holding(without_columns(kept), is_index=True, form=Form.ARRAY)
        case "shape":
            return Seq([Scalar(size=data.rows.size), Scalar(), Scalar()])
        case "dtype" | "dtypes":
            return Scalar(frozenset({Flag.DTYPE}))
        case "ndim" | "empty" | "size":
            return Scalar()
        case "plot":
            return INERT
    if name in ACCESSORS:
        return data.derive(columns={key: marks - {Flag.DATE} for key, marks in data.columns.items()})
    if data.form is Form.SERIES or (data.form is Form.ARRAY and name == "data"):
        return data.derive()
    return indexing.read(machine, data, Const(name), machine.statement)


@Machine.callables.on(Data)
def _call(machine: Machine, data: Data, call: Call) -> Value:
    if data.estimator is not None:
        return machine.call(data.estimator, call)
    result = unknown_call(machine, data.maker or data.variable or "", call)
    if isinstance(result, Data) and data.loop and not tables_in(call):
        return result.marked({data.loop}, maker=data.variable or "model", made_by=call)
    return result


@Machine.methods.on(Data)
def _method(machine: Machine, data: Data, name: str, call: Call) -> Value:
    could_be_estimator = data.form is Form.UNKNOWN or data.single
    is_protocol = name in scoring.ESTIMATOR_METHODS and (name != "transform" or bool(tables_in(call)))
    if data.estimator is not None or (could_be_estimator and is_protocol):
        return machine.method(stand_in(machine, data, call), name, call)
    if name == "split" and data.form is Form.UNKNOWN and not data.single and tables_in(call):
        return machine.method(machine.call(Ref("sklearn.GroupKFold"), call.with_args()), name, call)
    result = choices.pick(machine, data, name, call) or machine.table_methods.get(name, _unknown)(
        machine, data, name, call
    )
    if is_set(call.keywords.get("inplace")) and isinstance(result, Data):
        indexing.update(data, result)
        return NONE
    return result


def _unknown(machine: Machine, data: Data, name: str, call: Call) -> Value:
    if data.form is not Form.UNKNOWN or ((data.marks or data.history or data.single) and not tables_in(call)):
        return data.marked(without_columns(marks_of(v for v in call.values if isinstance(v, Scalar))))
    # Nothing shows that the receiver is a table, so this is a function of its arguments.
    if "random" in data.maker.lower():
        return machine.call(Ref(f"numpy.random.{name}"), call)
    return unknown_call(machine, f"{data.maker or data.variable}.{name}", call, data)


@on("copy clone lazy collect to cpu cuda detach contiguous")
def _copy(machine: Machine, data: Data, name: str, call: Call) -> Value:
    if data.form is Form.UNKNOWN and data.maker and name in ("to", "cuda"):
        return data
    return data.derive(content=data.content, condition=data.condition, is_index=data.is_index, pair=data.pair)


@on("to_numpy as_matrix tolist to_list numpy reshape ravel flatten squeeze unsqueeze view expand_dims permute")
def _to_array(machine: Machine, data: Data, name: str, call: Call) -> Value:
    return data.rebuilt("array", form=Form.ARRAY)


@on("toarray todense")
def _to_dense(machine: Machine, data: Data, name: str, call: Call) -> Value:
    return data.rebuilt("dense", form=Form.ARRAY)


@on("to_frame to_pandas")
def _to_frame(machine: Machine, data: Data, name: str, call: Call) -> Value:
    return data.rebuilt("frame", form=Form.FRAME)


@on("astype cast round abs float long double int item to_dict tocsr batch prefetch cache reindex transpose")
def _same_values(machine: Machine, data: Data, name: str, call: Call) -> Value:
    if name == "astype" and "datetime" in (text_of(call.get(0)) or ""):
        return data.marked({Flag.DATE}).after(Ordered(call.site, machine.now()))
    return data.derive(condition=data.condition, is_index=data.is_index, pair=data.pair)


@on("add_prefix add_suffix")
def _new_names(machine: Machine, data: Data, name: str, call: Call) -> Value:
    return data.holding(without_columns(data.marks))


@on("info hist boxplot plot bar barh scatter show set_title")
def _display(machine: Machine, data: Data, name: str, call: Call) -> Value:
    return INERT


@on("nunique unique skew kurt kurtosis memory_usage keys")
def _description(machine: Machine, data: Data, name: str, call: Call) -> Value:
    return data.derive() if data.single else Scalar()


@on("iterrows items iteritems itertuples")
def _rows(machine: Machine, data: Data, name: str, call: Call) -> Value:
    rows = data.derive(form=Form.UNKNOWN if data.form is Form.FRAME else data.form)
    if name != "itertuples":
        rows.pair = data.holding(without_columns(data.marks) if data.is_summary else NO_MARKS), rows.derive()
    return rows


@on("head tail")
def _end(machine: Machine, data: Data, name: str, call: Call) -> Value:
    count = call.get(0, "n") or Const(5)
    if count.fingerprint == "1":
        choices.take_first(machine, data, Const(0), call.site)
    cut = Cut(None, count) if name == "head" else Cut(operators.unary("Minus", count), None)
    return indexing.pick_rows(machine, data, cut, call.site)


@on("slice")
def _slice(machine: Machine, data: Data, name: str, call: Call) -> Value:
    start, length = call.get(0, "offset") or NONE, call.get(1, "length")
    end = length and operators.binary(machine, "Add", start, length, call.site.node)
    return data.derive() if data.form is Form.SERIES else indexing.pick_rows(machine, data, Cut(start, end), call.site)


@on("take")
def _take(machine: Machine, data: Data, name: str, call: Call) -> Value:
    key = call.get(0, "indices") or NONE
    return (
        indexing.pick_columns(data, key) if along_columns(call) else indexing.pick_rows(machine, data, key, call.site)
    )


@on("query")
def _query(machine: Machine, data: Data, name: str, call: Call) -> Value:
    mask = data.derive(condition=Condition((call.get(0) or NONE).fingerprint))
    return indexing.pick_rows(machine, data, mask, call.site)


@on("drop delete")
def _drop(machine: Machine, data: Data, name: str, call: Call) -> Value:
    key = call.keywords.get("columns") or call.get(0, "labels", "index") or NONE
    names = texts_of(Seq(call.args) if len(call.args) > 1 and texts_of(Seq(call.args)) else key)
    if names is not None:
        return data.drop(names).marked(without_columns(key.marks)) if key.marks else data.drop(names)
    if "columns" in call.keywords or along_columns(call, 1):
        known = [text for item in key.items if (text := text_of(item))] if isinstance(key, Seq) else []
        return data.drop(known).vague().marked(without_columns(key.marks))
    index = as_data(key)
    if index is None or not related(index.rows, data.rows):
        return data.after(Filtered(key.marks))
    mask = index.derive(condition=Condition(index.rows, negated=True, picks=index.rows))
    return indexing.pick_rows(machine, data.after(*of_type(index.history, Filtered)), mask, call.site)


@on("pop")
def _pop(machine: Machine, data: Data, name: str, call: Call) -> Value:
    key = call.get(0, "item") or NONE
    column, known = indexing.pick_columns(data, key).derive(), text_of(key)
    data.become(data.vague() if known is None else data.drop([known]))
    return column


@on("get get_column")
def _get(machine: Machine, data: Data, name: str, call: Call) -> Value:
    return indexing.read(machine, data, call.get(0) or NONE, call.site.node)


@on("insert")
def _insert(machine: Machine, data: Data, name: str, call: Call) -> Value:
    column, value = call.get(1, "column"), call.get(2, "value")
    if column and value and data.form is not Form.ARRAY:
        indexing.write(machine, data, column, value, call.site.node)
    return data.derive()


@on("assign")
def _assign(machine: Machine, data: Data, name: str, call: Call) -> Value:
    result = data.derive(form=Form.FRAME)
    for column, value in call.keywords.items():
        computed = machine.call(value, call.with_args(result)) if isinstance(value, Function) else value
        indexing.write(machine, result, Const(column), computed, call.site.node)
    return result.marked(without_columns(marks_of(call.spread)))


@on("rename")
def _rename(machine: Machine, data: Data, name: str, call: Call) -> Value:
    mapping = call.keywords.get("columns") or call.get(0, "mapper")
    if not isinstance(mapping, Mapping):
        return data.mixed()
    renamed = {old: new for old, value in mapping.entries.items() if isinstance(old, str) and (new := text_of(value))}
    kept = {new: data.columns[old] for old, new in renamed.items() if old in data.columns}
    return data.drop(renamed).with_columns(kept)


@on("select_dtypes _get_numeric_data")
def _select_dtypes(machine: Machine, data: Data, name: str, call: Call) -> Value:
    wanted = call.get(0, "include")
    kinds = wanted.items if isinstance(wanted, Seq) else [wanted] if wanted else []
    if any(str(kind.fingerprint).rstrip("'").endswith("number") for kind in kinds):
        return numeric(data).derive(form=Form.FRAME)
    return data.vague(form=Form.FRAME)


@on("dropna drop_nulls drop_duplicates")
def _drop_rows(machine: Machine, data: Data, name: str, call: Call) -> Value:
    subset = texts_of(call.keywords.get("subset"))
    return data.after(Filtered((data.select(subset) if subset else data).marks))


@on("set_index sort_values sort_index sort reset_index nlargest nsmallest")
def _reorder(machine: Machine, data: Data, name: str, call: Call) -> Value:
    key = call.get(int(name.startswith("n")), "by", "keys", "columns")
    names = texts_of(key) or []
    result = data.derive(is_index=data.is_index)
    if any(is_date(column) or Flag.DATE in data.marks_in(column) for column in names) or (
        key and Flag.DATE in key.marks
    ):
        result = result.after(Ordered(call.site, machine.now()))
    if name == "set_index" and constant(call.keywords.get("drop")) is not False:
        return result.drop(names) if names else result
    return result.picked_by(data.select(names).marks) if names else result


@on("fillna fill_null fill_nan replace clip where mask combine_first nan_to_num clamp")
def _fill(machine: Machine, data: Data, name: str, call: Call) -> Value:
    if text_of(call.get(None, "method", "strategy")) in ("bfill", "backfill", "backward"):
        return machine.table_methods["bfill"](machine, data, "bfill", call)
    if (strategy := text_of(call.keywords.get("strategy"))) in ("mean", "min", "max"):
        return data.marked(machine.method(data, strategy, call.with_args()).marks)
    values = call.get(0, "value")
    if name == "fillna" and isinstance(values, Mapping) and data.form is not Form.SERIES:
        filled = {key: without_columns(value.marks) for key, value in values.entries.items() if isinstance(key, str)}
        result = data.with_columns({key: data.marks_in(key) | marks for key, marks in filled.items() if marks})
        return result.marked(without_columns(values.others.marks))
    return data.marked(without_columns(marks_of(call.values)))


@on("add sub subtract mul multiply div divide truediv pow dot")
def _arithmetic(machine: Machine, data: Data, name: str, call: Call) -> Value:
    if name == "add" and data.form is Form.UNKNOWN and data.maker:
        return NONE
    return operators.binary(
        machine, "Subtract" if name.startswith("sub") else name, data, call.get(0) or NONE, call.site.node
    )


@on("eq ne lt le gt ge")
def _compare(machine: Machine, data: Data, name: str, call: Call) -> Value:
    names = {"eq": "Equal", "ne": "NotEqual", "lt": "LessThan", "le": "LessThanEqual", "gt": "GreaterThan"}
    return operators.compare(machine, names.get(name, "GreaterThanEqual"), data, call.get(0) or NONE, call.site.node)


@on("isnull isna notnull notna isnan isfinite is_null is_not_null duplicated between contains all any")
def _test(machine: Machine, data: Data, name: str, call: Call) -> Value:
    if name in ("all", "any") and not along_columns(call, 0):
        return Scalar(without_columns(data.marks))
    key = "null" if "null" in name or "na" in name else call.site.node, data.name or data.stem
    marked = data.marked(without_columns(marks_of(call.values)), computed=True)
    return marked.derive(condition=Condition(key, negated="not" in name))


@on("isin is_in")
def _is_in(machine: Machine, data: Data, name: str, call: Call) -> Value:
    members = call.get(0, "values") or NONE
    other = as_data(members)
    if other is not None and related(other.rows, data.rows) and other.rows is not data.rows and data.is_index:
        return data.derive(condition=Condition(other.rows, picks=other.rows), history=data.history | other.history)
    key = other.content if other else members.fingerprint
    learned = of_type(members.marks, Learned)
    return data.marked(learned, computed=True).derive(condition=Condition(("isin", data.name, key)))


@on("map apply applymap map_elements progress_apply")
def _apply(machine: Machine, data: Data, name: str, call: Call) -> Value:
    function = call.get(0, "func", "arg") or NONE
    if not isinstance(function, Function | Native | Ref):
        return data.marked(without_columns(function.marks), computed=True, shaped_at=None)
    by_row = along_columns(call)
    is_table = data.form is Form.FRAME or (data.form is Form.UNKNOWN and data.name is None)
    by_column = is_table and name == "apply" and not by_row
    extra = call.keywords.get("args")
    argument = data.derive() if by_column else data.one_row(machine.now().order)
    keywords = {key: value for key, value in call.keywords.items() if key not in ("axis", "args", "func")}
    result = machine.call(
        function, Call(call.site, [argument, *(extra.items if isinstance(extra, Seq) else [])], keywords)
    )
    if by_column:
        return result.derive(form=data.form) if isinstance(result, Data) else Scalar(result.marks)
    if not by_row:
        return data.marked(result.marks, computed=True, shaped_at=None)
    is_row = isinstance(result, Data) and result.name is None and result.whole is not Whole.NONE
    if is_row and isinstance(result, Data):
        return result.derive(rows=data.rows, single=data.single)
    return data.holding(result.marks, form=Form.SERIES, computed=True)


@on("pipe")
def _pipe(machine: Machine, data: Data, name: str, call: Call) -> Value:
    return machine.call(call.args[0], Call(call.site, [data, *call.args[1:]], call.keywords)) if call.args else data


@on("merge join")
def _merge(machine: Machine, data: Data, name: str, call: Call) -> Value:
    other = call.get(0, "right", "other") or NONE
    table = as_data(other)
    if table is None:
        return data.marked(without_columns(other.marks))
    if table.rows is not data.rows:
        keys = texts_of(call.keywords.get("on")) or []
        table = table.drop(keys).derive(history=NO_MARKS) if table.is_summary else table
        if table.is_summary:
            # Suffixes and renames make its names unreliable, so what it brings goes to the unnamed columns.
            rest = (data.rest or NO_MARKS) | without_columns(table.marks)
            named = {name: data.marks_in(name) for name in data.columns}
            return data.derive(columns=named, rest=rest, form=Form.FRAME)
    return data.beside(table).derive(form=Form.FRAME)

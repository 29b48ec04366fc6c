"""Lists of column names, and picking columns by them."""

import re
from collections.abc import Callable, Hashable, Sequence

from leakcheck.domain.conditions import TRUTHY
from leakcheck.domain.frozen import frozen, replace
from leakcheck.domain.lineage import DTYPE, NOTHING, Loop, Node, Read, ancestors, blended, joined, loops_in
from leakcheck.domain.operations import Shift
from leakcheck.domain.tables import NO_COLUMNS, Columns, Form, Grain, Table, Whole
from leakcheck.domain.values import (
    NONE,
    Call,
    Const,
    List,
    Scalar,
    Slice,
    Value,
    as_slice,
    integer,
    items_of,
    lineage_of,
    text_of,
)
from leakcheck.libraries.context import Context, Special
from leakcheck.workspace.syntax import Site

MAX_TRIED = 200
PLAIN_PATTERN = re.compile(r"[\w ^$|:-]+")


@frozen
class Names(Special):
    """A table's column names, or some of them."""

    table: Table
    whole: Whole = Whole.ALL
    excluded: frozenset[Hashable] = frozenset()
    lineage: Node = NOTHING
    """What picked them."""
    included: tuple[Hashable, ...] | None = None
    """Where each name that the code shows was tried, those that were kept."""
    others: Names | None = None
    """Where they stand for a mask, the names that it leaves out."""

    @property
    def node(self) -> Node:
        return self.lineage

    def without(self, names: Value) -> Names:
        keys = column_keys(names)
        if keys is None:
            return self.some(names.node)
        return replace(self, excluded=self.excluded.union(keys), lineage=joined(self.lineage, names.node))

    def some(self, by: Node = NOTHING) -> Names:
        return replace(self, whole=Whole.NONE, lineage=joined(self.lineage, blended(by)), included=None, others=None)

    def matching(self, passes: Callable[[str], bool | None]) -> Names:
        """A test such as `name.startswith("lag")` can be tried on each column whose name the code shows."""
        known = [name for name in self.table.columns.as_dict() if name not in self.excluded]
        if len(known) > MAX_TRIED or not (self.table.sure or self.table.is_listed):
            return self.some()
        included = []
        for name in known:
            if not isinstance(name, str) or (verdict := passes(name)) is None:
                return self.some()
            included += [name] * verdict
        return replace(self.some(), excluded=self.excluded.union(known).difference(included), included=tuple(included))

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name in ("contains", "startswith", "endswith") and len(call.values) == 1:
            passes = name_test(name, text_of(call.values[0]))
            others = self.matching(lambda each: None if (verdict := passes(each)) is None else not verdict)
            return replace(self.matching(passes), others=others)
        if name == "duplicated":
            return replace(self.some(), others=self)
        if name in ("tolist", "to_list"):
            return context.new_list([self], exact=False)
        if name in ("copy", "to_numpy", "astype", "unique", "sort_values"):
            return self
        if name == "isin" and call.args:
            return replace(self.some(call.args[0].node), others=self.without(call.args[0]))
        if name in ("drop", "difference"):
            return self.without(call.args[0] if call.args else NONE)
        return self.some(lineage_of(call.values))

    def attribute(self, context: Context, name: str, site: Site) -> Value:
        return self if name in ("values", "str") else Scalar()

    def item(self, context: Context, key: Value, site: Site) -> Value:
        is_one = type(key) is Const or (type(key) is Scalar and key.size is not None)
        return Scalar(joined(self.lineage, key.node), name="column") if is_one else self.some(key.node)

    def element(self, context: Context, loop: Loop) -> Value:
        return Scalar(joined(self.lineage, loop), (Names, loop, self), name="column", is_something=True)

    def operate(self, context: Context, operator: str, left: Value, right: Value | None, site: Site) -> Value:
        if operator == "BitInvert" and self.others:
            return self.others
        if operator == "Subtract" and left is self and right:
            return self.without(right)
        if operator in ("NotEqual", "Equal") and right:
            return self.without(right if left is self else left) if operator == "NotEqual" else self.some()
        return self.some(lineage_of([left, right or left]))


def names_behind(value: Value) -> Names | None:
    """The names of which this is a loop's element."""
    symbol = value.symbol if type(value) is Scalar else None
    return symbol[2] if type(symbol) is tuple and symbol[0] is Names else None


def kept_names(context: Context, name: Scalar, among: Names) -> Names:
    """The names that reach this place in a loop over them."""
    tests = [test for test in context.py.condition if test.varies]
    own = [test for test in tests if test.subject == name.symbol and test.equals is not TRUTHY and not test.holds]
    kept = replace(among, excluded=among.excluded.union(test.equals for test in own))
    if len(tests) - len(own) <= (len(own) > 1):
        return kept
    guard = context.py.guard
    return replace(
        kept.some(guard), whole=Whole.NUMERIC if DTYPE in guard.signals and _is_for_numbers(context) else Whole.NONE
    )


def tried_by_name(context: Context, kept: Value, passes: Callable[[Value], bool | None]) -> Value:
    names = as_names(kept)
    if names is None or names.whole is not Whole.NONE:
        return kept
    tried = names.matching(lambda name: passes(Const(name)))
    return kept if tried.included is None else context.new_list([tried], exact=False)


def name_test(kind: str, pattern: str | None) -> Callable[[str], bool | None]:
    """Of patterns, only alternatives of plain text with anchors are tried."""
    if pattern is None or not PLAIN_PATTERN.fullmatch(pattern):
        return lambda name: None
    expression = {"startswith": "^" + pattern, "endswith": pattern + "$"}.get(kind, pattern)
    return lambda name: re.search(expression, name) is not None


def _is_for_numbers(context: Context) -> bool:
    """Whether the enclosing tests of a column's type let numbers through."""
    tests = [test for test in context.py.condition if test.varies]
    texts = ("O", "object", "category", "str", "string")
    return all(not test.holds if test.equals in texts else test.holds and test.equals is TRUTHY for test in tests)


def column_key(value: Value) -> Hashable:
    """What stands for one column's name. An option that names it is as good as the name."""
    if (text := text_of(value)) is not None:
        return text
    is_one = type(value) is Scalar and value.symbol is not None and value.size is None and value.default is None
    is_setting = type(value) is Table and not value.is_data and not value.rows.role
    return value.fingerprint if is_one or is_setting else None


def column_keys(value: Value) -> list[Hashable] | None:
    """One name or a list of them, where all are known."""
    if type(value) is Scalar and isinstance(value.default, list):
        return value.default if all(isinstance(each, str) for each in value.default) else None
    if type(value) is List and not value.exact:
        return None
    items: Sequence[Value] = items_of(value)
    keys = [column_key(item) for item in items]
    is_known = None not in keys and not any(type(item) is not Const and _is_computed(item) for item in items)
    return keys if is_known else None


def _is_computed(value: Value) -> bool:
    return type(value) is Scalar and value.lineage is not NOTHING and not loops_in(value.lineage)


def known_among(value: Value) -> list[Hashable]:
    return [text for item in value.items if (text := text_of(item))] if type(value) is List else []


def as_names(value: Value) -> Names | None:
    if type(value) is List and len(value.items) == 1 and not value.exact and type(value.items[0]) is Names:
        return value.items[0]
    if type(value) is List and not value.exact and len(found := [x for x in value.items if type(x) is Names]) == 1:
        added = known_among(value)
        is_known = len(added) == len(value.items) - 1 and found[0].whole is Whole.ALL
        return replace(found[0], excluded=found[0].excluded.difference(added)) if is_known else None
    return value if type(value) is Names else None


def has_column(names: Value, name: Value) -> bool | None:
    """Where code goes through the columns that it wants and keeps those that are there, all but dropped ones are."""
    if type(names) is not Names or type(name) is not Const or names.whole is Whole.NONE or not names.table.sure:
        return None
    table = names.table
    if name.value in names.excluded | table.dropped:
        return False
    return True if name.value in table.columns or (table.rest is not None and table.whole is Whole.ALL) else None


def pick_columns(table: Table, key: Value) -> Table:
    if type(key) is Slice and key.is_whole:
        return table.derived()
    if names := as_names(key):
        return _pick_by_names(table, names)
    if (position := integer(key)) is not None and table.rest is None and table.sure:
        known = list(table.columns.as_dict())
        if (len(known) == 1 or _has_known_order(table)) and -len(known) <= position < len(known):
            return table.column(known[position])
    if type(key) is Slice and (span := as_slice(key)) and _has_known_order(table):
        return replace(table.select(list(table.columns.as_dict())[span]), form=table.form)
    if type(key) is Const and isinstance(key.value, int) and not (table.is_summary and key.value in table.columns):
        column = table.some_columns().mixed() if table.columns else table
        return replace(
            column.column(key.value), sure=False, form=Form.ARRAY if table.form is Form.ARRAY else Form.UNKNOWN
        )
    if integer(key) is not None:
        return table.column(key.fingerprint)
    keys = column_keys(key)
    if keys is None and type(key) is List and key.items and len(listed := known_among(key)) == len(key.items):
        kept = table.select(name for name in listed if name not in table.dropped)
        return replace(kept.some_columns().shaped(blended(key.node)), is_listed=True)
    if keys is None:
        return replace(table.some_columns().shaped(blended(key.node)), name=None)
    if type(key) is List or (type(key) is Scalar and isinstance(key.default, list)):
        return table.select(keys).shaped(blended(key.node))
    if text_of(key) is None and keys[0] not in table.columns and keys[0] not in table.dropped:
        # The option may hold a list of names, and a loop's variable may be any of them.
        some = table.some_columns()
        column = replace(some.mixed() if loops_in(key.node) else some, dropped=frozenset()).column(keys[0])
        form = (
            Form.SERIES
            if loops_in(key.node) and table.form is Form.FRAME
            else Form.UNKNOWN
            if table.is_data
            else table.form
        )
        return replace(column.shaped(blended(key.node)), form=form, variable=table.variable)
    return table.column(keys[0])


def _has_known_order(table: Table) -> bool:
    """Whether its second axis is the columns that the code listed. That of windows is time."""
    is_listed = table.rest is None and table.sure and table.grain is Grain.ALL and len(table.columns.as_dict()) > 1
    return is_listed and not any(each.in_time for each in ancestors(table.node, Shift))


def _pick_by_names(table: Table, names: Names) -> Table:
    listed = names.table
    if listed.rest is None and listed.sure and names.whole is Whole.ALL:
        picked = table.select(name for name in listed.columns.as_dict() if name not in names.excluded)
    else:
        picked = table.drop(names.excluded | listed.dropped | _added_since(listed, table))
        kinds = {names.whole, listed.whole}
        is_its_own = (listed.origin, listed.whole, listed.picking) == (table.origin, table.whole, table.picking)
        if is_its_own and names.whole is Whole.ALL and listed.sure == table.sure:
            return picked.shaped(blended(names.lineage))
        if Whole.NUMERIC in kinds and kinds <= {Whole.NUMERIC, Whole.ALL} and listed.origin == table.origin:
            picked = numeric(picked)
        elif names.whole is not Whole.ALL or listed.origin != table.origin or listed.whole is not Whole.ALL:
            picked = replace(
                picked.some_columns(), is_listed=names.included is not None and listed.origin == table.origin
            )
    return picked.shaped(blended(names.lineage))


def _added_since(earlier: Table, table: Table) -> set[Hashable]:
    """The columns that were stored after the names were listed, but for new versions of old ones."""
    if earlier.origin != table.origin or earlier.columns is table.columns:
        return set()
    new = ((name, node) for name, node in table.columns.as_dict().items() if name not in earlier.columns)
    return {name for name, node in new if all(each.name != name for each in ancestors(node, Read))}


def renamed(table: Table, names: Value) -> Table:
    """With new names for all of its columns."""
    if as_names(names):
        return table
    keys, old = column_keys(names), table.columns.as_dict()
    if keys is not None and table.rest is None and len(keys) == len(old):
        return replace(table, columns=Columns(dict(zip(keys, old.values(), strict=True))))
    if keys is not None and len(keys) == 2 and table.is_summary and not old:
        return replace(table, columns=Columns({keys[1]: table.node}), rest=None)  # the groups, and a value for each
    return replace(table.mixed(), columns=NO_COLUMNS)


def numeric(table: Table) -> Table:
    return replace(
        table.derived(Form.FRAME), whole=min(table.whole, Whole.NUMERIC, key=lambda whole: whole.value), shaped_at=None
    )


def drop_columns(table: Table, key: Value) -> Table:
    keys = column_keys(key)
    if keys is not None and not loops_in(key.node) and all(isinstance(each, str) for each in keys):
        return table.drop(keys).shaped(blended(key.node))
    # An option may name any column, or several.
    return table.drop(keys or known_among(key)).some_columns().shaped(blended(key.node))

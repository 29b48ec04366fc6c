"""Lists of column names that are taken from a table, such as `[c for c in df.columns if c != "target"]`."""

import re

import libcst as cst

from leakcheck.flow.data import Data, Form, Whole, without_columns
from leakcheck.flow.machine import Machine
from leakcheck.flow.trace import NO_MARKS, Column, Flag, Marks
from leakcheck.flow.values import Call, Const, Cut, Scalar, Value, marks_of, texts_of


class ColumnList(Value):
    def __init__(self, data: Data, chosen_by: Marks = NO_MARKS) -> None:
        self.data = data.as_frame().snapshot()
        self.chosen_by = chosen_by

    @property
    def marks(self) -> Marks:
        return self.chosen_by

    def without(self, names: Value) -> "ColumnList":
        known = texts_of(names)
        if known is None:
            return self.changed(names.marks)
        return ColumnList(self.data.drop(known), self.chosen_by)

    def changed(self, marks: Marks) -> "ColumnList":
        return ColumnList(self.data.vague(), self.chosen_by | without_columns(marks))

    def pick(self, table: Data) -> Data:
        own = self.data
        if own.rest is None and own.sure:
            picked = table.select(own.columns)
        else:
            picked = table.drop(own.dropped)
            if own.whole is Whole.NONE or not own.sure or own.table != table.table:
                picked = picked.vague()
            else:
                # Columns added to the table after the list was taken are not in it.
                picked = picked.drop(
                    [name for name in table.columns if _is_new(table, name) and name not in own.columns]
                )
                picked.whole = min(own.whole, table.whole, key=lambda whole: whole.value)
        return picked.marked(self.chosen_by)


def _is_new(table: Data, name: str) -> bool:
    return Column(name) not in table.columns[name]


@Machine.methods.on(ColumnList)
def _method(machine: Machine, names: ColumnList, method: str, call: Call) -> Value:
    argument = call.get(0, "labels")
    if method in ("tolist", "to_list", "copy", "to_numpy", "unique", "sort_values"):
        return ColumnList(names.data, names.chosen_by)
    if method in ("drop", "difference") and argument:
        return names.without(argument)
    if method in ("remove", "pop", "append", "extend", "insert"):
        changed = names.without(argument) if method == "remove" and argument else names.changed(NO_MARKS)
        names.data, names.chosen_by = changed.data, changed.chosen_by
    elif method == "__getitem__" and argument:
        if isinstance(argument, Const) or (isinstance(argument, Scalar) and argument.is_item):
            return Scalar(names.chosen_by | argument.marks, is_item=True)
        return names.changed(NO_MARKS if isinstance(argument, Cut) else argument.marks)
    return Scalar(names.chosen_by | marks_of(call.values))


@Machine.attributes.on(ColumnList)
def _attribute(machine: Machine, names: ColumnList, attribute: str) -> Value:
    return names if attribute == "values" else Scalar(names.chosen_by)


def filtered(machine: Machine, source: Value, node: cst.BaseComp) -> ColumnList | None:
    """The result of a comprehension that only filters a table's column names, or None for any other."""
    if isinstance(source, Data) and source.form is Form.FRAME:
        source = ColumnList(source)
    if not isinstance(source, ColumnList) or not isinstance(node, cst.BaseSimpleComp):
        return None
    clause = node.for_in
    if clause.inner_for_in or not isinstance(clause.target, cst.Name) or not clause.target.deep_equals(node.elt):
        return None
    machine.set_variable(clause.target.value, Scalar(is_item=True))
    tests = [condition.test for condition in clause.ifs]
    while tests:
        test = tests.pop()
        if isinstance(test, cst.BooleanOperation) and isinstance(test.operator, cst.And):
            tests += [test.left, test.right]
        elif _excludes(test, clause.target) and isinstance(test, cst.Comparison):
            source = source.without(machine.eval(test.comparisons[0].comparator))
        else:
            marks = machine.eval(test).marks
            is_numeric = Flag.DTYPE in marks and _NUMERIC_TEST.search(machine.unit.code(test))
            source = ColumnList(numeric(source.data), source.chosen_by) if is_numeric else source.changed(marks)
    return source


_NUMERIC_TEST = re.compile(r"""(?<!not )is_numeric|kind in ["'][biuf]+["']|!= *["']?(object|O)\b""")


def _excludes(test: cst.BaseExpression, name: cst.Name) -> bool:
    return (
        isinstance(test, cst.Comparison)
        and test.left.deep_equals(name)
        and isinstance(test.comparisons[0].operator, cst.NotEqual | cst.NotIn)
    )


def numeric(data: Data) -> Data:
    """The numeric columns. Whether a named column is among them is not known, so only the unnamed ones are sure."""
    return data.vague(whole=Whole.NUMERIC if data.whole is not Whole.NONE else Whole.NONE, sure=data.sure)

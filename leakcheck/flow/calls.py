"""Call expressions: evaluate the arguments, and find who handles the callee."""

import libcst as cst

from leakcheck.catalog import Kind
from leakcheck.errors import Unreadable
from leakcheck.flow import scoring
from leakcheck.flow.data import Data, Form, as_data, leading, loops_in, tables_in
from leakcheck.flow.machine import Machine
from leakcheck.flow.naming import role_of, role_of_file
from leakcheck.flow.rows import Origin, Role
from leakcheck.flow.trace import Flag, Loop, Tuned
from leakcheck.flow.values import (
    INERT,
    MAX_UNPACKED,
    Call,
    Const,
    Inert,
    Mapping,
    Method,
    Native,
    Ref,
    Scalar,
    Seq,
    Value,
    marks_of,
    text_of,
)
from leakcheck.workspace.magics import mask
from leakcheck.workspace.syntax import parse

GENERAL_LIBRARIES = frozenset(
    "numpy pandas polars scipy torch tensorflow math statistics random copy itertools functools tqdm os pathlib "
    "collections jax cupy operator".split()
)
"""Their functions are known by bare name: `concatenate` means the same in each."""


@Machine.expressions.on(cst.Call)
def _call(machine: Machine, node: cst.Call) -> Value:
    function = node.func
    callee = machine.eval(function.value if isinstance(function, cst.Attribute) else function)
    call = Call(machine.site(node), [])
    for argument in node.args:
        value = machine.eval(argument.value)
        if isinstance(value, Data) and value.shaped_at is None:
            value.shaped_at = machine.site(argument.value)
        if argument.keyword:
            call.keywords[argument.keyword.value] = value
            call.nodes[argument.keyword.value] = argument.value
        elif not argument.star:
            call.nodes[len(call.args)] = argument.value
            call.args.append(value)
        elif isinstance(value, Seq) and value.exact and len(value.items) <= MAX_UNPACKED:
            call.args += value.items
        elif isinstance(value, Mapping):
            call.keywords |= {key: item for key, item in value.entries.items() if isinstance(key, str)}
            call.spread += value.others.items[:MAX_UNPACKED]
        else:
            call.spread.append(value)
    if machine.record:
        call.visible = _visible(machine)
    if isinstance(function, cst.Attribute):
        return machine.method(callee, function.attr.value, call)
    return machine.call(callee, call)


def _visible(machine: Machine) -> dict[str, Value]:
    return {name: v.snapshot() if isinstance(v, Data) else v for name, v in machine.scope.variables.items()}


@Machine.attributes.on(Ref)
def _library_attribute(machine: Machine, module: Ref, name: str) -> Value:
    return Ref(f"{module.name}.{name}")


@Machine.callables.on(Ref)
def _library_call(machine: Machine, callee: Ref, call: Call) -> Value:
    qualified = callee.name
    package, name = qualified.partition(".")[0], qualified.rpartition(".")[2]
    kind = machine.catalog.kind(qualified)
    if kind is not None:
        return machine.functions[kind](machine, qualified, call)
    if package == qualified and (handler := machine.functions.get("builtins." + name)):
        return handler(machine, name, call)
    if (package in GENERAL_LIBRARIES or package == qualified) and (handler := machine.functions.get("any." + name)):
        return handler(machine, qualified, call)
    if package in GENERAL_LIBRARIES and name in machine.table_methods and call.args:
        # `np.mean(x, 0)` is `x.mean(0)`.
        first = as_data(call.args[0]) or call.args[0]
        if isinstance(first, Data | Scalar | Seq):
            rest = Call(call.site, call.args[1:], call.keywords)
            return machine.method(first if isinstance(first, Data) else Scalar(first.marks), name, rest)
    if package != qualified and name in scoring.ESTIMATOR_METHODS and package not in machine.catalog.libraries:
        owner = qualified.rpartition(".")[0]
        return machine.method(machine.origins.setdefault(("object", owner), Data(maker=owner)), name, call)
    return unknown_call(machine, qualified, call)


def unknown_call(machine: Machine, name: str, call: Call, receiver: Data | None = None) -> Value:
    """Pass the arguments' rows and marks on. With no table among them, the result is a data set of its own."""
    keywords = {key: value for key, value in call.keywords.items() if not _is_helper_object(key, value)}
    tables = [data for value in (*call.args, *keywords.values(), *call.spread) if (data := as_data(value))]
    if score := scoring.unknown_metric(machine, name, call, tables):
        return score
    plain = marks_of(value for value in call.values if not isinstance(value, Data | Seq | Mapping))
    is_general = name.partition(".")[0] in GENERAL_LIBRARIES
    carried = plain if is_general else frozenset(mark for mark in plain if isinstance(mark, Loop | Tuned))
    result: Data
    if tables:
        lead = leading(*tables)
        others = marks_of(table for table in tables if table is not lead and table.rows is lead.rows)
        result = lead.marked(others | carried, computed=True)
        if not is_general or len(tables) > 1:
            result = result.vague(form=Form.UNKNOWN, stem=lead.stem, name=None).mixed()
        result.inputs = tuple(tables)
    elif is_general and plain - frozenset(loops_in(Scalar(plain))):
        return Scalar(plain)
    elif all(isinstance(value, Const) for value in call.values) and "random" not in name and "make_" not in name:
        texts = [text for value in call.values if (text := text_of(value))]
        key = name, receiver and receiver.stem, tuple(value.fingerprint for value in call.values)
        result = machine.origins.setdefault(key, Data(Origin(_role_given(name, texts)))).snapshot()
    else:
        result = Data(rest=carried)
    if ".random." in name and not name.endswith(("default_rng", "RandomState")):
        result = result.marked({Flag.NOISE})
    result.maker = name
    result.made_by = call
    return result


def _is_helper_object(keyword: str, value: Value) -> bool:
    """Two data sets that are both given `transform=ToTensor()` don't share rows for that."""
    is_object = isinstance(value, Data) and value.form is Form.UNKNOWN and isinstance(value.rows, Origin)
    is_built = isinstance(value, Data) and value.maker.rpartition(".")[2][:1].isupper()
    return is_object and is_built and "data" not in keyword and keyword.lower() not in ("x", "y")


def _role_given(function: str, texts: list[str]) -> Role | None:
    return next(filter(None, map(role_of_file, texts)), None) or role_of(function.rpartition(".")[2])


@Machine.callables.on(Value)
def _unknown_callee(machine: Machine, callee: Value, call: Call) -> Value:
    return unknown_call(machine, "", call) if tables_in(call) else Scalar(callee.marks | marks_of(call.values))


@Machine.callables.on(Native)
def _native(machine: Machine, callee: Native, call: Call) -> Value:
    return callee.run(call)


@Machine.callables.on(Method)
def _method(machine: Machine, callee: Method, call: Call) -> Value:
    return machine.method(callee.receiver, callee.name, call)


@Machine.attributes.on(Value)
def _unknown_attribute(machine: Machine, value: Value, name: str) -> Value:
    return Method(value, name) if type(value) in machine.methods else Scalar(value.marks)


@Machine.attributes.on(Inert)
@Machine.callables.on(Inert)
def _inert(machine: Machine, value: Inert, use: object) -> Value:
    return INERT


@Machine.functions.on(Kind.DISPLAY, "builtins.print builtins.display")
def _display(machine: Machine, name: str, call: Call) -> Value:
    return INERT


class Shell(Value):
    """What `get_ipython()` returns, in a script exported from a notebook."""


@Machine.functions.on("builtins.get_ipython")
def _shell(machine: Machine, name: str, call: Call) -> Value:
    return Shell()


@Machine.methods.on(Shell)
def _run_magic(machine: Machine, shell: Shell, name: str, call: Call) -> Value:
    code = text_of(call.args[-1]) if name in ("run_cell_magic", "run_line_magic") and call.args else None
    if code is None or text_of(call.args[0]) not in ("time", "capture", "prun") or machine.pinned_site:
        return INERT
    try:
        body = parse(mask(code).code).body
    except Unreadable as error:
        machine.trace.cut_short = f"the code inside an exported magic {error}"
        return INERT
    machine.pinned_site = call.site
    last = body[-1].body[-1] if body and isinstance(body[-1], cst.SimpleStatementLine) else None
    is_value = name == "run_line_magic" and isinstance(last, cst.Expr)
    result = machine.eval(last.value) if is_value and isinstance(last, cst.Expr) else INERT
    machine.run(() if is_value else body)
    machine.pinned_site = None
    return result

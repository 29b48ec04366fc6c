"""Code that looks at code: types, attributes by name, and modules and statements given as text."""

from collections.abc import Callable

from leakcheck.domain.conditions import Truth
from leakcheck.domain.lineage import DTYPE, NOTHING
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import (
    FALSE,
    NONE,
    TRUE,
    Call,
    Class,
    Const,
    Dict,
    List,
    Module,
    Object,
    Ref,
    Scalar,
    Super,
    Value,
    constant,
    integer,
    items_of,
    lineage_of,
    text_of,
)
from leakcheck.errors import Unreadable
from leakcheck.interpreter import assignment, calls, scopes
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.learning import estimators
from leakcheck.libraries.python import scalars
from leakcheck.libraries.signature import Arguments
from leakcheck.workspace.source import Cell
from leakcheck.workspace.syntax import Site, Unit

TYPES: dict[str, Callable[[Value], bool]] = {
    "str": lambda value: type(value) is Const and isinstance(value.value, str),
    "int": lambda value: integer(value) is not None,
    "float": lambda value: type(value) is Const and isinstance(value.value, float),
    "bool": lambda value: type(value) is Const and isinstance(value.value, bool),
    "list": lambda value: type(value) is List and not value.is_tuple,
    "tuple": lambda value: type(value) is List and value.is_tuple,
    "dict": lambda value: type(value) is Dict,
}


def _is_instance(context: Context, args: Arguments) -> Value:
    value, kinds = args["x"], args["kind"]
    verdicts = [_is_of(value, kind) for kind in items_of(kinds)]
    if any(verdicts) or None not in verdicts:
        return Const(any(verdicts))
    test = scalars.test_of(value)._replace(
        subject=context.graph.symbol("isinstance", value.fingerprint, kinds.fingerprint)
    )
    return Scalar(DTYPE if type(value) is Table else NOTHING, truth=Truth.of(test))


def _is_of(value: Value, kind: Value) -> bool | None:
    if type(value) is Scalar or (type(value) is Table and not value.is_data) or type(value) is Ref:
        return None
    if type(kind) is Class:
        return type(value) is Object and value.of is not None and kind in value.of.order
    name = kind.name.rpartition(".")[2] if type(kind) is Ref else ""
    if type(value) is Table:
        if value.grain is not Grain.ALL or value.form in (Form.UNKNOWN, Form.POSITIONS):
            return None if name != "str" or value.grain is Grain.ROW else False
        forms = {"DataFrame": Form.FRAME, "Series": Form.SERIES}
        return value.form is forms[name] if name in forms else False if name in TYPES and name != "list" else None
    if name in TYPES:
        return TYPES[name](value)
    if name == "Module" and type(value) is Model and not value.facts.is_guess:
        return value.kind is Kind.NETWORK and not value.library.startswith(("keras", "tensorflow"))
    return False if type(value) is Const else None


def _has_attribute(context: Context, args: Arguments) -> Value:
    owner, name = args["x"], constant(args["name"])
    if type(owner) is Model and owner.library and isinstance(name, str) and name.endswith("_"):
        return estimators.with_fit(context, owner, lambda fitted: FALSE if fitted is estimators.UNFITTED else TRUE)
    if type(owner) is not Object or not isinstance(name, str):
        return Scalar()
    if name in owner.slots:
        return TRUE
    return FALSE if _lacks(context, owner, name, args.site) and not context.py.loops else Scalar()


def _lacks(context: Context, owner: Value, name: str, site: Site) -> bool:
    if type(owner) is not Object or (owner.of and owner.of.library_bases):
        return False
    return calls.own_member(context.py, owner, name, site) is None


def _get_attribute(context: Context, args: Arguments) -> Value:
    owner, key, name = args["x"], args["name"], text_of(args["name"])
    if name is None and type(owner) is Ref and owner.name.endswith((".datasets", ".models", ".nn")):
        return Ref(f"{owner.name}.Chosen")  # all classes in these modules are alike
    if name is None or (type(key) is not Const and type(owner) not in (Module, Ref, Object)):
        symbol = context.graph.symbol(args.name, owner.fingerprint, key.fingerprint)
        return Scalar(lineage_of(args.call.values), symbol, name=scalars.name_of(key))
    if type(key) is Const and len(args.call.args) > 2 and _lacks(context, owner, name, args.site):
        return args["default"]
    return calls.attribute(context.py, owner, name, args.site)


def _set_attribute(context: Context, args: Arguments) -> Value:
    if (name := text_of(args["name"])) is not None:
        assignment.set_attribute(context.py, args["x"], name, args["default"], args.site)
    return NONE


def _vars(context: Context, args: Arguments) -> Value:
    owner = args["x"]
    return owner.attributes() if type(owner) is Object else owner if args.call.args else Scalar()


def _super(context: Context, args: Arguments) -> Value:
    for frame in reversed(context.py.frames):
        if frame.function and frame.function.owner:
            instance = args.call.args[1] if len(args.call.args) > 1 else frame.receiver
            return Super(instance, frame.function.owner) if type(instance) is Object else Scalar()
    return Scalar()


def _import_module(context: Context, args: Arguments) -> Value:
    name = text_of(args["x"])
    return scopes.find_module(context.py, name) if name else Scalar(name="module")


def run_text(context: Context, text: str, call: Call) -> Value:
    """Code that is run from a string. All of it stands at the call."""
    py = context.py
    try:
        unit = Unit.of(py.unit.path, Cell(py.unit.cell.number or 0, text))
    except Unreadable:
        return Scalar()
    pinned, py.pinned = py.pinned, call.site
    try:
        with py.inside(py.scope):
            py.run_unit(unit)
    finally:
        py.pinned = pinned
    return NONE


class Shell(Special):
    def method(self, context: Context, name: str, call: Call) -> Value:
        magic, *rest = [text_of(value) or "" for value in call.args] or [""]
        return run_text(context, rest[-1], call) if magic in ("time", "capture", "prun") and rest else Scalar()


def _evaluated_name(context: Context, args: Arguments) -> Value:
    text = text_of(args["x"]) or ""
    return (
        scopes.lookup(context.py, text)
        if text.isidentifier()
        else Scalar(args["x"].node, name=scalars.name_of(args["x"]))
    )


def register(catalog: Catalog) -> None:
    catalog.function("builtins", "isinstance", "x, kind", _is_instance)
    catalog.function("builtins", "hasattr", "x, name", _has_attribute)
    catalog.function("builtins", "getattr", "x, name, default", _get_attribute)
    catalog.function("builtins", "setattr", "x, name, default", _set_attribute)
    catalog.function("builtins", "vars", "x", _vars)
    catalog.function("builtins", "super", "", _super)
    catalog.function("builtins", "eval", "x", _evaluated_name)
    catalog.function("builtins", "get_ipython", "", lambda context, args: Shell())
    catalog.function("importlib", "import_module", "name:x", _import_module)

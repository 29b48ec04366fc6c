"""Plain objects from the standard library, and copies of any object."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.models import Model
from leakcheck.domain.tables import Form, Lost, Table
from leakcheck.domain.values import (
    NONE,
    Call,
    Contents,
    Dict,
    List,
    Native,
    Object,
    Value,
    text_of,
)
from leakcheck.libraries.context import Catalog, Context
from leakcheck.libraries.learning import estimators
from leakcheck.libraries.python import collections
from leakcheck.libraries.signature import Arguments


def copied(context: Context, value: Value, depth: int = 0) -> Value:
    if type(value) is Table:
        # A data set is copied so that the copy's samples can be changed.
        return replace(value.copy(), sequence=Lost()) if value.form is Form.DATASET else value.copy()
    if type(value) is Model:
        return _copy_of_model(context, value)
    if depth > 2:
        return value
    if type(value) is Object:
        copy = Object(value.of, value.call, context.py.now())
        copy.slots.update(
            {key: copied(context, context.py.present(each), depth + 1) for key, each in value.slots.items()}
        )
        if value in context.models:
            context.models[copy] = _copy_of_model(context, context.models[value])
        return copy
    if type(value) is List:
        return List(Contents([copied(context, item, depth + 1) for item in value.items], value.exact), context.py.now())
    return collections.copy_of(context, value) if type(value) is Dict else value


def _copy_of_model(context: Context, model: Model) -> Model:
    copy = estimators.clone(context, model, keeps_fit=True)
    context.networks.originals[copy] = context.networks.originals.get(model, model)
    return copy


def _namespace(context: Context, args: Arguments) -> Value:
    instance = Object(None, args.call, context.py.now())
    first = args["x"]
    if (first is not NONE and type(first) is not Dict) or args.call.spread:
        return first if first is not NONE else args.call.spread[0]
    instance.slots.update(first.slots if type(first) is Dict else {})
    instance.slots.update(args.call.keywords.items())
    return instance


def _as_dict(context: Context, args: Arguments) -> Value:
    instance = args["x"]
    return collections.copy_of(context, instance.attributes()) if type(instance) is Object else instance


def _named_tuple(context: Context, args: Arguments) -> Value:
    fields = args["fields"]
    names = (
        [text_of(item.items[0] if type(item) is List and item.items else item) or "" for item in fields.items]
        if type(fields) is List
        else (text_of(fields) or "").replace(",", " ").split()
    )

    def build(call: Call) -> Value:
        instance = Object(None, call, context.py.now())
        instance.slots.update([*zip(names, call.args, strict=False), *call.keywords.items()])
        return instance

    return Native(build)


def register(catalog: Catalog) -> None:
    catalog.function("collections typing", "namedtuple NamedTuple", "name, fields", _named_tuple)
    catalog.function(
        "types argparse easydict munch addict", "SimpleNamespace Namespace EasyDict Munch", "x", _namespace
    )
    catalog.function("dataclasses", "asdict", "obj:x", _as_dict)
    catalog.function("copy", "copy deepcopy", "x", lambda context, args: copied(context, args["x"]))

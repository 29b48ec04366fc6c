"""Calls of values and of their methods, by the kind of value."""

import re

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, has_marks
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.tables import VIEW_OF, Form, Grain, Table
from leakcheck.domain.values import (
    INERT,
    NONE,
    Call,
    Const,
    Dict,
    Function,
    Inert,
    List,
    Range,
    Ref,
    Scalar,
    Stream,
    Value,
    is_set,
    items_of,
    lineage_of,
    text_of,
    tuple_of,
)
from leakcheck.interpreter import calls
from leakcheck.libraries import folders, guesses, keras, storage
from leakcheck.libraries.context import Context, Special
from leakcheck.libraries.learning import estimators, networks, protocol, scores, splits, unknown
from leakcheck.libraries.python import collections, options, scalars, strings
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import arrays, conversion, copies
from leakcheck.libraries.tables.conversion import data_in

SAVERS = frozenset({"save", "save_model", "save_weights"})
MOVES = frozenset({"to", "cuda", "cpu", "float"})
OF_PATHS = frozenset({"format", "joinpath", "open", "glob", "lower", "startswith", "endswith", "resolve"})


def call_value(context: Context, callee: Value, call: Call) -> Value:
    if type(callee) is Ref:
        return _by_name(context, callee.name, call)
    if isinstance(callee, Special):
        return callee.method(context, "__call__", call)
    if type(callee) is Model and callee.kind is Kind.STEP:
        tables = data_in(context, call.values)
        return estimators.transform(context, callee, tables[0], call) if tables else callee
    if type(callee) is Model:
        return networks.forward(context, callee, call)
    return INERT if isinstance(callee, Inert) else _unknown_object(context, callee, call)


def _by_name(context: Context, qualified: str, call: Call) -> Value:
    owner, _, name = qualified.rpartition(".")
    if entry := context.catalog.find(qualified):
        return entry.handler(context, Arguments(name, entry.signature, call, qualified))
    if owner and "." not in owner and (name in protocol.METHODS or guesses.role_of(owner)):
        # An undefined variable, as in a notebook whose cell was deleted.
        return call_method(context, conversion.opaque(context, Ref(owner)), name, call)
    return unknown.call(context, qualified, call)


def _unknown_object(context: Context, callee: Value, call: Call) -> Value:
    maker = callee.maker if type(callee) is Table else ""
    name, keys = scalars.name_of(callee) or maker, [text_of(value) or "" for value in call.args]
    if type(callee) is Table and keys and all(map(guesses.is_index, keys)):
        # PyTorch Geometric's `data("train_mask", "test_mask")`.
        read = context.py.semantics.attribute
        return context.new_list(tuple_of(Const(key), read(callee, key, call.site)) for key in keys)
    model = context.models.get(callee.fingerprint)
    is_network = (model and model.kind is Kind.NETWORK) or (guesses.is_network(name) and not guesses.is_score(name))
    if is_network and (model or data_in(context, call.values)) and type(callee) in (Table, Scalar):
        return networks.forward(context, networks.as_network(context, callee, call), call)
    is_a_meter = maker.rpartition(".")[2][:1].isupper() and not guesses.is_loss(f"{name} {maker}")
    if (
        type(callee) is Table
        and is_a_meter
        and guesses.is_score(maker)
        and (score := scores.of_meter(context, callee, "update", call))
    ):
        return score
    is_telling = guesses.is_score(maker) or guesses.stops_early(maker)
    return unknown.call(context, maker if is_telling else name, call, None, callee.fingerprint)


def call_method(context: Context, receiver: Value, name: str, call: Call) -> Value:
    if isinstance(receiver, Inert):
        return INERT
    if (
        name == "step"
        and type(receiver) is Scalar
        and (closure := next((each for each in call.values if type(each) is Function), None))
    ):
        calls.call(context.py, closure, call.on())
    if context.networks.pending and "step" in name:
        networks.step(context, call)
    if name == "backward" and type(receiver) is not Model:
        return networks.backward(context, call.args[0] if call.args and not receiver.node.signals else receiver, call)
    if (
        name in ("run", "eval")
        and type(receiver) in (Table, Scalar)
        and (ran := keras.run_in_session(context, receiver, call))
    ):
        return ran
    if type(receiver) is Table:
        return _of_table(context, receiver, name, call)
    if isinstance(receiver, Special):
        return receiver.method(context, name, call)
    if type(receiver) is Model:
        return _of_model(context, receiver, name, call)
    if type(receiver) is List:
        return collections.list_method(context, receiver, name, call)
    if type(receiver) is Dict:
        return collections.dict_method(context, receiver, name, call)
    if type(receiver) in (Stream, Range):
        return receiver if name in ("__iter__", "set_description") else Scalar()
    return _of_plain_value(context, receiver, name, call)


def _of_model(context: Context, model: Model, name: str, call: Call) -> Value:
    if name in SAVERS and call.args:
        return storage.save(context, call.args[0], model, call.site)
    if folder := strings.absolute(context, call.keywords.get("save_to_dir", NONE)):
        # Keras's generator of pictures writes each one that it makes.
        folders.note_copies(context, folder, copies.augmentation(context, conversion.blank(), call.site))
    if model.kind is Kind.NETWORK:
        return networks.method(context, model, model, name, call)
    return protocol.method(context, model, name, call)


def _of_plain_value(context: Context, receiver: Value, name: str, call: Call) -> Value:
    if name == "open":
        # A path is given a mode, and an archive the name of one of its files.
        inner = [each for each in call.args[:1] if not re.fullmatch("[rwaxbt+]+", text_of(each) or "")]
        return storage.Handle(strings.joined_path(context, [receiver, *inner]) if inner else receiver)
    if name in ("glob", "rglob", "iterdir"):
        return folders.listing(context, strings.joined_path(context, [receiver, *call.args]))
    if (result := strings.method(context, receiver, name, call)) is not None:
        return result
    if type(receiver) is not Scalar:
        return Scalar(lineage_of(call.values))
    if (stored := options.stored(context, receiver, Const(name))) is not None:
        return calls.call(context.py, stored, call)
    if name in ("get", "pop") and call.args and type(call.args[0]) is Const:
        return context.py.semantics.item(receiver, call.args[0], call.site)
    is_known_network = name in networks.ITSELF and receiver.fingerprint in context.models
    if name in protocol.METHODS or name in networks.SIGNS or is_known_network:
        return _of_table(context, conversion.opaque(context, receiver), name, call)
    has_data = bool(data_in(context, call.values))
    if receiver.node is not NOTHING and not has_data and name in context.catalog.methods:
        table = conversion.of_plain_values(receiver.node, Form.SERIES)
        if table.is_summary:
            result = context.table_method(table, name, call)
            return Scalar(result.node, name=receiver.name, is_something=True) if type(result) is Table else result
    if has_data or guesses.stops_early(receiver.name) or guesses.role_of(name):
        return unknown.call(context, f"{receiver.name}.{name}", call, None, (receiver.fingerprint, name))
    symbol = context.graph.symbol(receiver.fingerprint, name, *[value.fingerprint for value in call.values])
    default = receiver.default if name == "copy" else None
    return Scalar(lineage_of([receiver, *call.values]), symbol, receiver.size, default=default, name=receiver.name)


def _of_table(context: Context, table: Table, name: str, call: Call) -> Value:
    if name == "save" and table.grain is Grain.ROW and call.args:
        return folders.write_media(context, call.args[0], table, call.site)
    if name in protocol.RESAMPLES and len(call.args) == 1 and type(sampler := call.args[0]) is Model:
        return items_of(protocol.method(context, sampler, name, call.on(table)))[
            0
        ]  # pandas-ml's frames are given the sampler
    may_be_object = table.form is Form.OPAQUE or table.grain is Grain.ROW or table.maker
    if may_be_object and (result := _of_model_in_disguise(context, table, name, call)) is not None:
        return result
    is_opaque = table.form is Form.OPAQUE and table.grain is Grain.ALL
    if is_opaque and (result := _of_other_object(context, table, name, call)) is not None:
        return result
    if name not in context.catalog.methods:
        return _unlisted(context, table, name, call)
    result = context.table_method(table, name, call)
    if not is_set(call.keywords.get("inplace")) or type(result) is not Table:
        return result
    context.py.change(table, result)
    if type(frame := table.slots.get(VIEW_OF)) is Table and isinstance(table.name, str):
        context.py.semantics.set_item(frame, Const(table.name), result, call.site)
    return NONE


def _unlisted(context: Context, table: Table, name: str, call: Call) -> Value:
    """On what is surely an array, a method that we don't know is taken to work value by value."""
    is_array = table.form in (Form.FRAME, Form.SERIES, Form.ARRAY) or table.grain is not Grain.ALL
    if not is_array and not has_marks(table.node):
        return unknown.call(context, f"{table.maker or table.variable}.{name}", call, table, (table.fingerprint, name))
    first = table.with_rows(table.rows) if table.grain is Grain.ALL else table
    return arrays.elementwise(context, Arguments(name, protocol.FIT, replace(call, args=[first, *call.args])))


def _of_model_in_disguise(context: Context, table: Table, name: str, call: Call) -> Value | None:
    """An unknown object shows that it is a model by the methods that it has."""
    model = context.models.get(table.fingerprint)
    is_called_as_step = name != "transform" or bool(conversion.tables_in(context, call.args[:1]))
    if table.form is Form.OPAQUE and _shows_a_network(context, table, name, call):
        model = networks.as_network(context, table, call)
    elif model is None and name in protocol.METHODS and is_called_as_step and not scores.is_predicted(table.node):
        if name in protocol.SCORES and any(scores.is_predicted(value.node) for value in call.values):
            return unknown.call(context, f"{table.maker or table.variable}.{name}", call, table)
        model = protocol.model_of(context, table, call)
    if model is None:
        return None
    if model.kind is Kind.NETWORK:
        return networks.method(context, model, table, name, call)
    if name in protocol.METHODS or name in protocol.LEARNED or name.startswith("set_"):
        result = protocol.method(context, model, name, call)
        return table if result is model else result
    return None


def _shows_a_network(context: Context, table: Table, name: str, call: Call) -> bool:
    if name == "train":
        return not data_in(context, call.values) and guesses.is_network(scalars.name_of(table))
    return name in networks.SIGNS and (name != "eval" or not call.values)


def _of_other_object(context: Context, table: Table, name: str, call: Call) -> Value | None:
    """It may be a splitter, a random generator, an accelerator or a path."""
    is_splitter = scalars.name_of(table) == "cv" or guesses.is_fold(scalars.name_of(table))
    is_splitter |= "splitter" in guesses.words(scalars.name_of(table))
    if name == "split" and call.args and (is_splitter or data_in(context, call.args[:1])):
        return splits.Splitter(splits.UNKNOWN_SCHEME).method(context, name, call)
    if (score := scores.of_meter(context, table, name, call)) is not None:
        return score
    if name == "eval" and any(scores.is_predicted(each.node) for each in call.values):
        return unknown.call(context, f"{table.maker}.eval", call)
    if name == "sample" and guesses.oversamples(table.maker):
        return unknown.call(context, table.maker.rpartition(".")[2].lower(), call)
    if guesses.is_generator(scalars.name_of(table)) or table.maker.endswith("check_random_state"):
        return _by_name(context, f"numpy.random.{name}", call)
    if name in MOVES:
        return table
    if call.args and (name == "prepare" or (name.startswith("setup") and table.maker.endswith("Fabric"))):
        return call.args[0] if len(call.args) == 1 else context.new_list(call.args)
    if name in OF_PATHS and not table.is_data:
        return _of_plain_value(context, scalars.as_scalar(table), name, call)
    return None

"""Attributes and items, read and written, by the kind of value."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import DATE, NOTHING, blended
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import latest_learnings
from leakcheck.domain.tables import Form, Grain, Lost, Table
from leakcheck.domain.values import (
    Axes,
    Bound,
    Call,
    Const,
    Dict,
    Inert,
    List,
    Object,
    Range,
    Ref,
    Scalar,
    Value,
    lineage_of,
    text_of,
)
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context, Special
from leakcheck.libraries.learning import choices, networks, protocol, unknown
from leakcheck.libraries.python import collections, options, scalars, strings
from leakcheck.libraries.tables import arrays, conversion, frames, indexing, sampling, writing
from leakcheck.libraries.tables.conversion import as_table, data_in
from leakcheck.libraries.tables.names import renamed
from leakcheck.workspace.syntax import Site


def attribute(context: Context, owner: Value, name: str, site: Site) -> Value:
    """Of any value but a table or a model."""
    read = context.py.semantics.attribute
    if type(owner) is Ref and (owner.name, name) == ("streamlit", "session_state"):
        return Scalar(symbol=name, name=name, is_something=True)
    if type(owner) is Ref:
        is_undefined = "." not in owner.name and guesses.role_of(owner.name) is not None
        return read(conversion.opaque(context, owner), name, site) if is_undefined else Ref(f"{owner.name}.{name}")
    if isinstance(owner, Special):
        return owner.attribute(context, name, site)
    if type(owner) is Object:
        return _missing_attribute(context, owner, name, site)
    if type(owner) is Dict and name in owner.slots:
        return context.py.present(owner.slots[name])
    if type(owner) in (List, Dict):
        table = as_table(context, owner) if name in ("shape", "T", "size") else None
        return frames.attribute(context, table, name, site) if table else Bound(owner, name)
    if type(owner) is Const and name == "value":
        return owner  # a member of an enumeration
    may_be_path = scalars.is_text(owner) or name.startswith("parent")
    if may_be_path and (part := strings.attribute(owner, name)) is not None:
        return part
    if name in ("index", "values", "loc", "iloc") and conversion.is_named_part(owner):
        return read(conversion.opaque(context, owner), name, site)
    if type(owner) is Scalar:
        return context.py.semantics.item(owner, Const(name), site)
    return owner if isinstance(owner, Inert) else Scalar(name=name)


def stored_attribute(context: Context, table: Table, name: str, site: Site) -> Value | None:
    """What the code stored on an unknown object, or what that has as a model."""
    stored = table.slots.get(name)
    is_lost_mask = type(stored) is Table and table.grain is Grain.ROW and guesses.is_index(name)
    if stored is not None and not is_lost_mask:
        return context.py.present(stored)
    if table.form is Form.OPAQUE and (model := context.models.get(table.fingerprint)):
        found = protocol.attribute(context, model, name, site)
        return table if found is model else found
    return None


def _missing_attribute(context: Context, instance: Object, name: str, site: Site) -> Value:
    """One that code which we don't see has set."""
    if name == "__dict__":
        return instance.attributes()
    if (settings := options.unknown_settings(context, name, instance)) is not None:
        return settings
    if protocol.is_network(context, instance) and not guesses.role_of(name) and not guesses.is_score(name):
        return protocol.attribute(context, protocol.model_of(context, instance, Call(site)), name, site)
    if type(base := instance.slots.get(Form.DATASET)) is Table:
        return indexing.member(context, base, name)
    table = conversion.handed_in(context, instance, name)
    return replace(table, variable=f"self.{name}", name=None if table.rows.role else name)


def set_attribute(context: Context, owner: Value, name: str, value: Value, site: Site) -> None:
    py = context.py
    if type(owner) is Object and protocol.is_network(context, owner):
        inner = unknown.known_model(context, value) if type(value) is not List else None
        networks.adopt(context, protocol.model_of(context, owner, Call(site)), inner or value)
    elif type(owner) is Scalar:
        options.store_setting(context, owner, Const(name), value)
    elif type(owner) is Model:
        py.state.write(owner.slots, name, value)
    elif type(owner) is Table:
        if name == "columns":
            py.change(owner, renamed(owner, value))
        elif name == "index":
            if DATE in value.node.signals:
                context.note(owner.rows, site)
        elif (owner.form in (Form.FRAME, Form.UNKNOWN) and not guesses.role_of(name)) or name in owner.columns:
            py.semantics.set_item(owner, Const(name), value, site)
        else:
            py.state.write(owner.slots, name, value)
            if owner.form in (Form.DATASET, Form.LOADER) and not guesses.is_transform(name):
                py.change(owner, replace(owner, sequence=Lost()))
                context.naming.switched.add(owner.rows)


def item(context: Context, owner: Value, key: Value, site: Site) -> Value:
    if type(key) is Scalar:
        choices.look_up(context, owner, key)
    if type(owner) is Table:
        stored = owner.slots.get(text_of(key)) if owner.slots and owner.form is Form.OPAQUE else None
        return context.py.present(stored) if stored else indexing.read(context, owner, key, site)
    if type(owner) is List:
        return collections.list_item(context, owner, key, site)
    if isinstance(owner, Special):
        return owner.item(context, key, site)
    if type(owner) is Model:
        tables = data_in(context, [key]) if owner.kind is Kind.NETWORK else []
        return networks.forward(context, owner, Call(site, tables)) if tables else protocol.item(context, owner, key)
    if type(owner) is Ref:
        return _item_of_name(context, owner, key, site)
    if type(owner) is Scalar:
        return _item_of_scalar(context, owner, key, site)
    if (table := as_table(context, owner)) is not None:
        return indexing.read(context, table, key, site)
    if type(owner) is Range:
        return item(context, frames.converted(sampling.counted(context, owner.low, owner.high)), key, site)
    return owner if isinstance(owner, Inert) else Scalar(lineage_of([owner, key]))


def _item_of_name(context: Context, owner: Ref, key: Value, site: Site) -> Value:
    if owner.name.endswith((".c_", ".r_")):
        parts = context.new_list(key.keys if type(key) is Axes else [key])
        return arrays.concatenate(context, parts, site, sideways=owner.name.endswith("c_"))
    if owner.name == "sys.argv":
        return options.argument(context, key)
    if "." in owner.name:
        return Scalar(symbol=(owner.name, key.fingerprint), name=text_of(key) or "")
    return item(context, conversion.opaque(context, owner), key, site)


def _item_of_scalar(context: Context, owner: Scalar, key: Value, site: Site) -> Value:
    if owner.lineage is NOTHING or owner.default is not None:
        if type(key) is Axes or (type(key) is Table and key.is_data and key.grain is Grain.ALL):
            return item(context, conversion.opaque(context, owner), key, site)
        return options.setting(context, owner, key)
    if type(key) is Table and key.is_data and not key.is_summary:
        return key.shaped(blended(owner.node))
    if key.fingerprint in (0, -1):
        choices.take_first(context, owner.node, site)
    name = text_of(key)
    if name == "columns" and all(each.label == "summary" for each in latest_learnings(owner.node)):
        return Scalar(name=name)
    if name and owner.name == "history" and name != "history" and not guesses.roles_in(name):
        return Scalar()  # Keras's score on the training rows
    return indexing.narrowed(context, owner, key)


def set_item(context: Context, owner: Value, key: Value, value: Value | None, site: Site) -> None:
    if type(owner) is Table:
        if owner.form is Form.OPAQUE and (name := text_of(key)) and guesses.role_of(name):
            context.py.state.write(owner.slots, name, value)
        else:
            writing.write(context, owner, key, value, site)
    elif type(owner) is List:
        collections.set_list_item(context, owner, key, value)
    elif isinstance(owner, Special) and value is not None:
        owner.set_item(context, key, value, site)
    elif type(owner) is Scalar and value is not None:
        options.store_setting(context, owner, key, value)

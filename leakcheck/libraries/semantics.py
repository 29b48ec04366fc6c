"""The interpreter's questions about library values, each passed on to the module that knows."""

import os
from collections.abc import Callable, Sequence

from leakcheck.domain.conditions import NEVER, SURELY, Truth
from leakcheck.domain.frozen import replace
from leakcheck.domain.graph import Step
from leakcheck.domain.lineage import DATE, NOTHING, Loop, Node, blended, joined, loops_in, signals
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import Comparison, Score, latest_learnings
from leakcheck.domain.tables import VIEW_OF, Form, Grain, Table
from leakcheck.domain.values import (
    INERT,
    NONE,
    Axes,
    Binding,
    Bound,
    Call,
    Const,
    Dict,
    Function,
    Inert,
    List,
    Native,
    Object,
    Range,
    Ref,
    Scalar,
    Stream,
    Value,
    is_set,
    lineage_of,
    text_of,
    tuple_of,
)
from leakcheck.interpreter import calls, containers
from leakcheck.interpreter.machine import Arm
from leakcheck.libraries import guesses, own_code, storage
from leakcheck.libraries.context import Context, Special, package_of
from leakcheck.libraries.extensions import SHOWING
from leakcheck.libraries.learning import choices, estimators, networks, protocol, roles, scores, splits, unknown
from leakcheck.libraries.python import collections, options, scalars, strings
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import arithmetic, arrays, conversion, frames, indexing, sampling, writing
from leakcheck.libraries.tables.conversion import as_table, data_in
from leakcheck.libraries.tables.names import Names, renamed
from leakcheck.workspace.syntax import Site

QUIET = frozenset(SHOWING.split()) - {"streamlit"}


class Libraries:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.py = context.py

    def _step(self, name: str, receiver: Value | None, call: Call, result: Value) -> Value:
        if self.py.record:
            self.py.graph.steps.append(Step(name, receiver, call, self.py.now(), result))
        return result

    def call(self, callee: Value, call: Call) -> Value:
        name = callee.name if type(callee) is Ref else "__call__"
        return self._step(name, None if type(callee) is Ref else callee, call, self._call(callee, call))

    def _call(self, callee: Value, call: Call) -> Value:
        context = self.context
        if type(callee) is Ref:
            if entry := context.catalog.find(callee.name):
                return entry.handler(
                    context, Arguments(callee.name.rpartition(".")[2], entry.signature, call, callee.name)
                )
            owner, _, name = callee.name.rpartition(".")
            if owner and "." not in owner and (name in protocol.METHODS or guesses.role_of(owner)):
                # An undefined variable, as in a notebook whose cell was deleted.
                return self._method(conversion.opaque(context, Ref(owner)), name, call)
            return unknown.call(context, callee.name, call)
        if isinstance(callee, Special):
            return callee.method(context, "__call__", call)
        if type(callee) is Model:
            return (
                networks.forward(context, callee, call) if callee.kind is not Kind.STEP else self._layer(callee, call)
            )
        if isinstance(callee, Inert):
            return INERT
        name = scalars.name_of(callee) or getattr(callee, "maker", "")
        keys = [text_of(value) or "" for value in call.args]
        if type(callee) is Table and keys and all(map(guesses.is_index, keys)):
            # PyTorch Geometric's `data("train_mask", "test_mask")`.
            return context.new_list(tuple_of(Const(key), self.attribute(callee, key, call.site)) for key in keys)
        model = context.models.get(callee.fingerprint)
        is_network = (model and model.kind is Kind.NETWORK) or guesses.is_network(name) and not guesses.is_score(name)
        if is_network and (data_in(context, call.values) or model) and type(callee) in (Table, Scalar):
            return networks.forward(context, networks.as_network(context, callee, call), call)
        maker = getattr(callee, "maker", "")
        return unknown.call(
            context,
            maker if guesses.is_score(maker) or guesses.stops_early(maker) else name,
            call,
            None,
            callee.fingerprint,
        )

    def _layer(self, step: Model, call: Call) -> Value:
        tables = data_in(self.context, call.values)
        return estimators.transform(self.context, step, tables[0], call) if tables else step

    def method(self, receiver: Value, name: str, call: Call) -> Value:
        return self._step(name, receiver, call, self._method(receiver, name, call))

    def _method(self, receiver: Value, name: str, call: Call) -> Value:
        context = self.context
        if isinstance(receiver, Inert):
            return INERT
        if context.gradients and "step" in name:
            networks.step(context, call)
        if name == "backward" and type(receiver) is not Model:
            return networks.backward(
                context, call.args[0] if call.args and not receiver.node.signals else receiver, call
            )
        if type(receiver) is Table:
            return self._table_method(receiver, name, call)
        if isinstance(receiver, Special):
            return receiver.method(context, name, call)
        if type(receiver) is Model:
            if name in ("save", "save_model", "save_weights") and call.args:
                return storage.save(context, call.args[0], receiver, call.site)
            is_network = receiver.kind is Kind.NETWORK
            return (
                networks.method(context, receiver, receiver, name, call)
                if is_network
                else protocol.method(context, receiver, name, call)
            )
        if type(receiver) is List:
            return collections.list_method(context, receiver, name, call)
        if type(receiver) is Dict:
            return collections.dict_method(context, receiver, name, call)
        if type(receiver) in (Stream, Range):
            return receiver if name in ("__iter__", "set_description") else Scalar()
        return self._scalar_method(receiver, name, call)

    def _scalar_method(self, receiver: Value, name: str, call: Call) -> Value:
        context = self.context
        if name == "open":
            return storage.Handle(receiver)
        if (result := strings.method(context, receiver, name, call)) is not None:
            return result
        if type(receiver) is not Scalar:
            return Scalar(lineage_of(call.values))
        if name in ("get", "pop") and call.args and type(call.args[0]) is Const:
            return self.item(receiver, call.args[0], call.site)
        if (
            name in protocol.METHODS
            or name in networks.SIGNS
            or (name in networks.ITSELF and receiver.fingerprint in context.models)
        ):
            return self._table_method(conversion.opaque(context, receiver), name, call)
        if receiver.node is not NOTHING and not data_in(context, call.values) and name in context.catalog.methods:
            table = conversion.of_plain_values(receiver.node, Form.SERIES)
            if table.is_summary:
                result = context.table_method(table, name, call)
                return Scalar(result.node, name=receiver.name, is_something=True) if type(result) is Table else result
        if data_in(context, call.values) or guesses.stops_early(receiver.name) or guesses.role_of(name):
            return unknown.call(context, f"{receiver.name}.{name}", call, None, (receiver.fingerprint, name))
        symbol = context.graph.symbol(receiver.fingerprint, name, *[value.fingerprint for value in call.values])
        return Scalar(
            lineage_of([receiver, *call.values]),
            symbol,
            receiver.size,
            default=receiver.default if name == "copy" else None,
            name=receiver.name,
        )

    def _table_method(self, table: Table, name: str, call: Call) -> Value:
        context = self.context
        if table.form is Form.OPAQUE or table.grain is Grain.ROW or table.maker:
            if (result := self._object_method(table, name, call)) is not None:
                return result
        if name not in context.catalog.methods:
            if (
                table.form in (Form.FRAME, Form.SERIES, Form.ARRAY)
                or table.grain is not Grain.ALL
                or table.node.signals - loops_in(table.node)
            ):
                return arrays.elementwise(
                    context,
                    Arguments(
                        name,
                        protocol.FIT,
                        replace(
                            call, args=[table.with_rows(table.rows) if table.grain is Grain.ALL else table, *call.args]
                        ),
                    ),
                )
            return unknown.call(
                context, f"{table.maker or table.variable}.{name}", call, table, (table.fingerprint, name)
            )
        result = context.table_method(table, name, call)
        if is_set(call.keywords.get("inplace")) and type(result) is Table:
            self.py.change(table, result)
            if type(frame := table.slots.get(VIEW_OF)) is Table and isinstance(table.name, str):
                self.set_item(frame, Const(table.name), result, call.site)
            return NONE
        return result

    def _object_method(self, table: Table, name: str, call: Call) -> Value | None:
        """An unknown object shows what it is by the methods that it has."""
        context = self.context
        model = context.models.get(table.fingerprint)
        is_called_as_step = name != "transform" or bool(conversion.tables_in(context, call.args[:1]))
        if table.form is Form.OPAQUE and (
            (name in networks.SIGNS and (name != "eval" or not call.values))
            or (name == "train" and not data_in(context, call.values) and guesses.is_network(scalars.name_of(table)))
        ):
            model = networks.as_network(context, table, call)
        elif model is None and name in protocol.METHODS and is_called_as_step and not scores.is_predicted(table.node):
            if name in protocol.SCORES and any(scores.is_predicted(value.node) for value in call.values):
                return None
            model = protocol.model_of(context, table, call)
        if model is not None:
            if model.kind is Kind.NETWORK:
                return networks.method(context, model, table, name, call)
            if name in protocol.METHODS or name in protocol.LEARNED or name.startswith("set_"):
                result = protocol.method(context, model, name, call)
                return table if result is model else result
        if table.form is not Form.OPAQUE or table.grain is not Grain.ALL:
            return None
        if name == "split" and data_in(context, call.args[:1]):
            return splits.Splitter(splits.UNKNOWN_SCHEME).method(context, name, call)
        if scalars.name_of(table) in ("rng", "random_state", "rs") or table.maker.endswith("check_random_state"):
            return self._call(Ref(f"numpy.random.{name}"), call)
        if name in ("to", "cuda", "cpu", "float") or (name == "prepare" and call.args):
            return table if name != "prepare" else call.args[0] if len(call.args) == 1 else context.new_list(call.args)
        if not table.is_data and name in (
            "format",
            "joinpath",
            "open",
            "glob",
            "lower",
            "startswith",
            "endswith",
            "resolve",
        ):
            return self._scalar_method(scalars.as_scalar(table), name, call)
        return None

    def attribute(self, owner: Value, name: str, site: Site) -> Value:
        context = self.context
        if type(owner) is Ref:
            is_undefined = "." not in owner.name and guesses.role_of(owner.name) is not None
            return (
                self.attribute(conversion.opaque(context, owner), name, site)
                if is_undefined
                else Ref(f"{owner.name}.{name}")
            )
        if type(owner) is Table:
            stored = owner.slots.get(name)
            is_lost_mask = type(stored) is Table and owner.grain is Grain.ROW and guesses.is_index(name)
            if stored is not None and not is_lost_mask:
                return self.py.present(stored)
            if owner.form is Form.OPAQUE and (model := context.models.get(owner.fingerprint)):
                found = protocol.attribute(context, model, name, site)
                return owner if found is model else found
            return self._step(name, owner, Call(site), frames.attribute(context, owner, name, site))
        if isinstance(owner, Special):
            return owner.attribute(context, name, site)
        if type(owner) is Model:
            return (
                Bound(owner, name)
                if name in protocol.METHODS
                else self._step(name, owner, Call(site), protocol.attribute(context, owner, name, site))
            )
        if type(owner) is Object:
            return self._missing_attribute(owner, name, site)
        if type(owner) is Dict and name in owner.slots:
            return self.py.present(owner.slots[name])
        if type(owner) in (List, Dict):
            table = as_table(context, owner) if name in ("shape", "T", "size") else None
            return frames.attribute(context, table, name, site) if table else Bound(owner, name)
        if (
            part := strings.attribute(owner, name) if scalars.is_text(owner) or name.startswith("parent") else None
        ) is not None:
            return part
        if name in ("index", "values", "loc", "iloc") and conversion.is_named_part(owner):
            return self.attribute(conversion.opaque(context, owner), name, site)
        if type(owner) is Scalar:
            return self.item(owner, Const(name), site)
        return owner if isinstance(owner, Inert) else Scalar(name=name)

    def _missing_attribute(self, instance: Object, name: str, site: Site) -> Value:
        context = self.context
        if name == "__dict__":
            return Dict({key: value for key, value in instance.slots.items() if isinstance(key, str)})
        if (settings := options.unknown_settings(context, name, instance)) is not None:
            return settings
        if protocol.is_network(context, instance) and not guesses.role_of(name) and not guesses.is_score(name):
            return protocol.attribute(context, protocol.model_of(context, instance, Call(site)), name, site)
        base = instance.slots.get(Form.DATASET)
        if type(base) is Table:
            return indexing.member(context, base, name)
        role = guesses.role_of(name)
        table = context.source((instance, role), role).column(name) if role else context.source((instance, name))
        table.rows.is_named = role is not None
        return replace(table, variable=f"self.{name}", name=None if role else name)

    def set_attribute(self, owner: Value, name: str, value: Value, site: Site) -> None:
        context = self.context
        if type(owner) is Object:
            if protocol.is_network(context, owner):
                inner = unknown.known_model(context, value) if type(value) is not List else None
                networks.adopt(context, protocol.model_of(context, owner, Call(site)), inner or value)
        elif type(owner) is Scalar:
            options.store_setting(context, owner, Const(name), value)
        elif type(owner) is Model:
            self.py.state.write(owner.slots, name, value)
        elif type(owner) is Table:
            if name == "columns":
                self.py.change(owner, renamed(owner, value))
            elif name == "index":
                if DATE in value.node.signals:
                    context.note(owner.rows, site)
            elif (owner.form in (Form.FRAME, Form.UNKNOWN) and not guesses.role_of(name)) or name in owner.columns:
                self.set_item(owner, Const(name), value, site)
            else:
                self.py.state.write(owner.slots, name, value)
            self._step("__setattr__", owner, Call(site, [Const(name), value]), self.py.present(owner))

    def item(self, owner: Value, key: Value, site: Site) -> Value:
        return self._step("__getitem__", owner, Call(site, [key]), self._item(owner, key, site))

    def _item(self, owner: Value, key: Value, site: Site) -> Value:
        context = self.context
        if type(owner) is Table:
            stored = owner.slots.get(text_of(key)) if owner.slots and owner.form is Form.OPAQUE else None
            return self.py.present(stored) if stored else indexing.read(context, owner, key, site)
        if type(owner) is List:
            return collections.list_item(context, owner, key, site)
        if isinstance(owner, Special):
            return owner.item(context, key, site)
        if type(owner) is Model:
            tables = data_in(context, [key]) if owner.kind is Kind.NETWORK else []
            return (
                networks.forward(context, owner, Call(site, tables)) if tables else protocol.item(context, owner, key)
            )
        if type(owner) is Ref:
            if owner.name.endswith((".c_", ".r_")):
                parts = context.new_list(key.keys if type(key) is Axes else [key])
                return arrays.concatenate(context, parts, site, sideways=owner.name.endswith("c_"))
            if owner.name == "sys.argv":
                return options.argument(context, key)
            if "." in owner.name:
                return Scalar(symbol=(owner.name, key.fingerprint), name=text_of(key) or "")
            return self._item(conversion.opaque(context, owner), key, site)
        if type(owner) is Scalar:
            return self._scalar_item(owner, key, site)
        if (table := as_table(context, owner)) is not None:
            return indexing.read(context, table, key, site)
        if type(owner) is Range:
            return self._item(frames.converted(sampling.counted(context, owner.low, owner.high)), key, site)
        return owner if isinstance(owner, Inert) else Scalar(lineage_of([owner, key]))

    def _scalar_item(self, owner: Scalar, key: Value, site: Site) -> Value:
        context = self.context
        if owner.lineage is NOTHING or owner.default is not None:
            is_rows = type(key) is Axes or (type(key) is Table and key.is_data and key.grain is Grain.ALL)
            return (
                self._item(conversion.opaque(context, owner), key, site)
                if is_rows
                else options.setting(context, owner, key)
            )
        if type(key) is Table and key.is_data and not key.is_summary:
            return key.shaped(blended(owner.node))
        if key.fingerprint in (0, -1):
            choices.take_first(context, owner.node, site)
        name = text_of(key)
        if name == "columns" and all(each.label == "summary" for each in latest_learnings(owner.node)):
            return Scalar(name=name)
        if name and owner.name == "history" and name != "history" and not guesses.roles_in(name):
            return Scalar()
        return indexing.narrowed(context, owner, key)

    def look_up(self, mapping: Dict, key: Value, site: Site) -> Value:
        return collections.look_up(self.context, mapping, key, site)

    def set_item(self, owner: Value, key: Value, value: Value | None, site: Site) -> None:
        context = self.context
        if type(owner) is Table:
            if owner.form is Form.OPAQUE and (name := text_of(key)) and guesses.role_of(name):
                self.py.state.write(owner.slots, name, value)
            else:
                writing.write(context, owner, key, value, site)
            self._step("__setitem__", owner, Call(site, [key, value or NONE]), self.py.present(owner))
        elif type(owner) is List:
            collections.set_list_item(context, owner, key, value)
        elif isinstance(owner, Special) and value is not None:
            owner.set_item(context, key, value, site)
            if type(owner) is writing.Locator:
                self._step("__setitem__", owner.table, Call(site, [key, value]), self.py.present(owner.table))
        elif type(owner) is Scalar and value is not None:
            options.store_setting(context, owner, key, value)

    def operate(self, operator: str, left: Value, right: Value | None, site: Site) -> Value:
        result = self._unary(operator, left, site) if right is None else self._binary(operator, left, right, site)
        return (
            self._step(operator, None, Call(site, [left, right] if right else [left]), result)
            if self.py.record
            else result
        )

    def _unary(self, operator: str, value: Value, site: Site) -> Value:
        if isinstance(value, Special):
            return value.operate(self.context, operator, value, None, site)
        if type(value) is Table and (value.is_data or operator == "BitInvert"):
            return arithmetic.unary(value, operator)
        return scalars.negated(self.context, value) if operator == "Minus" else Scalar(value.node)

    def _binary(self, operator: str, left: Value, right: Value, site: Site) -> Value:
        context = self.context
        if type(left) is Const and type(right) is Const:
            return scalars.calculate(context, operator, left, right)
        if operator in ("Is", "IsNot", "In", "NotIn"):
            return scalars.calculate(context, operator, left, right)
        for side in left, right:
            if isinstance(side, Special):
                return side.operate(context, operator, left, right, site)
        if (type(left) is List or type(right) is List or type(left) is Dict) and not scalars.is_text(left):
            is_listed = operator != "Add" or all(
                type(side) is not Table or side.form is not Form.FRAME for side in (left, right)
            )
            if is_listed and (result := collections.operate(context, operator, left, right)) is not None:
                return result
        if Model in (type(left), type(right)):
            model, other = (left, right) if type(left) is Model else (right, left)
            is_applied = type(model) is Model and model.kind is Kind.NETWORK and data_in(context, [other])
            return networks.forward(context, model, Call(site, [other])) if is_applied else other  # type: ignore[arg-type]
        if operator in scalars.ORDERINGS and (
            choices.is_contest(context, left, right, site) or not self._is_on_rows(operator, left, right)
        ):
            result = scalars.calculate(context, operator, left, right)
            ranking = choices.contest(context, left, right, site) if type(result) is Scalar else NOTHING
            return replace(result, lineage=joined(result.lineage, ranking)) if type(result) is Scalar else result
        if self._is_on_rows(operator, left, right):
            is_text = scalars.is_text(left) or scalars.is_text(right)
            if is_text and operator in ("Add", "Divide"):
                return (
                    strings.joined_path(context, [left, right])
                    if operator == "Divide"
                    else strings.text(context, [left, right])
                )
            return arithmetic.binary(context, operator, left, right, site)
        if operator == "Divide" and left.node.signals:
            roles.note_average(context, left, scalars.size_of(right), site)
        result = scalars.calculate(context, operator, left, right)
        if type(result) is Scalar and result.truth and signals(result.node, Score):
            choices.locate_best(context, result.node, site)
        return result

    def _is_on_rows(self, operator: str, left: Value, right: Value) -> bool:
        """An unknown object is a number or a string where it meets one, and a table where it meets a statistic."""
        sides = (left, right), (right, left)
        for table, other in sides:
            if type(table) is Table:
                if table.is_data and (table.form is not Form.OPAQUE or not scalars.is_text(other)):
                    return True
                is_number = type(other) is Scalar and (other.size is not None or bool(signals(other.node, Score)))
                is_setting = type(other) is Const and (operator in scalars.COMPARISONS and table.name is None)
                if (
                    not is_number
                    and not is_setting
                    and not (scalars.is_text(other) and operator not in scalars.COMPARISONS)
                ):
                    return True
            elif (
                type(table) is List
                and type(other) is not List
                and not scalars.is_text(other)
                and (found := as_table(self.context, table))
                and found.is_data
            ):
                return True
        return False

    def element(self, iterable: Value, loop: Loop) -> Value:
        context = self.context
        if type(iterable) is List:
            return collections.element(context, iterable, loop)
        if isinstance(iterable, Special):
            return iterable.element(context, loop)
        table = as_table(context, iterable) if type(iterable) is not Ref else conversion.opaque(context, iterable)
        if table is None:
            if conversion.is_named_part(iterable):
                return self.element(conversion.opaque(context, iterable), loop)
            return Scalar(joined(iterable.node, loop), context.graph.symbol(loop), name=loop.names)
        if table.form is Form.FRAME and not table.is_summary:
            return Names(table).element(context, loop)
        if table.is_summary or signals(table.node, Score):
            return Scalar(joined(table.node, loop), context.graph.symbol(loop))
        if table.grain is not Grain.ALL:
            return replace(table.shaped(loop), grain=Grain.ROW)
        is_batched = table.form is Form.LOADER or "loader" in f"{table.variable} {table.maker}".lower()
        if is_batched or table.rows.purpose:
            context.batches[loop] = table
        is_plain = not table.is_data and not table.rows.role and not is_batched
        return conversion.sample(
            context, table.shaped(loop) if is_plain else table, Grain.BATCH if is_batched else Grain.ROW, loop
        )

    def varying(self, value: Value, loop: Loop) -> Value:
        return collections.varying(self.context, value, loop)

    def unpack(self, value: Value, names: Sequence[str], site: Site) -> Sequence[Value]:
        context = self.context
        if type(value) is Table:
            return unknown.unpack(context, value, names, site)
        if type(value) is List and value.items:
            return [containers.any_of(self.py, value.items)] * len(names)
        if isinstance(value, Special):
            return [value.item(context, Const(position), site) for position in range(len(names))]
        if (
            type(value) is Scalar
            and value.lineage is NOTHING
            and len({guesses.role_of(name) for name in names} - {None}) > 1
            and not value.is_something
        ):
            return unknown.unpack(context, conversion.opaque(context, value), names, site)
        return [
            value
            if isinstance(value, Inert | Model)
            else Scalar(value.node, context.graph.symbol(value.fingerprint, n))
            for n in range(len(names))
        ]

    def append(self, sequence: List, value: Value, site: Site) -> None:
        collections.append(self.context, sequence, value, site)

    def bind(self, value: Value, binding: Binding) -> Value:
        bound = roles.bind(self.context, value, binding)
        return (
            bound
            if bound is value
            else self._step("=", None, Call(binding.site, [value]), bound)
            if self.py.record
            else bound
        )

    def format(self, pieces: Sequence[Value], site: Site) -> Value:
        return strings.text(self.context, list(pieces))

    def test(self, value: Value, site: Site) -> tuple[Truth, Node, Node]:
        if type(value) is Scalar:
            truth = value.truth or (
                SURELY if value.text and value.default is None else Truth.of(scalars.test_of(value))
            )
            guard, control = value.node, NOTHING
        elif type(value) is Table:
            test = scalars.test_of(value)
            mask = value.mask
            truth = Truth.of(test._replace(subject=(mask.key, mask.equals), holds=not mask.negated) if mask else test)
            if value.is_data and not mask and value.grain is Grain.ALL:
                truth = SURELY
            score = (
                scores.reduced(self.context, value, Call(site), "count")
                if value.grain is Grain.ROW and signals(value.node, Comparison)
                else None
            )
            guard, control = value.node, score.node if score else value.node if value.grain is Grain.ROW else NOTHING
            guard = joined(guard, control) if value.is_summary or score or value.grain is Grain.ALL else NOTHING
        elif type(value) in (List, Dict):
            items = containers.known_items(self.py, value)
            is_known = items is not None and (bool(items) or not self.py.loops)
            return (
                (SURELY if items else NEVER) if is_known else Truth.of(scalars.test_of(value)._replace(subject=value)),
                NOTHING,
                NOTHING,
            )
        else:
            return (
                Truth.of(scalars.test_of(value)) if isinstance(value, Ref | Inert | Special) else SURELY,
                NOTHING,
                NOTHING,
            )
        for test in truth.yes or () if self.py.loops else ():
            self.context.branches[test.subject] = self.py.clock, site, value.node
        return truth, guard, control

    def branched(self, test: Value, arms: Sequence[Arm], site: Site) -> None:
        if test.node.signals:
            choices.decide(self.context, test, arms, site)

    def enter(self, function: Function, receiver: Value | None, call: Call, body: Callable[[], Value]) -> Value:
        return own_code.enter(self.context, function, receiver, call, body)

    def pass_over(self, function: Function, receiver: Value | None, call: Call) -> Value:
        return self._step("__unseen__", receiver, call, own_code.pass_over(self.context, function, receiver, call))

    def inherited(self, instance: Object, name: str, call: Call) -> Value:
        return own_code.inherited(self.context, instance, name, call)

    def unknown(self, name: str, call: Call) -> Value:
        context = self.context
        lineage = joined(*loops_in(lineage_of(call.spread)))
        if lineage is not NOTHING:
            return Scalar(lineage, name=name)
        if (settings := options.unknown_settings(context, name, call)) is not None:
            return settings
        role = guesses.role_of(name)
        table = context.source((call, role), role).column(name) if role else context.source((call, name))
        table.rows.is_named = role is not None
        return replace(table, variable=name, name=None)

    def decorated(self, function: Function) -> Value:
        """A command's options come from the command line, where we can't see them."""
        if not function.decorators & {"command", "option", "main", "argument"}:
            return function
        return Native(lambda call: calls.call(self.py, function, replace(call, spread=[*call.spread, Scalar()])))

    def is_library(self, name: str, path: str, importer: str) -> bool:
        package = name.partition(".")[0]
        folder, inside, _ = path.rpartition(os.sep + package + os.sep)
        is_known = package in self.context.catalog.libraries and package not in (
            "datasets",
            "statistics",
            "random",
            "types",
        )
        return is_known and bool(inside) and not importer.startswith(folder + inside)

    def defines(self, module: Ref, name: str) -> bool:
        library = self.context.catalog.libraries.get(package_of(module.name), {})
        is_array_function = package_of(module.name) in ("numpy", "pylab") and name in self.context.catalog.methods
        return (name in library or is_array_function) and name not in self.context.catalog.libraries["builtins"]

    def is_quiet(self, callee: Value) -> bool:
        return isinstance(callee, Inert) or (type(callee) is Ref and package_of(callee.name) in QUIET)

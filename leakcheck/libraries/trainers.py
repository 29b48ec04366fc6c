"""Frameworks that run the training loop for the user: Lightning's and Hugging Face's `Trainer`."""

import re

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, Node, joined, signals
from leakcheck.domain.operations import How, Score
from leakcheck.domain.rows import Role, Rows
from leakcheck.domain.sizes import ZERO, Size
from leakcheck.domain.tables import Form, Lost, Table
from leakcheck.domain.values import (
    NONE,
    Call,
    Const,
    Dict,
    List,
    Object,
    Scalar,
    Slots,
    Value,
    is_none,
    is_set,
    items_of,
    options_of,
    text_of,
)
from leakcheck.interpreter import calls
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.keras import network
from leakcheck.libraries.learning import estimators, networks, roles, scores, splits, stopping
from leakcheck.libraries.learning.estimators import Lesson
from leakcheck.libraries.signature import Arguments, Signature
from leakcheck.libraries.tables import arrays
from leakcheck.libraries.tables.conversion import as_table, features_and_target, required, role_in_arguments, tables_in
from leakcheck.workspace.syntax import Site

LIGHTNING = "pytorch_lightning lightning"
FIT = Signature("model, train_dataloaders|train_dataloader:data=None, val_dataloaders=None, datamodule=None")
EVALUATE = Signature("model=None, dataloaders|test_dataloaders:data=None")
SLICED_SPLIT = re.compile(r"\w+\[((?:-?\d{1,12}%?)?):((?:-?\d{1,12}%?)?)\]")
HOOKS = {Role.TRAIN: "train_dataloader", Role.VALIDATION: "val_dataloader", Role.TEST: "test_dataloader"}


def _fit(context: Context, model: Value, data: Table, validation: Table | None, watches: bool, call: Call) -> Node:
    trained = networks.as_network(context, model, call)
    features, target = features_and_target(context, replace(data, form=Form.LOADER))
    watched = (validation,) if validation and watches else ()
    estimators.fit_model(context, trained, Lesson(call, features, target, watched))
    return (
        _evaluate(context, model, roles.as_held_out(validation, call.site), call, How.LOGGED) if validation else NOTHING
    )


def _monitored(context: Context, sets: Value) -> Value:
    """Of several sets that a trainer scores after each epoch, the validation set is the one that it acts on."""
    listed = sets.values if type(sets) is Dict else items_of(sets)
    return next((each for each in tables_in(context, listed) if each.rows.purpose is Role.VALIDATION), sets)


def _evaluate(context: Context, model: Value, data: Table, call: Call, how: How = How.METHOD) -> Node:
    features, target = features_and_target(context, data)
    predicted = estimators.predict(context, networks.as_network(context, model, call), features, call)
    return scores.record(context, call, how, "evaluate", predicted, target)


class LightningTrainer(Special):
    def __init__(self, call: Call) -> None:
        self.watches = any(stopping.stoppers_in(value) for value in call.keywords.values())
        self.slots: Slots = {}

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name not in ("fit", "validate", "test"):
            return Scalar()
        args = Arguments(name, FIT if name == "fit" else EVALUATE, call)
        model = self.slots.get("model", Scalar(name="model")) if is_none(args["model"]) else args["model"]
        given, source = args["data"], args["datamodule"]
        if _is_data_module(context, given):
            given, source = NONE, given
        elif is_none(source):
            source = self.slots.get("source", model)
        if name != "fit":
            data = _loader(context, source, Role.TEST if name == "test" else Role.VALIDATION, given, call, "test")
            score = Scalar(_evaluate(context, model, data, call) if data else NOTHING, is_something=True)
            return context.new_list([Metrics(score)])
        context.py.state.write(self.slots, "model", model)
        context.py.state.write(self.slots, "source", source)
        data = _loader(context, source, Role.TRAIN, given, call, "fit") or Table.of(None, Form.LOADER)
        validation = _loader(context, source, Role.VALIDATION, _monitored(context, args["val_dataloaders"]), call, None)
        return Scalar(_fit(context, model, data, validation, self.watches, call))


def _command_line(context: Context, args: Arguments) -> Value:
    """`LightningCLI` builds both classes from options that we don't see, and then fits or tests."""
    py, unseen = context.py, Call(args.site, spread=[Scalar()])
    if not is_none(args["model_class"]) and args["run"].fingerprint is not False:
        given = [
            calls.call(py, args[name], unseen) for name in ("model_class", "datamodule_class") if args.is_set(name)
        ]
        trainer = LightningTrainer(args.call)
        trainer.method(context, "fit", Call(args.site, given[:1], {"datamodule": given[-1]}))
        trainer.method(context, "test", Call(args.site))
    return Scalar(is_something=True)


def _is_data_module(context: Context, value: Value) -> bool:
    if type(value) is Table:
        return not value.is_data and not value.rows.role
    return any(calls.defines(context.py, value, hook) for hook in HOOKS.values())


class Metrics(Special):
    """A framework's dict of scores. Each key says which set its score is on."""

    def __init__(self, *scored: Value) -> None:
        self.scored = list(scored)

    @property
    def node(self) -> Node:
        return joined(*[each.node for each in self.scored])

    def item(self, context: Context, key: Value, site: Site) -> Value:
        wanted = guesses.roles_in(text_of(key) or "")
        found = [score for score in signals(self.node, Score) if score.rows.purpose in wanted]
        return Scalar(joined(*found) if found else self.node, is_something=True)

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name == "update":
            self.scored += call.args
        return self.item(context, call.args[0], call.site) if name == "get" and call.args else self


def _loader(context: Context, source: Value, role: Role, given: Value, call: Call, stage: str | None) -> Table | None:
    py = context.py
    if not is_none(given):
        return required(context, given)
    source = options_of(source)[0]
    if type(source) is Object and not calls.defines(py, source, HOOKS[role]):
        return None
    if stage and calls.defines(py, source, "prepare_data") and (source, "prepared") not in context.memo:
        context.memo[source, "prepared"] = NONE
        calls.call_method(py, source, "prepare_data", call.on())
    if stage and calls.defines(py, source, "setup") and (source, stage) not in context.memo:
        context.memo[source, stage] = NONE
        calls.call_method(py, source, "setup", call.on(Const(stage)))
    loaded = calls.call_method(py, source, HOOKS[role], call.on())
    table = as_table(context, loaded.items[0] if type(loaded) is List and loaded.items else loaded)
    if table is None:
        return None
    rows = table.rows
    if type(source) is not Object and role is not Role.TRAIN and rows.purpose is Role.TRAIN:
        return None  # an unknown model was only built from the training set
    if role is Role.TRAIN and table.sequence in context.naming.divided and type(table.sequence) is not Lost:
        return table
    if rows.purpose is None and rows.parent is None:
        return table.with_rows(rows.called(role, role))
    is_unnamed_side = rows.is_divided and not rows.is_named and rows.parent and rows.parent.purpose is not Role.TEST
    if rows.purpose is None or (is_unnamed_side and role is not Role.TRAIN):
        rows.role = role
    return table


class HuggingFaceTrainer(Special):
    def __init__(self, args: Arguments) -> None:
        self.model = args["model"] if not is_none(args["model"]) else Scalar(name="model")
        self.data, self.validation = args["train_dataset"], args["eval_dataset"]
        settings = args["args"]
        self.watches = bool(stopping.stoppers_in(args["callbacks"])) or (
            type(settings) is Dict and is_set(settings.slots.get("load_best_model_at_end"))
        )

    def attribute(self, context: Context, name: str, site: Site) -> Value:
        return self.model if name == "model" else Scalar()

    def method(self, context: Context, name: str, call: Call) -> Value:
        validation = as_table(context, _monitored(context, self.validation))
        if name == "train":
            return Scalar(_fit(context, self.model, required(context, self.data), validation, self.watches, call))
        given = next((table for value in call.values if (table := as_table(context, value))), None)
        data = given or (validation and roles.as_held_out(validation, call.site))
        if name not in ("evaluate", "predict") or data is None:
            return Scalar()
        if name == "evaluate":
            return Scalar(_evaluate(context, self.model, data, call), is_something=True)
        if data.rest is not None or any(guesses.is_labels(str(column)) for column in data.columns.as_dict()):
            _evaluate(context, self.model, data, call)
        return estimators.predict(context, networks.as_network(context, self.model, call), data, call, data)


def _load_dataset(context: Context, args: Arguments) -> Value:
    key = [value.fingerprint for value in (*args.call.args, args["data_files"])]
    table, split = context.source((args.name, *key)), args["split"]
    if type(split) is List:
        return context.new_list([_named_split(table, each, None) for each in split.items], exact=split.exact)
    return _named_split(table, split, role_in_arguments(context, args.call.on(args["data_files"])))


def _named_split(whole: Table, split: Value, of_files: Role | None) -> Table:
    """As `"test"`, `"train[:10%]"` or `"train[:500]+train[-500:]"` names it."""
    text = text_of(split) or ""
    role = guesses.role_of(text.partition("[")[0]) if text else of_files
    if role is None:
        return whole.copy() if is_none(split) else whole.with_rows(whole.rows.called(split.fingerprint))
    rows: Rows = whole.rows.called(role, role)
    if found := SLICED_SPLIT.fullmatch(text):
        low, high = (_bound(each, rows) for each in found.groups())
        rows = rows.between(low, high)
    elif "[" in text:
        rows = rows.called(text)
    return replace(whole.with_rows(rows), form=Form.DATASET, sequence=rows)


def _bound(text: str, rows: Rows) -> Size | None:
    if text.endswith("%"):
        return ZERO.plus(rows.size, int(text[:-1]) / 100)
    return Size(int(text)) if text else None


def _pretrained(context: Context, args: Arguments) -> Value:
    is_model = any(word in ("model", "for") for word in guesses.words(args.owner))
    return (
        network(context, Arguments(args.owner, args.signature, args.call.on(), args.qualified))
        if is_model
        else context.source(args.qualified)
    )


def register(catalog: Catalog) -> None:
    catalog.function(
        LIGHTNING, "Trainer Trainer.from_argparse_args", "", lambda context, args: LightningTrainer(args.call), "trains"
    )
    catalog.function(
        LIGHTNING, "LightningCLI", "model_class=None, datamodule_class=None, *, run=True", _command_line, "trains"
    )
    catalog.function(LIGHTNING, "EarlyStopping", "monitor", stopping.stopper)
    catalog.function(
        LIGHTNING,
        "ModelCheckpoint",
        "dirpath=None, filename=None, monitor=None",
        lambda context, args: stopping.stopper(context, args) if args.is_set("monitor") else NONE,
    )
    trainer = "model=None, args=None, data_collator=None, train_dataset=None, eval_dataset=None"
    catalog.function(
        "transformers trl",
        "Trainer Seq2SeqTrainer SFTTrainer",
        trainer,
        lambda context, args: HuggingFaceTrainer(args),
        "trains",
    )
    catalog.function(
        "transformers trl",
        "TrainingArguments Seq2SeqTrainingArguments SFTConfig",
        "",
        lambda context, args: Dict(dict(args.call.keywords.items())),
    )
    catalog.function("transformers", "EarlyStoppingCallback", "", stopping.stopper)
    catalog.function("transformers", "from_pretrained from_config", "", _pretrained)
    catalog.function(
        "datasets", "load_dataset load_from_disk", "path, name=None, *, data_files=None, split=None", _load_dataset
    )
    catalog.function(
        "datasets",
        "concatenate_datasets",
        "dsets, *, axis=0",
        lambda context, args: arrays.concatenate(context, args["dsets"], args.site, sideways=args.is_set("axis")),
    )
    catalog.function(
        "datasets",
        "DatasetDict",
        "x",
        lambda context, args: args["x"] if args.call.args else Dict(dict(args.call.keywords.items())),
    )
    split = "*arrays, test_size=None, train_size=None, shuffle=True, seed=None"
    catalog.method("train_test_split", split, splits.split_into_dict, "divides")

"""Keras and TensorFlow."""

import re
from collections.abc import Hashable

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import joined, loops_in
from leakcheck.domain.models import INHERITED, Facts, Kind, Model
from leakcheck.domain.operations import Division, How, Shuffle
from leakcheck.domain.rows import Partition, Reshuffled, Role
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import (
    NONE,
    Call,
    Dict,
    List,
    Ref,
    Scalar,
    Slice,
    Value,
    items_of,
    lineage_of,
    text_of,
    tuple_of,
)
from leakcheck.interpreter import calls
from leakcheck.interpreter.blocks import leaves, name_of, names_in
from leakcheck.libraries import folders, guesses
from leakcheck.libraries.context import Catalog, Context, Refine, Special
from leakcheck.libraries.learning import estimators, networks, protocol, scores, splits, stopping
from leakcheck.libraries.learning.building import classes
from leakcheck.libraries.python import scalars
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import arrays, indexing, sampling, shifting
from leakcheck.libraries.tables.conversion import as_table, data_in, dataset, required

KERAS = "keras tensorflow tf_keras"
READS_FILES = re.compile(r"\.(?:data|io|gfile)\.")


def network(context: Context, args: Arguments) -> Value:
    """A network, or one of its layers. It keeps what any step among its arguments has learned."""
    if ".contrib." in args.qualified or args.qualified.startswith(("tensorflow.layers", "tf.layers")):
        return _tensors(context, args)
    inner = [item for value in args.call.values for item in items_of(value)]
    if len(inner) == 1 and args.name.endswith(("Parallel", "compile")):
        return inner[0]
    model = estimators.new_model(context, Facts(Kind.NETWORK), args.name, args.call.on(), args.qualified)
    learned = [fit.learned for each in inner if type(each) is Model for fit in estimators.fits_of(context, each)]
    model.slots[INHERITED] = Scalar(
        joined(
            *loops_in(lineage_of(inner)),
            *learned,
            *[each.slots[INHERITED].node for each in inner if type(each) is Model and INHERITED in each.slots],
        )
    )
    for each in inner:
        networks.adopt(context, model, each)
    return model


def _from_slices(context: Context, args: Arguments) -> Value:
    members = args["tensors"]
    if args.name == "from_generator":
        made = calls.call(context.py, members, args.call.on())
        table = as_table(context, made)
        return replace(table, form=Form.DATASET, grain=Grain.ALL) if table else Table.of(None, Form.DATASET)
    if type(members) is List and members.exact and members.items:
        parts = [required(context, item) for item in members.items]
        return dataset(tuple_of(*parts), parts)
    return required(context, members).derived(Form.DATASET)


def _windows(context: Context, args: Arguments) -> Value:
    features, target = (
        shifting.windows(context, required(context, args["data"]), args.site),
        as_table(context, args["targets"]),
    )
    table = dataset(tuple_of(features, target), [features, target]) if target else features
    return indexing.pick_rows(context, table, Slice(args["start_index"], args["end_index"]), args.site)


def from_folder(context: Context, folder: Value, call: Call, seed: Hashable = None) -> Value:
    """Pictures or texts with their labels, or the two sides of those that `subset` names."""
    table = required(
        context, folders.listing(context, folder) if type(folder) is not Table or not folder.is_data else folder
    )
    table = replace(table.some_columns(), form=Form.LOADER)
    part = text_of(call.keywords.get("subset"))
    if part is None:
        return table
    parts = table.rows.side(Partition(seed), 0), table.rows.side(Partition(seed), 1)
    parts[0].role, parts[1].role = Role.TRAIN, Role.VALIDATION
    division = Division(call.site, context.py.now(), data=table, parts=parts, by_row=False)
    sides = [splits.in_part(table, rows, division) for rows in parts]
    return tuple_of(*sides) if part == "both" else sides[part != "training"]


def _dataset_from_folder(context: Context, args: Arguments) -> Value:
    """The files are shuffled before they are divided."""
    seed = (args["seed"].fingerprint,) if args["shuffle"].fingerprint is not False else None
    return from_folder(context, args["directory"], args.call, seed)


def _flow_from(context: Context, model: Model, call: Call) -> Value:
    return from_folder(context, next(iter(call.values), NONE), call)


def _load_data(context: Context, args: Arguments) -> Value:
    parts = [context.source((args.qualified, role), role, Form.ARRAY) for role in (Role.TRAIN, Role.TEST)]
    return tuple_of(
        *[tuple_of(*[replace(part.column(n), form=Form.ARRAY, name=None) for n in (0, 1)]) for part in parts]
    )


def _batch(context: Context, table: Table, args: Arguments) -> Value:
    is_dataset = table.form in (Form.DATASET, Form.LOADER)
    return replace(table, slots={}, form=Form.LOADER if is_dataset and "batch" in args.name else table.form)


def _shuffle(context: Context, table: Table, args: Arguments) -> Value:
    """Of TensorFlow's data sets, which take the size of a buffer, and of Hugging Face's, which take a seed."""
    if args.is_set("buffer_size") and table.form in (Form.DATASET, Form.LOADER) and table.rows.purpose is None:
        is_stream = not args.call.args and "seed" in args.call.keywords
        if args.constant("reshuffle_each_iteration") in (None, True) and not is_stream:
            return table.with_rows(Reshuffled(table.rows), Shuffle(args.site, context.py.now()))
    if args.is_set("seed") or args.is_set("buffer_size"):
        return sampling.shuffled(context, [table], args)[0] if table.grain is Grain.ALL else table.copy()
    return table.copy()


class Tape(Special):
    def method(self, context: Context, name: str, call: Call) -> Value:
        return networks.backward(context, call.args[0], call) if name == "gradient" and call.args else NONE


class Session(Special):
    """TensorFlow 1 runs one graph, and what is fetched says whether that trains it."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name != "run" or not call.values:
            return self if name == "as_default" else Scalar()
        node = call.site.node
        syntax = node.args[0].value if isinstance(node, cst.Call) and node.args else node
        feed = call.keywords.get("feed_dict") or (call.args[1] if len(call.args) > 1 else NONE)
        return self.run(context, call.values[0], syntax, feed, call)

    def run(self, context: Context, fetches: Value, syntax: cst.CSTNode, feed: Value, call: Call) -> Value:
        fed, listed = data_in(context, feed.values if type(feed) is Dict else [feed]), items_of(fetches)
        if not fed:
            if any(guesses.initialises(name) and "local" not in name for name in names_in(syntax)[-1:]):
                protocol.restore(context, self.model, call.on())
            return Scalar()
        predicted = estimators.predict(
            context, self.model, networks.in_present_batch(context, fed[0]), call, fed[1] if len(fed) > 1 else None
        )
        written = [name_of(each) for each in leaves(syntax)]
        names = written if len(written) == len(listed) else [scalars.name_of(each) for each in listed]
        is_a_step = any(type(each) is Table and each.maker.endswith(("minimize", "apply_gradients")) for each in listed)
        if is_a_step or any(map(guesses.updates_weights, names)):
            networks.backward(context, predicted, call)
        results = [
            Scalar(scores.record(context, call, How.METHOD, name, predicted, fed[-1]))
            if guesses.is_score(name) and len(fed) > 1
            else predicted
            for name in names
        ]
        return context.new_list(results) if type(fetches) is List else results[0]


def _session(context: Context, args: Arguments) -> Value:
    if not args.name.startswith("get") or Session not in context.memo:
        model = estimators.new_model(context, Facts(Kind.NETWORK, is_guess=True), "the network", args.call.on())
        context.memo[Session] = Session(model)
    return context.memo[Session]


def run_in_session(context: Context, operation: Value, call: Call) -> Value | None:
    """`operation.run(feed_dict=...)` and `tensor.eval(feed_dict=...)` use the session that was last opened."""
    session, node = context.memo.get(Session), call.site.node
    if type(session) is not Session or not isinstance(node, cst.Call) or not isinstance(node.func, cst.Attribute):
        return None
    feed = next(iter(call.values), NONE)
    return session.run(context, operation, node.func.value, feed, call) if type(feed) is Dict else None


def _tensors(context: Context, args: Arguments) -> Value:
    """On data it works as NumPy does. Without, it builds a part of a graph."""
    return (
        arrays.elementwise(context, args)
        if data_in(context, args.call.values)
        else context.py.semantics.call(
            Ref(f"<graph>.{args.name}"), args.call if READS_FILES.search(args.qualified) else args.call.on()
        )
    )


def _by_setting(*roles: str) -> Refine:
    return lambda facts, args: facts._replace(learns=any(args.is_set(role) for role in roles))


def register(catalog: Catalog) -> None:
    catalog.function(KERAS, "Sequential Model layers.* applications.* Input", "", network)
    classes(catalog, KERAS + " scikeras", "KerasClassifier KerasRegressor", Facts(Kind.MODEL))
    classes(catalog, KERAS, "layers.Normalization", Facts(Kind.STEP))
    classes(
        catalog,
        KERAS,
        "layers.TextVectorization",
        Facts(Kind.STEP),
        "",
        lambda facts, args: facts._replace(learns=text_of(args["output_mode"]) in ("tf_idf", "tf-idf")),
    )
    classes(catalog, KERAS, "Tokenizer layers.StringLookup layers.IntegerLookup", Facts(Kind.STEP, learns=False))
    classes(
        catalog,
        KERAS,
        "ImageDataGenerator",
        Facts(Kind.STEP),
        "featurewise_center=False",
        _by_setting("featurewise_center", "featurewise_std_normalization", "zca_whitening"),
    )
    for package in *KERAS.split(), "ImageDataGenerator":
        catalog.model_methods.update(
            {(package, "flow_from_directory"): _flow_from, (package, "flow_from_dataframe"): _flow_from}
        )
    catalog.function(KERAS, "EarlyStopping ReduceLROnPlateau", "monitor='val_loss'", stopping.stopper)
    catalog.function(
        KERAS, "ModelCheckpoint", "filepath, monitor='val_loss', verbose=0, save_best_only=False", stopping.stopper
    )
    catalog.function(
        KERAS,
        "clone_model",
        "model",
        lambda context, args: estimators.clone(context, protocol.model_of(context, args["model"], args.call)),
    )
    catalog.function(
        KERAS, "from_tensor_slices from_generator Dataset.zip", "tensors|generator|datasets:tensors", _from_slices
    )
    catalog.function(KERAS, "TimeseriesGenerator timeseries_dataset_from_array", "data, targets", _windows)
    catalog.function(
        KERAS,
        "image_dataset_from_directory text_dataset_from_directory",
        "directory, *, shuffle=True, seed=None",
        _dataset_from_folder,
    )
    data_sets = "mnist fashion_mnist cifar10 cifar100 imdb reuters boston_housing california_housing"
    catalog.function(KERAS, " ".join(f"{name}.load_data" for name in data_sets.split()), "", _load_data)
    catalog.function(KERAS, "GradientTape", "", lambda context, args: Tape(), "trains")
    catalog.function(KERAS, "Session InteractiveSession get_default_session", "", _session, "trains")
    catalog.function(KERAS, "pad_sequences img_to_array", "sequences|img:data", arrays.array)
    catalog.function("tensorflow", "*", "", _tensors)
    catalog.method("batch padded_batch unbatch", "", _batch)
    catalog.method("shuffle", "buffer_size=None, seed=None, reshuffle_each_iteration=None", _shuffle)

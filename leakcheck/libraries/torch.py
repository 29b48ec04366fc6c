"""PyTorch, torchvision and PyTorch Geometric."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.operations import How
from leakcheck.domain.rows import Reordered, Role, Side, Window
from leakcheck.domain.tables import Form, Grain, Lost, Table
from leakcheck.domain.values import NONE, Call, Const, List, Native, Object, Scalar, Slots, Value, is_none, tuple_of
from leakcheck.libraries import folders
from leakcheck.libraries.context import GRADIENTS, NO_GRADIENTS, Catalog, Context, Special
from leakcheck.libraries.keras import network
from leakcheck.libraries.learning import choices, networks, scores, splits
from leakcheck.libraries.python.strings import absolute
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import arithmetic, arrays, indexing, sampling
from leakcheck.libraries.tables.conversion import data_in, dataset, required, role_in_arguments

LOSS_CLASSES = """
CrossEntropyLoss NLLLoss MSELoss L1Loss SmoothL1Loss HuberLoss BCELoss BCEWithLogitsLoss KLDivLoss CTCLoss
MarginRankingLoss TripletMarginLoss CosineEmbeddingLoss MultiLabelSoftMarginLoss PoissonNLLLoss GaussianNLLLoss"""
LOSSES = """
cross_entropy nll_loss mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy
binary_cross_entropy_with_logits"""


def loss(context: Context, args: Arguments, call: Call) -> Value:
    """`args` are those of the function, or of the class whose object is called."""
    tables = data_in(context, call.args[:2]) if args.constant("reduction") == "none" else []
    if len(tables) == 2:
        return arithmetic.combined(context, tables[0], tables[1], call.site)
    return scores.of_arguments(context, call, How.METRIC, args.name, False) or Scalar(is_something=True)


def _tensor_dataset(context: Context, args: Arguments) -> Value:
    parts = [required(context, value) for value in args.call.values] or [Table.of()]
    return dataset(tuple_of(*parts), parts)


def _subset(context: Context, table: Table, indices: Value, args: Arguments) -> Table:
    if type(indices) is List and indices.is_tuple and indices.items:
        indices = indices.items[-1]  # a node type and its nodes
    index = sampling.as_rows(context, indices) if type(indices) is not Scalar else None
    picked = indexing.pick_rows(
        context, table, replace(index, form=Form.POSITIONS) if index else context.new_list([indices]), args.site
    )
    return picked if type(picked) is Table else table


class Sampler(Special):
    """Picks some of a data set's rows for a loader."""

    def __init__(self, indices: Value) -> None:
        self.indices = indices


def loader(context: Context, args: Arguments) -> Value:
    table, sampler = required(context, args["dataset"]), args["sampler"]
    indices = sampler.indices if type(sampler) is Sampler else args["input_nodes"]
    if type(sampler) is Table and sampler.form is Form.POSITIONS:
        indices = sampler
    if not is_none(indices):
        table = _subset(context, table, indices, args)
    is_lost = args.name == "NeighborLoader" or bool(args.call.spread and table.rows.purpose is None)
    is_lost |= any(type(each) is Table and not each.is_data for each in (sampler, args["batch_sampler"]))
    # One of the user's samplers may pick by what it is given, unless that is the data set itself.
    is_lost |= type(sampler) is Object and bool(sampler.call.values) and not data_in(context, sampler.call.values)
    is_lost |= table.grain is not Grain.ALL
    is_lost |= not is_none(indices) and not isinstance(table.rows, Side | Window | Reordered)
    sequence = Lost() if is_lost else table.sequence
    table = replace(table, gathered_at=args.site, sequence=sequence)
    slots: Slots = {"dataset": args["dataset"]} if type(args["dataset"]) is Object and is_none(indices) else {}
    return replace(table, slots=slots, form=Form.LOADER, grain=Grain.ALL, loop=None, maker="")


def _vision_dataset(context: Context, args: Arguments) -> Value:
    call = args.call
    flag = next((each.value for each in call.args[1:3] if type(each) is Const and isinstance(each.value, bool)), None)
    role = role_in_arguments(context, call) or (None if flag is None else Role.TRAIN if flag else Role.TEST)
    which = [args[name].fingerprint for name in ("root", "train", "split", "name", "image_set")]
    table = context.source((args.name, role, *which), role, Form.DATASET)
    return folders.contents(context, absolute(context, args["root"]), table) if args.name.endswith("Folder") else table


class Schedule(Special):
    def method(self, context: Context, name: str, call: Call) -> Value:
        if name == "step" and call.values:
            choices.choose(context, choices.scores_in(context, call.values[0].node), call.site, steers_training=True)
        return NONE


def _spread_and_mean(context: Context, args: Arguments) -> Value:
    table, others = required(context, args["input"]), replace(args.call, args=args.call.args[1:])
    return tuple_of(*[context.table_method(table, name, others) for name in args.name.split("_")])


def _pair(context: Context, table: Table, args: Arguments) -> Value:
    return tuple_of(table.derived(), table.derived())


def register(catalog: Catalog) -> None:
    catalog.function(
        "torch torch_geometric timm torchvision",
        "nn.* models.* create_model Parameter DistributedDataParallel",
        "",
        network,
    )
    catalog.function("torch", "compile", "", network)
    catalog.function(
        "torch",
        " ".join(f"nn.{name}" for name in LOSS_CLASSES.split()),
        "",
        lambda context, args: Native(lambda call: loss(context, args, call)),
    )
    catalog.function("torch", LOSSES, "", lambda context, args: loss(context, args, args.call))
    catalog.function("torch", "random_split", "dataset, lengths, generator", splits.split_by_lengths, "divides")
    catalog.function("torch", "TensorDataset", "", _tensor_dataset)
    catalog.function(
        "torch",
        "ConcatDataset",
        "datasets",
        lambda context, args: arrays.concatenate(context, args["datasets"], args.site, sideways=False),
    )
    catalog.function(
        "torch",
        "Subset",
        "dataset, indices",
        lambda context, args: _subset(context, required(context, args["dataset"]), args["indices"], args),
    )
    signature = "dataset|data:dataset, batch_size=1, shuffle=None, sampler=None"
    catalog.function(
        "torch torch_geometric monai paddle", "DataLoader DenseDataLoader NeighborLoader", signature, loader
    )
    catalog.function("dgl", "GraphDataLoader", signature, loader)
    catalog.function("dgl", "DataLoader NodeDataLoader", "graph:dataset, indices:input_nodes", loader)
    catalog.function("torch", "SubsetRandomSampler", "indices", lambda context, args: Sampler(args["indices"]))
    catalog.function(
        "torch",
        "RandomSampler SequentialSampler DistributedSampler WeightedRandomSampler",
        "",
        lambda context, args: NONE,
    )
    catalog.function("torchvision torchaudio torch_geometric", "datasets.*", "root", _vision_dataset)
    catalog.function("torch", "ReduceLROnPlateau", "", lambda context, args: Schedule())
    catalog.function(
        "torch",
        "autograd.backward autograd.grad",
        "",
        lambda context, args: (
            networks.backward(context, args.call.values[0], args.call)
            if args.name == "backward" and args.call.values
            else Scalar()
        ),
    )
    catalog.function(
        "torch",
        "optim.* lr_scheduler.* cuda.* distributed.* init.* backends.* device",
        "",
        lambda context, args: Scalar(is_something=True),
    )
    catalog.function("torch", "no_grad inference_mode", "", lambda context, args: NO_GRADIENTS)
    catalog.function("torch", "enable_grad set_grad_enabled", "", lambda context, args: GRADIENTS)
    catalog.function("torch", "std_mean var_mean", "input", _spread_and_mean)
    catalog.method("topk", "", _pair)
    catalog.topics.update(backward="trains", optim="trains")

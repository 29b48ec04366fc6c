"""All that is read from names. A finding that rests on one of these is a warning at most."""

import re
from collections.abc import Sequence
from functools import lru_cache

from leakcheck.domain.rows import Role
from leakcheck.workspace import source

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_AFFIXED = (
    r"(?:x|y|df|d|ds|data|all)?(?:{})(?:x|y|s|df|ds|dl|set|sets|data|dataset|loader|dataloader|gen|idx|index|list)?"
)
_ROLES = {
    Role.TRAIN: re.compile(_AFFIXED.format("train|training|tr|trn|trainval")),
    Role.VALIDATION: re.compile(
        _AFFIXED.format("val|valid|vali|validation|validate|dev|eval|vld|calib|calibration|cal|tune|tuning|dsel")
        + "|[xy]va?|va|cv"
    ),
    Role.TEST: re.compile(_AFFIXED.format("test|testing|tst|holdout") + "|[xy]?te"),
}


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NO_ROWS = _set(
    "size ratio frac fraction rate percent pct num n count len length steps step every interval freq epoch epochs "
    "time transform transforms tf tfms aug augment kwargs params args config cfg opt mode is do use only fn func op "
    "splitter strategy scheme"
)
_DATES = _set("date dates datetime time timestamp day month week year ds dt period")
_SURE_ENTITIES = _set("patient subject participant speaker subj")
_ENTITIES = _SURE_ENTITIES | _set(
    "user customer client person student recording session household player driver device machine engine lesion member"
)
_SETTINGS = _set("args arg opt opts options cfg conf config configs hparams params settings flags hp kwargs")
_NETWORKS = _set("model net network classifier encoder decoder backbone generator discriminator cnn rnn lstm gnn")
_SCORES = _set(
    "loss losses acc accuracy auc auroc score scores metric metrics error errors err mse rmse mae mape r recall "
    "precision ndcg dice iou miou psnr ssim bleu rouge perplexity ppl prec criterion mrr hits correct eer wer"
)
_F1 = re.compile(r"(?<![a-z])f1(?!\d)", re.IGNORECASE)
_LOSSES = _set("loss losses error errors err mse rmse mae mape perplexity ppl criterion eer wer")
_EVALUATES = _set("test testing evaluate evaluation eval validate validation valid val score evaluator tester")
_AUGMENTS = ("aug", "rot", "flip", "nois", "jitter", "distort", "pitch", "stretch", "blur", "mirror", "perturb")
_LEARNERS = tuple(
    "scal norm standard robust minmax imput select pca svd ica nmf lda umap reduc decompos whiten tfidf tf vect "
    "count pipe preproc process transform embed cluster discret quantile power target woe mean extract feat".split()
)
_LABELS = _set("y label labels target targets truth true gt gold")


@lru_cache(maxsize=16384)
def words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


@lru_cache(maxsize=16384)
def roles_in(name: str) -> frozenset[Role]:
    if name == "cv2":
        return frozenset()
    return frozenset(role for word in words(name) for role, pattern in _ROLES.items() if pattern.fullmatch(word))


@lru_cache(maxsize=16384)
def role_of(name: str) -> Role | None:
    """What the rows under this name are for. A `train_val` part is still to be divided, and so is for training."""
    roles = roles_in(name.replace("model_selection", "valid"))
    if roles == {Role.TRAIN, Role.VALIDATION} and "eval" not in words(name) and "split" not in words(name):
        roles = frozenset({Role.TRAIN})
    if roles == {Role.TEST, Role.VALIDATION} and "eval" in words(name):
        roles = frozenset({Role.TEST})
    return next(iter(roles)) if len(roles) == 1 and _NO_ROWS.isdisjoint(words(name)) else None


def role_of_result(function: str) -> Role | None:
    """`load_test_data` gives a part. `test` and `validate_data` do something to one."""
    return role_of(function) if len(words(function)) > 1 and "validate" not in words(function) else None


def role_of_path(path: str) -> Role | None:
    """By the file's name, or else by one of the two folders above it. `tests` holds unit tests' data."""
    parts = [part for part in re.split(r"[\\/]", path) if part and part != "tests"][-3:]
    found = next((roles for part in reversed(parts) if (roles := roles_in(part))), frozenset())
    return next(iter(found)) if len(found) == 1 else None


def promises_held_out(name: str) -> bool:
    """`eval_loader` may well read the training rows without augmentation. `val_loader` shouldn't."""
    return role_of(name) in (Role.VALIDATION, Role.TEST) and not {
        "eval",
        "cv",
        "cal",
        "calib",
        "calibration",
        "te",
        "va",
        "tune",
        "tuning",
    } & set(words(name))


def may_mean_other_things(name: str) -> bool:
    """`val` is a value as often as it is a validation set."""
    return role_of(name) is Role.VALIDATION and not {"val", "vals", "valid", "cv", "dev"}.isdisjoint(words(name))


def is_item(column: str) -> bool:
    """Of a recommender's table, where each user rightly has rows on both sides of a split."""
    return words(column)[:1] in [(word,) for word in ("item", "movie", "book", "rating", "itemid", "movieid")]


def is_user(entity: str | None, unless: tuple[str, ...]) -> bool:
    return entity is not None and entity not in unless and entity.lower().startswith(("user", "customer"))


def is_date(name: str) -> bool:
    return not _DATES.isdisjoint(words(name))


def is_moment(name: str) -> bool:
    """Of a column that holds whole dates, and not a part of them such as the month."""
    return words(name) in (("date",), ("datetime",), ("date", "time"), ("timestamp",))


def is_entity(name: str) -> bool:
    """Of a column that identifies a patient, a user or the like."""
    found = words(name)
    if len(found) == 1:
        return found[0] in _SURE_ENTITIES or (found[0].endswith("id") and found[0][:-2] in _ENTITIES)
    return len(found) == 2 and found[0] in _ENTITIES and found[1] in ("id", "nbr", "no", "number")


def is_lone_entity(columns: Sequence[object]) -> bool:
    """Of a key that is such a column and no other, and so has one value for each entity."""
    return len(columns) == 1 and is_entity(str(columns[0]))


def is_subject(name: str) -> bool:
    """Of the id of a patient or the like, who often has several rows."""
    return is_entity(name) and words(name)[0].removesuffix("id") in _SURE_ENTITIES and name.lower() != "subject"


def entity_among(names: str) -> str | None:
    """The kind of entity that a loop runs over, by the names of its variables."""
    singular = (word.removesuffix("s") for word in words(names))
    return next((word for word in singular if word in _SURE_ENTITIES or word in ("person", "sub")), None)


def is_settings(name: str) -> bool:
    return bool(words(name)) and words(name)[-1] in _SETTINGS


def is_all_settings(name: str) -> bool:
    return name in ("args", "cfg", "config")


def is_network(name: str) -> bool:
    return any(word in _NETWORKS or word.endswith(("net", "model")) for word in words(name)[-2:])


def is_optimiser(name: str) -> bool:
    return any(word.startswith("optim") for word in words(name))


def is_generator(name: str) -> bool:
    return name in ("rng", "random_state", "rs")


def sets_a_seed(function: str) -> bool:
    return any(word.startswith(("seed", "determinis", "reproduc")) for word in words(function))


def is_transform(name: str) -> bool:
    """Of what a data set applies to each sample."""
    return any(word.startswith(("transform", "augment", "tfm")) for word in words(name))


def serves_rows(parameter: str) -> bool:
    """Of one that says how a data set's samples are read, and not which."""
    starts = tuple("batch shuffle worker collate pin tokenizer device debug verbose download cache columns".split())
    return is_transform(parameter) or any(word.startswith(starts) for word in words(parameter))


def is_dataset(name: str) -> bool:
    return not {"set", "dataset", "ds"}.isdisjoint(words(name)[1:])


def is_loader(name: str) -> bool:
    return "loader" in name.lower()


def is_score(name: str) -> bool:
    return not _SCORES.isdisjoint(words(name)) or _F1.search(name) is not None


def is_held_out_score(name: str) -> bool:
    """`loss_val` is as likely the loss's value."""
    return promises_held_out(name) and is_score(name) and words(name)[-1] != "val"


@lru_cache(maxsize=256)
def shows_a_library(program: str) -> bool:
    """Of a notebook or an example, to which the project's package is a library like any other."""
    folders = re.split(r"[\\/]", program.lower())[-4:-1]
    is_example = any(folder.startswith(("example", "tutorial", "demo", "doc", "benchmark")) for folder in folders)
    return is_example or source.is_notebook(program)


def is_record(name: str) -> bool:
    """Of the best score so far."""
    return not {"best", "max", "min", "top", "highest", "lowest"}.isdisjoint(words(name))


def augments(name: str) -> bool:
    return any(word.startswith(_AUGMENTS) for word in words(name))


def only_shows(function: str) -> bool:
    return any(
        word.startswith(("plot", "show", "print", "display", "visual", "draw", "log", "explain", "summar", "describe"))
        for word in words(function)
    )


def loads_a_model(function: str) -> bool:
    return words(function.rpartition(".")[2]) in (("load", "from", "checkpoint"), ("load", "model"))


def initialises(function: str) -> bool:
    """Of one that is applied to each layer of a network."""
    return any(word.startswith(("init", "reinit", "reset", "weight", "xavier", "kaiming")) for word in words(function))


def updates_weights(operation: str) -> bool:
    """Of something that TensorFlow 1 is asked to run."""
    found = set(words(operation))
    return not is_score(operation) and not found.isdisjoint(
        {"minimize", "opt", "optim", "optimizer", "train", "training", "update", "updates"}
    )


def is_index(name: str) -> bool:
    return not {
        "mask",
        "masks",
        "idx",
        "idxs",
        "index",
        "indices",
        "indexes",
        "ind",
        "inds",
        "ids",
        "slice",
    }.isdisjoint(words(name))


def is_batch_size(name: str) -> bool:
    return any(word.startswith("batch") or word in ("bs", "bsz", "bsize") for word in words(name))


def is_window_size(name: str) -> bool:
    return any(word.startswith(("win", "seq", "lookback", "frame", "segment")) for word in words(name))


def counts_moments(name: str) -> bool:
    """Of the width of a slice that is a window even where it doesn't overlap the next."""
    return "window" in words(name) or "timestep" in "".join(words(name))


def is_epoch(names: str) -> bool:
    return any(word.startswith("epoch") for word in words(names))


def is_fold(names: str) -> bool:
    return any(word.removesuffix("s") in ("fold", "kfold") for word in words(names))


def is_loss(name: str) -> bool:
    return not _LOSSES.isdisjoint(words(name))


def is_labels(name: str) -> bool:
    return not _LABELS.isdisjoint(words(name))


def is_training_labels(parameter: str) -> bool:
    """Of a parameter of `fit`, such as `y_train`."""
    return words(parameter)[:1] == ("y",) and roles_in(parameter) <= {Role.TRAIN}


def is_features(name: str) -> bool:
    """`X_test` is named so because there is a `y_test`."""
    return "x" in words(name)


def part_arguments(parameter: str) -> tuple[str | bool, str | bool] | None:
    """What a data set's parameter is given for the training part, and for the test part."""
    if parameter in ("train", "is_train", "training", "is_training"):
        return True, False
    return ("train", "test") if parameter in ("flag", "mode", "split", "phase", "partition", "subset") else None


def evaluates(function: str) -> bool:
    return not _EVALUATES.isdisjoint(words(function))


def trains(function: str) -> bool:
    return not {"train", "fit", "training", "finetune"}.isdisjoint(words(function))


def splits(function: str) -> bool:
    return any(word.startswith(("split", "kfold", "fold")) for word in words(function))


def stops_early(name: str) -> bool:
    """Of an unknown object or function that is given a score."""
    return any(word.startswith(("stop", "earlystop", "plateau", "sched", "checkpoint")) for word in words(name))


def keeps_the_best(name: str) -> bool:
    """Of a function in a large package that may pick an epoch or a model."""
    return stops_early(name) or is_record(name) or any(word.startswith(("train", "epoch")) for word in words(name))


def may_learn(name: str) -> bool:
    """Of an unknown object that is fitted and then transforms."""
    if words(name)[-2:] in (("item", "selector"), ("column", "selector"), ("columns", "selector")):
        return False
    return any(
        word.startswith(_LEARNERS) or word in ("sc", "ss") for word in words(name)
    ) and not learns_only_categories(name)


def may_leak(function: str) -> bool:
    """Of an unknown function that is given rows before any split."""
    starts = "fit", "resampl", "oversampl", "smote", "augment", "impute", "standardi", "normali"
    return any(word.startswith(starts) for word in words(function))


def oversamples(name: str) -> bool:
    return any(sign in name.lower().replace("_", "") for sign in ("smote", "adasyn", "oversampl", "smogn"))


def is_objective(function: str) -> bool:
    """Of one that is handed to unknown code."""
    return not {"objective", "fitness", "obj"}.isdisjoint(words(function))


def optimises(function: str) -> bool:
    """Of an unknown one that is given a function."""
    return function in ("optimize", "optimise", "minimize", "maximize")


def prepares_data(function: str) -> bool:
    return may_learn(function) or any(
        word.startswith(("load", "read", "prep", "fit", "fill")) for word in words(function)
    )


def learns_only_categories(name: str) -> bool:
    found = set(words(name))
    return bool(found & {"le", "lb", "ohe", "onehot", "labelencoder", "binarizer", "tokenizer"}) or (
        bool(found & {"encoder", "encoders", "enc"}) and "target" not in found
    )


def is_regressor(label: str) -> bool:
    return re.search(r"Regress(?<!LogisticRegress)|Ridge(?!Class)|Lasso|ElasticNet|SVR|OLS", label) is not None


def is_regression_loss(name: str) -> bool:
    return not {"mse", "mae", "squared", "absolute", "huber"}.isdisjoint(words(name))


def serves_tests(path: str) -> bool:
    """Of a module whose functions only unit tests call."""
    *folders, file = re.split(r"[\\/]", path)
    return file == "conftest.py" or "tests" in folders[-2:]


def is_unit_test(path: str, name: str, bases: list[str] | None = None) -> bool:
    """As pytest and unittest collect them. A script that is only named `test.py` is a program like any other."""
    file = re.split(r"[\\/]", path)[-1]
    is_collected = file.startswith("test_") or file.endswith("_test.py") or file == "conftest.py"
    if bases is not None:
        return any(base.endswith("TestCase") for base in bases) or (is_collected and name.startswith("Test"))
    return is_collected and name.startswith("test")

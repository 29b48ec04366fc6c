"""The rows that a fit watches, to stop early, keep a checkpoint or change its learning rate."""

from leakcheck.domain.lineage import Node, joined
from leakcheck.domain.models import Model
from leakcheck.domain.operations import How, Training
from leakcheck.domain.rows import Role
from leakcheck.domain.tables import Table
from leakcheck.domain.values import (
    NONE,
    Call,
    Const,
    Dict,
    List,
    Slots,
    Value,
    is_none,
    is_set,
    items_of,
    options_of,
    text_of,
)
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context, Special
from leakcheck.libraries.learning import estimators, roles, scores
from leakcheck.libraries.learning.estimators import Lesson
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.conversion import as_table, features_and_target, required

SETS = ("validation_data", "eval_set", "evals", "valid_sets")
PATIENCE = ("early_stopping_rounds", "early_stopping_round", "od_type", "od_wait", "use_best_model")
CONTINUED = ("init_model", "xgb_model")


class Stopper(Special):
    """A callback that acts on a validation score."""

    def __init__(self, data_name: str | None = None) -> None:
        self.data_name = data_name


def stopper(context: Context, args: Arguments) -> Value:
    monitor = text_of(args["monitor"])
    is_on_training = monitor is not None and not guesses.roles_in(monitor) - {Role.TRAIN}
    keeps_all = "save_best_only" in args.signature.parameters and not args.is_set("save_best_only")
    return NONE if is_on_training or keeps_all else Stopper(text_of(args["data_name"]))


def stoppers_in(callbacks: Value) -> list[Stopper]:
    listed = [item for each in options_of(callbacks) for item in items_of(each)]
    return [option for item in listed for option in options_of(item) if type(option) is Stopper]


def evaluation_sets(context: Context, call: Call) -> list[tuple[Table, Table | None]]:
    for x, y in ("X_val", "y_val"), ("eval_X", "eval_y"):
        if is_set(call.keywords.get(x)):
            return [(required(context, call.keywords[x]), as_table(context, call.keywords.get(y)))]
    name = next((name for name in SETS if is_set(call.keywords.get(name))), None)
    if name is None:
        return []
    given = call.keywords[name]
    is_several = (
        type(given) is List
        and name != "validation_data"
        and (name != "eval_set" or (not given.is_tuple and not _is_pair(given)))
    )
    found = []
    for each in given.items if type(given) is List and is_several else [given]:
        pair = [item for item in each.items if type(item) is not Const] if type(each) is List and each.exact else [each]
        if pair:
            table = required(context, options_of(context.py.present(pair[0]))[-1])
            features, target = features_and_target(
                context, roles.as_held_out(table, call.site) if name == "validation_data" else table
            )
            found.append((features, as_table(context, pair[1]) if len(pair) > 1 else target))
    return found


def _is_pair(given: List) -> bool:
    return len(given.items) == 2 and all(type(item) is Table and item.members is None for item in given.items)


def with_watched(context: Context, model: Model, lesson: Lesson, settings: Value = NONE) -> Lesson:
    """`settings` is a dict of a booster's parameters."""
    call = lesson.call
    options: Slots = dict(settings.slots) if type(settings) is Dict else {}
    options.update([*model.final.parameters.items(), *call.keywords.items()])
    sources = [each for name in CONTINUED for each in options_of(options.get(name, NONE)) if type(each) is Model]
    earlier = tuple(fit.training for each in sources for fit in estimators.fits_of(context, each) if fit.training)
    sets = [features for features, _ in evaluation_sets(context, call)]
    stoppers = stoppers_in(options.get("callbacks", NONE))
    by_default = model.final.library.startswith("catboost") and is_none(options.get("use_best_model"))
    by_default |= "X_val" in call.keywords or model.final.library.startswith("pytorch_tabnet")
    if not sets or not (stoppers or by_default or any(is_set(options.get(name)) for name in PATIENCE)):
        return lesson._replace(earlier=earlier)
    number = next((each.data_name.rpartition("_")[2] for each in stoppers if each.data_name), "")
    if number.isdecimal() and int(number) < len(sets):
        sets = [sets[int(number)]]
    # XGBoost and CatBoost go by the last set, and LightGBM by any.
    return lesson._replace(
        watched=tuple(sets if model.final.library.startswith(("lightgbm", "lgb")) else sets[-1:]), earlier=earlier
    )


def log_scores(context: Context, model: Model, training: Training, call: Call) -> Node:
    """The scores that a fit reports on its second set of rows."""
    logged = []
    for features, target in evaluation_sets(context, call):
        logged.append(
            scores.record(context, call, How.LOGGED, "loss", estimators.predict(context, model, features, call), target)
        )
    if is_set(call.keywords.get("validation_split")) and not logged:
        lesson = Lesson(call, training.features, training.target)
        logged.append(estimators.cross_validate(context, model, lesson, NONE, How.TAIL))
    return joined(*logged)

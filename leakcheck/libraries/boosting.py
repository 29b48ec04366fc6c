"""XGBoost, LightGBM and CatBoost."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.models import Facts, Kind, Model
from leakcheck.domain.operations import How
from leakcheck.domain.values import INERT, Dict, Scalar, Value, is_none, tuple_of
from leakcheck.libraries.context import Catalog, Context
from leakcheck.libraries.learning import estimators, stopping
from leakcheck.libraries.learning.building import classes
from leakcheck.libraries.learning.estimators import Lesson
from leakcheck.libraries.learning.splits import Scheme, Splitter
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.conversion import as_table, dataset, features_and_target, required

BOOSTERS = "xgboost lightgbm catboost"


def labelled(context: Context, args: Arguments) -> Value:
    features, target = required(context, args["data"]), as_table(context, args["label"])
    return dataset(tuple_of(features, target), [features, target]) if target else features.copy()


def _booster(context: Context, args: Arguments) -> tuple[Model, Lesson]:
    settings = args["params"]
    keywords = (
        {str(key): value for key, value in settings.slots.items()} if type(settings) is Dict else {"params": settings}
    )
    call = replace(args.call, args=(), keywords=keywords)
    model = estimators.new_model(context, Facts(Kind.MODEL), args.qualified.partition(".")[0], call, args.qualified)
    return model, Lesson(args.call, *features_and_target(context, required(context, args["data"])))


def _train(context: Context, args: Arguments) -> Value:
    model, lesson = _booster(context, args)
    call = replace(
        args.call, keywords=args.call.keywords | ({} if is_none(args["evals"]) else {"evals": args["evals"]})
    )
    training = estimators.fit_model(
        context, model, stopping.with_watched(context, model, lesson._replace(call=call), args["params"])
    )
    stopping.log_scores(context, model, training, call)
    return model


def _cross_validate(context: Context, args: Arguments) -> Value:
    model, lesson = _booster(context, args)
    cv = Splitter(Scheme(shuffles=args.is_set("shuffle"))) if is_none(args["folds"]) else args["folds"]
    return Scalar(estimators.cross_validate(context, model, lesson, cv, How.FOLD_TABLE), is_something=True)


def register(catalog: Catalog) -> None:
    models = (
        "XGBClassifier XGBRegressor XGBRanker XGBRFClassifier XGBRFRegressor XGBModel LGBMClassifier LGBMRegressor "
    )
    models += "LGBMRanker CatBoostClassifier CatBoostRegressor CatBoostRanker CatBoost"
    classes(catalog, BOOSTERS, models, Facts(Kind.MODEL))
    catalog.function(BOOSTERS, "DMatrix QuantileDMatrix Dataset Pool", "data, label=None", labelled)
    catalog.function("xgboost", "train", "params, dtrain:data, num_boost_round=10, evals=None", _train, "trains")
    catalog.function(
        "lightgbm", "train", "params, train_set:data, num_boost_round=100, valid_sets:evals=None", _train, "trains"
    )
    catalog.function("catboost", "train", "pool|dtrain:data, params", _train, "trains")
    catalog.function("xgboost", "cv", "params, dtrain:data, *, folds=None, shuffle=True", _cross_validate, "divides")
    catalog.function(
        "lightgbm",
        "cv",
        "params, train_set:data, num_boost_round=100, folds=None, *, shuffle=True",
        _cross_validate,
        "divides",
    )
    catalog.function(
        "catboost", "cv", "pool|dtrain:data, params, *, folds=None, shuffle=True", _cross_validate, "divides"
    )
    catalog.function(BOOSTERS, "early_stopping EarlyStopping", "", stopping.stopper)
    catalog.function(BOOSTERS, "plot_importance plot_tree plot_metric", "", lambda context, args: INERT)

"""Smaller libraries: encoders, feature-engine, statsmodels, SciPy, signal decompositions and plotting."""

from collections.abc import Iterable

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import Added, Loop, blended, joined
from leakcheck.domain.models import Facts, Kind, Model
from leakcheck.domain.operations import FAR, How
from leakcheck.domain.tables import Form, Table
from leakcheck.domain.values import INERT, NONE, Call, Scalar, Value, many, text_of, tuple_of
from leakcheck.libraries import storage
from leakcheck.libraries.context import Catalog, Context, Refine, Special
from leakcheck.libraries.learning import estimators, networks, protocol
from leakcheck.libraries.learning.building import classes
from leakcheck.libraries.learning.scores import metrics
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.sklearn import MIXING, MODEL, SELECTOR, STATELESS, STEP, SUPERVISED
from leakcheck.libraries.tables import shifting, statistics
from leakcheck.libraries.tables.conversion import as_table, data_in, required
from leakcheck.libraries.tables.time_order import whole_series

SHOWING = (
    "matplotlib pylab seaborn plotly missingno altair bokeh IPython logging warnings pprint wandb mlflow streamlit"
)
ENCODER = STEP._replace(reads_labels=True)


def _data_model(context: Context, args: Arguments) -> Value:
    """statsmodels takes the target and the features when it is built."""
    name = args.owner if args.name == "from_formula" else args.name
    model = estimators.new_model(context, MODEL, name, args.call.on(), "statsmodels")
    formula = text_of(args["endog"])
    if formula is not None:
        table = required(context, args["exog"])
        target: Table | None = table.column(formula.partition("~")[0].strip())
        features = table.some_columns()
    else:
        target = required(context, args["endog"])
        features = as_table(context, args["exog"]) or target.some_columns()
    model.slots.update({Table: features, Call: target or NONE})
    return model


def _fit_data_model(context: Context, model: Model, call: Call) -> Value:
    features, target = model.slots.get(Table), model.slots.get(Call)
    if type(features) is Table and type(target) is Table:
        estimators.fit_model(context, model, estimators.Lesson(call, features, target))
    return model


def _fit_prophet(context: Context, model: Model, call: Call) -> Value:
    """Its target is the column `y`."""
    table = required(context, next(iter(call.values), NONE))
    estimators.fit_model(context, model, estimators.Lesson(call, table.drop(["y"]), table.column("y")))
    return model


class EpochRunner(Special):
    """segmentation-models-pytorch's loops over one loader."""

    def __init__(self, args: Arguments) -> None:
        self.args = args

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name != "run" or not call.values:
            return Scalar()
        model = networks.as_network(context, self.args["model"], call)
        if self.args.name == "TrainEpoch":
            estimators.fit_model(context, model, protocol.lesson_of(context, call))
        return protocol.score(context, model, "evaluate", call)


def _lags(context: Context, args: Arguments) -> Value:
    """feature-engine's steps that add earlier values."""
    return Lags()


class Lags(Special):
    def method(self, context: Context, name: str, call: Call) -> Value:
        if name not in ("transform", "fit_transform") or not call.args:
            return self
        table = required(context, call.args[0])
        lagged = shifting.moved(context, table.holding(table.node), call.site, "lags", -FAR, -1, in_time=True)
        return replace(table.derived(), rest=joined(table.rest, Added(lagged.node)))


def _decomposer(context: Context, args: Arguments) -> Value:
    return Decomposer(args)


class Decomposer(Special):
    def __init__(self, args: Arguments) -> None:
        self.args = args

    def method(self, context: Context, name: str, call: Call) -> Value:
        given = call if call.values else replace(self.args.call, site=call.site)
        parts = whole_series(f"`{self.args.name}`")(context, Arguments(name, self.args.signature, given))
        return parts if self.args.name == "STL" else many(parts)


class Video(Special):
    def __init__(self, path: Value, loops: Iterable[Loop]) -> None:
        self.path = path
        self.loops = frozenset(loops)
        """Each pass of these opens another video."""

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name != "read":
            return Scalar()
        video = required(context, storage.load(context, self.path, Form.ARRAY))
        context.passes.over_recordings |= self.loops
        return tuple_of(Scalar(), shifting.windows(context, video, call.site))


def _pieces(context: Context, args: Arguments) -> Value:
    return shifting.windows(context, required(context, args["data"]), args.site)


class Explainer(Special):
    """What it says of some rows shows what the model has learned."""

    def __init__(self, model: Value) -> None:
        self.model = model

    def method(self, context: Context, name: str, call: Call) -> Value:
        model, tables = protocol.model_of(context, self.model, call), data_in(context, call.values)
        fits = estimators.fits_of(context, model)
        learned = joined(*[estimators.learned_by(context, fit.training) for fit in fits if fit.training])
        return Scalar(joined(learned, blended(*[table.node for table in tables])), is_something=True)


def _experiment(context: Context, args: Arguments) -> Value:
    """PyCaret cross-validates every model on the table that it is set up with."""
    table, name = required(context, args["data"]), text_of(args["target"])
    features, target = (table.drop([name]), table.column(name)) if name else (table.some_columns(), None)
    model = estimators.new_model(context, MODEL, "PyCaret's model", args.call.on())
    lesson = estimators.Lesson(args.call, replace(features.some_columns(), variable=table.variable), target)
    estimators.cross_validate(context, model, lesson, Scalar(), How.FOLD_TABLE)
    return Scalar(is_something=True)


def _indicator(context: Context, args: Arguments) -> Value:
    """A technical indicator is a window over earlier prices."""
    tables = data_in(context, args.call.values)
    if not tables:
        return Scalar()
    context.note(tables[0].rows, args.site)
    latest = 0 if isinstance(tables[0].name, str) else -1  # of a whole table, we can't say which columns it reads
    lagged = shifting.moved(context, tables[0].holding(tables[0].node), args.site, f"`{args.name}`", -FAR, latest)
    return (
        replace(tables[0].derived(), rest=joined(tables[0].rest, Added(lagged.node)))
        if args.name.startswith("add_")
        else lagged
    )


def _select_features(context: Context, args: Arguments) -> Value:
    return required(context, args["X"]).some_columns().shaped(statistics.score_against_labels(context, args).node)


def _same_rows(context: Context, args: Arguments) -> Value:
    return required(context, args["data"]).copy()


def register(catalog: Catalog) -> None:
    encoders = "TargetEncoder JamesSteinEncoder MEstimateEncoder WOEEncoder GLMMEncoder QuantileEncoder SummaryEncoder"
    classes(catalog, "category_encoders", encoders, ENCODER)
    classes(catalog, "category_encoders", "CatBoostEncoder LeaveOneOutEncoder", ENCODER._replace(cross_fits=True))
    classes(catalog, "category_encoders", "CountEncoder", STEP)
    codes = (
        "OneHotEncoder OrdinalEncoder BinaryEncoder BaseNEncoder GrayEncoder HashingEncoder HelmertEncoder SumEncoder "
    )
    classes(
        catalog, "category_encoders", codes + "PolynomialEncoder BackwardDifferenceEncoder RankHotEncoder", STATELESS
    )
    _register_feature_engine(catalog)
    classes(catalog, "umap", "UMAP", MIXING)
    classes(catalog, "mne pyriemann", "CSP SPoC Xdawn XdawnTransformer XdawnCovariances ERPCovariances", SUPERVISED)
    classes(catalog, "optbinning", "OptimalBinning BinningProcess ContinuousOptimalBinning", ENCODER)
    classes(catalog, "fancyimpute missingpy", "KNN MissForest MICE SoftImpute", STEP)
    classes(catalog, "skrebate", "ReliefF SURF MultiSURF", SELECTOR)
    classes(catalog, "pytorch_tabnet", "TabNetClassifier TabNetRegressor TabNetMultiTaskClassifier", MODEL)
    classes(catalog, "pyspark", "Pipeline", Facts(Kind.PIPELINE), "stages:steps")
    classes(catalog, "pyspark", "VectorAssembler StringIndexer OneHotEncoder Tokenizer HashingTF", STATELESS)
    catalog.function("mrmr", "mrmr_classif mrmr_regression", "X, y", statistics.score_against_labels)
    catalog.function("tsfresh", "select_features", "X, y", _select_features)
    classes(catalog, "mlxtend boruta", "SequentialFeatureSelector ExhaustiveFeatureSelector BorutaPy", SELECTOR)
    catalog.function(
        "mlxtend",
        "minmax_scaling standardize",
        "array:X, columns=None, ddof=0, return_params=False, params:parameters=None",
        statistics.step_function,
    )
    stackers = "StackingClassifier StackingCVClassifier StackingRegressor StackingCVRegressor EnsembleVoteClassifier"
    classes(catalog, "mlxtend prophet fbprophet", "Prophet " + stackers, MODEL)
    catalog.model_methods["prophet", "fit"] = catalog.model_methods["fbprophet", "fit"] = _fit_prophet
    catalog.function(
        "segmentation_models_pytorch",
        "TrainEpoch ValidEpoch",
        "model",
        lambda context, args: EpochRunner(args),
        "trains",
    )
    classes(catalog, "skorch", "NeuralNet NeuralNetClassifier NeuralNetRegressor NeuralNetBinaryClassifier", MODEL)
    catalog.function("mlxtend", "plot_decision_regions plot_confusion_matrix", "", lambda context, args: INERT)
    models = "OLS WLS GLS GLM RLM Logit Probit MNLogit Poisson QuantReg AR AutoReg ARMA ARIMA SARIMAX VAR VARMAX "
    models += "ExponentialSmoothing SimpleExpSmoothing Holt ols wls glm logit probit from_formula"
    catalog.function("statsmodels", models, "endog|formula:endog, exog|data:exog", _data_model)
    catalog.model_methods["statsmodels", "fit"] = _fit_data_model
    catalog.function("statsmodels", "lagmat", "x:data", _pieces)
    catalog.function("statsmodels", "add_constant", "data", _same_rows)
    metrics(catalog, "statsmodels", "rmse mse meanabs", higher_is_better=False)
    catalog.function("scipy", "zscore", "a:X, axis=0", statistics.step_function)
    catalog.function("scipy", "stats.boxcox yeojohnson", "x:X, lmbda:parameters=None", statistics.step_function)
    catalog.function("scipy", "winsorize whiten rankdata", "a|obs:X", statistics.step_function)
    tests = "pearsonr spearmanr kendalltau pointbiserialr ttest_ind f_oneway mannwhitneyu ranksums kruskal ks_2samp"
    catalog.function("scipy", tests, "", statistics.statistical_test)
    filters = "filtfilt sosfiltfilt savgol_filter gaussian_filter1d medfilt detrend seasonal_decompose hpfilter VMD"
    catalog.function("scipy statsmodels vmdpy", filters, "", whole_series("a two-way filter"))
    catalog.function("pywt", "wavedec swt dwt", "", whole_series("a wavelet transform"))
    catalog.function("PyEMD statsmodels", "EMD EEMD CEEMDAN STL", "", _decomposer)
    catalog.function("talib ta pandas_ta finta tulipy", "*", "", _indicator)
    cutters = "make_fixed_length_epochs util.frame view_as_windows patchify extract_patches_2d"
    catalog.function("mne librosa skimage patchify sklearn", cutters, "raw|x|arr_in|image:data", _pieces)
    catalog.function(
        "shap", "Explainer TreeExplainer LinearExplainer", "model", lambda context, args: Explainer(args["model"])
    )
    catalog.function("pycaret", "setup", "data, *, target=None, test_data=None", _experiment, "divides")
    catalog.function("cv2", "VideoCapture", "filename", lambda context, args: Video(args["filename"], context.py.loops))
    catalog.function(SHOWING, "*", "", lambda context, args: INERT)
    catalog.function(
        "matplotlib", "imread", "fname:path", lambda context, args: storage.load(context, args["path"], Form.ARRAY)
    )


def _register_feature_engine(catalog: Catalog) -> None:
    def add(names: str, facts: Facts, signature: str = "", refine: Refine | None = None) -> None:
        classes(catalog, "feature_engine", names, facts, signature, refine)

    add("MeanMedianImputer EndTailImputer RandomSampleImputer CountFrequencyEncoder RareLabelEncoder Winsorizer", STEP)
    add("EqualFrequencyDiscretiser EqualWidthDiscretiser GeometricWidthDiscretiser BoxCoxTransformer", STEP)
    add("YeoJohnsonTransformer MeanNormalizationScaler", STEP)
    add("DropConstantFeatures DropCorrelatedFeatures SmartCorrelatedSelection", STEP._replace(picks_columns=True))
    add("MeanEncoder WoEEncoder DecisionTreeEncoder DecisionTreeDiscretiser DecisionTreeFeatures", ENCODER)
    add("SelectByShuffling SelectBySingleFeaturePerformance SelectByTargetMeanPerformance MRMR", SELECTOR)
    add("SelectByInformationValue RecursiveFeatureElimination RecursiveFeatureAddition ProbeFeatureSelection", SELECTOR)
    add("OneHotEncoder ArbitraryNumberImputer AddMissingIndicator DropMissingData ArbitraryDiscretiser", STATELESS)
    add("ArbitraryOutlierCapper OutlierTrimmer LogTransformer LogCpTransformer ReciprocalTransformer", STATELESS)
    add("PowerTransformer ArcsinTransformer MathFeatures RelativeFeatures CyclicalFeatures DatetimeFeatures", STATELESS)
    add("DatetimeSubtraction MatchVariables MatchCategories", STATELESS)
    add("DropFeatures DropDuplicateFeatures", STATELESS._replace(picks_columns=True))
    add(
        "CategoricalImputer",
        STEP,
        "imputation_method='missing'",
        lambda facts, args: facts._replace(learns=args.constant("imputation_method") != "missing"),
    )
    add(
        "OrdinalEncoder",
        ENCODER,
        "encoding_method='ordered'",
        lambda facts, args: STATELESS if args.constant("encoding_method") == "arbitrary" else facts,
    )
    catalog.function("feature_engine", "LagFeatures WindowFeatures ExpandingWindowFeatures", "", _lags)

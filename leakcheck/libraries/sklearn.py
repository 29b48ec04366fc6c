"""scikit-learn, and imbalanced-learn."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.models import Facts, Kind
from leakcheck.domain.operations import How, Prediction
from leakcheck.domain.tables import Form, Table
from leakcheck.domain.values import Scalar, Value, text_of
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context, Refine
from leakcheck.libraries.learning import estimators, protocol, splits
from leakcheck.libraries.learning.building import classes
from leakcheck.libraries.learning.estimators import Lesson
from leakcheck.libraries.learning.scores import metrics
from leakcheck.libraries.learning.splits import Scheme, splitters
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import indexing, sampling, statistics
from leakcheck.libraries.tables.conversion import as_table, required

SKLEARN = "sklearn cuml sklearnex dask_ml"
STEP = Facts(Kind.STEP)
MIXING = STEP._replace(mixes=True)
SUPERVISED = MIXING._replace(reads_labels=True)
SELECTOR = STEP._replace(reads_labels=True, picks_columns=True)
STATELESS = STEP._replace(learns=False)
MODEL = Facts(Kind.MODEL)

MODELS = """
LinearRegression LogisticRegression LogisticRegressionCV Ridge RidgeCV RidgeClassifier RidgeClassifierCV Lasso LassoCV
LassoLars LassoLarsCV LassoLarsIC Lars LarsCV ElasticNet ElasticNetCV MultiTaskLasso MultiTaskLassoCV
MultiTaskElasticNet MultiTaskElasticNetCV OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV ARDRegression
BayesianRidge HuberRegressor QuantileRegressor RANSACRegressor TheilSenRegressor GammaRegressor PoissonRegressor
TweedieRegressor Perceptron PassiveAggressiveClassifier PassiveAggressiveRegressor SGDClassifier SGDRegressor
SGDOneClassSVM SVC SVR NuSVC NuSVR LinearSVC LinearSVR OneClassSVM KernelRidge DecisionTreeClassifier
DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor RandomForestClassifier RandomForestRegressor
ExtraTreesClassifier ExtraTreesRegressor AdaBoostClassifier AdaBoostRegressor BaggingClassifier BaggingRegressor
GradientBoostingClassifier GradientBoostingRegressor HistGradientBoostingClassifier HistGradientBoostingRegressor
IsolationForest StackingClassifier StackingRegressor VotingClassifier VotingRegressor KNeighborsClassifier
KNeighborsRegressor RadiusNeighborsClassifier RadiusNeighborsRegressor NearestCentroid LocalOutlierFactor
GaussianNB BernoulliNB CategoricalNB ComplementNB MultinomialNB QuadraticDiscriminantAnalysis
GaussianProcessClassifier GaussianProcessRegressor MLPClassifier MLPRegressor LabelPropagation LabelSpreading
TransformedTargetRegressor EllipticEnvelope"""
WRAPPERS = """
CalibratedClassifierCV OneVsOneClassifier OneVsRestClassifier OutputCodeClassifier ClassifierChain RegressorChain
MultiOutputClassifier MultiOutputRegressor SelfTrainingClassifier FixedThresholdClassifier TunedThresholdClassifierCV"""
SCORES = """
accuracy_score balanced_accuracy_score top_k_accuracy_score f1_score fbeta_score precision_score recall_score
jaccard_score roc_auc_score average_precision_score cohen_kappa_score matthews_corrcoef r2_score
explained_variance_score d2_absolute_error_score d2_brier_score d2_log_loss_score d2_pinball_score d2_tweedie_score
ndcg_score dcg_score label_ranking_average_precision_score classification_report"""
LOSSES = """
mean_squared_error root_mean_squared_error mean_absolute_error median_absolute_error mean_absolute_percentage_error
mean_squared_log_error root_mean_squared_log_error max_error log_loss brier_score_loss hamming_loss hinge_loss
zero_one_loss mean_pinball_loss mean_poisson_deviance mean_gamma_deviance mean_tweedie_deviance coverage_error
label_ranking_loss"""
UNDERSAMPLERS = """
RandomUnderSampler NearMiss TomekLinks ClusterCentroids CondensedNearestNeighbour EditedNearestNeighbours AllKNN
RepeatedEditedNearestNeighbours InstanceHardnessThreshold NeighbourhoodCleaningRule OneSidedSelection FunctionSampler"""
TABLES = """
confusion_matrix multilabel_confusion_matrix precision_recall_fscore_support class_likelihood_ratios
calibration_curve from_predictions"""
PLOTS = """
plot_confusion_matrix plot_roc_curve plot_precision_recall_curve ConfusionMatrixDisplay.from_estimator
RocCurveDisplay.from_estimator PrecisionRecallDisplay.from_estimator DetCurveDisplay.from_estimator
PredictionErrorDisplay.from_estimator CalibrationDisplay.from_estimator"""


def _cross_validate(context: Context, args: Arguments) -> Value:
    call = args.call
    model = protocol.model_of(context, args["estimator"], call)
    lesson = Lesson(call, required(context, args["X"]), as_table(context, args["y"]), groups=args["groups"])
    how = How.CROSS_VALIDATION if args.name in ("cross_val_score", "cross_validate") else How.FOLD_TABLE
    score = estimators.cross_validate(context, model, lesson, args["cv"], how, args["scoring"])
    if args.name != "cross_val_predict":
        return Scalar(score, is_something=True)
    prediction = Prediction(
        call.site, context.py.now(), model=model, features=score.data, training=score.training, call=call
    )
    return lesson.features.holding(prediction, Form.ARRAY)


def _plot(context: Context, args: Arguments) -> Value:
    model = protocol.model_of(context, args["estimator"], args.call)
    return protocol.score(context, model, args.name, args.call.on(args["X"], args["y"]), How.TABLE)


def _data_set(context: Context, args: Arguments) -> Value:
    subset = text_of(args["subset"])
    is_seeded = not args.name.startswith("make_") or args.is_set("random_state") or args.constant("random_state") == 0
    which = (
        [value.fingerprint for value in args.call.values]
        if args.name.startswith(("make_", "fetch_")) or "file" in args.name
        else []
    )
    table = context.source(
        (args.name, *which, None if is_seeded else context.py.now().order), guesses.role_of(subset or "")
    )
    is_pair = args.is_set("return_X_y") or args.name.startswith("make_")
    return replace(table, form=Form.UNKNOWN) if is_pair else table


def _rows_at(context: Context, args: Arguments) -> Value:
    return indexing.pick_rows(context, required(context, args["X"]), args["indices"], args.site)


def _clone(context: Context, args: Arguments) -> Value:
    return estimators.clone(context, protocol.model_of(context, args["estimator"], args.call))


def _importances(context: Context, args: Arguments) -> Value:
    table = required(context, args["X"])
    learning = statistics.statistic(context, table, "permutation importance", args.call)
    return Scalar(statistics.learn(context, replace(learning, reads_labels=True)), is_something=True)


def _same_data(context: Context, args: Arguments) -> Value:
    tables = [
        value.copy() if type(value) is Table else value for value in args.call.args[args.name == "validate_data" :]
    ]
    return (
        context.new_list(tables)
        if len(tables) > 1 and args.name != "check_array"
        else tables[0]
        if tables
        else Scalar()
    )


def _scaler(facts: Facts, args: Arguments) -> Facts:
    switches = [role for role in args.signature.parameters if role.startswith("with_")]
    return facts._replace(learns=any(map(args.is_set, switches)))


def _from_model(facts: Facts, args: Arguments) -> Facts:
    return facts._replace(kind=Kind.FROZEN) if args.is_set("prefit") else facts


def _encoder(facts: Facts, args: Arguments) -> Facts:
    return facts._replace(fails_on_unseen=text_of(args["handle_unknown"]) == "error")


def _register_steps(catalog: Catalog) -> None:
    def add(names: str, facts: Facts, signature: str = "", refine: Refine | None = None) -> None:
        classes(catalog, SKLEARN, names, facts, signature, refine)

    add("StandardScaler", STEP, "*, with_mean=True, with_std=True", _scaler)
    add("RobustScaler", STEP, "*, with_centering=True, with_scaling=True", _scaler)
    add(
        "SimpleImputer",
        STEP,
        "*, strategy='mean'",
        lambda facts, args: facts._replace(learns=args.constant("strategy") != "constant"),
    )
    add("MinMaxScaler MaxAbsScaler PowerTransformer QuantileTransformer KBinsDiscretizer KNNImputer", STEP)
    add("IterativeImputer Imputer KernelCenterer TfidfTransformer", STEP)
    add("VarianceThreshold", STEP._replace(picks_columns=True))
    add("PCA IncrementalPCA KernelPCA SparsePCA MiniBatchSparsePCA TruncatedSVD FactorAnalysis FastICA NMF", MIXING)
    add("MiniBatchNMF DictionaryLearning MiniBatchDictionaryLearning LatentDirichletAllocation Nystroem", MIXING)
    add("FeatureAgglomeration CountVectorizer TfidfVectorizer SplineTransformer RandomTreesEmbedding", MIXING)
    add("BernoulliRBM Isomap LocallyLinearEmbedding KNeighborsTransformer RadiusNeighborsTransformer", MIXING)
    add("MDS ClassicalMDS SpectralEmbedding TSNE", MIXING._replace(transforms_new_rows=False, fits_in_pipeline=False))
    add("SelectKBest SelectPercentile SelectFdr SelectFpr SelectFwe GenericUnivariateSelect RFE RFECV", SELECTOR)
    add("SequentialFeatureSelector", SELECTOR)
    add("SelectFromModel", SELECTOR, "estimator, *, prefit=False", _from_model)
    add("TargetEncoder", STEP._replace(reads_labels=True, cross_fits=True))
    add("NeighborhoodComponentsAnalysis", SUPERVISED)
    add("LinearDiscriminantAnalysis IsotonicRegression", SUPERVISED._replace(also_predicts=True))
    add("CCA PLSCanonical PLSRegression PLSSVD", SUPERVISED._replace(also_predicts=True, fits_in_pipeline=False))
    clusterer = MIXING._replace(clusters=True, fits_in_pipeline=False)
    add("KMeans MiniBatchKMeans BisectingKMeans Birch", clusterer)
    add(
        "AffinityPropagation MeanShift GaussianMixture BayesianGaussianMixture",
        clusterer._replace(transforms_new_rows=False),
    )
    add(
        "AgglomerativeClustering DBSCAN HDBSCAN OPTICS SpectralClustering",
        clusterer._replace(transforms_new_rows=False),
    )
    add("OneHotEncoder OrdinalEncoder", STATELESS, "*, handle_unknown='error'", _encoder)
    add("LabelEncoder", STATELESS._replace(fails_on_unseen=True, fits_in_pipeline=False))
    add("LabelBinarizer MultiLabelBinarizer", STATELESS._replace(fits_in_pipeline=False))
    add(
        "Normalizer Binarizer PolynomialFeatures HashingVectorizer FeatureHasher PatchExtractor DictVectorizer",
        STATELESS,
    )
    add(
        "MissingIndicator AdditiveChi2Sampler SkewedChi2Sampler RBFSampler PolynomialCountSketch SparseCoder", STATELESS
    )
    add("GaussianRandomProjection SparseRandomProjection", STATELESS)
    add("FunctionTransformer", STATELESS._replace(picks_columns=True))
    add(MODELS, MODEL)
    add(WRAPPERS, MODEL, "estimator|base_estimator:estimator")
    add("DummyClassifier DummyRegressor", MODEL._replace(is_dummy=True))
    add("FrozenEstimator", Facts(Kind.FROZEN), "estimator")
    add("ColumnTransformer", Facts(Kind.COLUMNS), "transformers:steps, *, remainder='drop'")
    add("make_column_transformer", Facts(Kind.COLUMNS), "*transformers, remainder='drop'")
    add("FeatureUnion", Facts(Kind.UNION), "transformer_list:steps")
    add("make_union", Facts(Kind.UNION), "*transformers")
    add("GridSearchCV HalvingGridSearchCV", Facts(Kind.SEARCH), "estimator, param_grid:grid")
    add("RandomizedSearchCV HalvingRandomSearchCV", Facts(Kind.SEARCH), "estimator, param_distributions:grid")
    classes(catalog, SKLEARN + " imblearn feature_engine", "Pipeline", Facts(Kind.PIPELINE), "steps")
    classes(catalog, SKLEARN + " imblearn feature_engine", "make_pipeline", Facts(Kind.PIPELINE), "*steps")
    catalog.topics.update(
        dict.fromkeys(("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"), "divides")
    )


def _register_splits(catalog: Catalog) -> None:
    split = "*arrays, test_size=None, train_size=None, random_state:seed=None, shuffle=True, stratify=None"
    catalog.function(SKLEARN, "train_test_split", split, splits.split_arrays, "divides")
    folds = "n_splits=5, *, shuffle=False, random_state:seed=None"
    draws = "n_splits=10, *, test_size=None, train_size=None, random_state:seed=None"
    splitters(catalog, SKLEARN, "KFold StratifiedKFold", folds, Scheme())
    splitters(catalog, SKLEARN, "LeaveOneOut LeavePOut", "", Scheme())
    splitters(catalog, SKLEARN, "ShuffleSplit StratifiedShuffleSplit", draws, Scheme(shuffles=True))
    splitters(
        catalog,
        SKLEARN,
        "RepeatedKFold RepeatedStratifiedKFold",
        "*, n_splits=5, n_repeats=10, random_state:seed=None",
        Scheme(shuffles=True),
    )
    by_group = Scheme(by_row=False, keeps_groups=True)
    splitters(catalog, SKLEARN, "GroupKFold StratifiedGroupKFold GroupShuffleSplit", "n_splits=5", by_group)
    splitters(catalog, SKLEARN, "LeaveOneGroupOut LeavePGroupsOut PredefinedSplit", "", by_group)
    splitters(catalog, SKLEARN, "TimeSeriesSplit", "n_splits=5", Scheme(by_row=False, in_time=True))
    functions = (
        "cross_val_score cross_validate cross_val_predict learning_curve validation_curve permutation_test_score "
    )
    functions += "LearningCurveDisplay.from_estimator ValidationCurveDisplay.from_estimator"
    catalog.function(SKLEARN, functions, "estimator, X, y, *, groups=None, cv=None", _cross_validate, "divides")
    catalog.function(
        SKLEARN, "resample", "*arrays, replace=True, n_samples=None, random_state:seed=None", sampling.resample
    )
    catalog.function(SKLEARN, "shuffle", "*arrays, random_state:seed=None", sampling.shuffle)


def register(catalog: Catalog) -> None:
    _register_steps(catalog)
    _register_splits(catalog)
    for names, signature in [
        ("scale maxabs_scale robust_scale quantile_transform", "X, *, axis=0"),
        ("minmax_scale", "X, feature_range=(0,1), *, axis=0"),
        ("power_transform", "X"),
        ("normalize", "X, norm='l2', *, axis=1"),
    ]:
        catalog.function(SKLEARN, names, signature, statistics.step_function)
    tests = "chi2 f_classif f_regression r_regression mutual_info_classif mutual_info_regression"
    catalog.function(SKLEARN, tests, "X, y", statistics.score_against_labels)
    catalog.function(SKLEARN, "permutation_importance", "estimator, X, y", _importances)
    metrics(catalog, SKLEARN, SCORES, higher_is_better=True)
    metrics(catalog, SKLEARN, LOSSES, higher_is_better=False)
    metrics(catalog, SKLEARN, TABLES, How.TABLE, higher_is_better=None)
    curves = "roc_curve precision_recall_curve det_curve metric_at_thresholds confusion_matrix_at_thresholds"
    metrics(catalog, SKLEARN, curves, How.CURVE, higher_is_better=None)
    catalog.function(SKLEARN, PLOTS, "estimator, X, y|y_true:y", _plot, "scores")
    catalog.function(SKLEARN, "_safe_indexing", "X, indices", _rows_at)
    catalog.function(SKLEARN, "clone", "estimator", _clone)
    catalog.function(SKLEARN, "datasets.*", "", _data_set)
    catalog.function(
        SKLEARN, "check_array check_X_y validate_data column_or_1d indexable label_binarize", "", _same_data
    )
    over = "SMOTE SMOTEN SMOTENC ADASYN BorderlineSMOTE KMeansSMOTE SVMSMOTE RandomOverSampler SMOTEENN SMOTETomek"
    classes(catalog, "imblearn", over, Facts(Kind.SAMPLER, copies=True))
    classes(catalog, "imblearn", UNDERSAMPLERS, Facts(Kind.SAMPLER))
    classes(
        catalog,
        "imblearn",
        "BalancedBaggingClassifier BalancedRandomForestClassifier EasyEnsembleClassifier RUSBoostClassifier",
        MODEL,
    )
    splitters(catalog, "imblearn", "InstanceHardnessCV", "", Scheme())
    metrics(catalog, "imblearn", "geometric_mean_score sensitivity_score specificity_score", higher_is_better=True)
    metrics(catalog, "imblearn", "macro_averaged_mean_absolute_error", higher_is_better=False)
    metrics(
        catalog,
        "imblearn",
        "classification_report_imbalanced sensitivity_specificity_support",
        How.TABLE,
        higher_is_better=None,
    )

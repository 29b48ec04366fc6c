"""Give cross-validation, or a search, a pipeline and the raw data. No other code sees a difference."""

from collections.abc import Callable

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import How, Learning, Resampling
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Const, Dict, List, Ref, Value, is_set, options_of, text_of
from leakcheck.libraries.learning.estimators import members
from leakcheck.libraries.learning.splits import Splitter
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.raw import estimators, kept, raw_data, takes_arrays
from leakcheck.rewrite.recipes import Link, raw_labels, retrace, take_out
from leakcheck.rewrite.record import Decline, bare, identity
from leakcheck.rewrite.relearning import is_pure
from leakcheck.rewrite.writer import Writer

PREFIX = "model__"
UNPREFIXED = f'{{name.replace("{PREFIX}", "", 1): value for name, value in %s.items()}}'
OPTIONS = frozenset(
    """estimator X y groups scoring cv n_jobs verbose pre_dispatch error_score return_train_score method train_sizes
    shuffle random_state return_times n_permutations param_name param_range param_grid param_distributions n_iter refit
    iid factor ax score_name negate_score score_type""".split()
)
"""The arguments that mean the same for a pipeline as for its model."""
OF_SCORES = frozenset({"fit", "best_score_", "best_index_", "n_splits_", "refit_time_", "best_params_", "cv_results_"})


def repair(writer: Writer, remedy: Remedy) -> None:
    record, editor, cause = writer.record, writer.editor, remedy.cause
    nodes = dict.fromkeys(score.site.node for score in remedy.scores if score.is_cross_validation)
    steps = [step for node in nodes if ("pipeline", node) not in editor.memo for step in record.steps_at[node]]
    if cause is None or not steps:
        return
    if isinstance(cause, Resampling):
        later_uses.check_row_counts(record, cause)
    given = [data_of(writer, step) for step in steps]
    if any(cause not in record.behind(data.value) for data, _ in given):
        is_target = any(labels and cause in record.behind(labels.value) for _, labels in given)
        raise Decline("it is fitted on the target" if is_target else "the same code also scores other data")
    recipes = [retrace(writer, data, cause) for data, _ in given]
    replaced = {use.site.node for pair in given for use in pair if use}
    is_simple = all(
        each.is_complete and not each.splits and [a.step for a in each.links] == [a.step for a in recipes[0].links]
        for each in recipes
    )
    is_simple = is_simple and not any(
        type(step.receiver) is Model and _needs_model(writer, step.receiver) for step in steps
    )
    gone = take_out(writer, recipes[0].links, replaced, given[0][0], are_refitted=False) if is_simple else ()
    for step, (data, labels), recipe in zip(steps, given, recipes, strict=True):
        name, links = raw_data(writer, recipe, cause, data, gone)
        _check_links(writer, links, step, labels)
        editor.replace(data.site, name)
        if labels and any(link.is_sampler for link in links):
            editor.replace(labels.site, kept(writer, raw_labels(writer, labels, links)[0], labels, gone))
        samples = any(link.is_sampler for link in links)
        put_in_pipeline(writer, step, lambda place, links=links: _flattened(writer, links, place), samples=samples)  # type: ignore[misc]


def data_of(writer: Writer, step: Step) -> tuple[Use, Use | None]:
    """The features and labels of a call of cross-validation, or of a fit."""
    data, labels = (writer.record.argument(step, role) for role in "Xy")
    is_known = step.name == "fit" if step.receiver else step.name.startswith("sklearn.")
    if data is None or not is_known:
        raise Decline(f"`{bare(step)}` can't take a pipeline")
    return data, labels


def _model(step: Step) -> Value:
    return step.receiver or step.call.keywords.get("estimator") or step.call.args[0]


def _check_links(writer: Writer, links: list[Link], step: Step, labels: Use | None) -> None:
    for position, link in enumerate(links):
        inside = members(link.model) if link.model else []
        if stuck := next((each for each in inside if not each.facts.fits_in_pipeline), None):
            raise Decline(f"{stuck.label} can't be a step of a pipeline")
        for fit in (
            each
            for each in writer.record.behind(link.step.result)
            if isinstance(each, Learning) and link.model is each.step
        ):
            if fit.reads_labels and fit.target and getattr(labels and labels.value, "origin", 0) != fit.target.origin:
                raise Decline(f"{fit.label} is fitted on other labels than those that are scored")
        later = [each.model for each in links[position + 1 :] if each.model] + [_model(step)]
        loses_names = link.is_by_column or (not link.model and (link.estimator or bare(link.step) == "DataFrame"))
        if loses_names and not all(type(each) is not Model or takes_arrays(each) for each in later):
            raise Decline("a later step picks columns by name, and would get an array")
        if link.is_by_column and any(
            text_of(value) == "category" for each in writer.record.named({"astype"}) for value in each.call.values
        ):
            raise Decline("columns of categories would lose their type in a pipeline")


def _flattened(writer: Writer, links: list[Link], place: Use) -> list[str]:
    """imbalanced-learn's pipeline takes no other pipeline as a step."""
    texts, samples = estimators(writer, links, place), any(link.is_sampler for link in links)
    models = [link.model for link in links if link.estimator]
    return [
        f"*({text})" if samples and model and model.kind is Kind.PIPELINE else text
        for text, model in zip(texts, models, strict=True)
    ]


def put_in_pipeline(
    writer: Writer, step: Step, steps_at: Callable[[Use], list[str]], *, samples: bool, is_prepared: bool = True
) -> None:
    """`is_prepared` if the data that the call had was the steps' result, and not their input."""
    record, editor, search = writer.record, writer.editor, step.receiver
    editor.memo["pipeline", step.call.site.node] = True
    if type(search) is Model and (search.kind is not Kind.SEARCH or not search.library.startswith("sklearn.")):
        raise Decline(f"{search.label} can't take a pipeline")
    builder = (
        next(s for s in record.steps_at[search.call.site.node] if s.result is search) if type(search) is Model else step
    )
    _check_options(writer, builder, step, samples)
    model = record.argument(builder, "estimator")
    if model is None or not writer.is_private(builder.call.site):
        raise Decline("it lies in a function that other code calls too")
    place = record.before(builder.call.site, builder.when)
    steps, library = steps_at(place), "imblearn" if samples else "sklearn"
    if type(search) is Model or "param_name" in step.call.keywords:
        names = ["".join(filter(str.isalnum, text.partition("(")[0].rpartition(".")[2])).lower() for text in steps]
        names = [
            name if names.count(name) == 1 and name not in ("model", "steps", "memory") else f"{name}{n}"
            for n, name in enumerate(names)
        ]
        listed = [
            f"*{text[2:-1]}.steps" if text[0] == "*" else f'("{name}", {text})'
            for name, text in zip(names, steps, strict=True)
        ]
        opening, closing = (
            f'{writer.imported(library + ".pipeline.Pipeline", place)}([{", ".join(listed)}, ("model", ',
            ")])",
        )
    else:
        listed = [f"*{text[2:-1]}.named_steps.values()" if text[0] == "*" else text for text in steps]
        opening, closing = f"{writer.imported(library + '.pipeline.make_pipeline', place)}({', '.join(listed)}, ", ")"
    editor.replace(model.site, opening + editor.text(model.site) + closing)
    if type(search) is Model:
        _prefix_grid(writer, builder)
        _unwrap(writer, step, search, is_prepared)
    elif name := record.argument(step, "param_name"):
        editor.replace(name.site, f'"{PREFIX}" + {editor.atom(name.site)}')


def _check_options(writer: Writer, builder: Step, fit: Step, samples: bool) -> None:
    options = builder.call.keywords | fit.call.keywords
    if unknown := sorted(options.keys() - OPTIONS):
        raise Decline(f"`{unknown[0]}` would mean something else for a pipeline")
    if len(builder.call.args) > (2 if fit.receiver else 3) or (
        "alidation" in fit.name and "urve" in fit.name and "param_name" not in options
    ):
        raise Decline("the call's options are not given by name")
    for name in "scoring", "refit":
        value = options.get(name, Const(None))
        for each in value.values if type(value) is Dict else value.items if type(value) is List else [value]:
            if type(each) is not Const and not getattr(each, "maker", "").endswith("_scorer") and not text_of(each):
                raise Decline(f"the function given as `{name}` would get a pipeline, and is written for the model")
    folds = options.get("cv", Const(None))
    if samples and (
        is_set(options.get("groups")) or type(folds) not in (Const, Splitter) and getattr(folds, "size", None) is None
    ):
        raise Decline("the folds are made for the resampled rows")


def _prefix_grid(writer: Writer, builder: Step) -> None:
    editor, grid = writer.editor, writer.record.argument(builder, "grid")
    node, kinds = grid and grid.site.node, {type(each) for each in options_of(grid.value)} if grid else set()
    if grid is None or kinds not in ({Dict}, {List}):
        raise Decline("the code doesn't show the search's grid")
    keys = [getattr(each, "key", None) for each in node.elements] if isinstance(node, cst.Dict) else [None]
    if all(isinstance(key, cst.SimpleString) for key in keys):
        for key in filter(None, keys):
            editor.replace(grid.site.at(key), f"{key.prefix}{key.quote}{PREFIX}{key.raw_value}{key.quote}")
        return
    prefixed = f'{{"{PREFIX}" + name: values for name, values in %s.items()}}'
    text = editor.atom(grid.site)
    editor.replace(grid.site, prefixed % text if kinds == {Dict} else f"[{prefixed % 'grid'} for grid in {text}]")


def _uses(writer: Writer, search: Model) -> set[str]:
    """The attributes and methods that are used. An empty name stands for code that we can't see."""
    record = writer.record
    used = {step.name for step in record.methods[search]}
    for use in record.mentions[identity(search)]:
        parent = list(record.around(use.site))[1]
        used.add(
            parent.attr.value
            if isinstance(parent, cst.Attribute)
            else ""
            if not isinstance(parent, cst.Expr)
            else "fit"
        )
    stores = record.stores_of[identity(search)]
    is_seen = all(
        writer.is_seen(store.name, store.site.unit.path)
        and (
            store.when.calls
            or not writer.editor.outline(store.site.unit.path).is_used_elsewhere(store.name, writer.program)
        )
        for store in stores
    )
    return used if is_seen else used | {""}


def _needs_model(writer: Writer, search: Model) -> bool:
    return not _uses(writer, search) <= OF_SCORES and search.slots.get("refit", Const(True)).fingerprint is not False


def _unwrap(writer: Writer, fit: Step, search: Model, is_prepared: bool) -> None:
    """Make the fitted search look as it did, so that all later code, seen or not, works as before."""
    record, editor, site, used = writer.record, writer.editor, fit.call.site, _uses(writer, search)
    built_here = [step.result for step in record.steps_at[search.call.site.node]]
    refits = [
        step
        for each in built_here
        for step in record.methods[each]
        if step.name == "fit" and step.call.site.node is not site.node
    ]
    is_nested = any(
        score.model in built_here and score.how is not How.SEARCH and score.is_cross_validation
        for score in record.graph.scores
    )
    if (
        refits
        or is_nested
        or not used.isdisjoint({"estimator", "param_grid", "param_distributions", "get_params", "set_params"})
    ):
        raise Decline("the search is also fitted or changed elsewhere")
    if used <= OF_SCORES - {"best_params_", "cv_results_"}:
        return
    owner = cst.ensure_type(cst.ensure_type(site.node, cst.Call).func, cst.Attribute).value
    targets = [each.target for each in site.statement.targets] if isinstance(site.statement, cst.Assign) else []
    named = next((each for each in (owner, *targets) if isinstance(each, cst.Name | cst.Attribute)), None)
    if (
        named is None
        or getattr(site.statement, "value", None) is not site.node
        or isinstance(site.statement, cst.Return)
    ):
        raise Decline("the search's results are read in the statement that fits it")
    name, lines = editor.text(site.at(named)), []
    if used & {"best_params_", ""}:
        lines += [f"{name}.best_params_ = " + UNPREFIXED % f"{name}.best_params_"]
    if "cv_results_" in used and not all(
        _is_score_column(writer, use) for use in record.methods[search] if use.name == "cv_results_"
    ):
        results = f'{name}.cv_results_["params"]'
        lines += [
            f"{name}.cv_results_ = " + UNPREFIXED % f"{name}.cv_results_",
            f"{results} = [{UNPREFIXED % 'each'} for each in {results}]",
        ]
    if _needs_model(writer, search):
        data, model = [each for each in data_of(writer, fit) if each], f"{name}.best_estimator_[-1]"
        if not all(is_pure(writer, each) for each in data):
            raise Decline("the search's data would have to be made twice")
        if is_prepared:
            model = f"{writer.imported('sklearn.base.clone', data[0])}({model}).fit({', '.join(editor.text(each.site) for each in data)})"
        lines += [f"{name}.best_estimator_ = {model}"]
    if lines:
        editor.insert_after(
            site, "# Later code works with the model itself, and not with the pipeline around it.", *lines
        )


def _is_score_column(writer: Writer, step: Step) -> bool:
    match list(writer.record.around(step.call.site))[1]:
        case cst.Subscript(_, [cst.SubscriptElement(cst.Index(cst.SimpleString(key)))]):
            return "param" not in key
    return False

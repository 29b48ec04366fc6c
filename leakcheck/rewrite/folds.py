"""Give cross-validation, or a search, a pipeline and the raw data. No other code sees a difference."""

from collections.abc import Callable
from functools import partial

import libcst as cst
import libcst.matchers as m

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import How, Learning, Resampling
from leakcheck.domain.values import NONE, TRUE, Const, Dict, Function, List, is_set, options_of, text_of
from leakcheck.libraries.learning.estimators import members
from leakcheck.libraries.learning.splits import Splitter
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses, replay
from leakcheck.rewrite.forward import UNNAMED, targets_of
from leakcheck.rewrite.moving import step_name
from leakcheck.rewrite.recipes import Link, Recipe, kept, raw_labels, retrace, take_out
from leakcheck.rewrite.record import bare, identity, require
from leakcheck.rewrite.writer import SHARED, Writer

PREFIX = "model__"
PREFIXED = f'{{"{PREFIX}" + name: values for name, values in %s.items()}}'
UNPREFIXED = f'{{name.replace("{PREFIX}", "", 1): value for name, value in %s.items()}}'
OPTIONS = frozenset(
    """estimator X y groups scoring cv n_jobs verbose pre_dispatch error_score return_train_score method train_sizes
    shuffle random_state return_times n_permutations param_name param_range param_grid param_distributions n_iter refit
    iid factor ax score_name negate_score score_type""".split()
)
"""The arguments that mean the same for a pipeline as for its model."""
OF_SCORES = frozenset({"fit", "best_score_", "best_index_", "n_splits_", "refit_time_", "best_params_", "cv_results_"})
LEFT_OUT = frozenset({"values", "to_numpy", "array", "asarray", "astype", "DataFrame"})
UNSEEN = ""


def repair(writer: Writer, remedy: Remedy) -> None:
    record, editor, cause = writer.record, writer.editor, require(remedy.cause)
    sites = dict.fromkeys(score.site for score in remedy.scores if score.is_cross_validation)
    steps = [step for site in sites if ("pipeline", site) not in editor.memo for step in record.steps_at[site.node]]
    if not steps:
        return
    if isinstance(cause, Resampling):
        later_uses.check_resampled_folds(record, cause)
    elif isinstance(cause, Learning):
        later_uses.check_range(record, cause, in_pipeline=True)
    given = [data_of(writer, step) for step in steps]
    for data, labels in given:
        is_target = labels and cause in record.behind(labels.value)
        reason = "it is fitted on the target" if is_target else "the same code also scores other data"
        require(cause in record.behind(data.value), reason)
    recipes = [
        _usable(writer, retrace(writer, data, cause), data, step) for step, (data, _) in zip(steps, given, strict=True)
    ]
    is_simple = all(each.is_complete and not each.splits and each.links == recipes[0].links for each in recipes)
    is_simple &= not any(type(step.receiver) is Model and _needs_model(writer, step.receiver) for step in steps)
    replaced = [use for pair in given for use in pair if use]
    gone = take_out(writer, recipes[0].links, replaced, are_refitted=False) if is_simple else ()
    for step, (data, labels), recipe in zip(steps, given, recipes, strict=True):
        raw, stops = recipe.raw, [*(record.before(split.call.site, split.when) for split, _ in recipe.splits), data]
        name = kept(writer, raw, stops[0], gone) if recipe.is_complete else replay.positions(writer, raw, stops[0])
        for (split, position), here, following in zip(recipe.splits, stops, stops[1:], strict=False):
            name = writer.reach(_split_along(writer, split, position, name, recipe.is_complete), here, following)
        editor.replace(data.site, name)
        samples = any(link.is_sampler for link in recipe.links)
        if labels and samples:
            editor.replace(labels.site, kept(writer, raw_labels(writer, labels, recipe.links), labels, gone, "y_raw"))
        put_in_pipeline(
            writer, step, partial(_steps, writer, recipe, labels), samples=samples, is_custom=not recipe.is_complete
        )


def data_of(writer: Writer, step: Step) -> tuple[Use, Use | None]:
    """The features and labels of a call of cross-validation, or of a fit."""
    is_known = step.name == "fit" if step.receiver else step.name.startswith("sklearn.")
    data = writer.record.argument(step, "X") if is_known else None
    return require(data, f"`{bare(step)}` doesn't take its data as scikit-learn does"), writer.record.argument(
        step, "y"
    )


def _usable(writer: Writer, recipe: Recipe, data: Use, step: Step) -> Recipe:
    """Cut a recipe off after the last link that a pipeline can't have. What comes before is then replayed."""
    scored = step.receiver or step.call.keywords.get("estimator") or step.call.args[0]
    for position, link in reversed(list(enumerate(recipe.links))):
        after = recipe.links[position + 1 :]
        if link.converts:
            # It can be left out between steps that take any container, if a step has made an array anyway.
            inside = [
                e for model in (*(e.model for e in after), scored) if type(model) is Model for e in members(model)
            ]
            is_picky = not inside or any(
                e.kind is Kind.COLUMNS or "Function" in e.label or not e.library for e in inside
            )
            is_array = any(not each.converts and not each.is_sampler for each in recipe.links)
            is_fit = bare(link.step) == "copy" or (bare(link.step) in LEFT_OUT and is_array and not is_picky)
        else:
            is_fit = not link.model or all(
                e.facts.fits_in_pipeline and not e.facts.fails_on_unseen for e in members(link.model)
            )
        if not is_fit:
            splits = [each for each in recipe.splits if each[0].when.order > link.step.when.order]
            firsts = [each.given for each in after[:1]] + [writer.record.argument(s, n // 2) for s, n in splits[:1]]
            return Recipe(min(filter(None, [*firsts, data]), key=lambda use: use.when.order), after, splits, False)
    return recipe


def _split_along(writer: Writer, split: Step, position: int, table: str, is_raw: bool) -> str:
    """Have a split divide one more table, and give the name of its part."""
    editor, targets = writer.editor, require(targets_of(writer, split), UNNAMED)
    pair = targets[position // 2 * 2 :][:2]
    names = [editor.fresh(editor.text(each) + ("_raw" if is_raw else "_rows"), (table, each), each) for each in pair]
    editor.add_argument(split.call.site, table, is_keyword=False)
    editor.insert(targets[-1], editor.extent(targets[-1])[1], f", {names[0]}, {names[1]}")
    return names[position % 2]


def _steps(writer: Writer, recipe: Recipe, labels: Use | None, place: Use) -> list[str]:
    """imbalanced-learn's pipeline takes no other pipeline as a step, so a star marks one that is to be spread."""

    def text(link: Link) -> str:
        is_spread = link.model and link.model.kind is Kind.PIPELINE and any(each.is_sampler for each in recipe.links)
        return "*" * bool(is_spread) + link.estimator(writer, place, labels)

    first = [] if recipe.is_complete else [replay.as_step(writer, recipe.raw, place)]
    return first + [text(link) for link in recipe.links if not link.converts]


def builder_of(writer: Writer, step: Step) -> Step:
    """The call that is given the model and the folds: cross-validation itself, or the one that built a search."""
    search = step.receiver
    if type(search) is not Model:
        return step
    require(search.kind is Kind.SEARCH and "sklearn" in search.library, f"it is not known what {search.label} can take")
    return next(each for each in writer.record.steps_at[search.call.site.node] if each.result is search)


def put_in_pipeline(
    writer: Writer,
    step: Step,
    steps_at: Callable[[Use], list[str]],
    *,
    samples: bool,
    is_custom: bool,
    is_prepared: bool = True,
) -> None:
    """`is_custom` if a step is defined in the program, and `is_prepared` if the call's data was the steps' result."""
    record, editor, search, builder = writer.record, writer.editor, step.receiver, builder_of(writer, step)
    editor.memo["pipeline", step.call.site] = True
    _check_options(builder, step, samples)
    require(not (is_custom and "permutation" in step.name), "the preparation would not see the permuted labels")
    require(writer.is_private(builder.call.site), SHARED)
    model, place = require(record.argument(builder, "estimator")), record.before(builder.call.site, builder.when)
    steps, library = steps_at(place), "imblearn.pipeline." if samples else "sklearn.pipeline."
    if type(search) is Model or ("urve" in step.name and "alidation" in step.name):
        names = [step_name(text).replace("_", "") for text in steps]
        names = [f"{name}{n}" if [*names, "model", "steps"].count(name) > 1 else name for n, name in enumerate(names)]
        listed = [
            f"{text}.steps" if text[0] == "*" else f'("{name}", {text})'
            for name, text in zip(names, steps, strict=True)
        ]
        text = f'{writer.imported(library + "Pipeline", place)}([{", ".join(listed)}, ("model", {writer.text(model)})])'
        if type(search) is Model:
            _prefix_grid(writer, builder)
            _unwrap(writer, step, search, is_prepared=is_prepared, is_custom=is_custom)
        else:
            name = require(record.argument(step, "param_name"), "the call's options are not given by name")
            editor.replace(name.site, f'"{PREFIX}" + {editor.atom(name.site)}')
    else:
        listed = [text + ".named_steps.values()" * (text[0] == "*") for text in steps]
        text = f"{writer.imported(library + 'make_pipeline', place)}({', '.join(listed)}, {writer.text(model)})"
    editor.replace(model.site, text)


def _check_options(builder: Step, fit: Step, samples: bool) -> None:
    options = builder.call.keywords | fit.call.keywords
    for name in options:
        require(name in OPTIONS, f"`{name}` would mean something else for a pipeline")
    require(len(builder.call.args) <= (2 if fit.receiver else 3), "the call's options are not given by name")
    for name in "scoring", "refit":
        value = options.get(name, NONE)
        for each in value.values if type(value) is Dict else value.items if type(value) is List else options_of(value):
            is_plain = type(each) is Const or getattr(each, "maker", "").endswith("_scorer") or text_of(each)
            is_plain = is_plain or (name == "scoring" and type(each) is Function and _only_predicts(each))
            require(is_plain, f"the function given as `{name}` would get a pipeline, and is written for the model")
    folds = options.get("cv", NONE)
    is_free = (type(folds) in (Const, Splitter) or getattr(folds, "size", None)) and not is_set(options.get("groups"))
    require(is_free or not samples, "the folds are made for the resampled rows")


def _only_predicts(scorer: Function) -> bool:
    """Whether a scorer uses its model and its features for nothing but to have the one predict the other."""
    model, data, *_ = *(m.Name(each.name.value) for each in scorer.syntax.params.params), m.Name(), m.Name()
    method = m.Name(m.MatchIfTrue({"predict", "predict_proba", "decision_function"}.__contains__))
    calls = m.findall(scorer.syntax.body, m.Call(m.Attribute(model, method), [m.Arg(data)]))
    return len(m.findall(scorer.syntax.body, model | data)) == 2 * len(calls) > 0


def _prefix_grid(writer: Writer, builder: Step) -> None:
    editor, grid = writer.editor, require(writer.record.argument(builder, "grid"))
    node, kinds, text = grid.site.node, {type(each) for each in options_of(grid.value)}, editor.atom(grid.site)
    require(kinds in ({Dict}, {List}), "the code doesn't show the search's grid")
    keys = [getattr(each, "key", None) for each in node.elements] if isinstance(node, cst.Dict) else [None]
    if all(isinstance(key, cst.SimpleString) for key in keys):
        for key in filter(None, keys):
            editor.replace(grid.site.at(key), f"{key.prefix}{key.quote}{PREFIX}{key.raw_value}{key.quote}")
    else:
        editor.replace(grid.site, PREFIXED % text if kinds == {Dict} else f"[{PREFIXED % 'grid'} for grid in {text}]")


def _uses(writer: Writer, search: Model) -> set[str]:
    """The attributes and methods that are used, and `UNSEEN` if the search gets to code that may use any."""
    parents = [writer.record.around(use.site)[1] for use in writer.record.mentions[identity(search)]]
    used = {e.attr.value if isinstance(e, cst.Attribute) else UNSEEN for e in parents if type(e) is not cst.Expr}
    used |= {step.name for step in writer.record.methods[search]}
    return used if writer.is_followed(search) else used | {UNSEEN}


def _needs_model(writer: Writer, search: Model) -> bool:
    return not _uses(writer, search) <= OF_SCORES and search.slots.get("refit", TRUE).fingerprint is not False


def _unwrap(writer: Writer, fit: Step, search: Model, *, is_prepared: bool, is_custom: bool) -> None:
    """Make the fitted search look as it did, so that all later code, seen or not, works as before."""
    record, site, used = writer.record, fit.call.site, _uses(writer, search)
    alike = [step.result for step in record.steps_at[search.call.site.node]]
    is_once = all(step.call.site == site for each in alike for step in record.methods[each] if step.name == "fit")
    is_once &= all(s.how is How.SEARCH for s in record.graph.scores if s.model in alike and s.is_cross_validation)
    is_once &= used.isdisjoint({"estimator", "param_grid", "param_distributions", "get_params", "set_params"})
    calls = [
        node
        for use in record.mentions[identity(search)]
        for node in record.around(use.site)
        if type(record.around(use.site)[1]) is not cst.Attribute
    ]
    built = [step for node in calls for step in record.steps_at.get(node, ()) if step.receiver is None]
    is_once &= not any(type(step.result) is Model for step in built)
    require(is_once, "the search is also fitted or changed elsewhere")
    is_saved = UNSEEN in used and later_uses.may_be_saved(writer, search, site)
    require(not (is_saved and is_custom), "the search may be saved, and could then be loaded only with this code")
    lines = ["@.best_params_ = " + UNPREFIXED % "@.best_params_"] * bool(used & {"best_params_", UNSEEN})
    is_read = not all(_is_score(writer, step) for step in record.methods[search] if step.name == "cv_results_")
    if is_saved or is_read or not writer.is_seen(".cv_results_", site.unit.path, is_global=False):
        lines += ["@.cv_results_ = " + UNPREFIXED % "@.cv_results_"]
        lines += [f'@.cv_results_["params"] = [{UNPREFIXED % "each"} for each in @.cv_results_["params"]]']
    if not lines and not _needs_model(writer, search):
        return
    targets = [each.target for each in site.statement.targets] if isinstance(site.statement, cst.Assign) else []
    named = [each for each in (record.owner(fit).site.node, *targets) if isinstance(each, cst.Name | cst.Attribute)]
    is_alone = isinstance(site.statement, cst.Assign | cst.Expr) and site.statement.value is site.node
    name = writer.editor.text(
        site.at(require(named if is_alone else None, "the search is read in the statement that fits it")[0])
    )
    lines = [line.replace("@", name) for line in lines]
    if _needs_model(writer, search):
        data, model = [each for each in data_of(writer, fit) if each], f"{name}.best_estimator_[-1]"
        if is_prepared:
            clone = writer.imported("sklearn.base.clone", data[0])
            model = f"{clone}({model}).fit({', '.join(map(writer.twice, data))})"
        lines += [f"{name}.best_estimator_ = {model}"]
    writer.editor.insert_after(site, "# Later code works with the model itself, not with the pipeline.", *lines)


def _is_score(writer: Writer, results: Step) -> bool:
    match writer.record.around(results.call.site)[1]:
        case cst.Subscript(_, [cst.SubscriptElement(cst.Index(cst.SimpleString(key)))]):
            return "param" not in key
    return False

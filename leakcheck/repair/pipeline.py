"""Hand cross-validation the raw data, and a pipeline of the step and the model."""

import re

import libcst as cst

from leakcheck.catalog import Kind
from leakcheck.flow.splitting import Splitter
from leakcheck.flow.trace import How, Learned, Score, Site, Use
from leakcheck.flow.training import PREDICTS, SCORES
from leakcheck.flow.values import Call, Const, Estimator, Mapping, Scalar, Seq, text_of
from leakcheck.repair.draft import Decline, text_at
from leakcheck.repair.step import Step
from leakcheck.repair.survey import argument, carries, names_assigned, statement_of

MODEL = "model"
UNCHANGED_BY_A_PIPELINE = frozenset(
    {"fit", "best_score_", "best_index_", "n_splits_", "refit_time_", "classes_", "scorer_"}
)
REFITS_ALIKE = frozenset({"SelectKBest", "SelectPercentile", "PCA", "CountVectorizer", "TfidfVectorizer"})


def into_pipeline(step: Step, score: Score) -> None:
    call = score.call
    if call is None or score.training is None or score.how is How.TAIL:
        raise Decline("Keras's `validation_split` can't take a pipeline")
    is_search = score.how is How.SEARCH
    options = score.training.model.call if is_search else call
    function = text_at(call.site).partition("(")[0]
    if function.endswith(("cv", "validation_curve")) or {"params", "fit_params", "return_estimator"} & set(
        call.keywords
    ):
        raise Decline("this kind of cross-validation can't simply be handed a pipeline")
    if is_search and set(call.keywords) - {"X", "y", "groups"}:
        raise Decline("the search passes more arguments on to the model")
    cv = options.keywords.get("cv")
    if step.is_sampler and (not isinstance(cv, Splitter | Const | Scalar | None) or "groups" in call.keywords):
        raise Decline("the folds are defined on the resampled rows")
    first = int(not is_search)
    features, labels = argument(call, first, "X"), argument(call, first + 1, "y")
    if features is None or not carries(features[1], step.event):
        raise Decline("the step is fitted on the target; wrap the model in `TransformedTargetRegressor`")
    data = step.survey.table(features[0].node)
    raw = step.bypass(features[0], data, call)
    if labels and carries(step.survey.value(labels[0].node), step.event):
        if not step.is_sampler:
            raise Decline("the step also changes the target")
        step.bypass(labels[0], step.survey.table(labels[0].node), call)
    model = argument(options, 0, "estimator")
    if model is None or (not step.survey.always_precedes(step.event.site, options.site) and not is_search):
        raise Decline("the model is not passed plainly")
    if is_search and score.training.model.created.order < step.event.when.order and not step.is_sampler:
        _check_step_exists(step, options)
    wrapped = _wrap(step, model[0], step.for_pipeline(options, raw, data), named=is_search)
    if is_search:
        _rewrite_search(step, score.training.model, wrapped)


def _check_step_exists(step: Step, options: Call) -> None:
    if isinstance(step.event, Learned) and step.event.step is None:
        return
    if not any(value is getattr(step.event, "step", None) for value in options.visible.values()):
        raise Decline("the search is built before the step")


def _wrap(step: Step, model: Site, steps: list[tuple[str, str]], *, named: bool) -> bool:
    """Put the steps before the model. Returns False if it was a pipeline already, which just grows."""
    draft, node = step.draft, model.node
    existing = step.survey.value(node)
    if isinstance(existing, Estimator) and existing.kind is Kind.PIPELINE and existing.call.site.node is node:
        assert isinstance(node, cst.Call)
        listed = node.args[0].value if node.args else None
        named = isinstance(listed, cst.List)
        taken = {name for name, _, _ in existing.parts}
        if listed is not None and (not isinstance(listed, cst.List) or listed.elements):
            if step.is_sampler and existing.library != "imblearn":
                draft.replace(model.at(node.func), _pipeline_name(step, model, named))
            first = listed.elements[0] if isinstance(listed, cst.List) else node.args[0]
            unique = [(f"first_{name}" if name in taken else name, code) for name, code in steps]
            draft.wrap(model.at(first), "".join(f"{item}, " for item in _items(step, unique, named)))
            return False
    opening = f"{_pipeline_name(step, model, named)}({'[' * named}" + "".join(
        f"{i}, " for i in _items(step, steps, named)
    )
    draft.wrap(model, opening + f"({draft.quoted(MODEL)}, " * named, ")])" if named else ")")
    return True


def _items(step: Step, steps: list[tuple[str, str]], named: bool) -> list[str]:
    return [f"({step.draft.quoted(name)}, {code})" if named else code for name, code in steps]


def _pipeline_name(step: Step, site: Site, named: bool) -> str:
    if step.is_sampler:
        name, alias = ("Pipeline", "ImbPipeline") if named else ("make_pipeline", "make_imb_pipeline")
        return step.draft.imported("imblearn.pipeline", name, site, alias)
    name, alias = ("Pipeline", "SkPipeline") if named else ("make_pipeline", "make_sk_pipeline")
    return step.draft.imported("sklearn.pipeline", name, site, alias)


def _rewrite_search(step: Step, search: Estimator, wrapped: bool) -> None:
    """Once a search holds a pipeline, it wants raw data, and its parameters and its winner change shape."""
    keys = _prefix_grid(step, search) if wrapped else []
    seen = set()
    for use in step.survey.uses:
        if use.value is not search or use.site.node in seen:
            continue
        seen.add(use.site.node)
        if any(
            getattr(other.value, "call", search.call).site != search.call.site
            for other in step.survey.uses_at(use.site.node)
        ):
            raise Decline("the code that uses the search is also run on other models")
        parent = step.survey.parent(use.site)
        for name in names_assigned(parent) or () if isinstance(parent, cst.Assign) else ():
            step.survey.require_all_uses_seen(name, use.site)
        if isinstance(parent, cst.Attribute):
            _rewrite_attribute(step, use, parent, keys, wrapped)
        elif not isinstance(parent, cst.Assign | cst.Expr) and not _is_only_shown(use.site):
            raise Decline("the search is passed to other code, which expects it as it was")


def _is_only_shown(site: Site) -> bool:
    statement = site.statement
    if not isinstance(statement, cst.Expr) or "**" in text_at(statement_of(site)):
        return False
    return not isinstance(statement.value, cst.Call) or text_at(statement_of(site)).startswith(("print", "display"))


def _rewrite_attribute(step: Step, use: Use, attribute: cst.Attribute, keys: list[str], wrapped: bool) -> None:
    name, site = attribute.attr.value, use.site.at(attribute)
    outer = step.survey.parent(site)
    if name in PREDICTS | SCORES and isinstance(outer, cst.Call) and outer.args:
        if not step.is_sampler:
            given = site.at(outer.args[0].value)
            prediction = next(p for p in step.survey.trace.predictions if p.site.node is outer)
            step.bypass(given, step.survey.table(given.node), prediction.call)
    elif name == "best_estimator_":
        estimator = getattr(step.event, "step", None)
        refits_alike = estimator is None or estimator.kind is Kind.STEP or estimator.label in REFITS_ALIKE
        is_ours = isinstance(outer, cst.Subscript) and text_at(site.at(outer)).endswith("[-1]")
        if not _is_bare_display(step, site) and not (
            refits_alike and (wrapped or is_ours) and (step.keep or step.is_sampler or _only_inspected(outer))
        ):
            raise Decline("the search's winner is used on data that the step has already changed")
        if wrapped:
            step.draft.wrap(site, "", "[-1]")
    elif name == "best_params_":
        if wrapped:
            _rewrite_best_parameters(step, site, outer)
    elif name == "cv_results_":
        if any(re.search(rf"param_{re.escape(key)}\b", step.draft.code) for key in keys) or (
            wrapped and re.search(r"\[.params.\]\s*\[", step.draft.code)
        ):
            raise Decline("the code reads the search's results by parameter name")
    elif name not in UNCHANGED_BY_A_PIPELINE:
        raise Decline(f"the search's `{name}` would change its meaning")


def _is_bare_display(step: Step, site: Site) -> bool:
    return _is_only_shown(site) and not isinstance(step.survey.parent(site), cst.Attribute)


def _only_inspected(outer: cst.CSTNode | None) -> bool:
    return isinstance(outer, cst.Attribute) and outer.attr.value.endswith("_")


def _rewrite_best_parameters(step: Step, site: Site, outer: cst.CSTNode | None) -> None:
    key = outer.slice[0].slice if isinstance(outer, cst.Subscript) else None
    name = (
        text_of(step.survey.value(key.value))
        if isinstance(key, cst.Index) and isinstance(key.value, cst.SimpleString)
        else None
    )
    if name is not None and isinstance(key, cst.Index):
        _prefix_string(step, site.at(key.value))
    elif not _is_bare_display(step, site) or isinstance(outer, cst.Subscript):
        prefix = step.draft.quoted(f"{MODEL}__")
        if step.survey.enclosing(site, cst.FormattedString):
            raise Decline("the search's parameters are read inside an f-string")
        step.draft.wrap(site, f"{{key.removeprefix({prefix}): value for key, value in ", ".items()}")


def _prefix_string(step: Step, site: Site) -> None:
    step.draft.replace(site, re.sub(r"^\w*(['\"]+)", rf"\g<0>{MODEL}__", text_at(site)))


def _prefix_grid(step: Step, search: Estimator) -> list[str]:
    found = argument(search.call, 1, "param_grid", "param_distributions", "search_spaces")
    if found is None:
        raise Decline("the search's grid can't be found")
    site, grid = found
    grids = grid.items if isinstance(grid, Seq) and grid.exact else [grid]
    keys = [str(key) for each in grids if isinstance(each, Mapping) for key in each.entries]
    uses = [use for use in step.survey.uses if use.value is grid or any(use.value is each for each in grids)]
    literals = [use.site for use in uses if isinstance(use.site.node, cst.Dict)]
    readers = {use.site.node for use in uses if isinstance(use.site.node, cst.Name | cst.Subscript)} - {site.node}
    key_nodes = [
        (each, getattr(item, "key", None))
        for each in literals
        for item in cst.ensure_type(each.node, cst.Dict).elements
    ]
    is_literal = len(literals) == len(grids) and all(isinstance(key, cst.SimpleString) for _, key in key_nodes)
    if is_literal and not readers and len(step.survey.uses_at(site.node)) == 1:
        for literal, key in key_nodes:
            _prefix_string(step, literal.at(key or literal.node))
        return keys
    one_grid = f"{{{step.draft.quoted(f'{MODEL}__')} + key: values for key, values in "
    if all(isinstance(use.value, Mapping) for use in step.survey.uses_at(site.node)):
        step.draft.wrap(site, one_grid, ".items()}")
    elif all(isinstance(use.value, Seq) for use in step.survey.uses_at(site.node)):
        step.draft.wrap(site, f"[{one_grid}grid.items()}} for grid in ", "]")
    else:
        raise Decline("the search's grid is not a plain dict or a list of them")
    return keys

"""Fitting steps and models, and applying them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, Node, blended, joined, loops_in, signals
from leakcheck.domain.models import INHERITED, Facts, Kind, Model, Part
from leakcheck.domain.operations import How, Learning, Prediction, Resampling, Score, Stateless, Training, Tuning
from leakcheck.domain.rows import Drawn, within
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import NONE, Call, Scalar, Value, integer, is_set, options_of, text_of, tuple_of
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning.splits import folds_of
from leakcheck.libraries.tables.arithmetic import in_step
from leakcheck.libraries.tables.conversion import positions
from leakcheck.libraries.tables.names import column_keys
from leakcheck.libraries.tables.statistics import learn

FITTED = object()
RESTARTED = object()
RELOADED = object()
"""The slot for the loops on each pass of which a model gets other weights that were saved."""
OVERWRITTEN = object()
"""The slot for the moment at which a model last got weights from somewhere that we can't see."""
FIXED = object()
"""The slot for what one of the user's steps learns from whole tables, whichever rows it is given."""
MAX_PARTS = 60


class Fitted(Value):
    """What a model has learned."""

    def __init__(self, learned: Node = NOTHING, training: Training | None = None, search: Node = NOTHING) -> None:
        self.learned = learned
        self.training = training
        self.search = search
        """For a search, the score that picked its winner."""

    @property
    def recency(self) -> int:
        return self.training.order if self.training else 0


UNFITTED = Fitted()


class Lesson(NamedTuple):
    """What a call of `fit` is given."""

    call: Call
    features: Table
    target: Table | None = None
    watched: tuple[Table, ...] = ()
    earlier: tuple[Training, ...] = ()
    groups: Value = NONE


def with_fit(context: Context, model: Model, use: Callable[[Fitted], Value]) -> Value:
    """Apply `use` to each way in which the model may have been fitted by now."""
    return context.py.each([context.py.present(model.slots.get(FITTED, UNFITTED))], use)


def fits_of(context: Context, model: Model) -> list[Fitted]:
    return [each for each in options_of(context.py.present(model.slots.get(FITTED, UNFITTED))) if type(each) is Fitted]


def members(model: Model) -> list[Model]:
    """It and all that is inside it, but for what a frozen wrapper holds."""
    found = [model]
    for each in found:
        if each.kind is not Kind.FROZEN and len(found) < MAX_PARTS:
            found += [part.model for part in each.parts]
    return found


def is_step(model: Model) -> bool:
    return model.final.kind in (Kind.STEP, Kind.COLUMNS, Kind.UNION, Kind.SAMPLER)


def frozen_lineage(context: Context, model: Model) -> Node:
    """What the parts that are never refitted have learned."""
    frozen = [part.model for each in members(model) if each.kind is Kind.FROZEN for part in each.parts]
    steps = [fit.learned for each in frozen if is_step(each) for fit in fits_of(context, each)]
    steps += [each.slots[FIXED].node for each in members(model) if FIXED in each.slots]
    return joined(*steps, model.slots.get(INHERITED, NONE).node if model.kind is Kind.NETWORK else NOTHING)


def columns_used(model: Model, table: Table) -> Table:
    """The table without the columns that the model's first step leaves out."""
    while model.parts and model.kind in (Kind.PIPELINE, Kind.SEARCH, Kind.FROZEN):
        model = model.parts[0].model
    if model.kind is not Kind.COLUMNS:
        return table
    listed = [part.columns and column_keys(part.columns) for part in model.parts]
    if text_of(model.slots.get("remainder")) not in (None, "drop") or any(part.columns is None for part in model.parts):
        return table
    if None in listed or not model.parts:
        return replace(
            table.some_columns().shaped(blended(*[p.columns.node for p in model.parts if p.columns])),
            variable=table.variable,
        )
    return replace(table.select(name for names in listed for name in names or ()), shaped_at=table.shaped_at)


def fit_step(context: Context, model: Model, lesson: Lesson) -> Node:
    """A composite step learns as the most learned of its parts does."""
    learners = [each for each in members(model) if each.kind in (Kind.STEP, Kind.UNKNOWN) and each.facts.learns]
    learned: Node = frozen_lineage(context, model)
    if learners and (lesson.features.grain is not Grain.ROW or lesson.features.form is not Form.OPAQUE):
        main = max(learners, key=lambda each: (each.facts.reads_labels, not each.facts.is_guess))
        reads_labels = main.facts.reads_labels and (lesson.target is not None or not main.facts.is_guess)
        learning = Learning(
            lesson.call.site, context.py.now(), (blended(lesson.features.node), *loops_in(model.node)),
            label=main.label, data=context.opened(lesson.features), call=lesson.call, step=model, target=lesson.target,
            reads_labels=reads_labels and not main.facts.is_guess, is_guess=main.facts.is_guess,
        )  # fmt: skip
        learned = joined(learned, learn(context, learning))
    for each in members(model):
        if each.kind is not Kind.FROZEN:
            context.py.state.write(
                each.slots, FITTED, Fitted(learned if each is model or each.facts.learns else NOTHING)
            )
    return learned


def transform(context: Context, model: Model, table: Table, call: Call) -> Value:
    inner = model.parts[0].model if model.kind is Kind.FROZEN and model.parts else model

    def apply(fitted: Fitted) -> Value:
        learned = fitted.learned
        if fitted.training is not None and learned is NOTHING and inner.facts.learns:
            learned = learned_by(context, fitted.training)
        if learned is NOTHING and inner.kind in (Kind.PIPELINE, Kind.COLUMNS, Kind.UNION):
            learned = joined(*[fit.learned for each in members(inner)[1:] for fit in fits_of(context, each)])
        used, everything = columns_used(inner, table), members(inner)
        through = Stateless(call.site, context.py.now(), tuple(loops_in(model.node)), recipe=model.settings)
        result = used.shaped(joined(learned, through))
        if any(each.facts.mixes or each.kind in (Kind.COLUMNS, Kind.UNION) for each in everything):
            result = result.mixed()
        keeps_frames = (
            inner.library.partition(".")[0] in ("category_encoders", "feature_engine") or "output" in model.slots
        )
        is_unknown = inner.kind is Kind.UNKNOWN
        form = table.form if keeps_frames else Form.UNKNOWN if is_unknown else Form.ARRAY
        sure = result.sure and not any(each.facts.is_guess or each.facts.picks_columns for each in everything)
        return replace(result, form=form, sure=sure, picking=None, members=None, shaped_at=table.shaped_at)

    return with_fit(context, inner, apply)


def learned_by(context: Context, training: Training) -> Node:
    """A model's coefficients or importances, which learn from the labels when they pick or make features."""
    if training not in context.memo:
        call = training.call or Call(training.site)
        label, inputs = training.model.final.label, (blended(training.features.node),)
        data = context.opened(training.features)
        learning = Learning(
            training.site, training.when, inputs, label=label, data=data, call=call, step=training.model,
            target=training.target, reads_labels=training.target is not None, is_guess=training.model.facts.is_guess,
        )  # fmt: skip
        context.memo[training] = Scalar(learning)
    return context.memo[training].node


def _from_earlier_models(features: Table, model: Model) -> Iterator[Learning]:
    """A model's predictions for its own training rows carry their labels into the features of the next."""
    for made in signals(features.node, Prediction) if model.final.kind is not Kind.NETWORK else ():
        fit = made.training
        if fit and fit.target and fit.model.final.kind is Kind.MODEL and within(made.features.rows, fit.rows):
            yield Learning(
                fit.site, fit.when, label=fit.model.final.label, data=fit.features, call=fit.call or made.call,
                target=fit.target, about=fit.target.node, is_guess=fit.model.facts.is_guess,
            )  # fmt: skip


def train(context: Context, model: Model, lesson: Lesson, *, is_warm: bool = False) -> Training:
    py, call = context.py, lesson.call
    features = (
        context.opened(lesson.features)
        if lesson.features.loop is None or lesson.features.form is Form.FRAME
        else lesson.features
    )
    target = lesson.target and (
        in_step(context, lesson.target, features, call.site) if lesson.target.grain is features.grain else lesson.target
    )
    features = columns_used(model, features)
    features = features.shaped(joined(frozen_lineage(context, model), *_from_earlier_models(features, model)))
    is_warm = is_warm or model.final.kind is Kind.NETWORK or is_set(model.final.slots.get("warm_start"))
    frozen = [part.model for each in members(model) if each.kind is Kind.FROZEN for part in each.parts]
    sources = [*([model] if is_warm else []), *(each for each in frozen if not is_step(each))]
    earlier = [fit.training for each in sources for fit in fits_of(context, each) if fit.training]
    restarted = model.slots.get(RESTARTED)
    earlier = [each for each in earlier if each.order > (integer(model.slots.get(OVERWRITTEN)) or 0)]
    training = Training(
        call.site, py.now(), model=model, features=features, target=target, settings=model.settings, call=call,
        watched=lesson.watched, is_warm=is_warm, earlier=(*earlier, *lesson.earlier),
        restarts_in=(*model.created.loops, *(loops_in(restarted.node) if restarted else ())),
    )  # fmt: skip
    context.graph.trainings.append(training)
    context.trainings.setdefault(model, []).append(training)
    return training


def fit_model(context: Context, model: Model, lesson: Lesson, *, is_warm: bool = False) -> Training:
    py, search = context.py, NOTHING
    if model.kind is Kind.SEARCH and model.parts:
        search = cross_validate(
            context, model, lesson, model.slots.get("cv", NONE), How.SEARCH, model.slots.get("scoring")
        )
    training = train(context, model, lesson, is_warm=is_warm)
    if model.kind is Kind.PIPELINE:
        for part in model.parts[:-1]:
            if part.model.kind not in (Kind.SAMPLER, Kind.FROZEN):
                fit_step(context, part.model, lesson)
        if model.parts:
            py.state.write(model.parts[-1].model.slots, FITTED, Fitted(training=training))
    py.state.write(model.slots, FITTED, Fitted(training=training, search=search))
    return training


def cross_validate(
    context: Context, model: Model, lesson: Lesson, cv: Value, how: How, scoring: Value | None = None
) -> Score:
    """Record the score of a model that is fitted on some of the rows and scored on the others, fold by fold."""
    call = lesson.call
    table = replace(context.opened(lesson.features), grain=Grain.ALL)
    division = folds_of(context, cv, table, call, lesson.groups)
    target = lesson.target and in_step(context, lesson.target, table, call.site)
    fitted_on, scored_on = (
        replace(table.with_rows(rows, division), variable=table.variable) for rows in division.parts
    )
    labels = target and replace(target, rows=fitted_on.rows)
    training = train(context, replace(model, slots=model.slots | {FITTED: UNFITTED}), Lesson(call, fitted_on, labels))
    scored = replace(columns_used(model, scored_on), variable=table.variable)
    score = Score(
        call.site, context.py.now(), tuple(loops_in(model.node)), how=how, metric=text_of(scoring) or "score",
        data=scored, target=target, model=model, fits=[training], call=call,
    )  # fmt: skip
    context.graph.scores.append(score)
    return score


def predict(context: Context, model: Model, table: Table, call: Call, others: Table | None = None) -> Value:
    inner = model.parts[0].model if model.kind is Kind.FROZEN and model.parts else model

    def apply(fitted: Fitted) -> Value:
        is_network = model.final.kind is Kind.NETWORK
        prediction = Prediction(
            call.site, context.py.now(), (joined(*table.node.signals, *loops_in(model.node)),), model=model,
            features=columns_used(model, table), training=fitted.training, call=call, others=others,
            keeps_earlier=is_network, has_gradients=context.takes_gradients,
            reloaded_in=loops_in(model.slots.get(RELOADED, NONE).node),
        )  # fmt: skip
        context.graph.predictions.append(prediction)
        form = Form.UNKNOWN if is_network else Form.ARRAY
        return replace(table.holding(prediction, form), sure=True, is_computed=True)

    return with_fit(context, inner, apply)


def resample(context: Context, model: Model, lesson: Lesson) -> Value:
    features, target, call = lesson.features, lesson.target, lesson.call
    steps = [part.model for part in model.parts] if model.kind is Kind.PIPELINE else [model]
    for step in steps:
        if step.kind not in (Kind.SAMPLER, Kind.UNKNOWN):
            fit_step(context, step, Lesson(call, features, target))
            transformed = options_of(transform(context, step, features, call))[-1]
            features = transformed if type(transformed) is Table else features
            continue
        features = context.opened(features)
        event = Resampling(
            call.site,
            context.py.now(),
            label=step.label,
            data=features,
            copies=step.facts.copies or step.kind is Kind.UNKNOWN,
            call=call,
            sampler=model,
            is_guess=step.kind is Kind.UNKNOWN,
        )
        features = features.with_rows(Drawn(features.rows), event)
        target = target and replace(target.with_rows(features.rows, event), sequence=features.sequence)
    context.py.state.write(model.slots, "sample_indices_", positions(features))
    return tuple_of(features, target or features.holding(NOTHING))


def clone(context: Context, model: Model, *, keeps_fit: bool = False) -> Model:
    slots = {key: value for key, value in model.slots.items() if keeps_fit or key is not FITTED}
    parts = (
        tuple(part._replace(model=clone(context, part.model, keeps_fit=keeps_fit)) for part in model.parts[:MAX_PARTS])
        if len(members(model)) < MAX_PARTS and model.kind is not Kind.FROZEN
        else model.parts
    )
    return replace(model, slots=slots, parts=parts, created=context.py.now())


def winner(context: Context, search: Model, fitted: Fitted) -> Value:
    if not search.parts or fitted.training is None:
        return search
    best = clone(context, search.parts[0].model)
    best.slots.update({INHERITED: tuned(context, fitted), FITTED: Fitted(training=fitted.training)})
    if best.kind is Kind.PIPELINE and best.parts:
        best.parts[-1].model.slots.update({key: best.slots[key] for key in (INHERITED, FITTED)})
    return best


def tuned(context: Context, fitted: Fitted) -> Value:
    training = fitted.training
    if training is None:
        return Scalar()
    if (Tuning, training) not in context.memo:
        context.memo[Tuning, training] = Scalar(
            Tuning(training.site, training.when, search=training, data=training.features), is_something=True
        )
    return context.memo[Tuning, training]


def new_model(
    context: Context, facts: Facts, label: str, call: Call, library: str = "", parts: Sequence[Part] = ()
) -> Model:
    return Model(facts, label, call, context.py.now(), library, tuple(parts), dict(call.keywords.items()))

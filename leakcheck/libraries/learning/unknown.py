"""Calls into code that we can't see."""

from collections.abc import Hashable, Sequence

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, blended, joined, loops_in, signals
from leakcheck.domain.models import Facts, Kind, Model
from leakcheck.domain.operations import How, Score
from leakcheck.domain.rows import Role
from leakcheck.domain.tables import Form, Grain, Lost, Table, Whole, leading, stack
from leakcheck.domain.values import (
    Call,
    Const,
    Dict,
    List,
    Object,
    Ref,
    Scalar,
    Value,
    items_of,
    lineage_of,
    options_of,
)
from leakcheck.libraries import guesses, seeds
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import choices, estimators, exports, networks, protocol, scores, splits, tuning
from leakcheck.libraries.memory import Export
from leakcheck.libraries.python.scalars import name_of
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.conversion import data_in, role_in_arguments, tables_in
from leakcheck.workspace.syntax import Site


def call(
    context: Context, name: str, arguments: Call, receiver: Value | None = None, identity: Hashable = None
) -> Value:
    """`name` is what the code calls it, and `identity` is equal for calls of one function."""
    bare = name.rpartition(".")[2]
    if (
        len(arguments.values) == 1
        and type(mapping := arguments.values[0]) is Dict
        and scores.is_predicted(mapping.node)
    ):
        arguments = replace(arguments, args=mapping.values, keywords={})  # as OGB's evaluator takes them
    values = [each for value in arguments.values for each in _parts_in(value)]
    given = data_in(context, [*([receiver] if receiver else []), *values])
    # Another library's wrapper of a well-known step.
    if (
        bare[:1].isupper()
        and "." in name
        and (entry := context.catalog.find(bare))
        and entry.facts
        and entry.facts.kind in (Kind.STEP, Kind.SAMPLER)
    ):
        return entry.handler(context, Arguments(bare, entry.signature, arguments))
    if bare.endswith("Trainer") and "train_dataset" in arguments.keywords and "model" in arguments.keywords:
        return context.py.semantics.call(Ref("transformers.Trainer"), arguments)
    context.graph.may_train_unseen |= guesses.trains(bare)
    if guesses.sets_a_seed(bare):
        seeds.set_global(context, arguments)
    lineage = lineage_of(arguments.values)
    if networks.applies_gradients(arguments):
        return networks.backward(context, arguments.args[0], arguments)
    if lineage.signals:
        if not given or (signals(lineage, Score) and not scores.is_predicted(lineage)):
            if signals(lineage, Score):
                return _given_scores(context, name, arguments)
        elif (score := _given_predictions(context, bare, arguments, given)) is not None:
            return score
    models = [model for value in arguments.values if (model := known_model(context, value))]
    if not models and guesses.trains(bare) and any(table.rows.purpose is Role.TRAIN for table in given):
        named = (each for each in arguments.args[:1] if type(each) is Table and each not in given)
        models = [networks.as_network(context, each, arguments) for each in named if guesses.is_network(name_of(each))]
    if models and (result := _given_model(context, bare, arguments, models[0], given)) is not None:
        return result
    role = role_in_arguments(context, arguments) or guesses.role_of_result(bare)
    if tuning.is_search(bare, arguments) and not context.py.frames[-1].interest.is_library:
        return tuning.tune(context, arguments)
    if given and given[0].grain is Grain.ALL and guesses.oversamples(bare) and not bare[:1].isupper():
        sampler = estimators.new_model(context, Facts(Kind.UNKNOWN, is_guess=True), f"`{bare}`", arguments.on())
        drawn = estimators.resample(
            context, sampler, estimators.Lesson(arguments, given[0], next(iter(given[1:]), None))
        )
        return drawn if len(given) > 1 else items_of(drawn)[0]
    if given:
        return _from_data(context, name, arguments, given, role)
    is_class = bare[:1].isupper()
    plain = [value.fingerprint for value in arguments.values if type(value) in (Const, Scalar, Table, List)]
    key = (
        identity or name,
        tuple(plain),
        tuple(arguments.keywords),
        context.py.now().order if is_class and not role else None,
    )
    opaque = next(iter(tables_in(context, arguments.args[:1])), None)
    inherited = joined(
        *loops_in(joined(lineage, receiver.node if receiver else NOTHING)),
        *[model.node for model in models],
        blended(opaque.node) if opaque else NOTHING,
    )
    made = replace(context.source(key, role, lineage=inherited), maker=name)
    context.unknowns.made_at.setdefault(made.fingerprint, context.py.now())
    context.unknowns.given[made.origin] = tables_in(context, arguments.args)
    return made


def _parts_in(value: Value) -> Sequence[Value]:
    """As in `splits((train, valid, test))`, where the tuple doesn't join them."""
    items = value.items if type(value) is List and value.is_tuple else ()
    roles = {each.rows.purpose if type(each) is Table else None for each in items}
    return items if len(roles) > 1 and None not in roles else [value]


def known_model(context: Context, value: Value) -> Model | None:
    value = options_of(value)[-1]
    if type(value) is Object and protocol.is_network(context, value):
        return protocol.model_of(context, value, value.call)
    model = (
        value
        if type(value) is Model
        else context.models.get(value.fingerprint)
        if type(value) in (Table, Object)
        else None
    )
    return model if model and model.final.kind in (Kind.MODEL, Kind.NETWORK, Kind.UNKNOWN) else None


def _given_scores(context: Context, name: str, arguments: Call) -> Value:
    lineage = lineage_of(arguments.values)
    if guesses.stops_early(name) and not name.endswith(("save_checkpoint", "Checkpoint")):
        choices.choose(context, choices.scores_in(context, lineage), arguments.site, steers_training=True)
    return Scalar(lineage, is_something=True)


def _given_predictions(context: Context, name: str, arguments: Call, given: Sequence[Table]) -> Value | None:
    predicted = [table for table in given if scores.is_predicted(table.node)]
    if not predicted or len(predicted) == len(given):
        return None
    is_metric = guesses.is_score(name) or guesses.evaluates(name)
    labels = [table for table in given if table not in predicted and table.form is not Form.POSITIONS]
    if is_metric or any(guesses.is_labels(f"{table.variable} {table.name}") or table.name == 1 for table in labels):
        higher_is_better = False if guesses.is_loss(name) else None
        return scores.of_arguments(context, arguments, How.METRIC if is_metric else How.UNSEEN, name, higher_is_better)
    compared = scores.compared(context, predicted[0], labels[0], arguments.site) if labels else NOTHING
    return predicted[0].shaped(compared)


def _given_model(context: Context, name: str, arguments: Call, model: Model, given: Sequence[Table]) -> Value | None:
    held = [table for table in given if scores.is_held_out(table.rows)]
    training = [table for table in given if table.rows.purpose is Role.TRAIN]
    if guesses.trains(name) and training:
        estimators.fit_model(
            context, model, estimators.Lesson(arguments, training[0]), is_warm=model.final.kind is Kind.NETWORK
        )
        if held:
            context.py.doubt(arguments.site, f"what `{name}` does with the held-out rows could not be followed")
        return None
    if held and not training and (guesses.evaluates(name) or guesses.is_score(name)):
        predicted = estimators.predict(context, model, held[0], arguments)
        return Scalar(scores.record(context, arguments, How.UNSEEN, name, predicted, held[-1]), is_something=True)
    if given and not {"predict", "inference"}.isdisjoint(guesses.words(name)):
        return estimators.predict(context, model, given[0], arguments)
    return None


def _from_data(context: Context, name: str, arguments: Call, given: Sequence[Table], role: Role | None) -> Table:
    """The result has the rows of what went in, and whatever had shaped that."""
    lead = leading(*given)
    if lead.grain is Grain.ALL and lead.rows.purpose is None and guesses.may_leak(name.rpartition(".")[2]):
        context.py.doubt(arguments.site, f"what `{name.rpartition('.')[2]}` does with all rows could not be followed")
    if len({table.rows.purpose for table in given} - {None}) > 1 and lead.grain is Grain.ALL:
        lead = stack([table for table in given if table.rows.purpose])
    for table in given:
        if table.rows.purpose and table.grain is Grain.ALL and not scores.is_predicted(table.node):
            context.exports.append(Export(table, arguments.site, not guesses.only_shows(name)))
    others = blended(*[table.node for table in given if table is not lead], *loops_in(lineage_of(arguments.values)))
    result = lead.some_columns().shaped(others)
    form = (
        lead.form
        if lead.form in (Form.DATASET, Form.LOADER)
        else Form.OPAQUE
        if name.rpartition(".")[2][:1].isupper()
        else Form.UNKNOWN
    )
    is_dataset = any(
        word in ("dataset", "loader", "dataloader", "generator", "iterator")
        for word in guesses.words(name.rpartition(".")[2])
    )
    if is_dataset:
        exports.note_wrapping(context, name, arguments)
    keeps_rows = is_dataset and (lead.form in (Form.DATASET, Form.LOADER) or _picks_nothing(arguments, given))
    keeps_rows |= lead.grain is Grain.ROW and context.serves_a_sample
    recipe = name, *[(each.fingerprint, getattr(each, "sequence", None)) for each in arguments.values]
    sequence = lead.sequence if keeps_rows else context.unknowns.lost.setdefault(recipe, Lost())
    history = joined(*[table.history for table in given])
    result = replace(
        result,
        form=Form.DATASET if is_dataset and form is not Form.LOADER else form,
        maker=name,
        sequence=sequence,
        history=history,
        whole=Whole.NONE,
        origin=object(),
    )
    if role and lead.grain is Grain.ALL and lead.rows.purpose is None:
        result = replace(result.with_rows(lead.rows.called(role, role)), maker=name)
    context.unknowns.made_at[result.fingerprint] = context.py.now()
    context.unknowns.given[result.origin] = list(given)
    return result


def _picks_nothing(arguments: Call, given: Sequence[Table]) -> bool:
    """Whether a wrapper is given one set of rows, and otherwise only how to serve them."""
    are_same_rows = all(table.rows is given[0].rows for table in given)
    picking = [*arguments.args, *(name for name in arguments.keywords if not guesses.serves_rows(name))]
    return are_same_rows and len(picking) == len(given)


def unpack(context: Context, table: Table, names: Sequence[str], site: Site) -> Sequence[Value]:
    """Several values out of one that we can't see into. Their names may say which part each is."""
    roles = [guesses.role_of(name) or _role_beside(name, names) for name in names]
    given = context.unknowns.given.get(table.origin, [])
    by_role: dict[Role | None, Table] = {each.rows.purpose: each for each in reversed(given) if each.rows.purpose}
    is_whole = table.grain is Grain.ALL and not scores.is_predicted(table.node)
    if is_whole and len(by_role) > 1:
        same = [given[n] if len(given) == len(names) else by_role.get(role) for n, role in enumerate(roles)]
        return [
            replace(each.some_columns(), sequence=Lost()) if each else table.column(n) for n, each in enumerate(same)
        ]
    if is_whole and len(set(roles) - {None}) > 1:
        source = (
            next((each for each in given if not each.is_data), None)
            if not table.is_data and guesses.splits(table.maker)
            else None
        )
        whole = replace(source, origin=table.origin) if source else table
        if given and guesses.splits(table.maker):
            whole = replace(whole, sequence=given[0].sequence)
        return splits.by_names(context, whole, roles, site, is_data=table.is_data or source is not None)
    form = table.form if table.form is Form.OPAQUE else Form.UNKNOWN
    sure, maker = table.sure and not table.columns, table.maker if guesses.splits(table.maker) else ""
    parts = [
        replace(table.column(n), form=form, sure=sure, name=None if table.grain is Grain.ALL else n, maker=maker)
        for n in range(len(names))
    ]
    if maker:
        # Each may be the pair of one argument's sides.
        context.unknowns.given.update((part.origin, given[n:] or given) for n, part in enumerate(parts))
    return parts


def _role_beside(name: str, names: Sequence[str]) -> Role | None:
    """Beside `X_test`, and with no `X_train`, a plain `X` is the training part."""
    own = set(guesses.words(name))
    roles = {guesses.role_of(each) for each in names if own and own < set(guesses.words(each))} - {None}
    return Role.TRAIN if roles and Role.TRAIN not in roles else None

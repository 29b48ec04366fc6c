"""Building estimators, and what steps, samplers and their compositions do to tables."""

import re
from copy import copy

from leakcheck.catalog import Kind
from leakcheck.flow.data import Applied, Data, Form, loops_in
from leakcheck.flow.indexing import pick_columns
from leakcheck.flow.machine import Machine
from leakcheck.flow.rows import Drawn
from leakcheck.flow.trace import NO_MARKS, Learned, Loop, Resampled, Through, Tuned
from leakcheck.flow.values import Call, Const, Estimator, Ref, Scalar, Seq, Value, marks_of, text_of, texts_of

STEPS = frozenset({Kind.STEP, Kind.MIXING_STEP, Kind.SUPERVISED_STEP, Kind.CLUSTERER})
SAMPLERS = frozenset({Kind.OVERSAMPLER, Kind.UNDERSAMPLER})
MODELS = frozenset({Kind.MODEL, Kind.DUMMY, Kind.NETWORK})
COMPOSITES = frozenset({Kind.PIPELINE, Kind.COLUMNS, Kind.UNION, Kind.SEARCH})
KINDS = STEPS | SAMPLERS | MODELS | COMPOSITES | {Kind.STATELESS}

MAX_LEAVES = 200

_LEARNS_NOTHING = re.compile(r"encod|binariz|tokeniz|one_?hot|poly|normalizer|hash|^(le|lb|mlb|ohe|enc)\d*$", re.I)
_PART_KEYWORDS = ("steps", "transformers", "transformer_list", "estimator")


@Machine.functions.on(*KINDS)
def _build(machine: Machine, name: str, call: Call) -> Value:
    estimator = build(machine, machine.catalog.kind(name), name.rpartition(".")[2], call)
    estimator.library = name.partition(".")[0]
    return estimator


def build(machine: Machine, kind: Kind | None, label: str, call: Call) -> Estimator:
    if text_of(call.keywords.get("strategy")) == "constant" and kind is Kind.STEP:
        kind = Kind.STATELESS
    if text_of(call.keywords.get("imputation_method")) == "missing":
        kind = Kind.STATELESS
    if label == "CountVectorizer" and "vocabulary" in call.keywords:
        kind = Kind.STATELESS
    estimator = Estimator(kind, label, call, machine.now())
    estimator.parameters = dict([*enumerate(call.args), *call.keywords.items()])
    estimator.inherited = varying_marks(call)
    given = call.get(0, *_PART_KEYWORDS)
    if kind is Kind.SEARCH:
        estimator.parts = [("estimator", required(machine, given, call), None)]
    elif kind in COMPOSITES:
        is_named = not label.startswith("make_")
        entries = given.items if isinstance(given, Seq) and is_named else call.args + call.spread
        estimator.parts = [_part(machine, entry, call, is_named) for entry in entries]
        if len(inner := leaves(estimator)) > MAX_LEAVES:
            # Composites that hold each other twice would double at each level.
            estimator.parts = [(leaf.label, leaf, None) for leaf in reversed(dict.fromkeys(reversed(inner)))]
        estimator.label = {Kind.PIPELINE: "Pipeline", Kind.COLUMNS: "ColumnTransformer"}.get(kind, "FeatureUnion")
    return estimator


def varying_marks(call: Call) -> frozenset[Loop | Tuned]:
    tuned = [mark for mark in marks_of(call.values) if isinstance(mark, Tuned)]
    return frozenset(tuned).union(*map(loops_in, call.values))


def _part(machine: Machine, entry: Value, call: Call, is_named: bool) -> tuple[str, Estimator, Value | None]:
    fields = entry.items if isinstance(entry, Seq) and entry.items else [entry]
    name = text_of(fields[0]) if is_named else None
    fields = fields[1:] if is_named and len(fields) > 1 else fields
    part = required(machine, fields[0], call)
    return name or part.label.lower(), part, fields[1] if len(fields) > 1 else None


def required(machine: Machine, value: Value | None, call: Call) -> Estimator:
    if isinstance(value, Estimator):
        return value
    if isinstance(value, Data):
        return stand_in(machine, value, call)
    if isinstance(value, Const):
        return Estimator(Kind.STATELESS, str(value.value), call, machine.now())
    unknown = Estimator(None, value.name if isinstance(value, Ref) else "model", call, machine.now())
    unknown.inherited = value.marks if isinstance(value, Scalar) else NO_MARKS
    return unknown


def stand_in(machine: Machine, unknown: Data, call: Call) -> Estimator:
    """The estimator that a value of unknown class turns out to be."""
    if unknown.estimator is None:
        label = unknown.maker.rpartition(".")[2] if unknown.maker.rpartition(".")[2][:1].isupper() else ""
        label = label or unknown.variable or unknown.maker.rpartition(".")[2] or "model"
        kind = Kind.STATELESS if _LEARNS_NOTHING.search(label) and "auto" not in label.lower() else None
        unknown.estimator = build(machine, kind, label, unknown.made_by or call.with_args())
        unknown.estimator.inherited |= loops_in(unknown)
    return unknown.estimator


def clone(machine: Machine, estimator: Estimator, *, fitted: bool = False) -> Estimator:
    twin = copy(estimator)
    twin.created, twin.attributes = machine.now(), dict(estimator.attributes)
    twin.parts = [(name, clone(machine, part, fitted=fitted), columns) for name, part, columns in estimator.parts]
    if not fitted:
        twin.learned, twin.training = NO_MARKS, None
    return twin


@Machine.functions.on(Kind.CLONE)
def _clone(machine: Machine, name: str, call: Call) -> Value:
    return clone(machine, required(machine, call.get(0, "estimator"), call))


def leaves(estimator: Estimator) -> list[Estimator]:
    return [leaf for _, part, _ in estimator.parts for leaf in leaves(part)] if estimator.parts else [estimator]


def learns(estimator: Estimator) -> bool:
    return any(leaf.kind in STEPS or (leaf.kind is None and leaf is estimator) for leaf in leaves(estimator))


def fit_step(machine: Machine, step: Estimator, data: Data, target: Data | None, call: Call) -> None:
    """Fit a transformer. A composite makes one event, which each of its learning parts shares."""
    parts = [leaf for leaf in leaves(step) if learns(leaf) and (leaf.kind is not None or leaf is step)]
    if not parts:
        return
    inner = ", ".join(dict.fromkeys(part.label for part in parts))
    learned = Learned(call, machine.now(), inner, data)
    learned.step, learned.target = step, target and target.snapshot()
    learned.supervised = any(p.kind is Kind.SUPERVISED_STEP or (p.kind is None and target is not None) for p in parts)
    for fitted in step, *parts:
        fitted.learned = frozenset({learned}) | step.inherited


def transform(step: Estimator, data: Data, call: Call) -> Data:
    result = _apply(step, data, marks=True)
    learned = next((mark for mark in step.learned if isinstance(mark, Learned)), None)
    content = Applied(learned, call, data.snapshot()) if learned else object()
    keeps_frames = "set_output" in step.parameters or step.library in ("feature_engine", "category_encoders")
    return result.derive(content=content, form=data.form if keeps_frames or step.kind is None else Form.ARRAY)


def columns_used(model: Estimator, data: Data) -> Data:
    """The columns of `data` that reach the model at the end of a pipeline."""
    return _apply(model, data, marks=False) if model.parts else data


def _apply(step: Estimator, data: Data, *, marks: bool) -> Data:
    if step.kind in (Kind.PIPELINE, Kind.SEARCH):
        for _, part, _ in step.parts:
            data = _apply(part, data, marks=marks)
        return data
    if step.kind in (Kind.COLUMNS, Kind.UNION) and step.parts:
        return _side_by_side(step, data, marks=marks)
    if step.label in ("FunctionTransformer", "DropFeatures") or step.of is not None or step.kind is None:
        # It may drop any column.
        data = data if step.kind in MODELS or (step.kind is None and not marks and step.training) else data.vague()
    if not marks:
        return data
    if step.kind is Kind.STATELESS:
        return data.marked({Through(step.settings), *step.inherited})
    return data.marked(step.learned) if step.kind is Kind.STEP else data.marked(step.learned).mixed()


def _side_by_side(step: Estimator, data: Data, *, marks: bool) -> Data:
    outputs = []
    listed: list[str] = []
    for _, part, columns in step.parts:
        listed += texts_of(columns) or []
        if part.label != "drop":
            outputs.append(_apply(part, data if columns is None else pick_columns(data, columns), marks=marks))
    remainder = step.parameters.get("remainder")
    if remainder is not None and text_of(remainder) != "drop":
        outputs.append(data.drop(listed))
    joined = outputs[0] if outputs else data.select([])
    for output in outputs[1:]:
        joined = joined.beside(output)
    return joined.derive(name=None, shaped_at=data.shaped_at, variable=data.variable)


def resample(machine: Machine, sampler: Estimator, data: Data, target: Data, call: Call) -> Value:
    samplers = [leaf for leaf in leaves(sampler) if leaf.kind in SAMPLERS] or [sampler]
    copies = any(leaf.kind is not Kind.UNDERSAMPLER for leaf in samplers)
    event = Resampled(call.site, machine.now(), ", ".join(leaf.label for leaf in samplers), data, copies=copies)
    event.sampler, event.call = sampler, call
    rows = Drawn(data.rows)
    marks = sampler.inherited
    return Seq(
        [
            table.marked(marks).after(event, rows=rows, content=Applied(event, call, table.snapshot(), table is target))
            for table in (data, target)
        ]
    )

"""The constructors of the libraries' estimators, and the parts that they are given."""

from leakcheck.domain.models import Facts, Kind, Model, Part
from leakcheck.domain.values import (
    Call,
    Const,
    List,
    Scalar,
    Value,
    is_none,
    items_of,
    text_of,
)
from leakcheck.libraries.context import Catalog, Context, Entry, Refine
from leakcheck.libraries.learning import estimators
from leakcheck.libraries.learning.protocol import model_of
from leakcheck.libraries.signature import Arguments, Signature


def parts_of(context: Context, listed: Value, call: Call) -> list[Part]:
    """`("name", step, columns)`, or any of those but the step left out."""
    parts = []
    for each in listed.items[: estimators.MAX_PARTS] if type(listed) is List else [listed]:
        fields = list(each.items) if type(each) is List else [each]
        name = text_of(fields[0]) if len(fields) > 1 and type(fields[0]) in (Const, Scalar) else None
        fields = fields[1:] if len(fields) > 1 and type(fields[0]) in (Const, Scalar) else fields
        if not fields or text_of(fields[0]) == "drop" or is_none(fields[0]):
            continue
        is_plain = type(fields[0]) is Const
        model = (
            estimators.new_model(context, Facts(Kind.STEP, learns=False), "passthrough", call.on())
            if is_plain
            else model_of(context, fields[0], call)
        )
        parts.append(Part(name or model.label.lower(), model, fields[1] if len(fields) > 1 else None))
    return parts


def classes(
    catalog: Catalog, packages: str, names: str, facts: Facts, signature: str = "", refine: Refine | None = None
) -> None:
    """Register estimator classes. A parameter in the role `steps`, `*` or `estimator` holds the parts."""

    def build(context: Context, args: Arguments) -> Value:
        roles, call = args.signature.parameters, args.call
        listed = (
            context.new_list(args.rest)
            if "*" in roles and roles["*"].position == 0 and facts.kind in COMPOSITES
            else args["steps"]
        )
        parts = parts_of(context, listed, call) if not is_none(listed) else []
        wrapped = (
            [args["estimator"]]
            if "estimator" in roles
            else [args["remainder"]]
            if type(args["remainder"]) is Model
            else []
        )
        parts += [Part("estimator", model_of(context, each, call)) for each in wrapped if not is_none(each)]
        own = refine(facts, args) if refine else facts
        if facts.kind is Kind.COLUMNS and any(
            text_of(field) == "drop" for each in items_of(listed) for field in items_of(each)[1:2]
        ):
            own = own._replace(picks_columns=True)
        model = estimators.new_model(context, own, args.name, call, args.qualified, parts)
        names = {position: role for role, (_, position, _) in roles.items() if role != "*"}
        is_listed = listed is not args["steps"]
        model.slots.update({names.get(n, f"#{n}"): value for n, value in enumerate(() if is_listed else call.args)})
        for role in "steps", "estimator":
            model.slots.pop(role, None)
        return model

    catalog.add(packages, names, Entry(Signature(signature), build, facts=facts))


COMPOSITES = Kind.PIPELINE, Kind.COLUMNS, Kind.UNION

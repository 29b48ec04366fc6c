"""Seeds, which say whether two shuffles or splits come out alike."""

from collections.abc import Hashable

from leakcheck.domain.values import NONE, Call, Ref, Value, is_none, tuple_of
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.python import options
from leakcheck.libraries.signature import Arguments


def given(args: Arguments) -> Hashable:
    """Equal for calls that shuffle alike. None where the call has no seed of its own."""
    seed = args["seed"]
    if args.call.spread and is_none(seed):
        return tuple(value.fingerprint for value in args.call.spread)
    is_generator = type(seed) is Ref and seed.name == "numpy.random"
    return None if is_none(seed) or is_generator else (options.as_by_default(seed),)


def set_global(context: Context, call: Call) -> Value:
    context.memo[take_global] = context.memo[is_left_to_chance] = tuple_of(*call.values)
    return NONE


def is_left_to_chance(context: Context, seed: Hashable) -> bool:
    """Whether neither the call, nor anything before it, has set a seed."""
    return not seed and is_left_to_chance not in context.memo


def take_global(context: Context, call: Call) -> Hashable:
    """The seed that was set since the last shuffle or split. Each version of one call gets the same."""
    if (seed := context.memo.pop(take_global, None)) is not None:
        context.memo[call.serial] = seed
    return context.memo.get(call.serial, NONE).fingerprint


def _generator(context: Context, args: Arguments) -> Value:
    """Its first draw is as one from the module's own generator, after that was seeded."""
    set_global(context, args.call) if args.call.values else take_global(context, args.call)
    return Ref("random" if args.name == "Random" else "numpy.random")


class TorchGenerator(Special):
    def __init__(self, seed: Hashable) -> None:
        self.seed = seed

    @property
    def fingerprint(self) -> Hashable:
        return (TorchGenerator, self.seed) if self.seed is not None else self

    def method(self, context: Context, name: str, call: Call) -> Value:
        return TorchGenerator(tuple(value.fingerprint for value in call.values))


def register(catalog: Catalog) -> None:
    catalog.function("numpy random", "default_rng RandomState Generator Random", "", _generator)
    catalog.function("torch", "Generator", "", lambda context, args: TorchGenerator(None))
    catalog.function(
        "torch numpy random transformers lightning pytorch_lightning",
        "manual_seed seed set_seed seed_everything",
        "",
        lambda context, args: set_global(context, args.call),
    )

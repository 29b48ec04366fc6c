"""Calls that are made later or elsewhere: partial functions, caches, pools and processes."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.values import (
    NONE,
    Bound,
    Call,
    Function,
    Native,
    Scalar,
    Value,
)
from leakcheck.interpreter import calls, containers
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.python.builtins import mapped
from leakcheck.libraries.signature import Arguments


def partial_function(context: Context, args: Arguments) -> Value:
    fixed = args.call

    def run(call: Call) -> Value:
        whole = Call(
            call.site, [*fixed.args[1:], *call.args], fixed.keywords | call.keywords, [*fixed.spread, *call.spread]
        )
        return calls.call(context.py, args["x"], whole)

    return Native(run)


def _same_function(context: Context, args: Arguments) -> Value:
    """A wrapper that caches or defers a call, used with or without arguments of its own."""
    return (
        args["x"]
        if isinstance(args["x"], Function | Native | Bound)
        else Native(lambda call: call.args[0] if call.args else NONE)
    )


class Pool(Special):
    """An executor, a process pool, or joblib's `Parallel` or `Memory`."""

    def method(self, context: Context, name: str, call: Call) -> Value:
        py, (function, second, *_) = context.py, (*call.args, NONE, NONE)

        def with_items(given: Value) -> Value:
            return calls.call(py, function, call.on(*containers.known_items(py, given) or ()))

        match name:
            case "cache" | "__call__":
                return function
            case "map" | "imap" | "imap_unordered":
                return mapped(context, function, call.args[1:] if name == "map" else [second], call)
            case "starmap":
                return mapped(context, Native(lambda one: with_items(one.args[0])), [second], call)
            case "submit":
                return Future(calls.call(py, function, replace(call, args=call.args[1:])))
            case "apply" | "apply_async":
                result = with_items(call.keywords.get("args", second))
                return result if name == "apply" else Future(result)
        return NONE


class Future(Special):
    def __init__(self, result: Value) -> None:
        self.result = result

    def method(self, context: Context, name: str, call: Call) -> Value:
        return self.result


def _spawn(context: Context, args: Arguments) -> Value:
    given = containers.known_items(context.py, args["args"]) or ()
    return calls.call(
        context.py, args["x"], args.call.on(*([Scalar(name="rank")] if args.name == "spawn" else []), *given)
    )


def register(catalog: Catalog) -> None:
    catalog.function("functools", "partial", "x", partial_function)
    catalog.function("functools joblib dask", "lru_cache cache wraps delayed", "x", _same_function)
    pools = "Parallel Memory ThreadPoolExecutor ProcessPoolExecutor Pool ThreadPool"
    catalog.function("joblib concurrent multiprocessing", pools, "", lambda context, args: Pool())
    catalog.function("torch", "spawn", "fn:x, args", _spawn)
    catalog.function("threading multiprocessing", "Thread Process", "group, target:x, name, args", _spawn)

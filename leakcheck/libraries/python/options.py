"""A program's options: from the command line, or from a YAML, JSON or TOML file. A branch on one may go either way."""

import json
import os
import tomllib
from collections.abc import Hashable
from itertools import pairwise

from leakcheck.domain.lineage import joined
from leakcheck.domain.values import FALSE, NONE, TRUE, Call, Const, List, Ref, Scalar, Value, integer, text_of
from leakcheck.errors import Unreadable
from leakcheck.interpreter import calls
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.python.strings import absolute
from leakcheck.libraries.signature import Arguments
from leakcheck.workspace import source


def plain(value: Value) -> object:
    if type(value) is List and value.exact and all(type(item) is Const for item in value.items):
        return [item.fingerprint for item in value.items]
    return value.value if type(value) is Const else value.default if type(value) is Scalar else None


def as_by_default(value: Value) -> Hashable:
    """Equal for an option and for its default value, written out."""
    return value.default if type(value) is Scalar and isinstance(value.default, int | float) else value.fingerprint


class Parser(Special):
    def __init__(self) -> None:
        self.defaults: dict[str, object] = {}

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name in ("add_argument", "add_option"):
            flags = sorted(filter(None, map(text_of, call.args)), key=lambda flag: not flag.startswith("--"))
            key = text_of(call.keywords.get("dest")) or (flags[0].lstrip("-").replace("-", "_") if flags else "")
            switch = {"store_true": FALSE, "store_false": TRUE}.get(text_of(call.keywords.get("action")) or "", NONE)
            self.defaults[key] = plain(call.keywords.get("default", switch))
        elif name.startswith("parse"):
            words = [piece for word in command_line(context) for piece in word.split("=", 1)]
            self.defaults |= {
                flag[2:].replace("-", "_"): value for flag, value in pairwise(words) if flag.startswith("--")
            }
            parsed = Scalar(symbol=self, default=self.defaults, name="args", is_something=True)
            return context.new_list([parsed, Scalar()]) if "known" in name else parsed
        return self


def setting(context: Context, owner: Scalar, key: Value) -> Value:
    """An attribute or an entry of some options."""
    if (found := stored(context, owner, key)) is not None:
        return found
    name, default = plain(key), None
    if isinstance(owner.default, dict) and isinstance(name, str | int):
        default = owner.default.get(name)
    label = name if isinstance(name, str) else owner.name
    symbol = context.graph.symbol(owner.fingerprint, key.fingerprint)
    if default is not None:
        context.py.defaults[symbol] = default
    return Scalar(joined(owner.lineage, key.node), symbol, default=default, name=label)


def stored(context: Context, owner: Scalar, key: Value) -> Value | None:
    found = context.settings.get(owner.fingerprint, {}).get(key.fingerprint)
    return found and context.py.present(found)


def store_setting(context: Context, owner: Scalar, key: Value, value: Value) -> None:
    context.py.state.write(context.settings.setdefault(owner.fingerprint, {}), key.fingerprint, value)


def read_settings(context: Context, path: Value) -> Value:
    found = absolute(context, path)
    default = None
    if found is not None and found.endswith(source.SETTINGS_SUFFIXES):
        found = _existing(context, [found, *context.py.files.above(context.py.program, text_of(path) or "")]) or found
        default = _parsed(found)
    return Scalar(symbol=("settings", found or path.fingerprint), default=default, name="config", is_something=True)


def _existing(context: Context, candidates: list[str]) -> str | None:
    context.py.imported.update(candidates)
    return next(filter(os.path.isfile, candidates), None)


def _parsed(path: str) -> object:
    import yaml

    try:
        if os.path.getsize(path) > source.MAX_SETTINGS_BYTES:
            return None
        text = source.read_bytes(path).decode("utf-8-sig")
        return (
            json.loads(text)
            if path.endswith(".json")
            else tomllib.loads(text)
            if path.endswith(".toml")
            else yaml.safe_load(text)
        )
    except OSError, ValueError, Unreadable, RecursionError, yaml.YAMLError:
        return None


def command_line(context: Context) -> list[str]:
    """The words with which a DVC stage runs the program, from the program's own name on."""
    program = context.py.program
    if (path := _existing(context, context.py.files.above(program, "dvc.yaml"))) is None:
        return []
    pipeline = _parsed(path)
    stages = pipeline.get("stages") if isinstance(pipeline, dict) else None
    for stage in stages.values() if isinstance(stages, dict) else ():
        words = str(stage.get("cmd", "")).split() if isinstance(stage, dict) else []
        for position, word in enumerate(words):
            if os.path.normpath(os.path.join(os.path.dirname(path), word)) == program:
                return words[position:]
    return []


def argument(context: Context, key: Value) -> Value:
    """An item of `sys.argv`."""
    words, position = command_line(context), integer(key)
    default = words[position] if position is not None and 0 < position < len(words) else None
    return Scalar(symbol=(context.py.program, key.fingerprint), default=default, is_something=True)


def unknown_settings(context: Context, name: str, key: object) -> Scalar | None:
    return (
        Scalar(symbol=context.graph.symbol(key, name), name=name, is_something=True)
        if guesses.is_settings(name)
        else None
    )


def _run_main(context: Context, args: Arguments) -> Value:
    """`fire.Fire(main)` and the like call a function with options that we don't see."""
    if args.call.args and type(args.call.args[0]) is not Ref:
        calls.call(context.py, args.call.args[0], Call(args.site, spread=[Scalar()]))
    return NONE


def register(catalog: Catalog) -> None:
    catalog.function(
        "argparse optparse configargparse", "ArgumentParser OptionParser", "", lambda context, args: Parser()
    )
    catalog.function("fire typer absl", "Fire typer.run app.run", "", _run_main)
    catalog.function("dvc", "params_show", "", lambda context, args: read_settings(context, Const("params.yaml")))
    catalog.function(
        "omegaconf", "OmegaConf.load", "file_:path", lambda context, args: read_settings(context, args["path"])
    )

"""A library's parameters, written as in Python, and a call's arguments by those names.

`axis|dim` is one parameter that libraries spell in two ways, and `dtrain:X` is `dtrain` in the role of `X`.
"""

from ast import literal_eval
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from leakcheck.domain.values import NONE, Call, Const, Value, constant, is_set


class Parameter(NamedTuple):
    spellings: tuple[str, ...]
    position: int | None
    default: Const | None


class Signature:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """By role. One that takes any number of arguments is under `*`."""
        found, is_positional = {}, True
        for position, item in enumerate(self.text.split(", ") if self.text else ()):
            head, has_default, default = item.partition("=")
            names, _, role = head.partition(":")
            if names.startswith("*"):
                found["*"], is_positional = Parameter((), position, None), False
                continue
            spellings = tuple(names.split("|"))
            value = Const(literal_eval(default)) if has_default else None
            found[role or spellings[0]] = Parameter(spellings, position if is_positional else None, value)
        return found

    def place(self, role: str, call: Call) -> int | str | None:
        """The position or the keyword by which a call passes a parameter."""
        spellings, position, _ = self.parameters.get(role) or ((role,), None, None)
        if position is not None and position < len(call.args):
            return position
        return next((name for name in spellings if name in call.keywords), None)


class Arguments:
    def __init__(self, name: str, signature: Signature, call: Call, qualified: str = "") -> None:
        self.name = name
        self.qualified = qualified
        self.signature = signature
        self.call = call
        self.site = call.site

    def __getitem__(self, role: str) -> Value:
        """The argument, or else the parameter's default, or else None."""
        place = self.signature.place(role, self.call)
        if place is not None:
            return self.call.args[place] if isinstance(place, int) else self.call.keywords[place]
        parameter = self.signature.parameters.get(role)
        return (parameter and parameter.default) or NONE

    @property
    def owner(self) -> str:
        """The class or module whose member is called."""
        return self.qualified.rpartition(".")[0].rpartition(".")[2]

    @property
    def rest(self) -> Sequence[Value]:
        """The arguments that `*` takes."""
        return self.call.args[self.signature.parameters["*"].position :]

    def constant(self, role: str) -> Hashable:
        return constant(self[role])

    def is_set(self, role: str) -> bool:
        return is_set(self[role])

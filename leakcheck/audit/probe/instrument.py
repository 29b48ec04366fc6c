"""Turn each call, subscript and operator of the user's code into a call that the probe sees."""

import ast
import copy
import os
from dataclasses import dataclass
from typing import Any

from .messages import MARK, Place

HOOK, PATIENCE = "__leakcheck__", "__patience__"
"""`f(x)` becomes `__leakcheck__(number, f)(x)`, and `a + b` becomes `__leakcheck__(number, "add")(a, b)`."""
FULL_PATIENCE = 300
"""After this many operations in a row that met no rows, a statement runs as it was written, at full speed."""
NEEDS_ITS_FRAME = frozenset("super locals vars globals dir eval exec len range isinstance".split())
COMPILERS = frozenset("jit njit script compile function vectorize guvectorize".split())
OPERATORS = {
    "Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "FloorDiv": "floordiv", "Mod": "mod", "Pow": "pow",
    "MatMult": "matmul", "BitAnd": "and_", "BitOr": "or_", "BitXor": "xor", "USub": "neg", "Invert": "invert",
    "Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge",
}  # fmt: skip
COMPREHENSIONS = ast.ListComp, ast.GeneratorExp
UNTOUCHED = frozenset("annotation returns decorator_list pattern bases type_params format_spec targets target".split())


@dataclass
class Expression:
    name: str
    """The same in every run, and wherever the project lies: seeds are derived from it."""
    place: Place
    site: int | None
    switch: int
    """Its place in the list of patience."""
    label: str = ""
    """The variable that takes its value."""
    is_unused: bool = False


class Instrumenter:
    def __init__(self, home: str) -> None:
        self.home = home
        self.expressions: list[Expression] = []
        self.patience = [FULL_PATIENCE]

    def statements(self, code: str, path: str, cell: int | None, file_name: str) -> list[ast.stmt]:
        self._file, self._switch, self._first = (path, cell), 0, len(self.expressions)
        self._prefix = f"{os.path.relpath(path, self.home)}:{cell}"
        body = ast.parse(code, file_name).body
        if cell is not None and body and isinstance(body[-1], ast.Expr):
            body[-1].value = ast.copy_location(ast.Call(_name("display"), [body[-1].value], []), body[-1])
        return [ast.fix_missing_locations(self._visit(statement)) for statement in body]

    def _visit(self, node: Any, site: int | None = None) -> Any:
        """Makes a new node, since the plain one is kept beside it."""
        if isinstance(node, list):
            return [self._visit(each) for each in node]
        if not isinstance(node, ast.AST) or _is_compiled(node):
            return node
        if isinstance(node, ast.Call) and _is_mark(node.func):
            return self._visit(node.args[1], ast.literal_eval(node.args[0]))
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr | ast.Return):
            return self._switched(node, ast.If)
        if isinstance(node, ast.expr) and not isinstance(node, ast.Starred) and not self._switch:
            return self._switched(node, ast.IfExp, site)
        return ast.copy_location(self._rewritten(node, site), node)

    def _switched(self, node: Any, choice: Any, site: int | None = None) -> Any:
        outer, first, self._switch = self._switch, len(self.expressions), len(self.patience)
        self.patience.append(FULL_PATIENCE)
        test = ast.Subscript(_name(PATIENCE), ast.Constant(self._switch), ast.Load())
        is_marked = isinstance(node, ast.Call) and _is_mark(node.func)
        new = self._visit(node) if is_marked else ast.copy_location(self._rewritten(node, site), node)
        self._switch = outer
        if len(self.expressions) == first:
            return new
        if isinstance(node, ast.Expr):
            self.expressions[-1].is_unused = isinstance(node.value, ast.Call) and new.value is not node.value
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            self.expressions[-1].label = node.targets[0].id
        if site is not None or _has_marks(node) or isinstance(node, ast.AnnAssign):
            return new
        return ast.copy_location(ast.If(test, [new], [node]) if choice is ast.If else choice(test, new, node), node)

    def _rewritten(self, node: Any, site: int | None) -> Any:
        def hooked(function: str | ast.expr, *operands: Any, keywords: Any = ()) -> ast.Call:
            given, named = self._visit(list(operands)), self._visit(list(keywords))
            name = f"{self._prefix}:{len(self.expressions) - self._first}"
            self.expressions.append(Expression(name, (*self._file, node.lineno), site, self._switch))
            callee = ast.Constant(function) if isinstance(function, str) else function
            return ast.Call(ast.Call(_name(HOOK), [ast.Constant(len(self.expressions) - 1), callee], []), given, named)

        operator = OPERATORS.get(
            type(node.ops[0] if isinstance(node, ast.Compare) else getattr(node, "op", 0)).__name__
        )
        match node:
            case ast.Call(ast.Name(name)) if name in NEEDS_ITS_FRAME:
                return self._with_children(node)
            case ast.Call(function, args, keywords):
                callee = self._with_children(function) if isinstance(function, ast.Attribute) else self._visit(function)
                return hooked(callee, *args, keywords=keywords)
            case ast.Subscript(owner, key, ast.Load()):
                return hooked("getitem", owner, key)
            case ast.Attribute(owner, name, ast.Load()) if not name.startswith("__"):
                return hooked("getattr", owner, ast.Constant(name))
            case ast.BinOp(left, _, right) | ast.Compare(left, [_], [right]) if operator:
                return hooked(operator, left, right)
            case ast.UnaryOp(_, operand) if operator and not isinstance(operand, ast.Constant):
                return hooked(operator, operand)
            case ast.FormattedValue(value, conversion, spec):
                return ast.FormattedValue(hooked("show", value), conversion, spec)
            case ast.AugAssign(ast.Name(name) as target, _, value) if operator:
                return ast.Assign([target], hooked("i" + operator.rstrip("_"), _name(name), value))
            case ast.Assign([ast.Subscript(owner, key)], value):
                return ast.Expr(hooked("store", value, owner, key))
            case ast.Assign([ast.Attribute(owner, "index")], value):
                return ast.Expr(hooked("reindex", value, owner))
            case ast.ListComp(_, [loop]) | ast.GeneratorExp(_, [loop]) if _can_be_lifted(node):
                lifted = copy.copy(node)
                lifted.generators = [ast.comprehension(loop.target, _name("__rows__"), loop.ifs, 0)]
                function = ast.Lambda(ast.arguments([], [ast.arg("__rows__")], None, [], [], None, []), lifted)
                function.body = self._with_children(lifted)
                return hooked(function, loop.iter)
        return self._with_children(node)

    def _with_children(self, node: Any) -> Any:
        new, outer = copy.copy(node), self._switch
        if isinstance(node, (ast.Lambda, ast.DictComp, ast.SetComp, *COMPREHENSIONS)):
            self._switch = 0  # their bodies run many times
        for field, value in ast.iter_fields(node):
            if field not in UNTOUCHED:
                setattr(new, field, self._visit(value))
        self._switch = outer
        return new


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _is_mark(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == MARK


def _has_marks(node: ast.AST) -> bool:
    return any(map(_is_mark, ast.walk(node)))


def _can_be_lifted(node: Any) -> bool:
    barred = ast.NamedExpr, ast.Await, ast.Yield
    inside = (isinstance(n, barred) or getattr(n, "id", "") in ("super", "eval") for n in ast.walk(node))
    return not node.generators[0].is_async and not any(inside)


def _is_compiled(node: ast.AST) -> bool:
    """Whether a library may compile or trace this function."""
    if not isinstance(node, ast.FunctionDef) or _has_marks(node):
        return False
    names = {getattr(n, "attr", getattr(n, "id", "")) for each in node.decorator_list for n in ast.walk(each)}
    return node.name in ("forward", "call") or not COMPILERS.isdisjoint(names)

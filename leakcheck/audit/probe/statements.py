"""What top-level statements read and change, by name: to tell what a failure bends, and what a repeat can leave out."""

import ast
from collections.abc import Iterable, Iterator

from .messages import HOOK, Failure

PLOTTING = frozenset("matplotlib pylab seaborn plotly missingno altair bokeh IPython".split())
DRAWS = frozenset("plot hist boxplot plot_tree plot_importance scatter_matrix style".split())
SHOWS = DRAWS | set(
    "print display head tail describe info unique nunique value_counts corr sum mean summary sample groupby".split()
)
MUTATES = frozenset(
    "fit fit_transform fit_predict fit_resample partial_fit set_params compile add append extend insert pop remove "
    "update sort reverse clear setdefault shuffle optimize step load_weights load_state_dict".split()
)


def _chain(node: ast.AST) -> list[str]:
    """The names along `a.b(...)[0].c`, the root first."""
    if isinstance(node, ast.Attribute):
        return [*_chain(node.value), node.attr]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == HOOK:
        return _chain(node.args[1])
    if isinstance(node, ast.Call | ast.Subscript):
        return _chain(node.func if isinstance(node, ast.Call) else node.value)
    return [node.id] if isinstance(node, ast.Name) else [""]


def _names(node: ast.AST, context: type) -> list[ast.Name]:
    return [name for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, context)]


class Names:
    def __init__(self, statements: Iterable[ast.stmt]) -> None:
        nodes = [node for statement in statements for node in ast.walk(statement)]
        self._defined = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        self._drawing = {name for node in nodes for name, module in _imported(node) if module in PLOTTING}
        bindings = [(node.targets[0], node.value) for node in nodes if isinstance(node, ast.Assign)]
        bindings += [(node.target, node.iter) for node in nodes if isinstance(node, ast.For)]
        other = set()
        for target, value in bindings:
            names = {name.id for name in _names(target, ast.Store)}
            if self._is_drawing(value):
                self._drawing |= names
            else:
                other |= names
        self._drawing -= other

    def _is_drawing(self, value: ast.AST) -> bool:
        chain = _chain(value)
        return chain[0] in self._drawing or not DRAWS.isdisjoint(chain[1:])

    def _is_shown(self, value: ast.expr) -> bool:
        """Any other call may change its arguments, even where its result is never read."""
        chain = _chain(value)
        is_known = chain[-1] in SHOWS or chain[0] in self._defined or self._is_drawing(value)
        return is_known or not isinstance(value, ast.Call)

    def reads(self, statement: ast.AST) -> set[str]:
        """The variables whose earlier values it needs, also through the functions that it calls."""
        found: set[str] = set()
        queue = [statement]
        for node in queue:
            bound = {name.id: name.lineno for name in sorted(_names(node, ast.Store), key=lambda name: -name.lineno)}
            is_plain = isinstance(node, ast.For | ast.FunctionDef)
            names = {n.id for n in _names(node, ast.Load) if not is_plain or bound.get(n.id, n.lineno) >= n.lineno}
            names |= {_chain(each.target)[0] for each in ast.walk(node) if isinstance(each, ast.AugAssign)}
            if any(isinstance(each, ast.If | ast.Try) for each in ast.walk(node)):
                names |= {name.id for name in _names(node, ast.Load)}
            queue += [self._defined[name] for name in names - found if name in self._defined]
            found |= names
        return found

    def binds(self, statement: ast.stmt) -> set[str]:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            return {statement.name}
        return {name.id for name in _names(statement, ast.Store)}

    def mutates(self, statement: ast.AST, *, follow: bool = True) -> set[str]:
        changed: set[str] = set()
        for node in () if follow and isinstance(statement, ast.FunctionDef | ast.ClassDef) else ast.walk(statement):
            if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
                changed.add(_chain(node)[0])
            elif isinstance(node, ast.Global):
                changed.update(node.names)
            elif isinstance(node, ast.Call):
                chain = _chain(node.func)
                given = {_chain(argument)[0] for argument in node.args}
                if chain[-1] in MUTATES or any(keyword.arg == "inplace" for keyword in node.keywords):
                    changed |= given if chain[-1] == "shuffle" else {chain[0]}
                elif follow and chain[0] in self._defined:
                    inner = self.mutates(self._defined[chain[0]], follow=False)
                    changed |= inner | given if inner else set()
        return changed - self._drawing - {""}

    def only_shows(self, statement: ast.AST, *, follow: bool = True) -> bool:
        """Whether it does nothing but bind names, print and draw."""
        if self.mutates(statement, follow=follow) or any(name.id == HOOK for name in _names(statement, ast.Load)):
            return False
        for node in ast.walk(statement):
            if isinstance(node, ast.Import | ast.ImportFrom | ast.With | ast.Delete | ast.Await | ast.ClassDef):
                return False
            if isinstance(node, ast.Call) and (function := self._defined.get(_chain(node.func)[0])):
                if not follow or not self.only_shows(function, follow=False):
                    return False
            elif isinstance(node, ast.Expr | ast.Assign) and not self._is_shown(node.value):
                return False
        return True

    def lean(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        """The statements that the later ones need."""
        needed: set[str] = set()
        kept = []
        for statement in reversed(statements):
            if not self.only_shows(statement) or not needed.isdisjoint(self.binds(statement)):
                self._drop_drawing(statement)
                if isinstance(statement, ast.Assign):
                    needed -= self.binds(statement)
                needed |= self.reads(statement)
                kept.append(statement)
        return kept[::-1]

    def _drop_drawing(self, statement: ast.stmt) -> None:
        for node in ast.walk(statement):
            if isinstance(node, ast.Expr) and self._is_drawing(node.value) and self.only_shows(node):
                node.value = ast.copy_location(ast.Constant(None), node.value)


def _imported(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with its package."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            module = getattr(node, "module", None) or alias.name
            yield alias.asname or alias.name.partition(".")[0], module.partition(".")[0]


class Doubts:
    """The variables that would hold something else if no cell had failed."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._causes: dict[str, Failure] = {}

    def skip(self, statement: ast.stmt, failure: Failure) -> None:
        self._causes |= dict.fromkeys(self._names.binds(statement) | self._names.mutates(statement), failure)

    def run(self, statement: ast.stmt) -> Failure | None:
        """Account for a statement that ran, and give the failure that it depends on."""
        if not self._causes:
            return None
        doubted = sorted(self._names.reads(statement) & self._causes.keys())
        if doubted:
            self.skip(statement, cause := self._causes[doubted[0]])
            return cause
        for name in self._names.binds(statement):
            self._causes.pop(name, None)
        return None

"""What a repair needs to know about the code: the value of each expression, and what encloses it."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

import libcst as cst

from leakcheck.flow.data import Applied, Data
from leakcheck.flow.trace import Learned, Site, Trace, Use
from leakcheck.flow.values import Call, Value
from leakcheck.repair.draft import Decline, StillNeeded
from leakcheck.workspace.syntax import Unit


def statement_of(site: Site) -> Site:
    return site.at(site.statement)


def carries(value: Value | None, event: Hashable) -> bool:
    return isinstance(value, Data) and (event in value.marks or event in value.history)


def descendants(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    yield node
    for child in node.children:
        yield from descendants(child)


def argument(call: Call, position: int | None, *names: str) -> tuple[Site, Value] | None:
    """An argument's place and value, or None if it wasn't given."""
    key, value = call.key(position, *names), call.get(position, *names)
    if key is None or value is None:
        return None
    if key not in call.nodes or call.spread:
        raise Decline("the arguments are passed with `*` or `**`")
    return call.site.at(call.nodes[key]), value


def method_call(node: cst.CSTNode | None) -> tuple[cst.BaseExpression, cst.Name] | None:
    """The receiver and the method's name."""
    is_method = isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute)
    return (node.func.value, node.func.attr) if is_method else None  # type: ignore[union-attr]


def target_of(statement: cst.CSTNode) -> cst.BaseExpression | None:
    return statement.targets[0].target if isinstance(statement, cst.Assign) and len(statement.targets) == 1 else None


def names_assigned(statement: cst.CSTNode) -> list[str] | None:
    """The variables of `a = ...` or `a, b = ...`. None for any other statement."""
    target = target_of(statement)
    items = [element.value for element in target.elements] if isinstance(target, cst.Tuple | cst.List) else [target]
    names = [item.value for item in items if isinstance(item, cst.Name)]
    return names if len(names) == len(items) else None


class Survey:
    def __init__(self, trace: Trace, units: list[Unit]) -> None:
        self.trace = trace
        self._units = units
        self.uses = trace.uses
        self._by_node: dict[cst.CSTNode, list[Use]] = defaultdict(list)
        for use in trace.uses:
            self._by_node[use.site.node].append(use)
        self._parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self._surveyed: set[cst.CSTNode] = set()

    def uses_at(self, node: cst.CSTNode | None) -> list[Use]:
        return self._by_node.get(node, []) if node else []

    def value(self, node: cst.CSTNode | None) -> Value | None:
        """What the expression gave when it was first evaluated."""
        return next((use.value for use in self.uses_at(node)), None)

    def table(self, node: cst.CSTNode | None) -> Data:
        value = self.value(node)
        if not isinstance(value, Data):
            raise Decline("the data is not in a plain variable")
        return value

    def first_output(self, event: Learned) -> Applied:
        contents = (use.value.content for use in self.uses if isinstance(use.value, Data))
        applied = next((each for each in contents if isinstance(each, Applied) and each.event is event), None)
        if applied is None:
            raise Decline("the step's output is not used as a table")
        return applied

    def ancestors(self, site: Site) -> Iterator[cst.CSTNode]:
        if site.top not in self._surveyed:
            self._surveyed.add(site.top)
            self._parents |= {child: node for node in descendants(site.top) for child in node.children}
        node = site.node
        while node in self._parents:
            node = self._parents[node]
            yield node

    def parent(self, site: Site) -> cst.CSTNode | None:
        return next(self.ancestors(site), None)

    def enclosing(self, site: Site, *kinds: type[cst.CSTNode]) -> list[cst.CSTNode]:
        return [node for node in self.ancestors(site) if isinstance(node, kinds)]

    def scope(self, site: Site) -> cst.CSTNode | None:
        return next(iter(self.enclosing(site, cst.FunctionDef, cst.Lambda)), None)

    def always_precedes(self, first: Site, then: Site) -> bool:
        """Whether `then` can only run after `first` did: every block around `first` is around `then` too."""
        around = set(self.ancestors(then))
        blocks = self.enclosing(first, cst.IndentedBlock, cst.SimpleStatementSuite)
        return all(block in around or isinstance(self.parent(first.at(block)), cst.With) for block in blocks)

    def require_all_uses_seen(self, name: str, since: Site) -> None:
        """Code that the analysis didn't run, such as a magic or a switched-off branch, may read a variable too."""
        mention = re.compile(rf"(?<![\w.]){re.escape(name)}\b")
        scope = self.scope(since)
        for unit in self._units[self._units.index(since.unit) :] if since.unit in self._units else ():
            if not mention.search(unit.cell.text):
                continue
            is_hidden = any(mention.search(line) for _, line in unit.masked.hidden) or not unit.masked.code
            body: list[cst.CSTNode] = list(unit.module.body)
            tops = [since.top] if scope else body[body.index(since.top) if unit is since.unit else 0 :]
            sites = (Site(unit, top, top, node) for top in tops for node in descendants(scope or top))
            if is_hidden or any(self._is_unseen_read(site, name) for site in sites):
                raise StillNeeded(f"`{name}` is also used by code that the analysis doesn't follow")

    def _is_unseen_read(self, site: Site, name: str) -> bool:
        node = site.node
        if not isinstance(node, cst.Name) or node.value != name or self.uses_at(node):
            return False
        holder: cst.CSTNode = node
        for parent in self.ancestors(site):
            if not isinstance(parent, cst.Element | cst.Tuple | cst.List):
                return not any(
                    getattr(parent, field, None) is holder for field in ("target", "attr", "keyword", "name")
                )
            holder = parent
        return True

    def names_in(self, site: Site) -> list[Use]:
        """The variables that some code reads."""
        return [
            uses[0] for node in descendants(site.node) if isinstance(node, cst.Name) and (uses := self.uses_at(node))
        ]

"""Look-ups in a recorded graph: what an expression held, what made it, and what a name holds at some place."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import libcst as cst

from leakcheck.domain.graph import Graph, Step, Store, Use
from leakcheck.domain.lineage import Moment, Node, Operation
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Learning, Resampling, latest_learnings
from leakcheck.domain.tables import Table
from leakcheck.domain.values import List, Ref, Scalar, Scope, Value, is_set
from leakcheck.libraries.context import Catalog
from leakcheck.libraries.learning.protocol import FIT, RESAMPLES
from leakcheck.libraries.tables.writing import Locator
from leakcheck.workspace.syntax import Site

Event = TypeVar("Event", Step, Store, Use)
CHANGES = frozenset("__setitem__ __setattr__ pop insert append extend remove sort reverse update shuffle".split())


class Decline(Exception):
    """A repair can't be shown to be safe. The message is the reason that the user reads."""


def earlier(events: Sequence[Event], order: int) -> Sequence[Event]:
    return events[: bisect_left(events, order, key=lambda event: event.when.order)]


def bare(step: Step) -> str:
    return step.name.rpartition(".")[2]


def is_split(step: Step) -> bool:
    return bare(step) == "train_test_split" and step.receiver is None


def identity(value: Value | None) -> int:
    """Equal for all versions and aliases of one object."""
    value = value.table if type(value) is Locator else value
    return id(value.slots if type(value) is Table else value)


class Record:
    def __init__(self, graph: Graph, catalog: Catalog, top: Graph) -> None:
        """`top` is the program's top level, whose variables a function that nothing calls sees too."""
        self.graph, self.catalog = graph, catalog
        graphs = dict.fromkeys((top, graph))
        self.uses = [use for each in graphs for use in each.uses]
        self.steps = [step for each in graphs for step in each.steps if step.name != "="]
        self.uses_at: dict[cst.CSTNode, list[Use]] = defaultdict(list)
        self.steps_at: dict[cst.CSTNode, list[Step]] = defaultdict(list)
        self.stores: dict[tuple[Value, str], list[Store]] = defaultdict(list)
        self.stores_of: dict[int, list[Store]] = defaultdict(list)
        self.mentions: dict[int, list[Use]] = defaultdict(list)
        """Each time that a name or an attribute gave an object."""
        self.versions: dict[int, list[Step]] = defaultdict(list)
        """The steps that made an object and changed it."""
        self.methods: dict[Value | None, list[Step]] = defaultdict(list)
        self.changes: dict[int, Step] = {}
        """The steps that change an object in place, by their time."""
        self.parts: dict[int, tuple[Step, int]] = {}
        """Each result of a split or a sampler, with its position."""
        self.imports: list[Store] = []
        self.stores_in: dict[Value, list[Store]] = defaultdict(list)
        self.stores_at: dict[cst.CSTNode, list[Store]] = defaultdict(list)
        self.readers: dict[Learning, list[Step]] = defaultdict(list)
        """The steps that are given each statistic."""
        self.reads: Counter[tuple[str, str]] = Counter()
        """By path and name, how many of the places that read it were interpreted. An attribute has a dot before it."""
        self._named: dict[str, list[Step]] = defaultdict(list)
        self._parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self._behind: dict[Node, frozenset[Operation]] = {}
        for use in self.uses:
            if not self.uses_at[node := use.site.node]:
                node = node.func if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) else node
                name = (
                    node.value
                    if type(node) is cst.Name
                    else "." + node.attr.value
                    if type(node) is cst.Attribute
                    else ""
                )
                self.reads[use.site.unit.path, name] += 1
            self.uses_at[use.site.node].append(use)
            if isinstance(use.site.node, cst.Name | cst.Attribute):
                self.mentions[identity(use.value)].append(use)
        for store in (store for each in graphs for store in each.stores):
            self.stores[store.owner, store.name].append(store)
            self.stores_of[identity(store.value)].append(store)
            self.stores_in[store.owner].append(store)
            self.stores_at[store.site.statement].append(store)
            self.imports += [store] * (type(store.value) is Ref)
        for step in self.steps:
            self._index(step)

    def _index(self, step: Step) -> None:
        self.steps_at[step.call.site.node].append(step)
        self.methods[step.receiver].append(step)
        self._named[bare(step)].append(step)
        for value in filter(None, (step.receiver, *step.call.values)):
            if type(value) is Scalar or (type(value) is Table and value.is_summary):
                for learning in latest_learnings(value.node):
                    self.readers[learning].append(step)
        changed: Sequence[Value | None] = ()
        if step.name in CHANGES or is_set(step.call.keywords.get("inplace")):
            is_copied = step.name == "append" and type(step.receiver) is Table
            changed = () if is_copied else [step.receiver]
        elif step.name == "__unseen__" or step.name.endswith("random.shuffle"):
            changed = step.call.values
        elif isinstance(step.call.site.node, cst.AugAssign) and isinstance(step.call.site.node.target, cst.Name):
            changed = step.call.args[:1]
        for value in changed:
            if type(value) in (Table, List):
                self.versions[identity(value)].append(step)
                self.changes[step.when.order] = step
        if type(step.result) is Table and not self.versions[identity(step.result)]:
            self.versions[identity(step.result)].append(step)
        if (is_split(step) or step.name in RESAMPLES) and type(step.result) is List:
            self.parts |= {identity(item): (step, n) for n, item in enumerate(step.result.items)}

    def named(self, names: Iterable[str]) -> list[Step]:
        return [step for name in sorted(names) for step in self._named[name]]

    def behind(self, value: Value) -> frozenset[Operation]:
        """The fits, statistics and resamplings that shaped a value."""
        return self.shaping(value.node) | self.shaping(value.history if type(value) is Table else value.node)

    def shaping(self, node: Node) -> frozenset[Operation]:
        if node not in self._behind:
            own = frozenset([node] if isinstance(node, Learning | Resampling) else [])
            self._behind[node] = own.union(*map(self.shaping, node.inputs))
        return self._behind[node]

    def step(self, operation: Operation) -> Step:
        """The library call that an operation was part of."""
        steps = self.steps_at[operation.site.node]
        later = steps[len(earlier(steps, operation.order)) :]
        if not later:
            raise Decline("it is not a call of a library that leakcheck knows")
        return later[0]

    def step_at(self, use: Use) -> Step | None:
        """The step that an expression itself is."""
        return next(reversed(earlier(self.steps_at[use.site.node], use.when.order)), None)

    def maker(self, use: Use) -> Step | None:
        """The step that last made or changed a value."""
        return next(reversed(earlier(self.versions[identity(use.value)], use.when.order)), None)

    def part(self, whole: Step | Use, node: cst.CSTNode) -> Use:
        """One of the expressions inside another, as it was evaluated then."""
        found = earlier(self.uses_at[node], whole.when.order)
        if not found:
            raise Decline("part of the statement could not be followed")
        return found[-1]

    def argument(self, step: Step, role: str | int) -> Use | None:
        node = step.call.site.node
        if not isinstance(node, cst.Call) or any(each.star for each in node.args):
            raise Decline("the call's arguments are not written out")
        entry = self.catalog.find(step.name) if step.receiver is None else None
        known = self.catalog.methods.get(step.name) if type(step.receiver) is Table else None
        signature = entry.signature if entry else known[0] if known else FIT
        place = role if isinstance(role, int) else signature.place(role, step.call)
        for position, each in enumerate(node.args):
            if place == (each.keyword.value if each.keyword else position):
                return self.part(step, each.value)
        return None

    def operand(self, step: Step) -> Use:
        """The data that a step works on: what a table's method is called on, or else the first argument."""
        node = step.call.site.node
        if isinstance(node, cst.Call) and (step.receiver is None or type(step.receiver) is Model) and node.args:
            return self.argument(step, "X") or self.part(step, node.args[0].value)
        node = node.func if isinstance(node, cst.Call) else node
        if not isinstance(node, cst.Attribute | cst.Subscript):
            raise Decline("the code doesn't show which data it works on")
        owner = self.part(step, node.value)
        is_located = type(owner.value) is Locator and isinstance(node.value, cst.Attribute)
        return self.part(step, node.value.value) if is_located else owner  # type: ignore[attr-defined]

    def around(self, site: Site) -> Iterator[cst.CSTNode]:
        """A node and all that enclose it, from the inside out."""
        pending = [] if site.top in self._parents else [site.top]
        self._parents[site.top] = site.top
        for parent in pending:
            children = parent.children
            self._parents.update(dict.fromkeys(children, parent))
            pending += children
        node = site.node
        yield node
        while node is not site.top:
            yield (node := self._parents[node])

    def blocks(self, site: Site) -> list[tuple[cst.CSTNode, cst.CSTNode]]:
        """The branches and loops around a place in its function, innermost first: each statement with its block."""
        chain, found = list(self.around(site)), []
        for position, node in enumerate(chain):
            is_body = node is site.top and isinstance(node, cst.If) and isinstance(node.test, cst.Integer)
            if isinstance(node, cst.FunctionDef) or is_body:
                break
            if isinstance(node, cst.BaseCompoundStatement) and not isinstance(node, cst.With):
                inner = chain[position - 1] if position else node
                if isinstance(inner, cst.BaseSuite | cst.Else | cst.ExceptHandler | cst.MatchCase | cst.If):
                    found += [(node, inner)] if inner is not node else []
        return found

    def before(self, site: Site, when: Moment, statement: cst.CSTNode | None = None) -> Use:
        """The place just before a statement that is running, by default the site's own."""
        statement, depth = statement or site.statement, len(when.calls)
        index = bisect_left(self.uses, when.order, key=lambda use: use.when.order)
        while index and (use := self.uses[index - 1]).when.calls[:depth] == when.calls:
            own = (*use.when.calls, use.site)[depth]
            if own.top is not site.top or (own.statement is not statement and statement not in self.around(own)):
                break
            index -= 1
        return self.uses[index]._replace(site=Site(site.unit, site.top, statement, statement))

    def undecided(self, event: Event, place: Use) -> list[cst.CSTNode]:
        """The branches and loops that may keep something earlier from having run when a place is reached."""
        sites = (*event.when.calls, event.call.site if isinstance(event, Step) else event.site)
        reached = {block for site in (*place.when.calls, place.site) for _, block in self.blocks(site)}
        return [owner for site in sites for owner, block in reversed(self.blocks(site)) if block not in reached]

    def store(self, name: str, place: Use) -> Store | None:
        """The latest assignment to a variable."""
        scope: Scope | None = place.scope
        while scope and not self.stores[scope, name]:
            scope = scope.parent
        return next(reversed(earlier(self.stores[scope, name], place.when.order)), None) if scope else None

    def is_sure(self, store: Store, place: Use) -> bool:
        """Whether the variable holds that value whenever the place is reached."""
        stores = self.stores[store.owner, store.name]
        following = stores[len(earlier(stores, store.when.order + 1)) :][:1]
        carried = {loop for each in following for loop in each.when.loops if loop in place.when.loops}
        is_current = self.store(store.name, place) is store
        return is_current and carried <= set(store.when.loops) and not self.undecided(store, place)

    def is_changed(self, value: Value, start: int, end: int) -> bool:
        low, high = sorted((start, end))
        return any(step.when.order > low for step in earlier(self.versions[identity(value)], high))

    def variable(self, use: Use, place: Use) -> str | None:
        """A name that holds, at some place, what an expression gave."""
        if self.is_changed(use.value, use.when.order, place.when.order):
            return None
        stores = earlier(self.stores_of[identity(use.value)], place.when.order)
        return next((store.name for store in reversed(stores) if self.is_sure(store, place)), None)

    def definition(self, use: Use) -> Use | None:
        """The expression that a name was assigned."""
        node = use.site.node
        store = self.store(node.value, use) if isinstance(node, cst.Name) else None
        if (
            store is None
            or not self.is_sure(store, use)
            or self.is_changed(use.value, store.when.order, use.when.order)
        ):
            return None
        match store.site.node:
            case cst.Assign([cst.AssignTarget(cst.Name())], value):
                return earlier(self.uses_at[value], store.when.order)[-1]
            case cst.Assign([cst.AssignTarget(cst.Tuple(names))], cst.Tuple(values)) if len(names) == len(values):
                position = [getattr(each.value, "value", None) for each in names].index(store.name)
                return earlier(self.uses_at[values[position].value], store.when.order)[-1]
        return None

    def parts_of(self, use: Use) -> list[Use]:
        """The expressions directly inside another, in the order of the text."""
        found, pending = [], list(reversed(use.site.node.children))
        while pending:
            node = pending.pop()
            if isinstance(node, cst.Lambda | cst.BaseComp | cst.NamedExpr):
                raise Decline("part of the statement could not be followed")
            if self.uses_at.get(node):
                found.append(self.part(use, node))
            else:
                pending += reversed(node.children)
        return found

    def history(self, use: Use) -> Iterator[Step]:
        """The steps that made and changed a table and those that it was made from, latest first."""
        while True:
            key = identity(use.value)
            versions = earlier(self.versions[key], use.when.order)
            yield from reversed(versions)
            if key in self.parts:
                step, position = self.parts[key]
                yield step
                given = self.argument(step, position // 2 if is_split(step) else position)
            elif (
                versions
                and versions[0].when.order not in self.changes
                and type(versions[0].call.site.node) is not cst.BinaryOperation
            ):
                given = self.operand(versions[0]) if versions[0].receiver or versions[0].call.args else None
            else:
                return
            if given is None:
                return
            use = given

"""Look-ups in a recorded graph: what an expression held, what made it, and what a name holds at some place."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import libcst as cst
from libcst.helpers import get_full_name_for_node

from leakcheck.domain.graph import Graph, Step, Store, Use
from leakcheck.domain.lineage import Moment, Node, Operation
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Learning, Resampling, latest_learnings
from leakcheck.domain.tables import ARMS, Table
from leakcheck.domain.values import NONE, Dict, List, Scalar, Scope, Value, integer, is_set, options_of
from leakcheck.libraries.context import Catalog
from leakcheck.libraries.learning.protocol import FIT, RESAMPLES
from leakcheck.libraries.tables.writing import Locator
from leakcheck.workspace.syntax import Site

BLOCKS = cst.BaseSuite, cst.Else, cst.ExceptHandler, cst.MatchCase, cst.If
CHANGES = frozenset("__setitem__ __setattr__ pop insert append extend remove sort reverse update".split())
DRAWS = frozenset({"sample", "shuffle", "resample", "train_test_split"})
ITERATORS = frozenset({"iter", "zip", "map", "filter", "enumerate", "reversed", "open"})
PYTHON_2 = "the code is in Python 2"
UNFOLLOWED = "part of the statement could not be followed"


class Decline(Exception):
    """A repair can't be shown to be safe. The message is the reason that the user reads."""


def require[Found](found: Found | None, reason: str = UNFOLLOWED) -> Found:
    if not found:
        raise Decline(reason)
    return found


def _order(event: Step | Store | Use) -> int:
    return event.when.order


def earlier[Event: (Step, Store, Use)](events: Sequence[Event], order: int) -> Sequence[Event]:
    return events[: bisect_left(events, order, key=_order)]


def last[Event: (Step, Store, Use)](events: Sequence[Event], order: int) -> Event | None:
    index = bisect_left(events, order, key=_order)
    return events[index - 1] if index else None


def bare(step: Step) -> str:
    return step.name.rpartition(".")[2]


def is_split(step: Step) -> bool:
    return bare(step) == "train_test_split" and step.receiver is None


def is_seeded(draw: Step) -> bool:
    seed = draw.call.keywords.get("random_state")
    is_number = integer(seed) is not None or (type(seed) is Scalar and (seed.size or isinstance(seed.default, int)))
    return bool(is_number) or draw.call.keywords.get("shuffle", NONE).fingerprint is False


def is_random(step: Step) -> bool:
    """Whether it would give something else if it ran again."""
    is_generator = ".random." in f".{step.name}" or "random" in getattr(step.receiver, "maker", "")
    return is_generator or (bare(step) in DRAWS and not is_seeded(step))


def results(step: Step) -> Sequence[Value]:
    return step.result.items if type(step.result) is List else [step.result]


def inputs(step: Step) -> list[Value]:
    """Its receiver and its arguments, with what those that are lists or dicts hold."""
    given = [each for value in (step.receiver, *step.call.values) if value for each in options_of(value)]
    return [e for v in given for e in (v.items if type(v) is List else v.values if type(v) is Dict else [v])]


def identity(value: Value | None) -> int:
    """Equal for all versions and aliases of one object."""
    value = value.table if type(value) is Locator else value
    return id(value.slots if type(value) is Table else value)


def shared_depth(a: Moment, b: Moment) -> int:
    """How many calls two moments are both inside."""
    pairs = list(zip(a.calls, b.calls, strict=False))
    return next((n for n, (x, y) in enumerate(pairs) if x != y), len(pairs))


class Record:
    def __init__(self, graph: Graph, catalog: Catalog, top: Graph) -> None:
        """`top` is the program's top level, whose variables a function that nothing calls sees too."""
        self.graph, self._catalog, graphs = graph, catalog, dict.fromkeys((top, graph))
        self.uses = [use for each in graphs for use in each.uses]
        self.steps = [step for each in graphs for step in each.steps if step.name != "="]
        self.stores = [store for each in graphs for store in each.stores]
        self.uses_at: dict[cst.CSTNode, list[Use]] = defaultdict(list)
        self.steps_at: dict[cst.CSTNode, list[Step]] = defaultdict(list)
        self.stores_by: dict[object, list[Store]] = defaultdict(list)
        """By scope, by name, by both, by statement, and by the value's identity."""
        self.mentions: dict[int, list[Use]] = defaultdict(list)
        self.methods: dict[Value | None, list[Step]] = defaultdict(list)
        self.readers: dict[Learning, list[Step]] = defaultdict(list)
        self.versions: dict[int, list[Step]] = defaultdict(list)
        """The steps that made an object and changed it."""
        self.changed: dict[int, list[Value]] = {}
        """By the time of a step, what it changed in place."""
        self.parts: dict[int, tuple[Step, int]] = {}
        """Each result of a split or a sampler, with its position."""
        self.reads: Counter[tuple[str, str]] = Counter()
        """By path and name, how many of the places that read it were interpreted. An attribute starts with a dot."""
        self._named: dict[str, list[Step]] = defaultdict(list)
        self._parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self._blocks: dict[cst.CSTNode, Mapping[cst.CSTNode, cst.CSTNode]] = {}
        self._shaping: dict[Node, frozenset[Operation]] = {}
        for use in self.uses:
            self._index_use(use)
        for store in self.stores:
            for key in store.owner, store.name, (store.owner, store.name), store.site.statement, identity(store.value):
                self.stores_by[key].append(store)
        for step in self.steps:
            self._index_step(step)

    def _index_use(self, use: Use) -> None:
        node = use.site.node
        read = node.func if type(node) is cst.Call and type(node.func) is cst.Attribute else node
        if not self.uses_at[node] and isinstance(read, cst.Name | cst.Attribute):
            self.reads[use.site.unit.path, read.value if isinstance(read, cst.Name) else "." + read.attr.value] += 1
        if isinstance(node, cst.Name | cst.Attribute):
            for value in {identity(each) for each in (use.value, *options_of(use.value))}:
                self.mentions[value].append(use)
        self.uses_at[node].append(use)

    def _index_step(self, step: Step) -> None:
        node, changed = step.call.site.node, list[Value]()
        for index in self.steps_at[node], self.methods[step.receiver], self._named[bare(step)]:
            index.append(step)
        for value in (step.receiver, *step.call.values):
            if type(value) is Scalar or (type(value) is Table and value.is_summary):
                for learning in latest_learnings(value.node):
                    self.readers[learning].append(step)
        if step.receiver and (step.name in CHANGES or is_set(step.call.keywords.get("inplace"))):
            changed = [step.receiver] * (step.name != "append" or type(step.receiver) is not Table)
        elif step.name == "__unseen__" or step.name.endswith("random.shuffle"):
            changed = step.call.values
        elif isinstance(node, cst.AugAssign) and isinstance(node.target, cst.Name):
            changed = step.call.values[:1]
        for value in (each for each in changed if type(each) in (Table, List)):
            self.versions[identity(value)].append(step)
            self.changed.setdefault(step.when.order, []).append(value)
        if type(step.result) is Table and not self.versions[identity(step.result)]:
            self.versions[identity(step.result)].append(step)
        if is_split(step) or step.name in RESAMPLES:
            self.parts |= {identity(item): (step, n) for n, item in enumerate(results(step))}

    def named(self, names: Iterable[str]) -> list[Step]:
        return [step for name in sorted(names) for step in self._named[name]]

    def steps_between(self, start: int, end: int) -> Sequence[Step]:
        """Neither bound is included."""
        return self.steps[slice(*(bisect_left(self.steps, n, key=_order) for n in (start + 1, end)))]

    def leading_to(self, use: Use, start: int) -> list[Step]:
        """The steps since some time that made or changed a table, or any that went into it."""
        found, pending = dict[int, Step](), [(each, use.when.order) for each in options_of(use.value)]
        for value, order in pending:
            arms = value.slots.get(ARMS) if type(value) is Table else None
            pending += [(each, order) for each in getattr(arms, "items", ())]
            steps = [*earlier(self.versions[identity(value)], order), *self.parts.get(identity(value), ())[:1]]
            for step in (each for each in steps if each.when.order > start and each.when.order not in found):
                found[step.when.order] = step
                given = [step.call.args[self.parts[identity(value)][1] // 2]] if is_split(step) else inputs(step)
                pending += [(each, step.when.order) for each in given]
        return list(found.values())

    def behind(self, value: Value | None) -> frozenset[Operation]:
        """The fits, statistics and resamplings that shaped a value."""
        options = options_of(value) if value else []
        nodes = [*(each.node for each in options), *(each.history for each in options if type(each) is Table)]
        return frozenset().union(*map(self._shaped_by, nodes))

    def _shaped_by(self, node: Node) -> frozenset[Operation]:
        if node not in self._shaping:
            own = frozenset([node] if isinstance(node, Learning | Resampling) else [])
            self._shaping[node] = own.union(*map(self._shaped_by, node.inputs))
        return self._shaping[node]

    def step(self, operation: Operation) -> Step:
        """The library call that an operation was part of. For a function of each group, that is the call of all."""
        is_inner = isinstance(operation, Learning) and operation.per_group and operation.when.calls
        outer = [s for s in self.steps_at[operation.when.calls[-1].node] if s.name == "transform"] if is_inner else []
        steps = require(
            outer or self.steps_at[operation.site.node], "it is not a call of a library that leakcheck knows"
        )
        later = [step for step in steps if step.when.order > operation.order and step.name != "split"]
        return later[0] if later else require(last(steps, operation.order))

    def use_of(self, step: Step) -> Use:
        return require(next((u for u in self.uses_at[step.call.site.node] if u.when.order > step.when.order), None))

    def step_at(self, use: Use) -> Step | None:
        return last(self.steps_at[use.site.node], use.when.order)

    def maker(self, use: Use) -> Step | None:
        """The step that last made or changed a value."""
        return last(self.versions[identity(use.value)], use.when.order)

    def part(self, whole: Step | Use | Store, node: cst.CSTNode) -> Use:
        """One of the expressions inside another, as it was evaluated then."""
        return require(last(self.uses_at[node], whole.when.order))

    def parts_of(self, use: Use) -> list[Use]:
        """The expressions directly inside another, in the order of the text."""
        found, pending = [], list(reversed(use.site.node.children))
        while pending:
            require(not isinstance(node := pending.pop(), cst.Lambda | cst.BaseComp | cst.NamedExpr))
            if self.uses_at.get(node):
                found.append(self.part(use, node))
            else:
                pending += reversed(node.children)
        return found

    def argument(self, step: Step, role: str | int) -> Use | None:
        entry = self._catalog.find(step.name) if step.receiver is None else None
        method = self._catalog.methods.get(step.name) if type(step.receiver) is Table else None
        signature = entry.signature if entry else method[0] if method else FIT
        place = role if isinstance(role, int) else signature.place(role, step.call)
        for position, each in enumerate(arguments(step.call.site)):
            if place == (each.keyword.value if each.keyword else position):
                return self.part(step, each.value)
        return None

    def owner(self, step: Step | Use) -> Use:
        """What a method, an attribute or an item was taken of."""
        node = (step.call.site if isinstance(step, Step) else step.site).node
        node = node.func if isinstance(node, cst.Call) else node
        owner = self.part(step, require(node.value if isinstance(node, cst.Attribute | cst.Subscript) else None))
        return self.owner(owner) if type(owner.value) is Locator else owner

    def operand(self, step: Step) -> Use:
        """The data that a step works on: what a table's method is called on, or else the first argument."""
        if step.receiver is not None and type(step.receiver) is not Model:
            return self.owner(step)
        use = self.argument(step, "X") or self.part(step, require(arguments(step.call.site))[0].value)
        made, text = (self.definition(use) or use).site.node, use.site.unit.code(use.site.node)
        check_lasting(made, text)
        called = (get_full_name_for_node(made) or "") if type(made) is cst.Call else ""
        require(called.rpartition(".")[2] not in ("values", "keys", "set"), f"`{text}` has no rows by position")
        return use

    def history(self, use: Use) -> Iterator[Step]:
        """The steps that made and changed a table and those that it was made from, latest first."""
        while True:
            versions = earlier(self.versions[identity(use.value)], use.when.order)
            yield from reversed(versions)
            if part := self.parts.get(identity(use.value)):
                yield part[0]
                use = require(self.argument(part[0], part[1] // 2 if is_split(part[0]) else part[1]))
            elif versions and versions[0].when.order not in self.changed:
                use = self.operand(versions[0])
            else:
                return

    def around(self, site: Site) -> list[cst.CSTNode]:
        """A node and all that enclose it, from the inside out."""
        pending = [] if site.top in self._parents else [site.top]
        self._parents[site.top] = site.top
        for parent in pending:
            pending += (children := parent.children)
            self._parents.update(dict.fromkeys(children, parent))
        chain = [site.node]
        while chain[-1] is not site.top:
            chain.append(self._parents[chain[-1]])
        return chain

    def blocks(self, site: Site) -> Mapping[cst.CSTNode, cst.CSTNode]:
        """The arms and loop bodies around a place in its function, outermost first, each with its statement."""
        if (node := site.node) not in self._blocks:
            parent, found = self.around(site)[:2][-1], dict[cst.CSTNode, cst.CSTNode]()
            is_body = parent is site.top and isinstance(parent, cst.If) and isinstance(parent.test, cst.Integer)
            if node is not site.top and type(parent) is not cst.FunctionDef and not is_body:
                found.update(self.blocks(site.at(parent)))
                is_compound = isinstance(parent, cst.BaseCompoundStatement) and type(parent) is not cst.With
                if is_compound and isinstance(node, BLOCKS):
                    found[node] = parent
            self._blocks[node] = found
        return self._blocks[node]

    def undecided(self, event: Step | Store | Use, place: Use) -> list[cst.CSTNode]:
        """The branches and loops that may keep something earlier from having run when a place is reached."""
        sites = (*event.when.calls, event.call.site if isinstance(event, Step) else event.site)
        reached = {block for site in (*place.when.calls, place.site) for block in self.blocks(site)}
        return [owner for site in sites for block, owner in self.blocks(site).items() if block not in reached]

    def before(self, site: Site, when: Moment, statement: cst.CSTNode | None = None) -> Use:
        """The place just before a statement that is running, by default the site's own."""
        statement, depth = statement or site.statement, len(when.calls)
        index = bisect_left(self.uses, when.order, key=_order)
        while index and (use := self.uses[index - 1]).when.calls[:depth] == when.calls:
            own = (*use.when.calls, use.site)[depth]
            if own.top is not site.top or (own.statement is not statement and statement not in self.around(own)):
                break
            index -= 1
        return self.uses[index]._replace(site=Site(site.unit, site.top, statement, statement))

    def outside(self, site: Site, when: Moment, depth: int) -> Use:
        """The place before the statement that leads to a site, so many calls deep."""
        return self.before((*when.calls, site)[depth], when._replace(calls=when.calls[:depth]))

    def store(self, name: str, place: Use) -> Store | None:
        """The latest assignment to a variable."""
        scope: Scope | None = place.scope
        while scope and not self.stores_by[scope, name]:
            scope = scope.parent
        return last(self.stores_by[scope, name], place.when.order)

    def is_sure(self, store: Store, place: Use) -> bool:
        """Whether the variable holds that value whenever the place is reached."""
        stores = self.stores_by[store.owner, store.name]
        following = stores[len(earlier(stores, store.when.order + 1)) :][:1]
        carried = {loop for each in following for loop in each.when.loops if loop in place.when.loops}
        is_current = self.store(store.name, place) is store and carried <= set(store.when.loops)
        return is_current and not self.undecided(store, place)

    def is_changed(self, value: Value, start: int, end: int) -> bool:
        latest = (last(self.versions[identity(each)], max(start, end)) for each in options_of(value))
        return any(step and step.when.order > min(start, end) for step in latest)

    def definition(self, use: Use) -> Use | None:
        """The expression that a name was assigned, if it still holds just that."""
        store = self.store(use.site.node.value, use) if isinstance(use.site.node, cst.Name) else None
        if store and self.is_sure(store, use) and not self.is_changed(use.value, store.when.order, use.when.order):
            match store.site.node:
                case cst.Assign([cst.AssignTarget(cst.Name())], value):
                    return self.part(store, value)
        return None


def check_lasting(value: cst.CSTNode | None, name: str) -> None:
    is_iterator = type(value) is cst.Call and get_full_name_for_node(value) in ITERATORS
    require(not is_iterator and type(value) is not cst.GeneratorExp, f"`{name}` can be read only once")


def arguments(call: Site) -> Sequence[cst.Arg]:
    if not isinstance(call.node, cst.Call) or any(each.star for each in call.node.args):
        raise Decline("the call's arguments are not written out")
    return call.node.args

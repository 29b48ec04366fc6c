"""The statements that lead from one place to a table, and what they need from before."""

import ast
from itertools import groupby
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.graph import Step, Store, Use
from leakcheck.domain.values import Inert, Ref, Value, options_of
from leakcheck.rewrite.later_uses import SAVES
from leakcheck.rewrite.outline import root_of
from leakcheck.rewrite.record import CHANGES, Record, bare, check_lasting, earlier, identity, is_random, require
from leakcheck.rewrite.writer import Writer
from leakcheck.workspace.syntax import Site

HAS_EFFECTS = SAVES | {"print", "display", "input", "open", "__unseen__"}
LEAVES = ast.Return, ast.Yield, ast.Await, ast.Global, ast.Nonlocal, ast.FunctionDef, ast.Import, ast.ImportFrom


class Statement(NamedTuple):
    """One run of a statement, with all that it holds and calls."""

    place: Use
    end: int
    reads: list[Use]
    stored: set[str]
    changed: set[str]
    """The variables whose objects it may change."""
    tree: ast.stmt
    shows: list[Site]
    """The statements inside it that only print or plot."""

    @property
    def after(self) -> Use:
        return self.place._replace(when=self.place.when._replace(order=self.end))


def name_of(use: Use) -> str:
    return cst.ensure_type(use.site.node, cst.Name).value


def _changed(tree: ast.AST) -> set[str]:
    found = set()
    for node in ast.walk(tree):
        is_call = isinstance(node, ast.Attribute) and (node.attr in CHANGES or node.attr.startswith("fit"))
        is_call |= isinstance(node, ast.Call) and any(each.arg == "inplace" for each in node.keywords)
        is_write = type(node) is not ast.Name and isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if is_call or is_write or isinstance(node, ast.AugAssign):
            found.add(root_of(getattr(node, "target", node)))
    return found


def _only_shows(record: Record, use: Use, inside: cst.CSTNode) -> bool:
    step, statement = record.step_at(use), use.site.statement
    is_shown = step is not None and (bare(step) in ("print", "display") or isinstance(step.result, Inert))
    is_whole = isinstance(statement, cst.Expr) and statement.value is use.site.node
    return is_shown and is_whole and inside in record.around(use.site)[2:]


def _statements(writer: Writer, start: Use, end: Use) -> list[Statement]:
    record, depth = writer.record, len(start.when.calls)
    inside = record.blocks(end.site)

    def outermost(use: Use) -> cst.CSTNode:
        site = (*use.when.calls, use.site)[depth]
        return next((owner for block, owner in record.blocks(site).items() if block not in inside), site.statement)

    uses = earlier(record.uses, end.when.order)[len(earlier(record.uses, start.when.order)) :]
    own = [use for use in uses if use.when.calls[:depth] == start.when.calls and use.scope.path in writer.files]
    runs = [(node, list(run)) for node, run in groupby(own, outermost)]
    ends, found = [run[0].when.order for _, run in runs[1:]] + [end.when.order], []
    for (node, run), order in zip(runs, ends, strict=False):
        site = (*run[0].when.calls, run[0].site)[depth]._replace(statement=node, node=node)
        if node not in inside.values() and not isinstance(node, cst.With) and site.unit.path == start.site.unit.path:
            tree = require(writer.editor.outline(site.unit.path).statement_at(site))
            inner = {
                name for each in ast.walk(tree) if type(each) is ast.comprehension for name in ast.walk(each.target)
            }
            stored = {e.id for e in set(ast.walk(tree)) - inner if type(e) is ast.Name and type(e.ctx) is ast.Store}
            shows = {use.site.statement: use.site for use in run if _only_shows(record, use, node)}
            reads = [use for use in run if isinstance(use.site.node, cst.Name) and use.site.statement not in shows]
            found.append(
                Statement(run[0]._replace(site=site), order, reads, stored, _changed(tree), tree, [*shows.values()])
            )
    return found


def leading_to(writer: Writer, start: Use, end: Use, wanted: dict[str, Value], frozen: list[Step]) -> list[Statement]:
    """Those between two places that the `wanted` names depend on. The `frozen` steps need only their table."""
    record, found = writer.record, list[Statement]()
    names, objects = set(wanted), {identity(each) for value in wanted.values() for each in options_of(value)}
    ignored = {
        part.site.node for step in frozen for part in record.parts_of(record.use_of(step))[1 + (not step.receiver) :]
    }
    for each in reversed(_statements(writer, start, end)):
        changes = (values for order, values in record.changed.items() if each.place.when.order < order < each.end)
        if names & (each.stored | each.changed) or any(identity(v) in objects for values in changes for v in values):
            reads = [use for use in each.reads if ignored.isdisjoint(record.around(use.site))]
            names -= each.stored if isinstance(each.tree, ast.Assign) else set()
            names |= {name_of(use) for use in reads if not _is_own(record, use, each.place)}
            objects |= {identity(each) for use in reads for each in options_of(use.value)}
            found.insert(0, each._replace(reads=reads))
            _check_repeatable(writer, each, frozen)
    is_straight = all(record.blocks(each.place.site) == record.blocks(start.site) for each in found)
    require(is_straight and len({each.tree for each in found}) == len(found), "it is prepared anew on a loop's passes")
    return require(found)


def _is_own(record: Record, use: Use, statement: Use) -> bool:
    """Whether a statement has itself set the variable that it reads, as a loop does."""
    store = record.store(name_of(use), use)
    return store is not None and store.when.order > statement.when.order and record.is_sure(store, use)


def _check_repeatable(writer: Writer, statement: Statement, frozen: list[Step]) -> None:
    text, nodes = writer.text(statement.place), list(ast.walk(statement.tree))
    jumps = any(isinstance(each, ast.Break | ast.Continue) for each in nodes) and type(statement.tree) is not ast.For
    is_plain = not jumps and not any(isinstance(each, LEAVES) for each in nodes)
    is_plain &= '"""' not in text and "'''" not in text  # such a string would change with its indentation
    for step in writer.record.steps_between(statement.place.when.order, statement.end):
        if all(step.call.site.statement is not each.statement for each in statement.shows):
            is_plain &= bare(step) not in HAS_EFFECTS and not isinstance(step.result, Inert)
            is_plain &= step in frozen or not is_random(step)
    require(is_plain, f"{writer.brief(statement.place)} can't be run again for each division of the rows")


def needs(record: Record, statements: list[Statement], result: list[Use]) -> dict[str, Store]:
    """The variables that some statements, and the expression that ends them, read as they were before the first."""
    start, found = statements[0].place, {}
    own = {each.place.site.statement for each in statements}
    for use in (*(use for each in statements for use in each.reads), *result):
        name = name_of(use)
        store, first = record.store(name, use), record.store(name, start)
        if store is None or type(use.value) is Ref or (first and store.owner is not first.owner):
            continue
        is_own = not own.isdisjoint(record.around(store.site)) or store.owner not in (start.scope, start.scope.parent)
        require(store is first or is_own, f"`{name}` is set on the way by code that can't be repeated")
        if first and (store is first or not record.is_sure(store, use)):
            found[name] = first
            check_lasting(getattr(first.site.node, "value", None), name)
    return found

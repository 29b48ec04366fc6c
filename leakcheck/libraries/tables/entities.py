"""Rows that a loop gathers subject by subject, or file by file, and that therefore come in groups."""

from collections.abc import Iterable, Sequence

from leakcheck.domain.lineage import Loop, has_marks
from leakcheck.domain.operations import Evidence
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import List, Scalar, Slice, Value
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.workspace.syntax import Site


def _entity_of(loops: Iterable[Loop], *, reads_files: bool) -> str | None:
    """`sub` is short for much else, so it counts only where each pass reads a file."""
    entity = guesses.entity_among(" ".join(loop.names for loop in sorted(loops, key=lambda each: each.order)))
    return entity if reads_files or entity != "sub" else None


def note_stacked(context: Context, parts: Sequence[Table], site: Site) -> None:
    """Whole tables are put on top of each other."""
    for part in parts:
        if part.grain is not Grain.ALL and part.form not in (Form.FRAME, Form.ARRAY):
            continue
        passes = part.rows.root.passes
        loops = {each for each in (*part.node.signals, *passes, part.loop) if isinstance(each, Loop)}
        if entity := _entity_of(loops, reads_files=bool(passes)):
            context.note(part.rows, site, entity)
        elif _is_one_file(context, part) and not has_marks(part.node):
            context.graph.pooled.append(Evidence(site, context.py.now(), rows=part.rows))


def _is_one_file(context: Context, part: Table) -> bool:
    """Each of a listing's rows is a file. Those of a table that was read are its groups."""
    root = part.rows.root
    return not root.is_generated and (
        bool(root.passes) or (part.grain is Grain.ROW and root not in context.paths.opened)
    )


def note_appended(context: Context, sequence: List, row: Table, site: Site) -> None:
    """A loop inside the one over patients gives the list several rows of each."""
    loops = [each for each in context.py.loops if sequence.created and each not in sequence.created.loops]
    entity = next(filter(None, (_entity_of([each], reads_files=False) for each in loops[:-1])), None)
    if entity and row.rows.purpose is None and not loops[-1].is_unrolled and not has_marks(row.node):
        context.note(row.rows, site, entity)


def note_filled(context: Context, given: Table, place: Value, site: Site) -> None:
    """Each subject's file fills a slice of an array, or one entry that a later `reshape` lays out as rows."""
    entity = _entity_of((each for each in context.py.loops if each in given.rows.root.passes), reads_files=True)
    if entity and type(place) is Slice and not place.is_whole:
        context.note(given.rows, site, entity)
    elif entity and type(place) is Scalar:
        context.passes.one_entry_each[given.rows] = site, entity

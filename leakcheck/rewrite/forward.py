"""Leave every statement where it is, and bring the split's rows forward to the fit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Moment, Operation, ancestors
from leakcheck.domain.operations import Division, Learning, Score, Shift, Shuffle
from leakcheck.domain.rows import Overlap, overlap
from leakcheck.domain.tables import Table
from leakcheck.domain.values import NONE, is_none, text_of
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.layouts import Layout, is_prefix
from leakcheck.rewrite.record import (
    Decline,
    bare,
    earlier,
    identity,
    is_random,
    is_seeded,
    is_split,
    require,
    results,
    shared_depth,
)
from leakcheck.rewrite.relearning import among, changed_by, is_of_held_out_rows, relearn, subject
from leakcheck.rewrite.writer import SHARED, Writer
from leakcheck.workspace.syntax import Site

UNREPEATABLE = "this kind of split can't be repeated beforehand"
UNNAMED = "the split doesn't give its parts names at once"
COMMENT = "# The rows of the split below, so that nothing is learned from the held-out ones."


def repair(writer: Writer, remedy: Remedy) -> None:
    cause, scores = require(remedy.cause), [score for score in remedy.scores if not score.on_folds]
    writer.series = None
    if scores and not is_of_held_out_rows(remedy):
        if isinstance(cause, Learning):
            later_uses.check_asserts(writer, cause, keeps_whole=False)
        step = writer.record.step(cause)
        own = writer.layouts.at(subject(writer, step))
        part = _training_part(writer, own, scores)
        base = require(part.shared_with(own))
        name, place = _brought_forward(writer, step, base, part)
        learn_from(writer, cause, base, name, place.when)


def learn_from(
    writer: Writer, cause: Operation, base: Layout, rows: str, known: Moment, *, by_label: bool = False
) -> None:
    """`rows` is a variable, known since some time, that has positions among the `base`, or else index labels."""
    record, step = writer.record, writer.record.step(cause)
    site, calls = step.call.site, plain_calls(writer, step)[len(known.calls) :]
    repaired = {record.step(each).when.order for each in writer.causes if each.site == site}
    for other in record.steps_at[site.node]:
        if set(calls[:1]) <= set(other.when.calls) and (
            other.when.calls == step.when.calls or other.when.order not in repaired
        ):
            is_same = writer.layouts.at(subject(writer, other)).is_within(base)
            require(is_same, "the same code also runs on other data")
    is_shared = False
    if calls:
        function = require(writer.editor.outline(site.unit.path).function_at(site))
        # Another program's repair may have given the function its parameter already.
        given = [each.arg for each in function.args.args if each.arg.startswith("fit_rows")]
        parameter = given[0] if given else writer.editor.fresh("fit_rows", None, site)
        writer.hand_down(calls, site, rows, parameter, "slice(None)")
        rows, is_shared = parameter, not writer.is_private(site) and getattr(step.receiver, "name", None) is None
        if f"{rows}]" in writer.editor.text(site) or f"{rows})" in writer.editor.text(site):
            return

    def pick(use: Use) -> str:
        return (
            f"{writer.editor.atom(use.site)}.loc[{rows}]" if by_label else writer.take(use, rows, is_shared=is_shared)
        )

    relearn(writer, cause, among(writer, step, base, pick))


def _training_part(writer: Writer, own: Layout, scores: list[Score]) -> Layout:
    """The rows that no score is computed on."""
    parts = {}
    for score in scores:
        divisions = ancestors((score.training.features if score.training else score.data).history, Division)
        division = next((d for d in reversed(divisions) if overlap(d.data.rows, score.rows) is Overlap.YES), None)
        step = writer.record.step(require(division, "the code doesn't show where the training rows are set apart"))
        layouts = [writer.layouts.of(each, step.when.order + 1) for each in results(step)[::2]]
        part = next((each for each in layouts if each.shared_with(own)), None)
        part = part or _along_series(writer, require(division), layouts[0], own)
        part = require(
            part, changed_by(layouts[0].lost_at) if is_split(step) or step.name == "__getitem__" else UNREPEATABLE
        )
        parts[part.order] = part
    innermost = [part for part in parts.values() if all(map(part.is_within, parts.values()))]
    return require(innermost, "the rows are split in several ways, and one fit can't serve them all")[0]


def _along_series(writer: Writer, division: Division, part: Layout, series: Layout) -> Layout | None:
    """The first windows of a series lie at its start, so the same cut of the series ends before any test target."""
    *_, windows = part.lineage()
    is_windowed = any(each.in_time for each in ancestors(division.data.node, Shift))
    cuts = part.cuts_from(windows)
    is_start = all(is_prefix(cut) or cut.call.keywords.get("shuffle", NONE).fingerprint is False for cut in cuts)
    if not is_windowed or not is_start or ancestors(division.data.history, Shuffle):
        return None
    writer.series = series
    for cut in cuts:
        series = Layout((series.order, cut.call.site), whole=series, cut=cut)
    return series


def plain_calls(writer: Writer, step: Step) -> tuple[Site, ...]:
    """The calls that lead to a step. A lambda counts as part of the function that it stands in."""
    if not any(isinstance(node, cst.Lambda) for node in writer.record.around(step.call.site)):
        return step.when.calls
    is_in_place = step.when.calls and step.when.calls[-1].statement is step.call.site.statement
    require(is_in_place, "it lies in a lambda that is called from elsewhere")
    return step.when.calls[:-1]


def _places(writer: Writer, step: Step, split: Step) -> Iterator[Use]:
    """Where the rows could be worked out, best first: outside any call, loop or branch that the split is not in."""
    step = step._replace(when=step.when._replace(calls=plain_calls(writer, step)))
    record, (first, second) = writer.record, sorted((step, split), key=lambda each: each.when.order)
    sites = [*first.when.calls, first.call.site]
    later = {block for site in (*second.when.calls, second.call.site) for block in record.blocks(site)}
    for depth in range(shared_depth(first.when, second.when), len(sites)):
        site, when = sites[depth], first.when._replace(calls=first.when.calls[:depth])
        outer = [owner for block, owner in record.blocks(site).items() if block not in later]
        yield from (record.before(site, when, statement) for statement in (*outer, site.statement))


def _brought_forward(writer: Writer, step: Step, base: Layout, part: Layout) -> tuple[str, Use]:
    """A variable that has the training rows' positions, and where it is set."""
    record, editor, cuts = writer.record, writer.editor, part.cuts_from(base)
    here = record.before(step.call.site, step.when._replace(calls=plain_calls(writer, step)))
    known: tuple[str, Use] | None = editor.memo.get((base.order, part.order))
    if (
        known
        and shared_depth(known[1].when, here.when) == len(known[1].when.calls)
        and not record.undecided(known[1], here)
    ):
        return known
    require(("replaced", require(cuts)[0].call.site) not in editor.memo, "the split's rows are needed in two places")
    reason = Decline(UNREPEATABLE)
    for place in _places(writer, step, cuts[-1]):
        try:
            with editor.attempt():
                found = _work_out(writer, place, base, part), place
        except Decline as declined:
            reason = declined
        else:
            editor.memo.setdefault((base.order, part.order), found)
            return found
    raise reason


def _work_out(writer: Writer, place: Use, base: Layout, part: Layout) -> str:
    """Repeat each cut on the way to the training rows, on positions."""
    editor, cuts = writer.editor, part.cuts_from(base)
    require(shared_depth(place.when, cuts[-1].when) == len(place.when.calls) or writer.is_private(place.site), SHARED)
    rows, lines = f"{writer.imported('numpy', place)}.arange({writer.count(base, place)})", list[str]()
    train = editor.fresh("train_rows", place.site.node, place.site, cuts[0].call.site)
    for cut in cuts:
        require(not writer.record.undecided(cut, writer.record.use_of(cuts[-1])), changed_by(cut))
        if bare(cut) in ("sample", "shuffle"):
            is_plain = cut.call.keywords.keys() <= {"n", "frac", "random_state"} and len(cut.call.args) == (
                not cut.receiver
            )
            require(is_plain and is_seeded(cut) and writer.series is None, changed_by(cut))
            function = writer.imported("pandas" if cut.receiver else cut.name, place)
            options = _options(writer, cut, place, base, None)[0]
            rows = (
                f"{function}.Series({rows}).sample({options[2:]}).to_numpy()"
                if cut.receiver
                else f"{function}({rows}{options})"
            )
            continue
        if not is_split(cut):
            rows = f"{rows}[{_key(writer, cut, place, is_first=cut is cuts[0])}]"
            continue
        held = editor.fresh("val_rows" if lines else "test_rows", place.site.node, place.site, cut.call.site)
        options, is_repeatable = _options(writer, cut, place, base, None if cut is cuts[0] else rows)
        function = writer.imported("sklearn.model_selection.train_test_split", place)
        lines.append(f"{train}, {held} = {function}({rows}{options})")
        if not is_repeatable:
            require(cut is cuts[0], "a later split has no fixed seed, so its rows can't be known beforehand")
            _check_once(writer, cut, place)
            index_split(writer, cut, train, held)
        is_first_part = any(part.is_within(writer.layouts.of(each, cut.when.order + 1)) for each in results(cut)[::2])
        rows = train if is_first_part or writer.series else held
    editor.insert_before(place.site, COMMENT, *lines, *[f"{train} = {rows}"] * (rows != train))
    return train


def _key(writer: Writer, cut: Step, place: Use, *, is_first: bool) -> str:
    """The slice or the mask by which a step picks rows."""
    node = cut.call.site.node
    is_by_label = isinstance(node, cst.Subscript) and writer.editor.text(cut.call.site.at(node.value)).endswith(".loc")
    match node:
        case cst.Subscript(_, [cst.SubscriptElement(cst.Slice(low, high, None)), *_]):
            ends = [end and writer.record.part(cut, end) for end in (low, high)]
            require(not is_by_label and not any(end and text_of(end.value) for end in ends), UNREPEATABLE)
            return ":".join(writer.restate(end, place) if end else "" for end in ends)
        case cst.Subscript(_, [cst.SubscriptElement(cst.Index(key)), *_]) if is_first:
            use = writer.record.part(cut, key)
            require(type(use.value) is Table and (use.value.mask or not is_by_label), UNREPEATABLE)
            return writer.restate(use, place)
    raise Decline(changed_by(cut))


def _options(writer: Writer, split: Step, place: Use, base: Layout, rows: str | None) -> tuple[str, bool]:
    """A split's keywords at an earlier place, and whether the split itself will then cut the same rows."""
    text, is_exact = "", True
    for name, value in split.call.keywords.items():
        use = require(writer.record.argument(split, name))
        if name == "stratify" and not is_none(value):
            given, is_exact = _strata(writer, use, place, base, rows)
        else:
            given = writer.restate(use, place)
        text += f", {name}={given}"
    return text, is_exact and is_seeded(split)


def _strata(writer: Writer, labels: Use, place: Use, base: Layout, rows: str | None) -> tuple[str, bool]:
    """The labels of the `base`, or of some of its rows. They may not have been taken out of their frame yet."""
    record, whole = writer.record, labels
    while rows and (part := record.parts.get(identity(whole.value))) and not record.maker(whole):
        whole = require(record.argument(part[0], part[1] // 2))
    with suppress(Decline), writer.editor.attempt():
        require(not rows or writer.layouts.at(whole).order == base.order)
        text = writer.restate(whole, place)
        return writer.take(whole, rows, text=text) if rows else text, True
    text, is_exact = writer.column(labels, place, base)
    return f"{text}.iloc[{rows}]" if rows else text, is_exact


def _check_once(writer: Writer, split: Step, place: Use) -> None:
    """A split can become an indexing if it runs once each time that the rows are worked out, and sees their names."""
    record, site = writer.record, split.call.site
    here = record.before(site, split.when)
    is_once = all(each.call.serial is split.call.serial for each in record.steps_at[site.node])
    is_global = not place.when.calls and place.scope.path == here.scope.path and is_once and writer.is_private(site)
    is_paired = set(split.when.loops) <= set(place.when.loops) and not record.undecided(place, here)
    is_visible = place.scope is here.scope or is_global
    require(is_paired and is_visible, "the split has no fixed seed, and runs elsewhere or repeatedly")
    between = record.steps_between(place.when.order, split.when.order)
    is_moved = earlier(record.named({"seed"}), split.when.order) and any(map(is_random, between))
    require(not is_moved, "the split depends on a global seed, which is set or drawn from on the way")
    writer.editor.memo["replaced", site] = True


def targets_of(writer: Writer, split: Step) -> Sequence[Site]:
    """The names that a split's parts are given, if they are given them at once."""
    match split.call.site.statement:
        case cst.Assign([cst.AssignTarget(cst.Tuple(targets))], value) if value is split.call.site.node:
            sites = [split.call.site.at(each.value) for each in targets]
            is_named = all(isinstance(each.node, cst.Name | cst.Attribute) for each in sites)
            return sites if is_named and len({*map(writer.editor.text, sites)}) == 2 * len(split.call.args) else []
    return []


def index_split(writer: Writer, split: Step, train: str, test: str) -> None:
    """Put an indexing by known positions in the place of a split."""
    editor, site = writer.editor, split.call.site
    names = [editor.text(each) for each in targets_of(writer, split)]
    given = [require(writer.record.argument(split, position)) for position in range(len(split.call.args))]
    pairs = [", ".join(writer.take(use, rows, text=writer.twice(use)) for rows in (train, test)) for use in given]
    if names and all(name not in pair for name in names[:-2] for pair in pairs[1:]):
        lines = [f"{names[2 * n]}, {names[2 * n + 1]} = {pair}" for n, pair in enumerate(pairs)]
        editor.replace(site.at(site.statement), f"\n{editor.margin(site)}".join(lines))
    else:
        editor.replace(site, f"[{', '.join(pairs)}]")

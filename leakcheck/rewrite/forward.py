"""Leave every statement where it is, and bring the split's rows forward to the fit."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Operation, ancestors
from leakcheck.domain.operations import Division, Learning, Score, readings
from leakcheck.domain.rows import Overlap, overlap
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Axes, List, Scalar, Slice, integer, is_none, text_of
from leakcheck.libraries.tables.writing import Locator
from leakcheck.remedies import Remedy
from leakcheck.rewrite.layouts import Container, Layout
from leakcheck.rewrite.record import Decline, bare, identity, is_split
from leakcheck.rewrite.relearning import is_pure, relearn, subject
from leakcheck.rewrite.writer import Writer
from leakcheck.workspace.syntax import Site

CHANGED = "the rows change between here and the split, in a way that can't be repeated beforehand"


class Rows(NamedTuple):
    """The training rows, as a variable that is set before the fit."""

    name: str
    place: Use
    base: Layout
    """The table among whose rows it picks."""
    by_label: bool = False


def repair(writer: Writer, remedy: Remedy) -> None:
    cause, scores = remedy.cause, [score for score in remedy.scores if not score.on_folds]
    if cause is None or not scores:
        return
    record, step = writer.record, writer.record.step(cause)
    data = subject(writer, step)
    own = writer.layouts.at(data)
    part = _training_part(writer, own, scores)
    base = next(each for each in own.lineage() if part.is_within(each))
    cuts = [each for each in part.lineage() if each.order != base.order and each.is_within(base)][::-1]
    if isinstance(cause, Learning) and cause.is_statistic:
        _check_labels(cause, scores)
    rows = _brought_forward(writer, step, base, cuts)
    depth, calls = len(rows.place.when.calls), _plain_calls(writer, step)
    _check_other_runs(writer, step, base, calls[depth:][:1], rows.by_label)
    name, is_shared = rows.name, False
    if calls[depth:]:
        if rows.by_label:
            raise Decline(CHANGED)
        name, is_shared = _parameter(writer, step.call.site), not writer.is_private(step.call.site)
        writer.hand_down(calls[depth:], step.call.site, rows.name, name, "slice(None)")
        if f"{name}]" in writer.editor.text(step.call.site) or f"{name})" in writer.editor.text(step.call.site):
            return

    def restrict(use: Use) -> str:
        layout = writer.layouts.at(use)
        if type(use.value) in (Table, List) and layout.order == base.order and not rows.by_label:
            return writer.take(use, name, is_shared=is_shared and not _is_pandas_only(step))
        if rows.by_label and type(use.value) is Table and layout.numbering == base.numbering:
            text = writer.editor.atom(use.site)
            return f"{text}.loc[{name}]" if layout.order == rows.base.order else f"{text}[{text}.index.isin({name})]"
        if type(use.value) is Table and isinstance(use.site.node, cst.Name):
            raise Decline(f"the code doesn't show which rows of `{writer.brief(use)}` are the training rows")
        return writer.substituted(use, restrict)

    if not layout_is_masked(own, base):
        raise Decline(CHANGED)
    relearn(writer, cause, restrict)


def layout_is_masked(own: Layout, base: Layout) -> bool:
    """Whether it has all of the rows, or picks some by their values. Picking by position would go wrong among fewer."""
    cuts = [each.cut for each in own.lineage() if each.order != base.order and each.is_within(base)]
    keys = [cut.call.args[0] if cut and cut.name == "__getitem__" else None for cut in cuts]
    keys = [key.keys[0] if type(key) is Axes else key for key in keys]
    return all(
        (cut and bare(cut) in ("dropna", "query")) or (type(key) is Table and key.mask)
        for cut, key in zip(cuts, keys, strict=True)
    )


def _is_pandas_only(step: Step) -> bool:
    return type(step.receiver) is Table and step.receiver.name is not None


def _parameter(writer: Writer, site: Site) -> str:
    """Another program's repair may have given the function its parameter already."""
    function = writer.editor.outline(site.unit.path).function_at(site)
    last = function.args.args[-1].arg if function and function.args.args else ""
    return last if last.startswith("fit_rows") else writer.editor.fresh("fit_rows", site.unit.path, site)


def _check_labels(cause: Learning, scores: list[Score]) -> None:
    """A statistic by class would still reach each held-out row by way of its own label."""
    targets = {score.target.name for score in scores if score.target} - {None}
    keys = [each.by for each in ancestors(cause.data.history, Division)]
    if any(each.column.name in targets for key in keys for each in readings(key, cause.when.condition)):
        raise Decline("the statistic is taken class by class, so applying it needs the held-out labels")


def _training_part(writer: Writer, own: Layout, scores: list[Score]) -> Layout:
    """The rows that no score is computed on."""
    parts = {}
    for score in scores:
        history = (score.training.features if score.training else score.data).history
        divisions = ancestors(history, Division, score.when.condition)
        division = next((d for d in reversed(divisions) if overlap(d.data.rows, score.rows) is Overlap.YES), None)
        if division is None:
            raise Decline("the code doesn't show where the training rows are set apart")
        step = writer.record.step(division)
        results = step.result.items[::2] if type(step.result) is List and is_split(step) else [step.result]
        layouts = [writer.layouts.of(each, step.when.order + 1) for each in results]
        part = next((each for each in layouts if any(map(each.is_within, own.lineage()))), None)
        if part is None:
            raise Decline(
                CHANGED
                if is_split(step) or step.name == "__getitem__"
                else "this kind of split can't be repeated beforehand"
            )
        parts[part.order] = part
    innermost = [part for part in parts.values() if all(map(part.is_within, parts.values()))]
    if not innermost:
        raise Decline("the rows are split in several ways, and one fit can't serve them all")
    return innermost[0]


def _plain_calls(writer: Writer, step: Step) -> tuple[Site, ...]:
    """The calls that lead to a step. A lambda counts as part of the function that it stands in."""
    is_lambda = any(isinstance(node, cst.Lambda) for node in writer.record.around(step.call.site))
    if is_lambda and (not step.when.calls or step.when.calls[-1].statement is not step.call.site.statement):
        raise Decline("it lies in a lambda that is called from elsewhere")
    return step.when.calls[: -1 if is_lambda else None]


def _check_other_runs(writer: Writer, step: Step, base: Layout, through: tuple[Site, ...], by_label: bool) -> None:
    record = writer.record
    repaired = {record.step(each).when.order for each in writer.causes if each.site.node is step.call.site.node}
    for other in record.steps_at[step.call.site.node]:
        layout = writer.layouts.at(subject(writer, other))
        is_same = layout.is_within(base) or (by_label and layout.numbering == base.numbering)
        is_elsewhere = other.when.calls != step.when.calls and other.when.order in repaired
        if not is_same and not is_elsewhere and set(through) <= set(other.when.calls):
            raise Decline("the same code also runs on other data")


def _places(writer: Writer, step: Step, split: Step) -> Iterator[Use]:
    """Where the rows could be worked out, best first: outside any call, loop or branch that the split is not in."""
    record, calls = writer.record, _plain_calls(writer, step)
    first, second = (step, split) if step.when.order < split.when.order else (split, step)
    calls = calls if first is step else split.when.calls
    sites = [*calls, first.call.site]
    shared = zip(calls, second.when.calls, strict=False)
    common = next((n for n, (a, b) in enumerate(shared) if a != b), min(len(calls), len(second.when.calls)))
    later = {block for site in (*second.when.calls, second.call.site) for _, block in record.blocks(site)}
    for depth in range(common, len(sites)):
        site, when = sites[depth], first.when._replace(calls=calls[:depth])
        outer = [owner for owner, block in reversed(record.blocks(site)) if block not in later]
        yield from (record.before(site, when, statement) for statement in (*outer, site.statement))


def _brought_forward(writer: Writer, step: Step, base: Layout, cuts: list[Layout]) -> Rows:
    record, editor, last = writer.record, writer.editor, cuts[-1]
    assert last.cut is not None
    here = record.before(step.call.site, step.when._replace(calls=_plain_calls(writer, step)))
    for rows in editor.memo.get(("rows", last.order), ()):
        if rows.base.order == base.order or (rows.by_label and base.is_within(rows.base)):
            if (
                not record.undecided(rows.place, here)
                and rows.place.when.order <= here.when.order
                and (rows.place.when.calls == here.when.calls[: len(rows.place.when.calls)])
            ):
                return rows  # type: ignore[no-any-return]
    if ("replaced", last.cut.call.site.node) in editor.memo:
        raise Decline("the split's rows are needed in several places that share no variable")
    for name, table, _ in writer.tables(here):
        if _is_positions(writer, table, last):
            return Rows(name, here, base)
    reason = Decline(CHANGED)
    for place in _places(writer, step, last.cut):
        try:
            with editor.attempt():
                rows = _work_out(writer, place, base, cuts)
        except Decline as declined:
            reason = declined
        else:
            editor.memo["rows", last.order] = *editor.memo.pop(("rows", last.order), ()), rows
            return rows
    raise reason


def _is_positions(writer: Writer, table: Table | List, part: Layout) -> bool:
    return False


def _work_out(writer: Writer, place: Use, base: Layout, cuts: list[Layout]) -> Rows:
    editor, steps = writer.editor, [each.cut for each in cuts if each.cut]
    if place.when.calls != steps[-1].when.calls[: len(place.when.calls)] and not writer.is_private(place.site):
        raise Decline("it lies in a function that other code calls too, and that loads the rows itself")
    if not all(is_split(step) or _slice_of(step) for step in steps) and is_split(steps[-1]):
        return _by_label(writer, place, base, steps)
    numpy = writer.imported("numpy", place)
    rows, lines = f"{numpy}.arange({writer.count(base, place)})", []
    train = editor.fresh("train_rows", place.site.node, place.site, steps[-1].call.site)
    for layout, step in zip(cuts, steps, strict=True):
        if is_split(step):
            held = editor.fresh("val_rows" if lines else "test_rows", place.site.node, place.site, step.call.site)
            options, is_repeatable = _options(writer, step, place, base, rows if step is not steps[0] else None)
            lines.append(
                f"{train}, {held} = {writer.imported('sklearn.model_selection.train_test_split', place)}({rows}{options})"
            )
            if not is_repeatable and step is not steps[0]:
                raise Decline("a later split has no fixed seed, so its rows can't be known beforehand")
            if not is_repeatable:
                _replace_split(writer, step, place, train, held)
            rows = train if layout.order[1] is step.result.items[0].rows else held  # type: ignore[index,attr-defined]
        else:
            rows = f"{rows}[{_key(writer, step, place, is_first=step is steps[0])}]"
    lines += [f"{train} = {rows}"] * (rows != train)
    editor.insert_before(
        place.site, "# The rows of the split below, so that only the training rows are learned from.", *lines
    )
    return Rows(train, place, base)


def _slice_of(step: Step) -> Slice | None:
    key = step.call.args[0] if step.name == "__getitem__" else None
    key = key.keys[0] if type(key) is Axes else key
    return key if type(key) is Slice and not (text_of(key.low) or text_of(key.high)) else None


def _key(writer: Writer, step: Step, place: Use, *, is_first: bool) -> str:
    """The slice or the mask by which a step picks rows."""
    node, record = step.call.site.node, writer.record
    if isinstance(node, cst.Subscript):
        key, is_by_label = (
            node.slice[0].slice,
            type(step.receiver) is Locator and writer.editor.text(step.call.site.at(node.value)).endswith(".loc"),
        )
        if isinstance(key, cst.Slice) and _slice_of(step) and not is_by_label and key.step is None:
            return ":".join(
                writer.restate(record.part(step, end), place) if end else "" for end in (key.lower, key.upper)
            )
        if (
            isinstance(key, cst.Index)
            and is_first
            and getattr((mask := record.part(step, key.value)).value, "mask", None)
        ):
            return writer.restate(mask, place)
    raise Decline("this kind of split can't be repeated beforehand")


def _options(writer: Writer, split: Step, place: Use, base: Layout, among: str | None = None) -> tuple[str, bool]:
    """A split's keywords at an earlier place, and whether the split itself will then cut the same rows.

    It is given the `base`, or those of its rows that are `among` some positions.
    """
    keywords, text = split.call.keywords, ""
    seed = keywords.get("random_state")
    is_seeded = integer(seed) is not None or (
        type(seed) is Scalar and (isinstance(seed.default, int) or seed.size is not None)
    )
    is_repeatable = is_seeded or ("shuffle" in keywords and keywords["shuffle"].fingerprint is False)
    for name, value in keywords.items():
        use = writer.record.argument(split, name)
        assert use is not None
        if name == "stratify" and not is_none(value):
            given, is_exact = _strata(writer, use, place, base, among)
            is_repeatable &= is_exact
        else:
            given = writer.restate(use, place)
        text += f", {name}={given}"
    return text, is_repeatable


def _strata(writer: Writer, labels: Use, place: Use, base: Layout, among: str | None) -> tuple[str, bool]:
    record, whole = writer.record, labels
    while among and identity(whole.value) in record.parts and not record.maker(whole):
        split, position = record.parts[identity(whole.value)]
        whole = record.argument(split, position // 2) or labels
    if among or writer.layouts.at(whole).order == base.order:
        with suppress(Decline), writer.editor.attempt():
            if writer.layouts.at(whole).order == base.order or not among:
                text = writer.restate(whole, place)
                return writer.take(whole, among, text=text) if among else text, True
    text, is_exact, layout = writer.column(labels, place)
    if layout.order != base.order:
        raise Decline(CHANGED)
    return f"{text}.iloc[{among}]" if among else text, is_exact


def _check_replaceable(writer: Writer, split: Step, place: Use) -> list[Use]:
    """The split's arguments. It must run once after each time that the rows are worked out, and see their names."""
    record, site = writer.record, split.call.site
    given = [record.argument(split, position) for position in range(len(split.call.args))]
    here = record.before(site, split.when)
    is_visible = place.scope is here.scope or (place.scope.parent is None and place.scope.path == here.scope.path)
    runs = [each for each in record.steps_at[site.node] if each.call.serial is not split.call.serial]
    is_once = set(split.when.loops) <= set(place.when.loops) and (place.scope is here.scope or not runs)
    if (
        not is_visible
        or not is_once
        or record.undecided(place, here)
        or not (place.scope is here.scope or writer.is_private(site))
    ):
        raise Decline("the split has no fixed seed, and runs several times or in another function")
    writer.editor.memo["replaced", site.node] = True
    return [each for each in given if each]


def write_parts(writer: Writer, split: Step, pairs: list[tuple[str, str]]) -> None:
    """Put the two parts of each table in the place of a split."""
    site, editor = split.call.site, writer.editor
    match site.statement:
        case cst.Assign([cst.AssignTarget(cst.Tuple(targets))], value) if value is site.node and len(
            targets
        ) == 2 * len(pairs):
            names = [editor.text(site.at(each.value)) for each in targets]
            read = {
                word
                for pair in pairs[1:]
                for part in pair
                for word in part.replace("[", ".").replace("(", ".").replace(",", ".").split(".")
            }
            if read.isdisjoint(names):
                lines = [f"{names[2 * n]}, {names[2 * n + 1]} = {a}, {b}" for n, (a, b) in enumerate(pairs)]
                editor.replace(site.at(site.statement), f"\n{editor.margin(site)}".join(lines))
                return
    editor.replace(site, "[" + ", ".join(part for pair in pairs for part in pair) + "]")


def _replace_split(writer: Writer, split: Step, place: Use, train: str, test: str) -> None:
    given = _check_replaceable(writer, split, place)
    write_parts(
        writer,
        split,
        [
            (writer.take(use, train, text=text), writer.take(use, test, text=text))
            for use in given
            for text in [once(writer, use)]
        ],
    )


def _by_label(writer: Writer, place: Use, base: Layout, steps: list[Step]) -> Rows:
    """Rows are dropped before the split, so it is made among the index labels that they keep."""
    editor, split = writer.editor, steps[-1]
    given = _check_replaceable(writer, split, place)
    layouts = [writer.layouts.at(use) for use in given]
    labelled = next(
        (u for u, own in zip(given, layouts, strict=True) if base.numbering and own.numbering == base.numbering), None
    )
    frame = next((name for name, _, own in writer.tables(place) if own[:3] == base[:3]), None)
    keywords = split.call.keywords
    is_counted = (
        any(integer(keywords.get(name)) for name in ("test_size", "train_size"))
        or "shuffle" in keywords
        and not keywords["shuffle"].fingerprint
    )
    is_stratified = not is_none(keywords.get("stratify")) and any(bare(step) == "dropna" for step in steps)
    is_listed = any(own.container in (Container.LIST, Container.UNKNOWN) for own in layouts)
    if not labelled or not frame or is_counted or is_stratified or is_listed or any(map(is_split, steps[:-1])):
        raise Decline(CHANGED)
    train, test, is_train, is_test = (
        editor.fresh(name, place.site.node, place.site, split.call.site)
        for name in ("train_index", "test_index", "is_train", "is_test")
    )
    options, _ = _options(writer, split, place, base)
    function = writer.imported("sklearn.model_selection.train_test_split", place)
    editor.insert_before(
        place.site,
        "# The split is made here, so that only the training rows are learned from.",
        f"{train}, {test} = {function}({frame}.index{options})",
    )
    texts = [once(writer, use) for use in given]
    index = f"{texts[given.index(labelled)]}.index"
    editor.insert_before(split.call.site, f"{is_train}, {is_test} = {index}.isin({train}), {index}.isin({test})")
    write_parts(writer, split, [(f"{text}[{is_train}]", f"{text}[{is_test}]") for text in texts])
    return Rows(train, place, base, by_label=True)


def once(writer: Writer, use: Use) -> str:
    if not is_pure(writer, use):
        raise Decline(f"`{writer.brief(use)}` would have to be evaluated twice")
    return writer.editor.atom(use.site)

"""Folders with one file for each row: what is written into them is there when they are listed."""

import os
from pathlib import PurePath

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOISE, NOTHING, joined, loops_in
from leakcheck.domain.operations import Division, Resampling
from leakcheck.domain.rows import Drawn, Partition, Role
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import NONE, Const, List, Scalar, Value, many, text_of, tuple_of
from leakcheck.interpreter.blocks import names_in
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context
from leakcheck.libraries.python import scalars, strings
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import copies
from leakcheck.workspace.syntax import Site

MAX_DEPTH = 2
"""Each class may have a folder of its own, below one for the part."""


def listing(context: Context, folder: Value) -> Value:
    """The files in a folder, each of which is a row."""
    if type(folder) is Table and folder.is_data:
        return folder.derived()
    known = strings.absolute(context, folder)
    known = known and (known.partition("*")[0].rpartition(os.sep)[0] if "*" in known else known)
    role, passes = scalars.role_in_path(context, folder), joined(*loops_in(folder.node))
    return contents(context, known, context.source(("files", known or folder.fingerprint), role, Form.UNKNOWN, passes))


def contents(context: Context, folder: str | None, unchanged: Table) -> Table:
    """What the program has made of a folder. `unchanged` stands for the files that it holds otherwise."""
    if folder is None:
        return unchanged
    context.graph.loaded.add(folder + os.sep)
    context.paths.listed[unchanged.rows] = folder
    if type(saved := context.paths.saved.get(folder + os.sep)) is Table:
        return replace(saved.copy(), form=unchanged.form)
    events = (event for written, event in context.paths.copies.items() if _are_one_set(written, folder))
    event = next(events, None)
    return unchanged.with_rows(Drawn(unchanged.rows), replace(event, data=unchanged)) if event else unchanged


def _are_one_set(a: str, b: str) -> bool:
    """Whether one lies in the other, with no folder between them that is named as a part."""
    outer, inner = sorted(map(PurePath, (a, b)), key=lambda path: len(path.parts))
    between = inner.parts[len(outer.parts) :]
    return inner.is_relative_to(outer) and len(between) <= MAX_DEPTH and not any(map(guesses.roles_in, between))


def _folder_of(context: Context, path: Value) -> str | None:
    start = strings.known_start(context, path)
    if not start and type(path) is Table:
        return context.paths.listed.get(path.rows.root)  # a listed path with a new ending
    return strings.absolute(context, Const(os.path.dirname(start)))


def save_row(context: Context, path: Value, row: Table, site: Site) -> Value:
    """A row's values are saved as they are, so a listing gives them back with all that shaped them."""
    if (folder := _folder_of(context, path)) is not None:
        event, key = _copies(context, folder, row, site), folder + os.sep
        table = replace(row, grain=Grain.ALL, loop=None, form=Form.UNKNOWN)
        if event or key not in context.paths.saved:
            context.paths.saved[key] = table.with_rows(Drawn(table.rows), event) if event else table
        context.graph.saved.add(key)
    return NONE


def write_media(context: Context, path: Value, picture: Value, site: Site) -> Value:
    folder = _folder_of(context, path)
    row = picture if type(picture) is Table and picture.grain is Grain.ROW else None
    if folder and row and (event := _copies(context, folder, row, site)):
        note_copies(context, folder, event)
    return NONE


def note_copies(context: Context, folder: str, event: Resampling) -> None:
    context.paths.copies.setdefault(folder, event)
    around = [folder, *map(str, PurePath(folder).parents[:MAX_DEPTH])]
    context.graph.saved.update(each + os.sep for each in around if _are_one_set(each, folder))


def _copies(context: Context, folder: str, row: Table, site: Site) -> Resampling | None:
    """Whether the folder gets a second version of a row, or one that lies beside its original."""
    files = context.memo.setdefault(folder, List(context.new_list([]).contents, context.py.now()._replace(loops=())))
    event = copies.copies_in(context, files, row, site) if type(files) is List else NOTHING
    if type(event) is Resampling:
        return event
    source = context.paths.listed.get(row.rows.root)
    is_changed = NOISE in row.node.signals or guesses.augments(" ".join([row.maker, *names_in(site.node)]))
    if source is None or not is_changed or not _are_one_set(source, folder) or context.in_library:
        return None
    return copies.augmentation(context, row, site)


def _list(context: Context, args: Arguments) -> Value:
    files = listing(context, args["path"])
    # Each folder that a walk visits is taken to lie where its root does, without being equal to it.
    folder = Scalar(symbol=args.call.serial, default=root) if (root := text_of(args["path"])) else args["path"]
    return many(tuple_of(folder, Scalar(), files)) if args.name == "walk" else files


def _deal_out(context: Context, args: Arguments) -> Value:
    """split-folders shuffles the files into the folders `train`, `val` and `test`."""
    files, target = listing(context, args["input"]), strings.absolute(context, args["output"])
    if type(files) is Table and target and not args.is_set("group_prefix"):
        roles = {"train": Role.TRAIN, "val": Role.VALIDATION, "test": Role.TEST}
        parts = tuple(files.rows.side(Partition(args.call.serial), n) for n in range(len(roles)))
        division = Division(args.site, context.py.now(), data=files, parts=parts, at_random=True)
        for (name, role), rows in zip(roles.items(), parts, strict=True):
            rows.role, rows.is_named = role, True
            context.paths.saved[key := os.path.join(target, name, "")] = files.with_rows(rows, division)
            context.graph.saved.add(key)
    return NONE


def _write(context: Context, args: Arguments) -> Value:
    return write_media(context, args["path"], args["data"], args.site)


def register(catalog: Catalog) -> None:
    catalog.function("os glob", "listdir walk scandir glob iglob", "path|pathname", _list)
    catalog.function("splitfolders", "ratio fixed", "input, output='output'", _deal_out, "saves")
    pictures = "cv2 imageio skimage matplotlib keras tensorflow"
    catalog.function(pictures, "imwrite imsave save_img", "filename|uri|fname:path, img|im|arr|x:data", _write, "saves")
    catalog.function("torchvision", "save_image", "tensor:data, fp:path", _write)
    catalog.function("soundfile", "write", "file:path, data", _write)
    catalog.function("torchaudio", "save", "uri:path, src:data", _write)

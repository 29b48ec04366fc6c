"""Send the code's writes to the mirror, and its later reads after them. This prevents accidents, not attacks."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from .mirror import DEVICES, Mirror
from .patching import Function, Wrapper, doing_nothing, patch

MAX_COPIED_DATABASE_BYTES = 200_000_000
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# Each entry gives the position and the keyword of the argument that is a path.
READERS = """
os:stat/0/path os:lstat/0/path os:access/0/path os:listxattr/0/path os:getxattr/0/path
xgboost.core:Booster.load_model/1/fname lightgbm.basic:Booster.__init__/3/model_file
catboost.core:CatBoost.load_model/1/fname torch.jit:load/0/f cv2:imread/0/filename
pyarrow.parquet:read_table/0/source pyarrow.parquet:ParquetFile.__init__/1/source pyarrow.feather:read_table/0/source
pandas:read_parquet/0/path pandas:read_feather/0/path pandas:read_orc/0/path pyarrow.dataset:dataset/0/source
polars:read_csv/0/source polars:read_parquet/0/source polars:scan_csv/0/source polars:scan_parquet/0/source
safetensors.torch:load_file/0/filename tensorflow:saved_model.load/0/export_dir keras:Model.load_weights/1/filepath
"""
WRITERS = """
xgboost.core:Booster.save_model/1/fname xgboost.core:DMatrix.save_binary/1/fname
lightgbm.basic:Booster.save_model/1/filename lightgbm.basic:Dataset.save_binary/1/filename
catboost.core:CatBoost.save_model/1/fname torch:save/1/f torch.jit:save/1/f torch.jit:ScriptModule.save/1/f
keras:Model.save/1/filepath keras:Model.save_weights/1/filepath keras:Model.export/1/filepath
tensorflow:saved_model.save/1/export_dir safetensors.torch:save_file/1/filename cv2:imwrite/0/filename
pyarrow.parquet:ParquetWriter.__init__/1/where pyarrow.dataset:write_dataset/1/base_dir
pyarrow.feather:write_feather/1/dest pyarrow.csv:write_csv/1/output_file
pandas:DataFrame.to_parquet/1/path pandas:DataFrame.to_feather/1/path pandas:DataFrame.to_orc/1/path
pyarrow:output_stream/0/source pyarrow.ipc:new_file/0/sink pyarrow.ipc:new_stream/0/sink
polars:DataFrame.write_csv/1/file polars:DataFrame.write_parquet/1/file polars:DataFrame.write_ipc/1/file
polars:DataFrame.write_json/1/file polars:LazyFrame.sink_csv/1/path polars:LazyFrame.sink_parquet/1/path
"""
EDITORS = """
os:chmod/0/path os:chown/0/path os:utime/0/path os:truncate/0/path os:setxattr/0/path os:link/0/src
duckdb:connect/0/database
"""
ENTRIES = """
os:mkdir/0/path os:remove/0/path os:unlink/0/path os:symlink/1/dst os:link/1/dst os:mkfifo/0/path
os:rename/0/src os:rename/1/dst os:replace/0/src os:replace/1/dst
"""
FOLDERS = "os:rmdir/0/path shutil:rmtree/0/path os:chdir/0/path"
WITH_MODE = """
builtins:open/0/file io:open/0/file h5py:File.__init__/1/name tables:File.__init__/1/filename
"""
WINDOWS = """
matplotlib:use matplotlib.pyplot:show matplotlib.pyplot:pause plotly.io:show PIL.Image:Image.show webbrowser:open
cv2:imshow cv2:waitKey cv2:destroyAllWindows
"""

Mapper = Callable[[Mirror, str, Callable[[str, Any], Any]], str]
"""From a path to the one to use. The third argument gives the call's next argument, by keyword and default."""

active: Mirror | None = None
commands: list[str] = []
_state = threading.local()


@contextlib.contextmanager
def suspended() -> Iterator[Mirror | None]:
    """The mirror's own work sees the real file system. Gives the mirror, unless that work is already going on."""
    was_suspended = getattr(_state, "suspended", False)
    _state.suspended = True
    try:
        yield None if was_suspended else active
    finally:
        _state.suspended = was_suspended


def install() -> None:
    """Patch before any library is imported, since many keep their own references to these functions."""
    mappers: dict[str, Mapper] = {
        READERS: lambda mirror, path, _: mirror.for_reading(path),
        WRITERS: _for_saving,
        EDITORS: lambda mirror, path, _: mirror.for_writing(path, keep=True),
        ENTRIES: lambda mirror, path, _: mirror.for_entry(path),
        FOLDERS: _for_folder,
        WITH_MODE: _by_mode,
        "os:open/0/path": _by_flags,
    }
    for table, mapper in mappers.items():
        for target, position, keyword in (entry.split("/") for entry in table.split()):
            patch(target, _mapping(int(position), keyword, mapper, is_removal=target == "shutil:rmtree"))
    for target in WINDOWS.split():
        patch(target, doing_nothing)
    patch("os:listdir", _listing)
    patch("os:scandir", _listing)
    patch("os:system", lambda original: _note_command)
    patch("sqlite3.dbapi2:connect", _connecting)
    # These sets hold the functions by identity.
    for supported in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
        supported |= {getattr(os, function.__name__) for function in supported}


def activate(mirror: Mirror) -> None:
    global active
    active = mirror
    sys.addaudithook(_refuse_stray_write)


def _mapping(position: int, keyword: str, mapper: Mapper, *, is_removal: bool = False) -> Wrapper:
    def wrap(original: Function) -> Function:
        def redirected(*args: Any, **kwargs: Any) -> Any:
            def following(name: str, default: Any) -> Any:
                return args[position + 1] if len(args) > position + 1 else kwargs.get(name, default)

            given = args[position] if len(args) > position else kwargs.get(keyword)
            if active is None or not isinstance(given, str | bytes | os.PathLike):
                return original(*args, **kwargs)
            with suspended() as mirror:
                path = os.fsdecode(given)
                is_relative_to_descriptor = any(key.endswith("dir_fd") and kwargs[key] is not None for key in kwargs)
                if mirror and not is_relative_to_descriptor and "://" not in path and not path.startswith(":memory:"):
                    mapped = mapper(mirror, path, following)
                    if mapped != path and len(args) > position:
                        args = (*args[:position], mapped, *args[position + 1 :])
                    elif mapped != path:
                        kwargs[keyword] = mapped
                if is_removal:
                    return original(*args, **kwargs)
            return original(*args, **kwargs)

        return _Unbound(redirected) if type(original) is type(len) else redirected

    return wrap


class _Unbound:
    """Like a built-in function, it doesn't become a method when a class holds it."""

    def __init__(self, function: Function) -> None:
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])


def _for_saving(mirror: Mirror, path: str, following: Callable[[str, Any], Any]) -> str:
    shadow = mirror.for_writing(path, keep=False)
    if os.path.isdir(shadow) and mirror.holds(shadow):
        # A native saver would write through the links that the folder holds.
        for folder, folders, files in os.walk(shadow):
            for link in filter(os.path.islink, (os.path.join(folder, name) for name in folders + files)):
                os.unlink(link)
    return shadow


def _for_folder(mirror: Mirror, path: str, following: Callable[[str, Any], Any]) -> str:
    return mirror.for_writing(path, keep=True) if os.path.isdir(mirror.for_reading(path)) else mirror.for_reading(path)


def _by_mode(mirror: Mirror, path: str, following: Callable[[str, Any], Any]) -> str:
    mode = str(following("mode", "r") or "r")
    if set(mode).isdisjoint("wax+"):
        return mirror.for_reading(path)
    return mirror.for_writing(path, keep="w" not in mode or "-" in mode)


def _by_flags(mirror: Mirror, path: str, following: Callable[[str, Any], Any]) -> str:
    flags = following("flags", 0)
    return mirror.for_writing(path, keep=not flags & os.O_TRUNC) if flags & WRITE_FLAGS else mirror.for_reading(path)


class _Entries:
    """What `os.scandir` returns."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> "_Entries":
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def close(self, *error: object) -> None:
        self._entries = iter(())

    __enter__, __exit__ = __iter__, close


def _listing(original: Function) -> Function:
    def listed(path: Any = ".") -> Any:
        with suspended() as mirror:
            if mirror is None or not isinstance(path, str | os.PathLike):
                return original(path)
            order = mirror.real_order(os.fsdecode(path))
            found = original(mirror.for_listing(os.fsdecode(path)))
            entries = sorted(found, key=lambda entry: order.get(str(getattr(entry, "name", entry)), len(order)))
            return entries if isinstance(found, list) else _Entries(entries)

    return _Unbound(listed)


def _connecting(original: Function) -> Function:
    def connect(database: Any, *args: Any, **kwargs: Any) -> Any:
        path, options = os.fsdecode(database), ""
        if path.startswith("file:"):
            path, _, options = unquote(path.removeprefix("file:")).partition("?")
        with suspended() as mirror:
            if mirror is None or path in ("", ":memory:") or "mode=memory" in options:
                return original(database, *args, **kwargs)
            present = mirror.for_reading(path)
            is_users = os.path.isfile(present) and not mirror.holds(os.path.realpath(present))
            if is_users and os.path.getsize(present) > MAX_COPIED_DATABASE_BYTES:
                path, options = os.path.realpath(present), "immutable=1"
            else:
                for journal in filter(os.path.exists, (path + "-wal", path + "-shm", path + "-journal")):
                    mirror.for_writing(journal, keep=True)
                path = mirror.for_writing(path, keep=True)
        return original(f"file:{quote(path)}?{options}", *args, **kwargs | {"uri": True})

    return connect


def _note_command(command: str | bytes) -> int:
    commands.append(os.fsdecode(command))
    return 0


def _refuse_stray_write(event: str, arguments: tuple[Any, ...]) -> None:
    """Catches what goes round the patched functions, such as `io.FileIO`."""
    if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike) and arguments[2] & WRITE_FLAGS:
        with suspended() as mirror:
            path = os.fsdecode(arguments[0])
            if mirror and not mirror.holds(os.path.realpath(path)) and not os.path.abspath(path).startswith(DEVICES):
                raise PermissionError(f"the audit can't redirect this write to {path}, and so refuses it")

"""Send the code's writes to the mirror, and its later reads after them. This prevents accidents, not attacks."""

import contextlib
import fcntl
import os
import stat
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from .mirror import DEVICES, Mirror
from .patching import Function, Wrapper, doing_nothing, patch

MAX_COPIED_DATABASE_BYTES = 200_000_000
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# Each entry gives the position and the keyword of the argument that is a path.
READERS = """
os:stat/0/path os:statx/0/path os:access/0/path os:listxattr/0/path os:getxattr/0/path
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
os:chown/0/path os:utime/0/path os:truncate/0/path os:setxattr/0/path os:link/0/src
duckdb:connect/0/database
"""
ENTRIES = "os:mkdir/0/path os:symlink/1/dst os:link/1/dst os:mkfifo/0/path os:rename/1/dst os:replace/1/dst"
REMOVERS = "os:remove/0/path os:unlink/0/path os:rename/0/src os:replace/0/src os:rmdir/0/path shutil:rmtree/0/path"
WITH_MODE = "builtins:open/0/file io:open/0/file h5py:File.__init__/1/name tables:File.__init__/1/filename"
WINDOWS = """
matplotlib:use matplotlib.pyplot:show matplotlib.pyplot:pause plotly.io:show PIL.Image:Image.show webbrowser:open
cv2:imshow cv2:waitKey cv2:destroyAllWindows
"""

Following = Callable[[str, Any], Any]
"""Gives the argument after the path, by keyword and default."""
Mapper = Callable[[Mirror, str, Following], str]


class Redirection:
    """Patches at once, since many libraries keep their own references to these functions."""

    def __init__(self) -> None:
        self.mirror: Mirror | None = None
        self.commands: list[str] = []
        self.has_database = False
        self._files: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self._state = threading.local()
        mappers: dict[str, Mapper] = {
            READERS: lambda mirror, path, _: mirror.for_reading(path),
            "os:lstat/0/path os:readlink/0/path": lambda mirror, path, _: mirror.for_reading(path, follow=False),
            WRITERS: _for_saving,
            EDITORS: lambda mirror, path, _: mirror.for_writing(path, keep=True),
            ENTRIES: lambda mirror, path, _: mirror.for_entry(path),
            REMOVERS: _for_removing,
            WITH_MODE: _by_mode,
            "os:open/0/path": _by_flags,
        }
        for table, mapper in mappers.items():
            for target, position, keyword in (entry.split("/") for entry in table.split()):
                patch(target, self._mapping(int(position), keyword, mapper))
        for target in WINDOWS.split():
            patch(target, doing_nothing)
        replaced: dict[str, Function] = {
            "os:listdir": _list, "os:scandir": _scan, "os:chmod": _set_mode, "sqlite3.dbapi2:connect": self._connect,
            "os:getcwd": lambda mirror, _: mirror.folder, "os:system": self._note_command,
            "os:chdir": lambda mirror, _, path: mirror.enter(os.fsdecode(path)),
        }  # fmt: skip
        for target, function in replaced.items():
            patch(target, self._replacing(function))
        # These sets hold the functions by identity.
        for supported in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
            supported |= {getattr(os, function.__name__) for function in supported}

    @contextlib.contextmanager
    def suspended(self) -> Iterator[Mirror | None]:
        """The mirror's own work sees the real file system. Gives the mirror, unless that work is already going on."""
        was_suspended, self._state.suspended = getattr(self._state, "suspended", False), True
        try:
            yield None if was_suspended else self.mirror
        finally:
            self._state.suspended = was_suspended

    def activate(self, mirror: Mirror) -> None:
        self.mirror = mirror
        sys.addaudithook(self._refuse_stray_write)

    def add_layer(self, run_folder: str, *, is_lazy: bool) -> None:
        """Files that are open are opened again, or each run would move the others' positions in them."""
        with self.suspended() as mirror:
            assert mirror
            mirror.pending = run_folder
            if not is_lazy:
                mirror.add_layer()
            for file, path in [(file, path) for file, path in self._files.items() if _is_open(file)]:
                flags = fcntl.fcntl(file, fcntl.F_GETFL) & (WRITE_FLAGS | os.O_APPEND)
                with contextlib.suppress(FileNotFoundError):
                    own = os.open(mirror.for_writing(path, keep=True) if flags & WRITE_FLAGS else path, flags)
                    os.lseek(own, os.lseek(file.fileno(), 0, os.SEEK_CUR), os.SEEK_SET)
                    os.dup2(own, file.fileno(), inheritable=False)
                    os.close(own)

    def _mapping(self, position: int, keyword: str, mapper: Mapper) -> Wrapper:
        def wrap(original: Function) -> Function:
            def redirected(*args: Any, **kwargs: Any) -> Any:
                def following(name: str, default: Any) -> Any:
                    return args[position + 1] if len(args) > position + 1 else kwargs.get(name, default)

                given: Any = args[position] if len(args) > position else kwargs.get(keyword)
                if self.mirror is None or getattr(self._state, "suspended", False) or not _is_plain_path(given, kwargs):
                    return original(*args, **kwargs)
                with self.suspended():
                    mapped = mapper(self.mirror, os.fsdecode(given), following)
                if len(args) > position:
                    args = (*args[:position], mapped, *args[position + 1 :])
                else:
                    kwargs[keyword] = mapped
                try:
                    with self.suspended() if mapper is _for_removing and is_tree else contextlib.nullcontext():
                        result = original(*args, **kwargs)
                except OSError as error:
                    error.filename = os.fspath(given) if error.filename == mapped else error.filename
                    raise
                if hasattr(result, "fileno") and "opener" not in kwargs:
                    self._files[result] = mapped
                return result

            is_tree = original.__name__ == "rmtree"
            return _Unbound(redirected) if type(original) is type(len) else redirected

        return wrap

    def _replacing(self, function: Function) -> Wrapper:
        def wrap(original: Function) -> Function:
            def replaced(*args: Any, **kwargs: Any) -> Any:
                with self.suspended() as mirror:
                    if mirror is None or (args and isinstance(args[0], int)):
                        return original(*args, **kwargs)
                    return function(mirror, original, *args, **kwargs)

            return _Unbound(replaced)

        return wrap

    def _connect(self, mirror: Mirror, original: Function, database: Any, *args: Any, **kwargs: Any) -> Any:
        path, options = os.fsdecode(database), ""
        if path.startswith("file:"):
            path, _, options = unquote(path.removeprefix("file:")).partition("?")
        if path in ("", ":memory:") or "mode=memory" in options:
            return original(database, *args, **kwargs)
        self.has_database, present = True, mirror.for_reading(path)
        if (
            os.path.isfile(present)
            and not mirror.holds(present)
            and os.path.getsize(present) > MAX_COPIED_DATABASE_BYTES
        ):
            path, options = present, "immutable=1"
        else:
            path, *_ = [mirror.for_writing(path + end, keep=True) for end in ("", "-wal", "-shm", "-journal")]
        return original(f"file:{quote(path)}?{options}", *args, **kwargs | {"uri": True})

    def _note_command(self, mirror: Mirror, original: Function, command: str | bytes) -> int:
        self.commands.append(os.fsdecode(command))
        return 0

    def _refuse_stray_write(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Catches what goes round the patched functions, such as `io.FileIO`."""
        if event == "subprocess.Popen":
            with self.suspended() as mirror:
                if mirror:
                    mirror.add_layer()
        elif event == "open" and arguments[2] & WRITE_FLAGS and _is_plain_path(arguments[0], {}):
            with self.suspended() as mirror:
                if mirror and not mirror.holds(path := os.fsdecode(arguments[0])):
                    raise PermissionError(f"the audit can't redirect this write to {path}, and so refuses it")


class _Unbound:
    """Like a built-in function, it doesn't become a method when a class holds it."""

    def __init__(self, function: Function) -> None:
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])


def _is_plain_path(given: Any, kwargs: dict[str, Any]) -> bool:
    path = os.fsdecode(given) if isinstance(given, str | bytes | os.PathLike) else ""
    is_below_descriptor = any(key.endswith("dir_fd") and value is not None for key, value in kwargs.items())
    return bool(path) and not (is_below_descriptor or "://" in path or path.startswith((":memory:", *DEVICES)))


def _is_open(file: Any) -> bool:
    try:
        return stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except (ValueError, OSError):
        return False


def _for_saving(mirror: Mirror, path: str, following: Following) -> str:
    shadow = mirror.for_writing(path, keep=False)
    # A native saver would write through the links that a folder holds.
    for folder, folders, files in os.walk(shadow):
        for link in filter(os.path.islink, (os.path.join(folder, name) for name in folders + files)):
            os.unlink(link)
    return shadow


def _for_removing(mirror: Mirror, path: str, following: Following) -> str:
    if os.path.isdir(present := mirror.for_reading(path, follow=False)) and not os.path.islink(present):
        mirror.open_folder(mirror.real(path))
    return mirror.for_entry(path, removes=True)


def _by_mode(mirror: Mirror, path: str, following: Following) -> str:
    mode = str(following("mode", "r") or "r")
    if set(mode).isdisjoint("wax+"):
        return mirror.for_reading(path)
    return mirror.for_writing(path, keep="w" not in mode or "-" in mode)


def _by_flags(mirror: Mirror, path: str, following: Following) -> str:
    flags = following("flags", 0)
    return mirror.for_writing(path, keep=not flags & os.O_TRUNC) if flags & WRITE_FLAGS else mirror.for_reading(path)


def _set_mode(mirror: Mirror, original: Function, path: Any, mode: int, **options: Any) -> None:
    """By descriptor, since the kernel is told to pass over changes by path."""
    descriptor = os.open(mirror.for_writing(os.fsdecode(path), keep=True), os.O_RDONLY)
    os.fchmod(descriptor, mode)
    os.close(descriptor)


def _list(mirror: Mirror, original: Function, path: Any = ".") -> Any:
    names = None if isinstance(path, bytes) else mirror.listing(os.fspath(path or "."))
    return original(path) if names is None else names


def _scan(mirror: Mirror, original: Function, path: Any = ".") -> Any:
    names = None if isinstance(path, bytes) else mirror.listing(os.fspath(path or "."))
    return original(path) if names is None else _Entries(lambda name: _Entry(os.path.join(path, name)), names)


class _Entries(map):  # type: ignore[type-arg]
    """What `os.scandir` returns."""

    def __enter__(self) -> "_Entries":
        return self

    def close(self, *error: object) -> None:
        pass

    __exit__ = close


class _Entry(os.PathLike[str]):
    def __init__(self, path: str) -> None:
        self.path, self.name = path, os.path.basename(path)

    def __fspath__(self) -> str:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path) if follow_symlinks else os.lstat(self.path)

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())

    def is_junction(self) -> bool:
        return False

"""The interpreter that runs the user's code, and its environment variables."""

import os
import re
import shutil
import sys
from pathlib import Path

from leakcheck.errors import LeakcheckError
from leakcheck.workspace.modules import PROJECT_MARKERS

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def interpreter(asked: str | None, path: str) -> str:
    """The one asked for, else the active virtual environment's, else the project's, else our own."""
    if asked is not None:
        found = shutil.which(os.path.join(asked, "bin", "python") if os.path.isdir(asked) else asked)
        if found is None:
            raise LeakcheckError(f"--python: no interpreter at {asked}")
        return os.path.abspath(found)
    # Conda's base environment is active in every shell, so it says nothing about this project.
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    active = [os.environ.get("VIRTUAL_ENV"), None if is_base else os.environ.get("CONDA_PREFIX")]
    candidates = [Path(folder) for folder in active if folder]
    nearby = (folder / name for folder in _project_folders(path) for name in (".venv", "venv", "env"))
    candidates += [folder for folder in nearby if (folder / "pyvenv.cfg").exists()]
    programs = (shutil.which(folder / "bin" / "python") for folder in candidates)
    return os.path.abspath(next(filter(None, programs), sys.executable))


def with_hint(text: str, asked: str | None) -> str:
    is_ours = asked is None and re.search(r"the package `(?:sklearn|imblearn|pandas|numpy)` is not installed", text)
    return f'{text}; use --python, or run `pip install ".[audit]"` in a clone of leakcheck' if is_ours else text


def _project_folders(path: str) -> list[Path]:
    """From the file's folder up to the project's root. Outside a project, a folder above may be anyone's."""
    above = list(Path(os.path.abspath(path)).parents)
    roots = (n for n, folder in enumerate(above) if any((folder / marker).exists() for marker in PROJECT_MARKERS))
    root = next(roots, None)
    return [above[0], Path.cwd()] if root is None else above[: root + 1]


def variables() -> dict[str, str]:
    """One thread a run: a fork after OpenMP has started threads would hang, and the runs share the cores."""
    inherited = {key: value for key, value in os.environ.items() if key not in ("DISPLAY", "WAYLAND_DISPLAY")}
    defaults = {"PYTHONHASHSEED": "0"}
    forced = dict.fromkeys(THREAD_LIMITS, "1") | {
        "MPLBACKEND": "Agg",
        "QT_QPA_PLATFORM": "offscreen",
        "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
    }
    if "PYTHONPATH" in inherited:
        forced["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, inherited["PYTHONPATH"].split(os.pathsep)))
    return defaults | inherited | forced

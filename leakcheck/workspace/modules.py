"""Find the project's own modules by their import names, without importing them."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePath

PROJECT_MARKERS = frozenset({".git", "pyproject.toml", "setup.py", "setup.cfg"})
SOURCE_FOLDERS = frozenset({"src", "scripts", "stages", "steps"})
STAGE_FOLDERS = frozenset(
    "data dataset datasets etl preprocess preprocessing features model models train training evaluation".split()
)
"""Scripts in sibling folders of such names are run from above them, or their files are copied across."""
NO_PACKAGES = frozenset("src examples experiments projects recipes research scripts tests tutorials".split())
BUILD_FILES = "setup.py", "pyproject.toml"
MANUAL_FOLDERS = "", "doc", "docs", "doc/source", "docs/source"
MANUAL_SETTINGS = frozenset("conf.py mkdocs.yml mkdocs.yaml .readthedocs.yml .readthedocs.yaml _config.yml".split())
LEVELS_ABOVE = 3
LARGE_PACKAGE = 40
DOCUMENTED_PACKAGE = 15
LARGE_PACKAGE_BYTES = 450_000
"""A package of more modules or more code than this is followed as sparingly as its size demands."""


class ModuleFinder:
    """Remembers folder listings, so one finder should serve one run."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._listings: dict[str, frozenset[str]] = {}
        self._is_large: dict[str, bool] = {}
        self._roots: dict[str, list[str]] = {}
        self._found: dict[tuple[str, str], str | None] = {}

    def find(self, importer: str, name: str) -> str | None:
        """The file or package folder that `import name` means in `importer`. Leading dots make it relative."""
        key = os.path.dirname(importer), name
        if key not in self._found:
            folder = os.path.abspath(key[0])
            bare = name.lstrip(".")
            for _ in range(len(name) - len(bare) - 1):
                folder = os.path.dirname(folder)
            roots = self.roots(folder) if bare == name else [folder]
            parts = bare.split(".") if bare else []
            # Installed packages are libraries to each other.
            roots = [r for r in roots if not r.endswith("site-packages") or os.path.join(r, *parts[:1]) in folder]
            self._found[key] = next(filter(None, (self._below(root, parts) for root in roots)), None)
        return self._found[key]

    def roots(self, folder: str) -> list[str]:
        """The importer's folder, then those above it in the project: notebooks add them to `sys.path`."""
        if folder not in self._roots:
            above = [folder]
            while not self._listing(above[-1]) & PROJECT_MARKERS and above[-1] != os.path.dirname(above[-1]):
                above.append(os.path.dirname(above[-1]))
            if not self._listing(above[-1]) & PROJECT_MARKERS:
                packages = next((n for n, f in enumerate(above) if "__init__.py" not in self._listing(f)), 0)
                above = above[: max(packages, 1) + 1]
            above = [*above[:LEVELS_ABOVE], *above[LEVELS_ABOVE:][-1:]]
            self._roots[folder] = above + [os.path.join(f, "src") for f in above if "src" in self._listing(f)]
        return self._roots[folder]

    def is_in_large_package(self, path: str) -> bool:
        folder = os.path.dirname(path)
        if folder not in self._is_large:
            top = self._top_package(folder)
            if top == folder:
                modules = list(islice(self._modules_in(top), LARGE_PACKAGE + 1))
                sizes = (os.path.getsize(each) for each in modules if os.path.exists(each))
                most = DOCUMENTED_PACKAGE if self._is_documented(top) else LARGE_PACKAGE
                self._is_large[folder] = len(modules) > most or sum(sizes) > LARGE_PACKAGE_BYTES
            else:
                self._is_large[folder] = self.is_in_large_package(os.path.join(top, ""))
        return self._is_large[folder]

    def _top_package(self, folder: str) -> str:
        while "__init__.py" in self._listing(os.path.dirname(folder)) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        above = map(str, PurePath(folder).parents[:LEVELS_ABOVE])
        return next(filter(self._is_a_namespace, above), folder)

    def _is_a_namespace(self, folder: str) -> bool:
        """Whether it is installed as a package of packages, though it has no `__init__.py`."""
        if os.path.basename(folder) in NO_PACKAGES or self._beside(folder).isdisjoint(BUILD_FILES):
            return False
        if not self._listing(folder).isdisjoint({"__init__.py", ".git", *BUILD_FILES}):
            return False
        inner = (self._listing(os.path.join(folder, name)) for name in self._listing(folder) if name.isidentifier())
        return sum("__init__.py" in names for names in inner) > 1

    def _beside(self, package: str) -> frozenset[str]:
        return self._listing(_project_around(package))

    def is_published(self, path: str) -> bool:
        """Whether a module lies in a package that is built to be installed."""
        package = self._top_package(os.path.dirname(path))
        is_package = "__init__.py" in self._listing(package) and os.path.basename(package) != "src"
        return (is_package or self._is_a_namespace(package)) and not self._beside(package).isdisjoint(BUILD_FILES)

    def _is_documented(self, package: str) -> bool:
        """Whether it is published with a manual that is built. An application's `docs` folder holds only notes."""
        top = _project_around(package)
        names = (name for folder in MANUAL_FOLDERS for name in self._listing(os.path.join(top, folder)))
        return self.is_published(os.path.join(package, "")) and not MANUAL_SETTINGS.isdisjoint(names)

    def _modules_in(self, folder: str, levels: int = 0) -> Iterator[str]:
        """`levels` is how deep folders still count that have no `__init__.py`."""
        names, levels = self._listing(folder), LEVELS_ABOVE if self._is_a_namespace(folder) else levels
        for name in names if "__init__.py" in names or levels > 0 else ():
            if name.endswith(".py"):
                yield os.path.join(folder, name)
            elif "." not in name:
                yield from self._modules_in(os.path.join(folder, name), levels - 1)

    def working_folder(self, folder: str, path: str) -> str:
        """Where a script in `folder` is likely to be run from, given a relative path that it uses."""
        first, slash, _ = path.removeprefix("./").partition("/")
        above = [root for root in self.roots(folder) if folder.startswith(root)]
        for root in above:
            names = self._listing(root)
            if first in names or "dvc.yaml" in names:
                return root
        sources = [root for root in above if os.path.basename(root) in SOURCE_FOLDERS]
        is_a_stage = os.path.basename(folder).lower() in STAGE_FOLDERS
        return os.path.dirname(sources[-1]) if sources and slash else os.path.dirname(folder) if is_a_stage else folder

    def below(self, folder: str, name: str) -> str | None:
        """What a dotted name means in one folder."""
        return self._below(folder, name.split("."))

    def _below(self, folder: str, parts: list[str]) -> str | None:
        for position, part in enumerate(parts, 1):
            names = self._listing(folder)
            if position == len(parts) and part + ".py" in names:
                return os.path.join(folder, part + ".py")
            if part not in names:
                return None
            folder = os.path.join(folder, part)
        names = self._listing(folder)
        if "__init__.py" in names:
            return os.path.join(folder, "__init__.py")
        return folder if any(name.endswith(".py") or "." not in name for name in names) else None

    def _listing(self, folder: str) -> frozenset[str]:
        if folder not in self._listings:
            try:
                self._listings[folder] = frozenset(os.listdir(folder))
            except OSError:
                self._listings[folder] = frozenset()
        return self._listings[folder]


def _project_around(package: str) -> str:
    above = os.path.dirname(package)
    return os.path.dirname(above) if os.path.basename(above) == "src" else above

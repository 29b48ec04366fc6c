"""Which code can lead to a finding, by what it and all that it may call mention.

The interpreter records a split, a training or a score only at a name that the catalog gives a topic, and holds rows
out by hand only where it has a model to score or a name to go by. So code with no such signs needs no run of its own.
"""

import os
from collections.abc import Iterator
from enum import IntFlag, auto
from functools import cache

from leakcheck.domain.rows import Role
from leakcheck.errors import Unreadable
from leakcheck.interpreter.machine import Interest
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog
from leakcheck.workspace.files import Files
from leakcheck.workspace.index import Chain, Index, Mentions


class Signs(IntFlag):
    DIVIDES = auto()
    TRAINS = auto()
    SCORES = auto()
    SAVES = auto()
    PREPARES = auto()
    TRAINING_PART = auto()
    HELD_OUT_PART = auto()


ALL = int(~Signs(0))
LARGE_MODULE = 60
"""In functions and methods."""
HELPER_STEPS = 400
PREPARING_STEPS = 100
LIBRARY_STEPS = 30
LIBRARY_TIMES = 3
EXPERIMENT_TIMES = 6
DYNAMIC = "import_module", "run_cell_magic"
TOP, WHOLE = "<top>", "<whole>"
Place = tuple[str, str]
"""A file, and the qualified name of a definition in it, its top level or all of it."""


@cache
def is_experiment(signs: int) -> bool:
    both = (
        Signs.TRAINS | Signs.SCORES,
        *(each | Signs.HELD_OUT_PART for each in (Signs.TRAINING_PART, Signs.TRAINS, Signs.SCORES)),
    )
    return bool(signs & Signs.DIVIDES) or any(signs & each == each for each in both)


class Relevance:
    def __init__(self, files: Files, catalog: Catalog) -> None:
        self._files = files
        self._catalog = catalog
        self._known: dict[Place, int] = {}
        self._direct: dict[Place, int] = {}
        self._words: dict[str, int] = {}
        self._bits: dict[str, int] = {}
        """Above the signs, each number has a bit for every file that was read to find them."""
        self._asked = self._reading = 0

    def signs(self, path: str, name: str) -> int:
        start = path, name
        if start not in self._known:
            self._solve(start)
        self._asked |= self._known[start]
        return self._known[start] & ALL

    def is_library(self, path: str) -> bool:
        """Whether a module lies in a package so large that it is followed sparingly."""
        finder = self._files.finder
        if finder.is_in_large_package(path):
            return True
        index = self._index(path)
        return (
            index is not None
            and len(index.definitions) > LARGE_MODULE
            and bool(finder.below(os.path.dirname(path), "__init__"))
        )

    def interest(self, path: str, name: str, program: str) -> Interest:
        index = self._index(path)
        self._asked |= self._bits[path]
        mentions = index.definitions.get(name) if index else None
        if mentions is None:
            return Interest()
        size = len(mentions.statements)
        if not self.is_library(path):
            interest = Interest() if self.signs(path, name) else Interest(HELPER_STEPS, min(size, HELPER_STEPS))
            # To its own examples a published package is a library, however small it is.
            if path != program and guesses.shows_a_library(program) and self._files.finder.is_published(path):
                return interest._replace(is_library=True, trains=bool(self._direct_signs(path, name) & Signs.TRAINS))
            return interest
        own = self._direct_signs(path, name)
        if is_experiment(own) and not own & (Signs.TRAINS | Signs.DIVIDES):
            return Interest(HELPER_STEPS, min(size, HELPER_STEPS), True, EXPERIMENT_TIMES)
        if is_experiment(own):
            return Interest(is_library=True, times=EXPERIMENT_TIMES, trains=bool(own & Signs.TRAINS))
        return Interest(PREPARING_STEPS if own & Signs.PREPARES else LIBRARY_STEPS, size, True, LIBRARY_TIMES)

    def may_start_a_program(self, path: str, name: str) -> bool:
        """In a library nearly every function can reach a fit and a score, so there it must show its own signs."""
        if name != TOP and self.is_library(path):
            return is_experiment(self._direct_signs(path, name))
        signs = self.signs(path, name)
        # A score by hand, of rows that are cut by hand, has no sign but the training.
        return is_experiment(signs) or bool(signs & (Signs.TRAINS | (Signs.SAVES | Signs.SCORES if name == TOP else 0)))

    def take_files_read(self) -> list[str]:
        """Those on which the answers since the last call depend."""
        asked, self._asked = self._asked, 0
        return [path for path, bit in self._bits.items() if asked & bit]

    def _solve(self, start: Place) -> None:
        """Functions may call each other, so signs spread backwards through all that is reached."""
        signs: dict[Place, int] = {}
        callers: dict[Place, list[Place]] = {start: []}
        pending = [start]
        for place in pending:
            self._reading = 0
            signs[place], callees = self._own(place)
            signs[place] |= self._reading
            for callee in callees:
                if callee in self._known:
                    signs[place] |= self._known[callee]
                    continue
                if callee not in callers:
                    pending.append(callee)
                callers.setdefault(callee, []).append(place)
        while pending:
            place = pending.pop()
            for caller in callers[place]:
                if signs[place] & ~signs[caller]:
                    signs[caller] |= signs[place]
                    pending.append(caller)
        self._known.update(signs)

    def _index(self, path: str) -> Index | None:
        if path not in self._bits:
            self._bits[path] = (ALL + 1) << len(self._bits)
        self._reading |= self._bits[path]
        try:
            return self._files.file(path).index if path.endswith(".py") or os.path.isfile(path) else None
        except Unreadable:
            return None

    def _own(self, place: Place) -> tuple[int, list[Place]]:
        path, name = place
        index = self._index(path)
        if index is None:
            return ALL, []
        if name == WHOLE:
            imported = [each for bound in index.imports for each in self._imported(path, index, bound, (), set())]
            return 0, [(path, TOP), *((path, each) for each in index.definitions), *imported]
        mentions = index.top if name == TOP else index.definitions.get(name)
        if mentions is None:
            return ALL, []
        callees = [each for chain in mentions.chains for each in self._resolve(path, index, chain, set())]
        callees += [(path, method) for method in index.methods.get(name, ())]
        if "." in name:
            callees += self._own_methods(path, index, name.partition(".")[0], mentions, set())
        return self._direct_signs(path, name), callees

    def _direct_signs(self, path: str, name: str) -> int:
        """Without those of its callees, so that no other file is read for them."""
        index = self._index(path)
        mentions = index and (index.top if name == TOP else index.definitions.get(name))
        if not index or not mentions:
            return ALL
        if (path, name) in self._direct:
            return self._direct[path, name]
        # After a change of the search path, an import may mean any of the project's modules.
        signs, known = ALL * (name == TOP and index.changes_search_path), self._words
        for word in mentions.words.union([chain[0] for chain in mentions.chains]):
            signs |= known[word] if word in known else self._signs_of(word)
        for chain in mentions.chains & {(bound,) for bound in index.imports}:
            for _, way in index.imports[chain[0]]:
                signs |= self._signs_of(way[-1]) if way else 0
        self._direct[path, name] = signs
        return signs

    def _signs_of(self, word: str) -> int:
        topic = self._catalog.topics.get(word)
        signs = ALL if word in DYNAMIC else int(Signs[topic.upper()]) if topic else 0
        for role in guesses.roles_in(word):
            signs |= Signs.TRAINING_PART.value if role is Role.TRAIN else Signs.HELD_OUT_PART.value
        self._words[word] = signs
        return signs

    def _own_methods(
        self, path: str, index: Index, owner: str, mentions: Mentions, seen: set[Place]
    ) -> Iterator[Place]:
        """What a method may call on its own object."""
        seen.add((path, owner))
        yield from ((path, each) for each in index.methods.get(owner, ()) if each.partition(".")[2] in mentions.words)
        for chain in index.definitions[owner].chains:
            for base_path, base in self._resolve(path, index, chain, set()):
                inner = self._index(base_path)
                if inner and base in inner.methods and (base_path, base) not in seen:
                    yield from self._own_methods(base_path, inner, base, mentions, seen)

    def _resolve(self, path: str, index: Index, chain: Chain, seen: set[Place]) -> list[Place]:
        name = chain[0]
        found = [(path, name)] if name in index.definitions else [(path, TOP)] if name in index.top.assigned else []
        if (name in index.imports or (not found and "*" in index.imports)) and (path, name) not in seen:
            seen.add((path, name))
            found += self._imported(
                path, index, name if name in index.imports else "*", chain[name in index.imports :], seen
            )
        return found

    def _imported(self, path: str, index: Index, bound: str, rest: Chain, seen: set[Place]) -> Iterator[Place]:
        for module, way in index.imports[bound]:
            chain = (*(() if bound == "*" else way), *rest)
            target = self._files.find_module(path, module)
            while target is not None:
                inner = self._index(target)
                if not chain:
                    yield target, WHOLE
                    break
                yield from (
                    self._resolve(target, inner, chain, seen) if inner else [(target, TOP)] * target.endswith(".py")
                )
                folder = os.path.dirname(target) if target.endswith("__init__.py") else target
                target, chain = self._files.finder.below(folder, chain[0]), chain[1:]

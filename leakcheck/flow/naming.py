"""The little that is read from names: the role of data whose origin the code doesn't show, dates, and entities."""

import re
from functools import lru_cache

from leakcheck.flow.rows import Role

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_AFFIXED = r"(?:x|y|df|d|ds|data)?(?:{})(?:x|y|s|df|ds|set|data|dataset|loader|gen|idx|index)?"
_ROLES = {
    Role.TRAIN: re.compile(_AFFIXED.format("train|training|tr|trn")),
    Role.VALIDATION: re.compile(_AFFIXED.format("val|valid|validation|validate|dev|eval|vld") + "|[xy]va?|va|cv"),
    Role.TEST: re.compile(_AFFIXED.format("test|testing|tst|holdout") + "|[xy]?te"),
}
_DATE_WORDS = {"date", "datetime", "time", "timestamp", "day", "month", "week", "year", "ds", "dt", "period"}
_ENTITY_WORDS = {"patient", "subject", "participant", "user", "customer", "client", "person", "speaker", "student"}
_ENTITY_WORDS |= {"recording", "session", "household", "player", "driver", "device", "machine", "engine", "lesion"}


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    roles = {role for word in words(name) for role, pattern in _ROLES.items() if pattern.fullmatch(word)}
    return roles.pop() if len(roles) == 1 else None


def role_of_file(path: str) -> Role | None:
    return role_of(re.split(r"[\\/]", path.rstrip("/\\"))[-1].rsplit(".", 1)[0])


def is_date(name: str) -> bool:
    return not _DATE_WORDS.isdisjoint(words(name))


def is_entity(name: str) -> bool:
    found = words(name)
    if found in (["patient"], ["subject"], ["participant"], ["speaker"]):
        return True
    return len(found) == 2 and found[0] in _ENTITY_WORDS and found[1] in ("id", "nbr", "no", "number")

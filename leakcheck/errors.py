"""The errors whose text is meant for users."""

from collections.abc import Iterable


class LeakcheckError(Exception):
    """Something that the user can put right. The message names the cause."""


class Unreadable(LeakcheckError):
    """A file or cell that can't be analysed."""


class NotPython(Unreadable):
    """A notebook in another language. It is passed over, and fails nothing."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    spellings = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(word.lower(), spellings, n=1)
    return f"; did you mean `{spellings[matches[0]]}`?" if matches else ""

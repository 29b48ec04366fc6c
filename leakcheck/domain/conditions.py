"""The conditions under which something holds, as conjunctions of tests on unknown values."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

TRUTHY = object()


class Test(NamedTuple):
    """`subject == equals` came out as `holds`. Without `equals`, the subject's own truth did."""

    subject: Hashable
    equals: Hashable = TRUTHY
    holds: bool = True
    varies: bool = False
    """It may come out the other way on the next pass of a loop."""

    @property
    def inverse(self) -> Test:
        return Test(self.subject, self.equals, not self.holds, self.varies)


Condition = frozenset[Test]
ALWAYS: Condition = frozenset()


class Truth(NamedTuple):
    """What each outcome of an `if` implies. None for an outcome that can't happen."""

    yes: Condition | None
    no: Condition | None

    @staticmethod
    def of(test: Test) -> Truth:
        return Truth(frozenset({test}), frozenset({test.inverse}))

    @property
    def inverse(self) -> Truth:
        return Truth(self.no, self.yes)

    def given(self, known: Condition) -> Truth:
        if self.yes is None or self.no is None or not known:
            return self
        return NEVER if not compatible(self.yes, known) else self if compatible(self.no, known) else SURELY


SURELY, NEVER = Truth(ALWAYS, None), Truth(None, ALWAYS)


def is_possible(condition: Condition) -> bool:
    """Where only some of a value's versions are kept, code is also run under tests that contradict each other."""
    return not any(test.inverse in condition for test in condition)


def compatible(a: Condition, b: Condition) -> bool:
    """Whether some choice of the unknown values meets both."""
    if not a or not b or a is b:
        return True
    if len(a) > len(b):
        a, b = b, a
    for subject, equals, holds, varies in a - b:
        if (subject, equals, not holds, varies) in b:
            return False
        if holds and equals is not TRUTHY:
            others = (test for test in b if test.holds and test.subject == subject)
            if any(test.equals is not TRUTHY and test.equals != equals for test in others):
                return False
    return True


def lasting(condition: Condition) -> Condition:
    """The part that holds for a whole run of the program."""
    return frozenset([test for test in condition if not test.varies]) if condition else condition


def _departures(condition: Condition, defaults: Mapping[Hashable, object]) -> int:
    """How many of its tests come out otherwise than they do with the program's default options."""
    return sum(
        (bool(defaults[subject]) if equals is TRUTHY else defaults[subject] == equals) != holds
        for subject, equals, holds, _ in condition
        if subject in defaults
    )


def most_usual[T](
    versions: Sequence[tuple[Condition, T]], count: int, defaults: Mapping[Hashable, object]
) -> Sequence[tuple[Condition, T]]:
    """Those that are nearest to a run with the default options, in their own order."""
    if len(versions) <= count:
        return versions
    ranked = sorted(range(len(versions)), key=lambda n: _departures(versions[n][0], defaults))
    return [versions[n] for n in sorted(ranked[:count])]

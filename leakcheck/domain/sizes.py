"""Row counts and positions as sums of unknown, non-negative quantities."""

from collections.abc import Hashable
from typing import NamedTuple


class Size(NamedTuple):
    constant: float = 0
    terms: frozenset[tuple[Hashable, float]] = frozenset()

    @staticmethod
    def of(unknown: Hashable) -> Size:
        return Size(0, frozenset({(unknown, 1)}))

    def plus(self, other: Size, factor: float = 1) -> Size:
        constant = self.constant + other.constant * factor
        if not other.terms:
            return Size(constant, self.terms)
        terms = dict(self.terms)
        for unknown, weight in other.terms:
            terms[unknown] = round(terms.get(unknown, 0) + weight * factor, 9)
        return Size(constant, frozenset(term for term in terms.items() if term[1]))

    def minus(self, other: Size) -> Size:
        return self.plus(other, -1)

    def at_most(self, other: Size) -> bool:
        """True only where it holds whatever the unknowns are."""
        gap = other.minus(self)
        return gap.constant >= 0 and all(weight > 0 for _, weight in gap.terms)

    def weight(self, unknown: Hashable) -> float:
        return next((weight for each, weight in self.terms if each == unknown), 0)

    @property
    def is_negative(self) -> bool:
        return self != ZERO and self.at_most(ZERO)

    @property
    def unknowns(self) -> list[Hashable]:
        return [unknown for unknown, _ in self.terms]


ZERO = Size()
ONE = Size(1)

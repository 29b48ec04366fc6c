"""Row counts and positions as sums of unknown, non-negative quantities."""

from collections.abc import Hashable
from typing import NamedTuple


class Size(NamedTuple):
    constant: float = 0
    terms: frozenset[tuple[Hashable, float]] = frozenset()

    @staticmethod
    def of(symbol: Hashable) -> "Size":
        return Size(0, frozenset({(symbol, 1)}))

    def plus(self, other: "Size", factor: float = 1) -> "Size":
        terms = dict(self.terms)
        for symbol, weight in other.terms:
            terms[symbol] = terms.get(symbol, 0) + weight * factor
        return Size(self.constant + other.constant * factor, frozenset(term for term in terms.items() if term[1]))

    def minus(self, other: "Size") -> "Size":
        return self.plus(other, -1)

    def at_most(self, other: "Size") -> bool:
        """True only where it holds whatever the unknowns are."""
        gap = other.minus(self)
        return gap.constant >= 0 and all(weight > 0 for _, weight in gap.terms)

    @property
    def is_negative(self) -> bool:
        return self != ZERO and self.at_most(ZERO)

    @property
    def symbols(self) -> list[Hashable]:
        return [symbol for symbol, _ in self.terms]


ZERO = Size()
ONE = Size(1)

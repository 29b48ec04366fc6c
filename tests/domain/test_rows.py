import random
from itertools import combinations

import pytest

from leakcheck.domain.conditions import Test as Outcome
from leakcheck.domain.conditions import compatible
from leakcheck.domain.rows import Mask, Overlap, Partition, Source, overlap, union, within
from leakcheck.domain.sizes import Size

COUNT = 400


def random_cuts(generator):
    """Abstract rows, each with the concrete rows that it stands for."""
    pool = [(Source(), list(range(COUNT))), (Source(), list(range(COUNT, 2 * COUNT)))]
    for _ in range(14):
        rows, members = generator.choice(pool)
        key, side = generator.randrange(3), generator.randrange(2)
        match generator.randrange(4):
            case 0:
                drawn = [each for each in members if (random.Random(f"{key} {each}").random() < 0.5) == side]
                pool.append((rows.side(Partition(key), side), drawn))
            case 1:
                picked = [each for each in members if (each % (key + 2) == 0) != side]
                pool.append((rows.where(Mask(key, negated=bool(side))), picked))
            case 2:
                cut = Size(10 * (key + 1))
                window = rows.between(cut, None) if side else rows.between(None, cut)
                pool.append((window, members[cut.constant :] if side else members[: cut.constant]))
            case _:
                other, more = generator.choice(pool)
                if set(more).isdisjoint(members):
                    pool.append((union([rows, other]), members + more))
    return [(rows, set(members)) for rows, members in pool]


@pytest.mark.parametrize("seed", range(60))
def test_what_is_said_of_rows_holds_of_concrete_ones(seed):
    for (a, in_a), (b, in_b) in combinations(random_cuts(random.Random(seed)), 2):
        assert overlap(a, b) is not Overlap.NO or in_a.isdisjoint(in_b)
        assert not within(a, b) or in_a <= in_b


def test_two_splits_share_rows_unless_they_are_one():
    rows = Source()
    train, test = (rows.side(Partition("seed 0"), side) for side in (0, 1))
    assert (overlap(train, test), overlap(train, rows.side(Partition("seed 1"), 1))) == (Overlap.NO, Overlap.YES)


def test_one_option_has_one_value():
    is_a, is_b = frozenset({Outcome("mode", "a")}), frozenset({Outcome("mode", "b")})
    assert not compatible(is_a, is_b)
    assert compatible(is_a, frozenset({Outcome("mode", "b").inverse}))

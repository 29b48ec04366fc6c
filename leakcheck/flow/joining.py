"""Branches: run each arm from the same state, and join what they leave."""

from collections.abc import Callable, Sequence

from leakcheck.catalog import Kind
from leakcheck.flow.data import Data
from leakcheck.flow.machine import Journal, Machine
from leakcheck.flow.rows import within
from leakcheck.flow.trace import NO_MARKS, Marks
from leakcheck.flow.values import Const, Estimator, Inert, Mapping, Ref, Scalar, Seq, Value, marks_of

MAX_JOIN_DEPTH = 3


def branch(machine: Machine, arms: Sequence[Callable[[], bool]], guards: Marks = NO_MARKS) -> bool:
    """Each arm returns True if it leaves the block. So does this, if they all do."""
    identity = machine.now().order
    outer_journal, outer_arms, outer_guards = machine.journal, machine.arms, machine.guards
    touched: Journal = {}
    survivors = []
    for number, arm in enumerate(arms):
        journal: Journal = {}
        machine.journal, machine.arms = journal, (*outer_arms, (identity, number))
        machine.guards = outer_guards | guards
        left = arm()
        written = {}
        for key, (variables, old) in journal.items():
            written[key] = variables[key[1]]
            if old is None:
                del variables[key[1]]
            else:
                variables[key[1]] = old
        touched |= journal
        if not left:
            survivors.append((number, written))
    machine.journal, machine.arms, machine.guards = outer_journal, outer_arms, outer_guards
    if len(survivors) == 1:
        # What follows runs only if that arm was taken.
        machine.arms = (*outer_arms, (identity, survivors[0][0]))
    for key, (variables, old) in touched.items():
        changed = [written[key] for _, written in survivors if key in written]
        if changed:
            kept = [old] if old is not None and len(changed) < len(survivors) else []
            joined = join(machine, [*changed, *kept])
            if guards and isinstance(joined, Scalar) and len(survivors) > 1:
                joined = Scalar(joined.marks | guards, joined.size, is_item=joined.is_item)
            machine.store(variables, key[1], joined)
    return not survivors


def join(machine: Machine, values: Sequence[Value], depth: int = 0) -> Value:
    """One value to stand for any of several."""
    if not values:
        return Scalar()
    first = values[0]
    if all(value is first for value in values):
        return first
    telling = [value for value in values if not isinstance(value, Const | Scalar | Inert | Ref)]
    if not telling:
        if all(value.fingerprint == first.fingerprint for value in values):
            return first
        references = [value for value in values if isinstance(value, Ref)]
        return references[0] if references else Scalar(marks_of(values), is_item=True)
    if machine.prefer_last_arm:
        telling.reverse()
    estimators = [value for value in telling if isinstance(value, Estimator)]
    if estimators:
        machine.lost_an_arm |= len({_learns(estimator) for estimator in estimators}) > 1
        return estimators[0]
    chosen = telling[0]
    if isinstance(chosen, Data):
        return _join_tables(machine, chosen, [value for value in telling[1:] if isinstance(value, Data)])
    if isinstance(chosen, Seq) and depth < MAX_JOIN_DEPTH:
        return _join_sequences(machine, [value for value in telling if isinstance(value, Seq)], depth + 1)
    if isinstance(chosen, Mapping) and depth < MAX_JOIN_DEPTH and len(telling) > 1:
        mappings = [value for value in telling if isinstance(value, Mapping)]
        joined = Mapping()
        for key in {key: None for mapping in mappings for key in mapping.entries}:
            joined.entries[key] = join(machine, _in_arm_order(machine, mappings, key), depth + 1)
        joined.others = chosen.others
        return joined
    return chosen


def _in_arm_order(machine: Machine, mappings: list[Mapping], key: object) -> list[Value]:
    ordered = mappings[::-1] if machine.prefer_last_arm else mappings
    return [mapping.entries[key] for mapping in ordered if key in mapping.entries]


def _learns(estimator: Estimator) -> bool:
    return estimator.kind is not Kind.STATELESS


def _join_tables(machine: Machine, chosen: Data, others: list[Data]) -> Data:
    """Marks are pooled only where the rows agree. Otherwise a second run follows the other arm."""
    joined = chosen
    for other in others:
        if other.rows is not chosen.rows:
            machine.lost_an_arm |= bool(other.history or other.marks) and not within(chosen.rows, other.rows)
        elif other.marks != joined.marks or other.history != joined.history or other.dropped != joined.dropped:
            gone = joined.dropped | other.dropped
            pooled = joined.beside(other)
            pooled.columns = {name: marks for name, marks in pooled.columns.items() if name not in gone}
            joined = pooled.derive(
                dropped=gone,
                whole=min(joined.whole, other.whole, key=lambda whole: whole.value),
                shaped_at=chosen.shaped_at,
                name=chosen.name,
            )
    return joined


def _join_sequences(machine: Machine, sequences: list[Seq], depth: int) -> Seq:
    first = sequences[0]
    if len(sequences) == 1:
        return first
    if machine.prefer_last_arm:
        sequences = sequences[::-1]
    if all(other.exact and len(other.items) == len(first.items) for other in sequences):
        columns = zip(*(other.items for other in sequences), strict=True)
        joined = Seq([join(machine, column, depth) for column in columns])
    elif any(isinstance(item, Data) for item in first.items):
        return first
    else:
        joined = Seq(list(dict.fromkeys(item for other in sequences for item in other.items)), exact=False)
    joined.extra = NO_MARKS.union(*[other.extra for other in sequences])
    joined.history = first.history
    return joined

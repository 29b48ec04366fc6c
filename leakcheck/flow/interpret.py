"""Run the interpreter over a file."""

from collections.abc import Iterable
from importlib import import_module

from leakcheck.flow import functions
from leakcheck.flow.machine import Machine, OutOfSteps
from leakcheck.flow.project import Project
from leakcheck.flow.trace import Trace
from leakcheck.flow.values import Const
from leakcheck.workspace.syntax import Unit

BASE_STEPS = 100_000
STEPS_PER_LINE = 50

# Each of these registers its handlers with the machine.
for _name in (
    "arrays builtins calls column_lists containers control estimators expressions grouping imports networks polars "
    "sampling scoring splitting statements statistics storage tables time_series training tuning"
).split():
    import_module(f"{__package__}.{_name}")


def start(project: Project, path: str, *, prefer_last_arm: bool = False, record: bool = False) -> Machine:
    machine = Machine(project, path, prefer_last_arm=prefer_last_arm, record=record)
    machine.set_variable("__name__", Const("__main__"))
    return machine


def advance(machine: Machine, units: list[Unit], *, to_the_end: bool) -> None:
    """Interpret more cells. At the end of a file, the functions that nothing called get their turn."""
    machine.steps_left = budget = BASE_STEPS + STEPS_PER_LINE * sum(unit.cell.text.count("\n") for unit in units)
    try:
        for unit in units:
            machine.run_unit(unit)
        if to_the_end:
            functions.run_uncalled(machine)
    except OutOfSteps:
        machine.trace.cut_short = f"the analysis stopped at its limit of {budget:,} steps"


def interpret(project: Project, path: str, units: Iterable[Unit], *, record: bool = False) -> list[Trace]:
    """One trace, or two where the arms of a branch leave different data in one variable."""
    traces = []
    for prefer_last_arm in False, True:
        machine = start(project, path, prefer_last_arm=prefer_last_arm, record=record)
        advance(machine, list(units), to_the_end=True)
        traces.append(machine.trace)
        if not machine.lost_an_arm or machine.trace.cut_short:
            break
    return traces

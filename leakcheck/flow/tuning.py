"""Tuners that call an objective function: Optuna, Hyperopt and their kin."""

from leakcheck.catalog import Kind
from leakcheck.flow import choices, functions
from leakcheck.flow.machine import Machine
from leakcheck.flow.trace import Loop
from leakcheck.flow.values import Call, Function, Mapping, Scalar, Value


class Study(Value):
    pass


@Machine.functions.on(Kind.TUNER)
def _tuner(machine: Machine, name: str, call: Call) -> Value:
    _optimise(machine, call)
    return Study() if name.endswith("_study") else Scalar()


@Machine.methods.on(Study)
def _study_method(machine: Machine, study: Study, name: str, call: Call) -> Value:
    if name == "optimize":
        _optimise(machine, call)
    return Scalar()


@Machine.attributes.on(Study)
def _study_attribute(machine: Machine, study: Study, name: str) -> Value:
    return Scalar()


def _optimise(machine: Machine, call: Call) -> None:
    objective = call.get(0, "func", "fn", "f", "fun")
    if objective is None:
        return
    loop, outer = Loop(call.site), machine.loops
    machine.loops = (*outer, loop)
    trial = call.with_args(Scalar(frozenset({loop})))
    if isinstance(objective, Function):
        trial.args *= max(sum(parameter.default is None for parameter in objective.node.params.params), 1)
        frame = functions.enter(machine, objective, trial)
        outcomes = frame.returned if frame else []
    else:
        outcomes = [(machine.call(objective, trial), call.site)]
    for value, site in outcomes:
        loss = value.entries.get("loss", value) if isinstance(value, Mapping) else value
        choices.choose(machine, loss.marks, site)
    machine.loops = outer

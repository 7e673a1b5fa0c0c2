"""Keeps the checkpoints of version 0.1.0 loadable. Any other state passes through unchanged."""

import sys
from types import ModuleType
from typing import Any

from stopgen_pymoo._evaluations import Evaluations

State = dict[str, Any]


def provide(module: str, **classes: type) -> None:
    """Let pickle find today's classes under the names that they had in a module that is gone."""
    stand_in = sys.modules[f"{__package__}.{module}"] = ModuleType(f"{__package__}.{module}")
    vars(stand_in).update(classes)


def adapter_state(state: State) -> State:
    state = dict(state)
    if "_brief" in state:  # a callback or a termination
        brief = state.pop("_brief")
        return state | vars(brief)
    if "_judge" in state:  # an attached minimize
        state["judge"] = state.pop("_judge")
    elif "latest" in state:  # a Brief
        state = {key if key == "judge" else f"_{key}": value for key, value in state.items()}
    else:
        return state
    return state | {"_target": vars(state["judge"])["_target"]}


def display_state(state: State) -> State:
    if "_briefs" not in state:
        return state
    new = {key: state[key] for key in state.keys() - {"_briefs", "_run", "_best"}}
    new["evaluations"] = Evaluations()
    new["_adapters"], evaluations = state["_briefs"], new.pop("_earlier_evaluations")
    if new["_adapters"]:
        new["_tracker"] = new["_adapters"][-1].track(new["_run_id"], new["_offset"])
    if new["_generation"] >= 0:
        new["_generation"] -= new["_offset"]
        if new["_adapters"]:
            new["_tracker"].best, new["_tracker"].evaluations = state["_best"], evaluations
    return new

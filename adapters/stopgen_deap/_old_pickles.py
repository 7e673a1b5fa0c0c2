"""Keeps the pickles of version 0.1.0 loadable. Any other state passes through unchanged."""

from typing import Any

from stopgen import Adapter, Tracker
from stopgen_deap._reporter import Reporter

State = dict[str, Any]


def loop_state(state: State) -> State:
    if "_new_monitor" not in state:
        return state
    kept = {key: state[key] for key in ("_loop", "_prune", "_signature")}
    return kept | vars(Adapter(state["_campaign"], **state["_new_monitor"].keywords))


def monitor_state(state: State) -> State:
    """Only a monitor whose run had not started could be pickled."""
    if "_reporter" in state:
        return state
    offset, last = state["_offset"], state["_last"]
    tracker = Tracker(
        state["_campaign"], target=state["_target"], run_id=state["_run_id"], offset=offset
    )
    reporter = Reporter(tracker, None if last is None else last - offset, state["_evaluate"])
    return {"_tracker": tracker, "_reporter": reporter}

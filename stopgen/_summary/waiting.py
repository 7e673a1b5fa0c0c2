"""Says so where a run in flight, and not a lack of successes, is what holds up the caps."""

from dataclasses import replace

from stopgen._criteria.decision import Decision
from stopgen._text import plural

_WAITING = "waiting for"


def waiting_for(run_id: str | None, learned: int, seen: int, needed: int | None) -> str | None:
    """The reason in words, or None if that run holds back no success that matters.

    Args:
        learned, seen: The successes of the runs that started before it, and of all runs.
        needed: As `Decision.successes_needed`.
    """
    if run_id is None or seen <= learned or (needed is None and learned):
        return None
    return (
        f"{_WAITING} {'run ' * (not run_id.startswith('run'))}{run_id} to end, before learning "
        f"from {plural(seen - learned, 'success')} of later runs"
    )


def with_wait(decision: Decision, run_id: str | None, learned: int, seen: int) -> Decision:
    """The decision, with that reason if it applies."""
    reason = waiting_for(run_id, learned, seen, decision.successes_needed)
    return decision if reason is None else replace(decision, reason=reason)


def is_wait(decision: Decision) -> bool:
    return decision.reason.startswith(_WAITING)

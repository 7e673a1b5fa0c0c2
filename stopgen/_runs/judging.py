# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._runs.recasting import (
    NEVER,
    changed_by,
    directed,
    first_successes,
    lacking_curves,
    meets,
    solved_at,
)

__all__ = [
    "NEVER",
    "changed_by",
    "directed",
    "first_successes",
    "lacking_curves",
    "meets",
    "solved_at",
]

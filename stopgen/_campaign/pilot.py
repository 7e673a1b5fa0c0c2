"""Turns earlier runs into entries that give evidence but no credit."""

import hashlib
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from stopgen._campaign.entries import RunEntry
from stopgen._campaign.record import Outcome, RunRecord


def pilot_entries(runs: Iterable[RunRecord]) -> list[RunEntry]:
    """Each id comes from the run's content, so that a run added twice is known again."""
    entries, now = [], time.time()
    seen: Counter[str] = Counter()
    for record in runs:
        if not isinstance(record, RunRecord):
            raise TypeError(
                f"a pilot is a list of run records, but it held {record!r}: to use a file, pass "
                "stopgen.read_runs(path)"
            )
        if record.generation is None:
            continue
        content = record.id, record.solved, record.generation, record.evaluations, record.best
        key = hashlib.sha256(ascii(content).encode()).hexdigest()[:8]
        seen[key] += 1
        adopted = replace(
            record,
            id=f"pilot-{key}-{seen[key]}:{record.id}",
            outcome=Outcome.INTERRUPTED if record.outcome is Outcome.RUNNING else record.outcome,
            proposed_cap=None,
            updated=now,
        )
        entries.append(RunEntry(adopted))
    return entries

"""Keeps the pickles of earlier releases loadable. They name classes by paths that have moved.

Besides those below, pickles name `_same_campaign`, `estimator_of` and the classes of the criteria,
the statistics and the analyses where they still are. If you move one, add it here.
"""

import sys
from types import ModuleType
from typing import Any

from stopgen._kit.adapter import LatestRun
from stopgen._kit.target import Target
from stopgen._persistence.settings import Settings
from stopgen._runs.columns import Columns
from stopgen._runs.record import Outcome, RunRecord, _restore, old_stop_rule
from stopgen._runs.run_set import Runs, RunSet
from stopgen._summary.summary import Summary


class _FlatRuns:
    """`Runs` from when it held its fields itself. Loading turns it into today's."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        state.pop("_counts", None)
        inside = RunSet(**{name.lstrip("_"): value for name, value in state.items()})
        vars(self).update(vars(inside.for_users()))
        object.__setattr__(self, "__class__", Runs)


_MOVED: dict[str, dict[str, object]] = {
    "stopgen._adapting": {"Latest": LatestRun, "Target": Target},
    "stopgen._campaign.record": {"Outcome": Outcome, "RunRecord": RunRecord},
    "stopgen._campaign.settings": {"Settings": Settings},
    "stopgen._campaign.summary": {"Summary": Summary},
    "stopgen._readers.runs": {"Columns": Columns, "Runs": _FlatRuns},
}

for path, names in _MOVED.items():
    vars(sys.modules.setdefault(path, ModuleType(path))).update(names)


def _restore_record(record: RunRecord, values: list[Any]) -> None:
    _restore(record, values)
    if record.stop_rule is None:
        object.__setattr__(record, "stop_rule", old_stop_rule(record.reason, record.audit_rate))


RunRecord.__setstate__ = _restore_record  # type: ignore[attr-defined]

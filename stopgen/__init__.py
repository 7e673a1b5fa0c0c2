"""Learned generation caps for campaigns of evolutionary runs."""

import sys as _sys
import typing as _typing
from importlib import import_module as _import_module

from stopgen._campaign.campaign import Campaign
from stopgen._campaign.run import Run
from stopgen._console import make_printable as _make_printable
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.own_rule import Stagnation
from stopgen._criteria.policy import Decision
from stopgen._curves.curve import Curve
from stopgen._errors import (
    InputError,
    NotEnoughDataError,
    RunFinishedError,
    SetupMismatchError,
    StopgenError,
    StopgenWarning,
    StoreError,
)
from stopgen._kit.adapter import Adapter
from stopgen._kit.tracker import Tracker
from stopgen._pickles import stable_pickles
from stopgen._programs.program import Program
from stopgen._runs.record import Outcome, RunRecord
from stopgen._runs.run_set import Runs
from stopgen._statistics.estimator import Estimator
from stopgen._statistics.fit import Fit
from stopgen._statistics.types import Interval
from stopgen._summary.summary import Summary

# A job that only makes runs needs none of these, so each is imported when it is first asked for.
_LATE = {
    "BestPlan": "stopgen._analysis.best_plan",
    "compare": "stopgen._analysis.compare",
    "Comparison": "stopgen._analysis.comparison",
    "StudyComparison": "stopgen._analysis.comparison",
    "Plan": "stopgen._analysis.plan",
    "plan": "stopgen._analysis.plan",
    "BestReplay": "stopgen._analysis.replay",
    "Replay": "stopgen._analysis.replay",
    "replay": "stopgen._analysis.replay",
    "StudyReport": "stopgen._analysis.report",
    "report": "stopgen._analysis.report",
    "Report": "stopgen._analysis.set_up_report",
    "export": "stopgen._export",
    "RaceResult": "stopgen._races.result",
    "replay_race": "stopgen._races.answer",
    "read_groups": "stopgen._readers.read",
    "read_runs": "stopgen._readers.read",
    "run_campaign": "stopgen._running.runner",
    "Study": "stopgen._studies.study",
}

if _typing.TYPE_CHECKING:
    from stopgen._analysis.best_plan import BestPlan
    from stopgen._analysis.compare import compare
    from stopgen._analysis.comparison import Comparison, StudyComparison
    from stopgen._analysis.plan import Plan, plan
    from stopgen._analysis.replay import BestReplay, Replay, replay
    from stopgen._analysis.report import StudyReport, report
    from stopgen._analysis.set_up_report import Report
    from stopgen._export import export
    from stopgen._races.answer import replay_race
    from stopgen._races.result import RaceResult
    from stopgen._readers.read import read_groups, read_runs
    from stopgen._running.runner import run_campaign
    from stopgen._studies.study import Study
else:

    def __getattr__(name):
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        _import_module(_LATE[name])
        for each, module in _LATE.items():  # with the classes that it may hand out
            if module in _sys.modules and each not in globals():
                globals()[each] = getattr(_import_module(module), each)
                _make_printable([globals()[each]])
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *_LATE})


__all__ = [
    "Adapter",
    "BestPlan",
    "BestReplay",
    "Campaign",
    "Comparison",
    "Curve",
    "Decision",
    "Estimator",
    "Fit",
    "InputError",
    "Interval",
    "NotEnoughDataError",
    "Outcome",
    "Plan",
    "Program",
    "RaceResult",
    "Replay",
    "Report",
    "Run",
    "RunFinishedError",
    "RunRecord",
    "Runs",
    "SetupMismatchError",
    "Stagnation",
    "StopgenError",
    "StopgenWarning",
    "StoppingCriterion",
    "StoreError",
    "Study",
    "StudyComparison",
    "StudyReport",
    "Summary",
    "Tracker",
    "compare",
    "export",
    "plan",
    "read_groups",
    "read_runs",
    "replay",
    "replay_race",
    "report",
    "run_campaign",
    "stable_pickles",
]

_make_printable(map(globals().get, __all__))

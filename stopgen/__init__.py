"""Learned generation caps for campaigns of evolutionary runs."""

from stopgen._analysis.compare import Comparison, compare
from stopgen._analysis.plan import Plan, plan
from stopgen._analysis.replay import Replay, replay
from stopgen._analysis.report import Report, report
from stopgen._campaign.campaign import Campaign
from stopgen._campaign.record import Outcome, RunRecord
from stopgen._campaign.run import Run
from stopgen._campaign.summary import Summary
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.decision import Decision
from stopgen._errors import (
    InputError,
    NotEnoughDataError,
    RunFinishedError,
    SetupMismatchError,
    StopgenError,
    StopgenWarning,
    StoreError,
)
from stopgen._readers.export import export
from stopgen._readers.read import read_groups, read_runs
from stopgen._readers.runs import Runs
from stopgen._running.runner import run_campaign
from stopgen._statistics.estimator import Estimator
from stopgen._statistics.fit import Fit
from stopgen._statistics.types import Interval

__all__ = [
    "Campaign",
    "Comparison",
    "Decision",
    "Estimator",
    "Fit",
    "InputError",
    "Interval",
    "NotEnoughDataError",
    "Outcome",
    "Plan",
    "Replay",
    "Report",
    "Run",
    "RunFinishedError",
    "RunRecord",
    "Runs",
    "SetupMismatchError",
    "StopgenError",
    "StopgenWarning",
    "StoppingCriterion",
    "StoreError",
    "Summary",
    "compare",
    "export",
    "plan",
    "read_groups",
    "read_runs",
    "replay",
    "report",
    "run_campaign",
]

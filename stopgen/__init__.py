"""Learned generation caps for campaigns of evolutionary runs."""

from stopgen._campaign.campaign import Campaign
from stopgen._campaign.record import Outcome, RunRecord
from stopgen._campaign.run import Run
from stopgen._campaign.summary import Summary
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.decision import Decision
from stopgen._errors import (
    NotEnoughDataError,
    RunFinishedError,
    SetupMismatchError,
    StopgenError,
    StopgenWarning,
    StoreError,
)
from stopgen._running.runner import run_campaign
from stopgen._statistics.estimator import Estimator
from stopgen._statistics.fit import Fit
from stopgen._statistics.types import Interval

__all__ = [
    "Campaign",
    "Decision",
    "Estimator",
    "Fit",
    "Interval",
    "NotEnoughDataError",
    "Outcome",
    "Run",
    "RunFinishedError",
    "RunRecord",
    "SetupMismatchError",
    "StopgenError",
    "StopgenWarning",
    "StoppingCriterion",
    "StoreError",
    "Summary",
    "run_campaign",
]

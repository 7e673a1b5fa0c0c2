# SEAM: use stopgen._kit.starting.assigned_run_id, and coordinator_of(campaign).settings.goal.
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._kit.starting import assigned_run_id

__all__ = ["assigned_run_id"]


def reads_curves(campaign: Campaign) -> bool:
    return coordinator_of(campaign).settings.goal.reads_curves


def needs_target(campaign: Campaign) -> bool:
    return coordinator_of(campaign).settings.goal.has_target

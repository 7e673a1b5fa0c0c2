"""How run_campaign names the run that the user's function starts, and gets hold of it."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from stopgen._campaign.run import Run

if TYPE_CHECKING:
    from stopgen._campaign.campaign import Campaign


@dataclass
class Slot:
    campaign: "Campaign"
    run_id: str
    run: Run | None = None
    refused_id: str | None = None  # a finished run that the function tried to start


open_slot: ContextVar[Slot | None] = ContextVar("stopgen slot", default=None)


def slot_of(campaign: "Campaign") -> Slot | None:
    slot = open_slot.get()
    return slot if slot and campaign._is_same(slot.campaign) else None

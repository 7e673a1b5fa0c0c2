"""What `attach`, the callback and the termination share."""

from typing import Any

from stopgen import Adapter, Campaign
from stopgen_pymoo import _old_pickles
from stopgen_pymoo._judge import Judge


class PymooAdapter(Adapter):
    """An adapter whose target may apply to an indicator."""

    def __init__(
        self,
        campaign: Campaign,
        target: Any,
        tolerance: Any,
        solved: Any,
        score: Any,
        indicator: Any,
    ) -> None:
        Adapter.__init__(
            self, campaign, target=target, tolerance=tolerance, solved=solved, score=score
        )
        self.judge = Judge(indicator)
        if indicator is not None:
            if solved is not None or callable(target):
                raise ValueError("an indicator needs a target value, not a predicate")
            self.describe_target("min")  # refuses several values

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_old_pickles.adapter_state(state))

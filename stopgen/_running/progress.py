# SEAM: import campaign_status from stopgen._running.runner, and delete this file.
from stopgen._running.runner import campaign_status

__all__ = ["campaign_status"]

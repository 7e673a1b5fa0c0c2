# SEAM: import these from stopgen._persistence.journal.
from stopgen._persistence.journal import Follower, campaign_names, chosen_name

__all__ = ["Follower", "campaign_names", "chosen_name"]

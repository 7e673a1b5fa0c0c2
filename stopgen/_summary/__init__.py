"""The summary of a campaign: its figures, its warnings and its words."""

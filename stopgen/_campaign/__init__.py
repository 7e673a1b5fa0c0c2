"""The life of a campaign: opening it, starting runs, and hearing their reports."""

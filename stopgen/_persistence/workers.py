# SEAM: import these from stopgen._persistence.entries.
from stopgen._persistence.entries import has_died, this_worker

__all__ = ["has_died", "this_worker"]

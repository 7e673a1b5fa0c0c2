# SEAM: import this from stopgen._persistence.ledger.
from stopgen._persistence.ledger import Snapshot

__all__ = ["Snapshot"]

# SEAM: import these from `read`.
from stopgen._readers.read import ReadSetUps, SetUps, read_whole, set_ups_of

__all__ = ["ReadSetUps", "SetUps", "read_whole", "set_ups_of"]

# SEAM: import these from `cells`.
from stopgen._readers.cells import quote, unquote

__all__ = ["quote", "unquote"]

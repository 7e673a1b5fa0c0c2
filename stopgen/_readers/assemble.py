# SEAM: import this from `joining`.
from stopgen._readers.joining import assemble

__all__ = ["assemble"]

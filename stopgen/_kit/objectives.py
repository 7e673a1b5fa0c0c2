# SEAM: use stopgen._kit.target.
from stopgen._kit.target import is_better

__all__ = ["is_better"]

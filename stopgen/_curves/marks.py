"""The generations at which a curve is always kept, and at which a learned rule looks at it."""

from functools import lru_cache

MOST_MARKS = 48


@lru_cache(maxsize=64)
def marks(horizon: int) -> tuple[int, ...]:
    """From 0 to the horizon: every generation at first, then geometrically spaced."""
    result = [0]
    while (length := result[-1] + 1) <= horizon:
        ratio = ((horizon + 1) / length) ** (1 / (MOST_MARKS - len(result)))
        result.append(min(max(length, round(length * ratio) - 1), horizon))
    return tuple(result)

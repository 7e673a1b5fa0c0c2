"""Types that the statistics share."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]

Error = Literal["relative", "absolute"]
ERRORS: tuple[Error, ...] = ("relative", "absolute")


class Interval(NamedTuple):
    """A two-sided confidence interval."""

    low: float
    high: float

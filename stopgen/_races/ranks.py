"""A set-up's results in a race, and the rank statistics that set them against others'."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stopgen._statistics.types import Floats, Ints

# A set-up is given up on once its first seeds have all failed, or most of many have.
FIRST_SEEDS, _MANY_SEEDS = 5, 20


@dataclass(frozen=True, eq=False)
class Results:
    """A column for each seed that counts, and a row for each problem that the race is across.

    Attributes:
        low, high: The limits of each result, lower being better. They differ for a fitness read
            from a thinned curve, and are infinite for a seed with no result.
        cost: Of each run, in the race's unit. It is NaN for a seed with no result.
    """

    low: Floats
    high: Floats
    cost: Floats

    @property
    def seeds(self) -> int:
        return int(self.low.shape[1])

    @property
    def failed(self) -> int:
        """The seeds with no result, on the problem that has most."""
        return int(np.isnan(self.cost).sum(axis=1).max())

    @property
    def is_failing(self) -> bool:
        return 2 * self.failed > self.seeds

    @property
    def is_hopeless(self) -> bool:
        return self.failed == self.seeds >= FIRST_SEEDS or (
            self.is_failing and self.seeds >= _MANY_SEEDS
        )


class Lead(NamedTuple):
    """How far one set-up is ahead of another, averaged over the problems.

    Attributes:
        excess: Vargha and Delaney's A, less a half.
        room: How far ties let A move: √(1 − Σ share³), which is 1 without them.
        z: Mann-Whitney's, against the hypothesis that it is behind by the margin. It is 0 for a
            set-up that is not ahead.
        robust_z: The same, or less if the two differ in their spread.
    """

    excess: float
    room: float
    z: float
    robust_z: float

    @property
    def in_deviations(self) -> float:
        return self.excess * math.sqrt(12) / self.room if self.room else 0.0


def lead_of(ahead: Floats, behind: Floats, margin: float = 0) -> Lead:
    """The rows are problems, and are averaged as in van Elteren's test."""
    rows = [_lead(one, other, margin) for one, other in zip(ahead, behind, strict=True)]
    excess, room, *variances = np.mean(rows, axis=0).tolist()
    if excess <= 0 or not room:
        return Lead(excess, room, 0.0, 0.0)
    z, robust_z = ((excess + margin * room) / math.sqrt(each / len(rows)) for each in variances)
    return Lead(excess, room, z, robust_z)


def _lead(ahead: Floats, behind: Floats, margin: float) -> tuple[float, float, float, float]:
    one, other, both = len(ahead), len(behind), len(ahead) + len(behind)
    values, codes = np.unique(np.concatenate([ahead, behind]), return_inverse=True)
    own, others = (np.bincount(part, minlength=len(values)) for part in (codes[:one], codes[one:]))
    beaten_by, beating = (own.cumsum() - own / 2) / one, 1 - (others.cumsum() - others / 2) / other
    a = float(others @ beaten_by) / other
    room = math.sqrt(max(1 - float((((own + others) / both) ** 3).sum()), 0))
    usual = (room * both) ** 2 / (12 * one * other * (both - 1))
    shift = a - 0.5 + margin * room
    unpooled = _variance(beaten_by - a, others, shift) + _variance(beating - a, own, shift)
    return a - 0.5, room, usual, max(usual, unpooled)


def _variance(deviations: Floats, counts: Ints, shift: float) -> float:
    """Of the mean of Brunner and Munzel's placements, were that mean lower by `shift`.

    Their skew tells how the variance would change. For two values this is the score test's.
    """
    runs = int(counts.sum())
    second, third = (float(counts @ deviations**power) / runs for power in (2, 3))
    shifted = second - shift * third / second - shift**2 if second > 1e-12 else 0.0
    return max(second * runs / max(runs - 1, 1), shifted) / runs


def shares_beaten(block: Sequence[Results]) -> Floats:
    """For each run, the share of its problem's runs that it beats, with ties as halves.

    The set-ups' columns stand side by side. A result in doubt is taken at its worst, so that no
    set-up gains by crashing.
    """
    values = np.hstack([results.high for results in block])
    pairs = zip(np.sort(values), values, strict=True)
    ranks = [pool.searchsorted(row) + pool.searchsorted(row, "right") for pool, row in pairs]
    return np.asarray(1 - np.array(ranks) / (2 * values.shape[1]))

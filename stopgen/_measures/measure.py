"""The interface of a measure, and the results that it fills in."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Annotated, Any, Literal, NamedTuple

from stopgen._curves.curve import Direction
from stopgen._measures.facts import CampaignFacts, Facts, RunFacts
from stopgen._measures.results import Results
from stopgen._measures.search import Search
from stopgen._runs.drift import Part
from stopgen._runs.run_set import RunSet
from stopgen._statistics.effort import Cost
from stopgen._statistics.types import Interval
from stopgen._statistics.weighted import Distribution
from stopgen._units import LOG_OF_UNIT, Position

Verdict = Literal["sooner", "later", "better", "worse", "lower", "higher", "differs"]
WINS: tuple[Verdict, ...] = "sooner", "better", "lower"
Cause = Literal[
    "different problems", "different targets", "unknown costs", "unequal budgets", "drift"
]

ANY_RATE = Interval(0.0, 1.0)


class Topic(Enum):
    """What a warning is about. A comparison fits no model, and allows for early ends itself."""

    RUNS = auto()
    MODEL = auto()
    EARLY_ENDS = auto()
    BIAS = auto()  # that a search or a race gives no estimates, so its own summary quotes none

    def warnings(self, *texts: str) -> "list[Caveat]":
        return [Caveat(text, self) for text in texts]


class Caveat(NamedTuple):
    """A warning, and what it is about."""

    text: str
    topic: Topic


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The figures that `Summary` and `Report` share, and explain. A measure gives its own."""

    name: str
    reach: Position
    success_rate: float | None = None
    success_rate_interval: Interval = ANY_RATE
    success_rate_at_reach: float | None = None
    success_rate_at_reach_interval: Interval = ANY_RATE
    success_rate_if_crashes_fail: float | None = None
    withheld: str | None = None
    raced: bool = False
    parts: tuple[Part, ...] = ()
    mu: Annotated[float, LOG_OF_UNIT] | None = None
    mu_interval: Annotated[Interval, LOG_OF_UNIT] | None = None
    sigma: float | None = None
    sigma_interval: Interval | None = None
    asymptotic_success_rate: float | None = None
    asymptotic_success_rate_interval: Interval | None = None
    asymptote_note: str = ""
    identified: bool | None = None
    results: Results | None = None
    search: Search | None = None


@dataclass(frozen=True, kw_only=True)
class MetricFigures(Distribution):
    """One set-up's quartiles and moments of a metric, over the `count` finished runs that have it.

    Attributes:
        direction: Which values are better.
        yes: For a metric whose values are 0 and 1, the runs with a 1, or the limits of that.
        missing: The other runs: those with no value or NaN, and unfinished ones.
        infinite: The values that are infinite. They count like any other.
        in_doubt: The runs that are missing, or were not measured on equal terms.
    """

    direction: Direction
    yes: int | Interval | None = None
    missing: int = 0
    infinite: int = 0
    in_doubt: int = 0

    @property
    def quartiles(self) -> Interval:
        """From the least that the lower one can be to the most that the upper one can."""
        return Interval(self.limits("lower_quartile").low, self.limits("upper_quartile").high)

    def limits(self, name: str) -> Interval:
        """Returns those of a figure, such as "median". They are equal if it is known."""
        return self.ranges.get(name) or Interval(getattr(self, name), getattr(self, name))


@dataclass(frozen=True, kw_only=True)
class SetUpRow:
    """One set-up. The figures of success are None without a target.

    Attributes:
        factors: Its level of each factor in `within` and `by`.
        runs: All that have reported.
        stopped: Those that a rule ended for their fitness.
        cap: How far its runs are counted, in the comparison's `unit`: to its block's horizon, or
            for successes as far as its own caps let it go.
        successes: Those seen by the cap.
        success_rate, success_rate_interval: P(cap), allowing for caps and stops.
        expected_running_time: ERT, the mean cost of a success if failed runs restart at the cap,
            in the comparison's `effort_unit`. None if there was no success.
        effort, effort_interval: Koza's E, likewise.
        metrics: The figures of each metric, under its name. There are none after a drift.
        metric, in_doubt: Those of the first metric, and its runs in doubt.
    """

    factors: dict[str, Any]
    runs: int
    stopped: int
    cap: Position
    successes: int | None = None
    success_rate: float | None = None
    success_rate_interval: Interval | None = None
    expected_running_time: float | None = None
    effort: float | None = None
    effort_interval: Interval | None = None
    metrics: Mapping[str, MetricFigures] = field(default_factory=dict)
    metric: MetricFigures | None = None
    in_doubt: int = 0


@dataclass(frozen=True, kw_only=True)
class Pair:
    """One test of one level against another, within a block.

    Attributes:
        block: The levels of `within`.
        level, against: The two levels of `by`.
        measure: "time to success", or the metric's name.
        cap: For the time to success, how far both went, and so how far they are tested.
        effect_size: Vargha and Delaney's A: the chance that a run of `level` beats one of
            `against`, with ties as halves. To beat is to succeed sooner, or to have the better
            value: the lower, if a metric has no direction. It is None if runs that were cut short
            could move it.
        effect_size_range: For a metric, the least and the most A that the runs in doubt allow.
        success_difference, success_difference_interval: The rate of `level` less the other's.
        running_time_ratio: The ERT of `level` over the other's, each as in its row.
        textbook_statistic, textbook_p: The z of the usual log-rank test, or Mann-Whitney's U on the
            values as measured, and its p, which for yes or no is Fisher's. They decide nothing.
        p_value: The same, allowing for few runs or for the runs in doubt.
        adjusted_p: That after Holm's correction, over all pairs of this measure in all blocks.
        verdict: What `level` is shown to be, or None: "sooner" or "later", "better" or "worse",
            or for a metric without a direction "lower" or "higher". It is "differs" if neither
            succeeds sooner throughout.
        withheld: Why these runs can bear no verdict, such as "drift". Every p is then NaN, but
            with "unknown costs", where it is of the runs generation for generation.
    """

    block: dict[str, Any] = field(default_factory=dict)
    level: Any = None
    against: Any = None
    measure: str
    cap: Position | None = None
    effect_size: float | None
    effect_size_range: Interval | None = None
    success_difference: float | None = None
    success_difference_interval: Interval | None = None
    running_time_ratio: float | None = None
    textbook_statistic: float | None
    textbook_p: float
    p_value: float
    adjusted_p: float = 1.0
    verdict: Verdict | None
    withheld: Cause | None = None


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """The levels over all blocks that have every one, ranked by ERT, median or share of yeses.

    Attributes:
        measure: As in `Pair`.
        blocks: How many were ranked.
        mean_ranks: Under each level's label. 1 is the best.
        ranges: The limits of those that runs in doubt could move. `mean_ranks` then has the one
            nearest to the middle rank.
        statistic, p_value: Of Friedman's test of `mean_ranks`. The p is NaN if a pair in those
            blocks has none.
    """

    measure: str
    blocks: int
    mean_ranks: dict[str, float]
    ranges: dict[str, Interval] = field(default_factory=dict)
    statistic: float
    p_value: float


class Entrant(NamedTuple):
    """A set-up that is compared: its runs as they were made, and its facts in the common unit.

    `cost` is in evaluations, and is None unless every set-up has one.
    """

    runs: RunSet
    facts: RunFacts
    cost: Cost | None

    @property
    def counted(self) -> RunSet:
        return self.facts.runs


class Sample(ABC):
    """One set-up's values of a measure, with the doubt about them."""

    @abstractmethod
    def added_to(self, row: SetUpRow) -> SetUpRow:
        """The set-up's row, with this measure's figures."""

    @abstractmethod
    def typical(self) -> Interval:
        """The limits of the figure that ranks the set-up, lower being better."""


class Measure(ABC):
    """What set-ups are compared by.

    Attributes:
        name: As results give it, in `Pair.measure`.
        is_read_at_the_cap: Whether runs count only as far as all set-ups went.
    """

    name: str
    is_read_at_the_cap: bool

    @abstractmethod
    def samples(self, block: Sequence[Entrant], cap: int) -> Sequence[Sample]:
        """The values of set-ups that are compared with each other, on equal terms."""

    @abstractmethod
    def tests(self, matches: Sequence[tuple[Any, Any]]) -> list[dict[str, Any]]:
        """The fields of `Pair` that each sample's test against the other of its match gives."""

    def doubts(self, samples: Sequence[Any], set_ups: Sequence[Entrant]) -> Iterator[str]:
        """Warnings about these samples, as a whole."""
        return iter(())


class MainMeasure(Measure):
    """What a campaign's runs are for: the time to success with a target, else the final fitness."""

    @abstractmethod
    def findings(self, facts: Facts) -> Findings:
        """What one set-up's runs show."""

    @abstractmethod
    def effects_of_stops(self, facts: CampaignFacts) -> dict[str, Any]:
        """The fields of `Summary` on what ending runs early has saved and lost."""

    @abstractmethod
    def warnings(self, facts: Facts, of_the_model: bool = True) -> list[Caveat]:
        """What anyone who quotes the findings should know. Every command and view shows these.

        Those `of_the_model` take a fit, which is slow.
        """

    @abstractmethod
    def notes(self, runs: RunSet) -> list[Caveat]:
        """How the runs ended, for results that lack the rows in which a summary says that."""

    @abstractmethod
    def common_cap(self, set_ups: Sequence[RunSet], cap: int | None) -> int:
        """How far the runs of all these can be compared. Refuses a `cap` beyond that."""


def least_limit(limits: Sequence[tuple[int, RunSet]], cap: int | None, default: int) -> int:
    """The user's cap, or else the least of the set-ups' limits, which the cap must not exceed."""
    if not limits:
        return default if cap is None else cap
    limit, runs = min(limits, key=lambda pair: pair[0])
    if cap is not None and cap > limit:
        raise ValueError(f"the cap can be at most {runs.unit.brief(limit)}, where {runs.name} ends")
    return limit if cap is None else cap

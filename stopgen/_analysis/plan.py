"""From runs that you have, to the generations and runs that you need."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np

from stopgen import _checks
from stopgen._analysis.best_plan import BestPlan, Budget, best_plan
from stopgen._analysis.choices import (
    Choice,
    Patience,
    advice_on_caps,
    advice_on_horizon,
    choices_for,
    patience_for,
)
from stopgen._analysis.result import Result
from stopgen._analysis.set_up_report import caveats_of, decided
from stopgen._analysis.tables import Cell, Table, figure
from stopgen._criteria.criterion import Method, safe_cap, standalone_cap
from stopgen._errors import NotEnoughDataError
from stopgen._measures.effort import (
    cost_and_unit,
    cost_warning,
    evaluation_cost,
    pace_in_seconds,
    table_within_reach,
)
from stopgen._measures.facts import RACE_ADVICE, RunFacts, criterion_for
from stopgen._measures.measure import Findings
from stopgen._measures.time_to_success import TimeToSuccess, model_notes
from stopgen._readers.factors import of_one_set_up
from stopgen._readers.options import ReadOptions
from stopgen._readers.read import read_run_set
from stopgen._readers.sources import Source
from stopgen._runs.run_set import RunSet
from stopgen._statistics import special
from stopgen._statistics.bounds import runs_for_proportion
from stopgen._statistics.effort import Cost, Pace, observed_effort, runs_needed
from stopgen._statistics.estimates import DRIFTED, FEWEST_FOR_SPREAD, Estimates
from stopgen._statistics.fit import Fit
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Error
from stopgen._text import plural
from stopgen._units import LOG_OF_UNIT, Position, Unit, in_public_unit

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class AbsoluteCap:
    """Where the chance of no success falls to ε. That takes an ε above the `floor`, 1 − SR.

    `cap` holds at the plan's confidence, and is None unless the runs show it. `modelled_cap` is the
    paper's Eq. 8 solved for G, which promises nothing, and is `extrapolated` if no run got there.
    """

    cap: Position | None
    modelled_cap: Position | None
    floor: float
    extrapolated: bool


@dataclass(frozen=True)
class SampleSize:
    """What it takes to know μ (the paper's Eq. 7) and P(H) to within ± so much."""

    mu_within: float
    successes_for_mu: int | None
    runs_for_mu: int | None
    success_rate_within: float
    runs_for_success_rate: int


@dataclass(frozen=True)
class Restarts:
    """The cheapest way to one success with probability `z`: `runs` runs, each to `cap`.

    `cost` is that of them all, and `expected_cost` that of stopping at the first success, both in
    `unit`. `cautious_runs` takes P(cap) at its lower confidence bound.
    """

    z: float
    cap: Position
    runs: int
    cautious_runs: int
    cost: float
    expected_cost: float
    unit: str


@dataclass(frozen=True)
class BudgetSplit:
    """The `runs` runs to `cap` that fit `budget` and are likeliest to give a success.

    `cautious_probability` takes P(cap) at its lower confidence bound.
    """

    budget: float
    unit: str
    cap: Position
    runs: int
    probability: float
    cautious_probability: float
    expected_successes: float


@dataclass(frozen=True, kw_only=True)
class Plan(Result):
    """What `plan` advises. A figure that the runs cannot tell is None.

    Attributes:
        recommendation: What to do, in plain words.
        choices: Caps and patiences, each with its `share_saved`, `share_lost` and `promise`.
        name, horizon, runs, successes: Of the runs that were read.
        unit: What the horizon, the caps and the patiences count.
        epsilon, error, method, confidence: The terms that the cap meets.
        cap, cap_epsilon, cap_reason: The standalone cap, or the horizon if none is safe yet.
        patience: The number for `Stagnation` that meets ε by itself, at the plan's confidence.
        patience_on_average: The one that meets it only on average over pilots.
        patience_reason: What both rest on, or why the fitness curves cannot tell them.
        sample_size: The runs that it takes to know the success rate, and μ.
        restarts: The cheapest way to one success.
        budget: The best split of your budget, if you gave one.
        absolute: The caps by which nearly every run succeeds.
        longer_horizon: One to try, if successes may still come after this one.
        mu, sigma, asymptotic_success_rate, asymptote_note: The lognormal model, as in `Report`.
        warnings: What to know before quoting these figures.
    """

    name: str
    horizon: Position
    runs: int
    successes: int
    epsilon: float
    error: Error
    method: Method
    confidence: float
    cap: Position
    cap_epsilon: float | None
    cap_reason: str
    absolute: AbsoluteCap | None
    sample_size: SampleSize
    restarts: Restarts | None
    budget: BudgetSplit | None
    longer_horizon: Position | None
    warnings: tuple[str, ...]
    patience: Position | None = None
    patience_on_average: Position | None = None
    patience_reason: str | None = None
    unit: Unit = Unit.GENERATIONS
    recommendation: str = ""
    choices: tuple[Choice, ...] = ()
    mu: Annotated[float | None, LOG_OF_UNIT] = None
    sigma: float | None = None
    asymptotic_success_rate: float | None = None
    asymptote_note: str = ""

    def _title(self) -> str:
        runs = f"{plural(self.runs, 'run')}, {self.successes:,} solved"
        return f"Plan from {self.name}: {runs}, horizon {self.unit.brief(self.horizon)}"

    def _opening(self) -> str:
        return self.recommendation

    def _tables(self) -> Iterator[Table]:
        if self.choices:
            yield self._choices_table()
        size = self.sample_size
        yield Table(
            f"Runs for a precision, at {100 * self.confidence:g}% confidence",
            ["", "Runs", "Successes"],
            [
                [f"Success rate to ± {size.success_rate_within:g}", size.runs_for_success_rate, ""],
                [f"μ to ± {size.mu_within:g} (Eq. 7)", size.runs_for_mu, size.successes_for_mu],
            ],
            "Eq. 7 is for the moments fit. The censored fit's μ needs more runs, and far more "
            "where the horizon is too short to tell SR.",
        )
        if r := self.restarts:
            yield Table(
                f"One success with probability {r.z:g}, at least cost in {r.unit}",
                ["", "Cap", "Runs", "Cost at most", "Expected cost"],
                [["Restarts", r.cap, r.runs, r.cost, r.expected_cost]],
                f"P at that cap is an estimate: allow {r.cautious_runs:,} runs to be safe.",
            )
        if b := self.budget:
            yield Table(
                f"Best split of {figure(b.budget)} {b.unit}",
                ["", "Cap", "Runs", "P(any success)", "Expected successes"],
                [["Split", b.cap, b.runs, b.probability, b.expected_successes]],
                "The best of many estimates is optimistic: the chance of any success may be as "
                f"low as {b.cautious_probability:.2f}.",
            )
        yield self._generations_table()
        if self.patience_reason is not None:
            yield Table(
                f"{self.unit.title()} to wait for an improvement, for ε = {self.epsilon:g}",
                ["", "Patience"],
                [
                    [f"At {100 * self.confidence:g}% confidence", self.patience],
                    ["On average over pilots", self.patience_on_average],
                ],
                f"Patience: {self.patience_reason}. Stop a run when that many {self.unit} in a row "
                "bring no improvement at all, and use no cap with it.",
            )
        if self.mu is not None and self.sigma is not None:
            notes = model_notes(self.mu, self.sigma, self.asymptote_note, self.unit)
            values = self.mu, self.sigma, self.asymptotic_success_rate
            yield Table(
                "The model",
                ["", "Estimate"],
                [[label, value] for label, value in zip(notes, values, strict=True)],
                " ".join(f"{label} is {note[0].lower()}{note[1:]}" for label, note in notes.items())
                + " The absolute error is the chance that a run is still unsolved.",
            )

    def _choices_table(self) -> Table:
        def label(choice: Choice) -> str:
            if choice.cap is None:
                return f"After {self.unit.span(choice.patience or 0)} without a gain"
            is_last = choice.cap == self.horizon
            return "At the horizon" if is_last else f"After {self.unit.at(choice.cap)}"

        return Table(
            "Choices, with what each would have done to these runs",
            ["Stop an unsolved run", "Saved", "Lost", "Promise for new runs"],
            [[label(c), c.share_saved, c.share_lost, c.promise] for c in self.choices],
            "Saved is a share of the compute, and lost of the successes. A cap without a promise "
            "was picked to suit these very runs, and may lose more on new ones. "
            '  `stopgen replay` shows what method="curves" would have done.',
            formats={"Saved": ".0%", "Lost": ".1%"},
        )

    def _generations_table(self) -> Table:
        by_model = self.method in ("lognormal", "paper")
        name = f"Cap by the {self.method} method" if by_model else "Standalone cap"
        rows: list[list[Cell]] = [[name, self.cap]]
        note = f"{name}: {self.cap_reason}."
        if eq8 := self.absolute:
            rows.append(["Absolute error, guarded", eq8.cap])
            label = "Absolute error, Eq. 8" + " (extrapolated)" * eq8.extrapolated
            rows.append([label, eq8.modelled_cap])
            if eq8.modelled_cap is None:
                note += f" Eq. 8 cannot go below 1 − SR = {eq8.floor:.3g}, an extrapolation."
            else:
                note += " Eq. 8 trusts the lognormal, and promises nothing."
        if self.longer_horizon is not None:
            rows.append(["Longer horizon to try (extrapolated)", self.longer_horizon])
        return Table(
            f"{self.unit.title()} for {self.error} ε = {self.epsilon:g}",
            ["", self.unit.heading],
            rows,
            note,
        )


def plan(
    source: Source,
    *,
    epsilon: float | None = None,
    confidence: float | None = None,
    method: Method = "guarded",
    error: Error | None = None,
    mu_within: float = 0.1,
    success_rate_within: float = 0.05,
    z: float = 0.99,
    budget_evaluations: float | None = None,
    budget_seconds: float | None = None,
    budget_generations: float | None = None,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Plan | BestPlan:
    """How many generations and runs to use, judging by these runs.

    Runs without a target, those of a search too, give a `BestPlan`, for which only the confidence,
    the budget, `per_step` and the options count.

    Args:
        source, epsilon, confidence, z, per_step, options: As for `report`.
        method, error: As for `StoppingCriterion`. The error goes with ε, so by default it is the
            campaign's own.
        mu_within, success_rate_within: The wanted half-widths of those intervals.
        budget_evaluations, budget_seconds, budget_generations: One budget to split between the
            number of runs and their length.

    Returns:
        A `Plan`, or without a target a `BestPlan`. Both print as tables.
    """
    runs, z = of_one_set_up(read_run_set(source, **options)), _checks.probability("z", z)
    if (own := RunFacts(runs)).is_raced:
        raise NotEnoughDataError(f"{runs.name} is no fair sample to plan by. {RACE_ADVICE}")
    if own.best_of_search and not (runs.counts.solved or "target" in runs.set_up):
        runs = read_run_set(runs.for_users(), goal="best")
    cost = evaluation_cost(runs, per_step)
    limit = _budget_of(runs, cost, budget_evaluations, budget_seconds, budget_generations)
    if not runs.has_target:
        terms = criterion_for(runs, confidence=confidence)
        return in_public_unit(best_plan(runs, terms, cost, limit), runs.unit)
    criterion = criterion_for(
        runs, epsilon=epsilon, confidence=confidence, goal="keep", method=method, error=error
    )
    estimates, facts = runs.estimates, RunFacts(runs, criterion)
    decision = decided(facts, partial(standalone_cap, criterion))
    fit = estimates.fit_or_none(confidence=criterion.confidence)
    model = TimeToSuccess().findings(facts)
    if model.withheld:  # all but the cap would rest on a rate that the runs cannot bear out
        fit = limit = None
    longer, warnings = None, [*(text for text, _ in caveats_of(facts)), *cost_warning(runs, cost)]
    if fit is not None:
        longer = fit.suggested_horizon if estimates.success_rate is not None else None
    elif not estimates.successes or estimates.probability(int(0.8 * runs.horizon)) == 0:
        longer = 2 * criterion.horizon
        warnings.append(
            f"No run succeeded{' until near the horizon' * bool(estimates.successes)}, so the "
            "longer horizon is only a guess: twice this one."
        )
    if 0 < estimates.successes < FEWEST_FOR_SPREAD:
        warnings.append("With so few successes, the runs, restarts and split advised are guesses.")
    split = _best_split(table_within_reach(runs), *limit, criterion.confidence) if limit else None
    if limit and split is None:
        warnings.append("No run succeeded within that budget, so there is no split to advise.")
    patience = Patience(None, None, DRIFTED) if model.parts else patience_for(runs, criterion)
    choices = () if model.withheld else tuple(choices_for(runs, criterion, decision, patience))
    advice = advice_on_caps(runs, criterion, decision, choices, longer)
    result = Plan(
        name=runs.name,
        horizon=runs.horizon,
        runs=len(runs),
        successes=estimates.successes,
        epsilon=criterion.epsilon,
        error=criterion.error,
        method=method,
        confidence=criterion.confidence,
        cap=decision.cap,
        cap_epsilon=decision.epsilon,
        cap_reason=decision.reason,
        absolute=_absolute_cap(facts, fit, model) if fit else None,
        sample_size=_sample_size(
            estimates, model, criterion.confidence, mu_within, success_rate_within
        ),
        restarts=None if model.withheld else _restarts(runs, cost, z, criterion.confidence),
        budget=split,
        longer_horizon=longer,
        warnings=tuple(warnings),
        patience=patience.sure,
        patience_on_average=patience.on_average,
        patience_reason=patience.reason,
        unit=runs.unit,
        recommendation=advice + advice_on_horizon(runs, longer),
        choices=choices,
        mu=model.mu,
        sigma=model.sigma,
        asymptotic_success_rate=model.asymptotic_success_rate,
        asymptote_note=model.asymptote_note,
    )
    return in_public_unit(result, runs.unit)


def _absolute_cap(facts: RunFacts, fit: Fit, model: Findings) -> AbsoluteCap:
    criterion = facts.criterion
    safe = safe_cap(replace(criterion, method="guarded", error="absolute"), facts.evidence).cap
    modelled = fit.cap(criterion.epsilon, error="absolute")
    return AbsoluteCap(
        cap=safe if safe < criterion.horizon else None,
        modelled_cap=modelled,
        floor=1 - (model.asymptotic_success_rate or 0.0),
        extrapolated=modelled is not None and modelled > facts.estimates.table.last_position,
    )


def _sample_size(
    estimates: Estimates, model: Findings, confidence: float, mu_within: float, rate_within: float
) -> SampleSize:
    mu_within = _checks.positive("mu_within", mu_within)
    rate_within = _checks.probability("success_rate_within", rate_within)
    table, q = estimates.table, float(special.ndtri((1 + confidence) / 2))
    rate, successes, runs = estimates.success_rate, None, None
    if len(table.event_positions) > 1 and not model.withheld:
        mass, log_t = -np.diff(table.survival), np.log(table.positions + 1)
        variance = np.average((log_t - np.average(log_t, weights=mass)) ** 2, weights=mass)
        successes = max(math.ceil(q**2 * variance / mu_within**2), FEWEST_FOR_SPREAD)
        runs = math.ceil(successes / mass.sum() - 1e-9)
    if model.withheld:
        rate = float(np.clip(0.5, *model.success_rate_interval))
    elif rate is None or rate in (0, 1):  # the runs show no spread: take the worst case
        rate = float(np.clip(0.5, *estimates.success_rate_interval(confidence)))
    runs_for_rate = runs_for_proportion(rate, rate_within, confidence)
    return SampleSize(mu_within, successes, runs, rate_within, runs_for_rate)


def _restarts(
    runs: RunSet, evaluations: Cost | None, z: float, confidence: float
) -> Restarts | None:
    table, (cost, unit) = table_within_reach(runs), cost_and_unit(runs, evaluations)
    if not table.successes:
        return None
    best = observed_effort(table, cost, z, ceiling=True)
    low = _lower_bound(table, best.generation, confidence)
    length = runs.counts.endings(runs.horizon).mean_length(best.generation)
    expected_runs = (1 - (1 - best.probability) ** best.runs) / best.probability
    return Restarts(
        z=z,
        cap=best.generation,
        runs=int(best.runs),
        cautious_runs=int(runs_needed(low, z, ceiling=True)),
        cost=best.effort,
        expected_cost=float(expected_runs * cost.through(length - 1)),
        unit=unit,
    )


def _lower_bound(table: LifeTable, cap: int, confidence: float) -> float:
    """Of P(cap), with Bonferroni's allowance for having picked the cap that looked best."""
    tail = (1 - confidence) / max(len(table.event_positions), 2)
    return float(table.band(cap, 1 - 2 * tail)[0])


def _best_split(
    table: LifeTable, budget: float, unit: str, cost: Cost | Pace, confidence: float
) -> BudgetSplit | None:
    caps = table.event_positions
    caps = caps[(cost.through(caps) <= budget) & (cost.through(caps) > 0)]
    if len(caps) == 0:
        return None
    runs, solved = np.floor(budget / cost.through(caps)), table.probability(caps)
    # P = 1 only means that every run so far was solved, and must not beat any number of runs.
    log_failure = runs * np.log1p(-np.minimum(solved, 1 - 0.5 / table.runs))
    best = int(np.argmin(log_failure))
    probability = float(-np.expm1(log_failure[best]))
    return BudgetSplit(
        budget,
        unit,
        int(caps[best]),
        int(runs[best]),
        probability,
        float(1 - (1 - _lower_bound(table, caps[best], confidence)) ** runs[best]),
        float(runs[best] * solved[best]),
    )


def _budget_of(
    runs: RunSet,
    cost: Cost | Pace | None,
    evaluations: float | None,
    seconds: float | None,
    generations: float | None,
) -> Budget | None:
    """The one budget that the user gave, if any. `cost` is in evaluations."""
    amounts = {"evaluations": evaluations, "seconds": seconds, "generations": generations}
    given = [unit for unit, amount in amounts.items() if amount is not None]
    if not given:
        return None
    if len(given) > 1:
        raise ValueError("give a budget of evaluations, of seconds or of generations: only one")
    (unit,) = given
    if unit == runs.unit.public:
        cost, _ = cost_and_unit(runs, None)
    elif runs.unit is not Unit.GENERATIONS:
        raise ValueError(
            f"these runs count {runs.unit.public}: give the budget in those, or --unit {unit}"
        )
    elif unit == "seconds" and (cost := pace_in_seconds(runs)) is None:
        raise ValueError("these runs record no times that rise: give the budget in evaluations")
    if cost is None:
        raise ValueError("these runs record no evaluations: give population= (--population)")
    return Budget(_checks.positive(f"budget_{unit}", amounts[unit]), unit, cost)

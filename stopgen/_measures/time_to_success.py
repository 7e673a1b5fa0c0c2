"""The time to success, where a run that has none counts as censored."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stopgen._measures.effort import cost_and_unit, costs_of_a_success, table_within_reach
from stopgen._measures.facts import CampaignFacts, Facts, reach_of
from stopgen._measures.measure import (
    Caveat,
    Entrant,
    Findings,
    MainMeasure,
    Sample,
    SetUpRow,
    Topic,
    least_limit,
)
from stopgen._measures.savings import effects_on_successes
from stopgen._measures.search import search_of
from stopgen._measures.support import Rate, broken_runs, support_of, with_failures
from stopgen._measures.warnings import (
    recovery_warning,
    run_warnings,
    too_many_broken,
    worker_warning,
)
from stopgen._runs.drift import ALARM_LEVEL
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics import special
from stopgen._statistics.effort import KOZAS_Z, effort_interval, observed_effort
from stopgen._statistics.fit import Fit
from stopgen._statistics.goodness import chi_square
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.log_rank import LogRank, Result
from stopgen._statistics.significance import difference_interval
from stopgen._statistics.types import Interval
from stopgen._text import plural
from stopgen._units import Unit

_BAD_FIT = (
    "The lognormal fits badly, so take mu, sigma and the asymptotic SR as rough. The measured "
    "success rate and the guarded method's promise do not rest on it."
)


class TimeToSuccess(MainMeasure):
    """Measures when runs meet their target. `z` is the probability that Koza's effort is for."""

    name, is_read_at_the_cap = "time to success", True

    def __init__(self, confidence: float = 0.9, z: float = KOZAS_Z) -> None:
        self._confidence, self._z = confidence, z

    def findings(self, facts: Facts) -> Findings:
        estimates, confidence, reach = facts.estimates, facts.criterion.confidence, facts.reach
        support, horizon = support_of(facts), estimates.horizon or 0
        measured = Findings(
            name=facts.name,
            reach=reach,
            success_rate=support.probability(horizon) if estimates.table.knows(horizon) else None,
            success_rate_interval=support.rate(horizon).interval,
            success_rate_at_reach=support.probability(reach),
            success_rate_at_reach_interval=support.rate(reach).interval,
            success_rate_if_crashes_fail=_rate_if_crashes_fail(facts),
            withheld=None if support.is_sound else " ".join(support.doubts),
            raced=facts.is_raced,
            parts=facts.drift.parts(confidence) if facts.drift else (),
            search=search_of(facts),
        )
        if measured.withheld or (fit := estimates.fit_or_none(confidence=confidence)) is None:
            return measured
        rate, interval, note = _asymptote(facts, fit, measured.success_rate is not None)
        return replace(
            measured,
            mu=fit.mu,
            mu_interval=fit.mu_interval,
            sigma=fit.sigma,
            sigma_interval=fit.sigma_interval,
            asymptotic_success_rate=rate,
            asymptotic_success_rate_interval=interval,
            asymptote_note=note,
            identified=fit.identified,
        )

    def effects_of_stops(self, facts: CampaignFacts) -> dict[str, Any]:
        return effects_on_successes(facts)

    def warnings(self, facts: Facts, of_the_model: bool = True) -> list[Caveat]:
        support = support_of(facts)
        if support.barred:
            own = worker_warning(facts.outcomes) if facts.has_no_rate else run_warnings(facts)
            runs = Topic.RUNS.warnings(*facts.source_warnings, *own)
            return runs + Topic.BIAS.warnings(support.barred)
        fit = facts.estimates.fit_or_none(confidence=support.confidence) if of_the_model else None
        test = chi_square(facts.estimates.table, fit) if fit and support.is_sound else None
        return [
            *Topic.RUNS.warnings(*facts.source_warnings, *support.doubts, *run_warnings(facts)),
            *(Topic.MODEL.warnings(_BAD_FIT) if test and test.p_value < ALARM_LEVEL else ()),
            *Topic.RUNS.warnings(*recovery_warning(facts)),
        ]

    def notes(self, runs: RunSet) -> list[Caveat]:
        notes, unit = [], runs.unit
        if stopped := runs.counts.stops.stopped.total():
            text = f"Stopped by their fitness: {plural(stopped, 'run')}. {_grounds(runs)}"
            notes += Topic.EARLY_ENDS.warnings(text)
        if running := int(runs.columns.ended_as(Outcome.RUNNING).sum()):
            text = f"Still in flight, and censored where they stand: {plural(running, 'run')}."
            notes += Topic.RUNS.warnings(text)
        if (reach := reach_of(runs)) < runs.horizon:
            notes += Topic.RUNS.warnings(
                f"Too few runs went past {unit.at(reach)} to show what happens up to the horizon "
                f"of {unit.brief(runs.horizon)}, so the figures leave that out. See also --horizon "
                f"{unit.shown(reach)}."
            )
        return notes

    def common_cap(self, set_ups: Sequence[RunSet], cap: int | None) -> int:
        for runs in set_ups:
            if not runs.estimates.runs:
                raise ValueError(f"{runs.name} has no runs to compare")
        limits = [(runs.horizon, runs) for runs in set_ups if _has_failures(runs)]
        return least_limit(limits, cap, default=max(map(reach_of, set_ups)))

    def samples(self, block: Sequence[Entrant], cap: int) -> "list[Successes]":
        """Each goes as far as its own runs did, so that one's low cap cuts no other's figures."""
        caps = [min(cap, reach_of(e.counted)) if _has_failures(e.counted) else cap for e in block]
        pairs = zip(block, caps, strict=True)
        return [Successes(entrant, own, self._confidence, self._z) for entrant, own in pairs]

    def tests(self, matches: Sequence[tuple["Successes", "Successes"]]) -> list[dict[str, Any]]:
        test = LogRank([(a.up_to(b.cap)[0], b.up_to(a.cap)[0]) for a, b in matches])
        return [a.against(b, each) for (a, b), each in zip(matches, test.results(), strict=True)]


class Successes(Sample):
    """When one set-up's runs succeed, up to the cap."""

    def __init__(self, entrant: Entrant, cap: int, confidence: float, z: float) -> None:
        runs = entrant.counted
        runs = runs if cap == runs.horizon else replace(runs, horizon=cap)
        self.cap, self._support = cap, replace(support_of(entrant.facts), reach=cap)
        self._seen: dict[int, tuple[LifeTable, Rate]] = {}
        self.table, self.rate = self.up_to(cap)
        self.running_time = self._effort = self._effort_interval = None
        if self.rate.is_sound and (table := table_within_reach(runs)).successes:
            cost, _ = cost_and_unit(runs, entrant.cost)
            self.running_time, _ = costs_of_a_success(runs, cost)
            self._effort = observed_effort(table, cost, z).effort
            limits = effort_interval(table, cost, z, confidence)
            self._effort_interval = self._support.widened(limits)

    def up_to(self, cap: int) -> tuple[LifeTable, Rate]:
        """The table as far as this cap or its own, and the rate there with its limits."""
        if (cap := min(cap, self.cap)) not in self._seen:
            self._seen[cap] = self._support.estimates.table_to(cap), self._support.rate(cap)
        return self._seen[cap]

    def added_to(self, row: SetUpRow) -> SetUpRow:
        return replace(
            row,
            cap=self.cap,
            successes=self.table.successes,
            success_rate=self.rate.estimate if self.rate.is_sound else None,
            success_rate_interval=self.rate.interval,
            expected_running_time=self.running_time,
            effort=self._effort,
            effort_interval=self._effort_interval,
        )

    def against(self, other: "Successes", test: Result) -> dict[str, Any]:
        (table, rate), (other_table, other_rate) = self.up_to(other.cap), other.up_to(self.cap)
        z, p_value, usual_z, usual_p, effect = test
        costs, difference = (self.running_time, other.running_time), _difference(rate, other_rate)
        ahead, behind = (rate, other_rate) if z > 0 else (other_rate, rate)
        if shift := ahead.estimate - ahead.least + behind.most - behind.estimate:
            # How far z would fall under the readings that least favour the lead.
            successes = max(table.events.sum() + other_table.events.sum(), 1)
            doubt = shift * math.sqrt(table.runs * other_table.runs / successes)
            p_value = float(2 * special.ndtr(min(doubt - abs(z), 0)))
        lead = rate.estimate - other_rate.estimate
        # Where P(g) curves cross, the quicker set-up is not the more reliable one. One that went
        # further may have overtaken the other only there.
        in_the_end = difference if self.cap == other.cap else _difference(self.rate, other.rate)
        if z > 0:
            do_cross = effect <= 0.5 or min(difference.high, in_the_end.high) < 0
        else:
            do_cross = effect >= 0.5 or max(difference.low, in_the_end.low) > 0
        return {
            "cap": min(self.cap, other.cap),
            "effect_size": effect,
            "success_difference": lead if rate.is_sound and other_rate.is_sound else None,
            "success_difference_interval": difference,
            "running_time_ratio": costs[0] / costs[1] if costs[0] and costs[1] else None,
            "textbook_statistic": None if math.isnan(usual_z) else usual_z,
            "textbook_p": usual_p,
            "p_value": p_value,
            "verdict": "differs" if do_cross else "sooner" if z > 0 else "later",
        }

    def typical(self) -> Interval:
        cost = math.inf if self.running_time is None else self.running_time
        return Interval(cost, cost) if self.rate.is_sound else Interval(0.0, math.inf)


def _difference(one: Rate, other: Rate) -> Interval:
    return difference_interval((one.estimate, *one.interval), (other.estimate, *other.interval))


def _has_failures(runs: RunSet) -> bool:
    """Where every run was solved, a later cap would have changed nothing."""
    return runs.estimates.successes < runs.estimates.runs


def model_notes(mu: float, sigma: float, asymptote_note: str, unit: Unit) -> dict[str, str]:
    """By the figures' labels. `mu` is in this very unit."""
    median = math.exp(mu)
    half = max(round(median) - 1, 0) if unit is Unit.GENERATIONS else float(f"{median:.2g}")
    limit = "The share of runs that would succeed with no horizon."
    return {
        "μ": f"The log of the time to success: by the fit, half come by {unit.at(half)}.",
        "σ": f"Its spread: two thirds come within a factor of {math.exp(sigma):,.1f} of that.",
        "Asymptotic SR": f"{limit} {asymptote_note}".strip(),
    }


def _rate_if_crashes_fail(facts: Facts) -> float | None:
    """None unless the crashed and lost runs exceed ε of all runs."""
    estimates = facts.estimates
    if facts.drift or facts.bias or not too_many_broken(facts.outcomes, facts.criterion.epsilon):
        return None
    horizon = estimates.horizon or 0
    rate, broke_off = with_failures(estimates, *broken_runs(facts), horizon)
    if estimates.success_rate is None:
        return rate if rate + broke_off > 1 - 1e-9 else None
    return min(rate, estimates.success_rate)  # which rounding alone could put it above


def _asymptote(facts: Facts, fit: Fit, knows_rate: bool) -> tuple[float, Interval, str]:
    """The fit's SR, raised to the measured rate where that is higher; its interval; and a note."""
    rate, (low, high) = fit.asymptotic_success_rate, fit.asymptotic_success_rate_interval
    estimates, reach, unit, notes = facts.estimates, facts.reach, facts.unit, []
    if (measured := float(estimates.table.probability(reach))) > rate:
        if f"{rate:.3f}" != f"{measured:.3f}":
            notes.append(f"The fit gives {rate:.3f}, but no limit is below the measured rate.")
        limits = estimates.probability_interval(reach, fit.confidence)
        rate, low, high = measured, max(low, limits.low), max(high, limits.high)
    doubt = support_of(facts).rate(reach)
    low, high = max(low + doubt.least - measured, 0), min(high + doubt.most - measured, 1)
    if not knows_rate:
        high = 1.0
        notes.append(f"Too few runs went past {unit.at(reach)} to rule out later successes.")
    elif (longer := fit.suggested_horizon) is not None:
        notes.append(
            "The horizon is too short to tell it, as successes may still come later. The measured "
            f"success rate stands. For SR, try a horizon of {unit.brief(longer)}."
        )
    return rate, Interval(low, high), " ".join(notes)


def _grounds(runs: RunSet) -> str:
    """What the figures know of the runs that were stopped."""
    stops = runs.counts.stops
    grounds = ["the risk that the rules stated"] * any(f.risk_of_stopped for f in stops.by_rule())
    if audits := stops.went_on.total():
        grounds.append(plural(audits, "audit run"))
    if not grounds:
        return "No audit run has gone past a stop, so nothing shows what they would have found."
    return (
        "Rates, fits and efforts estimate what they would be without those stops, going by "
        f"{' and '.join(grounds)}."
    )

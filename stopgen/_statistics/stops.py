"""The runs that rules flagged by their fitness: those they stopped, and those that went on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from stopgen._statistics.tally import tally

AuditEnd = Literal["solved", "gave_up", "censored"]

_RISK_UNIT = 1e-9  # risks are summed as whole numbers, so that a run can be taken out exactly


@dataclass(frozen=True)
class Flagged:
    """The runs that one rule flagged.

    Attributes:
        rule: The name of a user's rule. All learned rules count as one, with an empty name.
        runs: All that it judged, flagged or not.
        stopped: By the generation of the stop, and the cap that the run had.
        went_on: Audit runs, by their last generation, how they ended, and their relative weight.
        risk_of_stopped, risk_of_audits: The successes that the rule itself expected among each.
            None if it did not say.
    """

    rule: str
    runs: int
    stopped: Counter[tuple[int, int]]
    went_on: Counter[tuple[int, AuditEnd, float]]
    risk_of_stopped: float | None
    risk_of_audits: float | None

    @property
    def recoveries(self) -> int:
        """The audit runs that succeeded after their flag."""
        return sum(runs for (_, end, _), runs in self.went_on.items() if end == "solved")


@dataclass
class Stops:
    """What `Flagged` holds, for every rule at once. A negative `weight` takes a run back out."""

    stopped: Counter[tuple[str, int, int]] = field(default_factory=Counter)
    went_on: Counter[tuple[str, int, AuditEnd, float]] = field(default_factory=Counter)
    sums: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add_run(self, rule: str, risk: float | None, audit_rate: float | None, weight: int) -> None:
        """Add a run that had a rule. `risk` is its chance of a flag short of a success."""
        tally(self.sums, (rule, "runs"), weight)
        if risk is None or audit_rate is None:
            tally(self.sums, (rule, "unstated"), weight)
            return
        for name, share in ("stopped", 1 - audit_rate), ("audits", audit_rate):
            tally(self.sums, (rule, name), weight * round(share * risk / _RISK_UNIT))

    def add_stop(self, rule: str, generation: int, cap: int, weight: int) -> None:
        tally(self.stopped, (rule, generation, cap), weight)

    def add_audit(
        self, rule: str, last: int, end: AuditEnd, audit_rate: float | None, weight: int
    ) -> None:
        """Add a run that went on after its flag.

        A user's rule stays the same, so all its audit runs count alike. A learned rule changes, so
        each stands for the stopped runs of its own time, by the odds against its going on.
        """
        odds = 1.0 if rule or not audit_rate else (1 - audit_rate) / audit_rate
        tally(self.went_on, (rule, last, end, float(f"{odds:.2g}")), weight)  # few distinct keys

    def by_rule(self) -> Iterator[Flagged]:
        for rule in sorted({rule for rule, _ in self.sums}):
            stated = not self.sums[rule, "unstated"]
            yield Flagged(
                rule,
                self.sums[rule, "runs"],
                Counter({key[1:]: n for key, n in self.stopped.items() if key[0] == rule}),
                Counter({key[1:]: n for key, n in self.went_on.items() if key[0] == rule}),
                self.sums[rule, "stopped"] * _RISK_UNIT if stated else None,
                self.sums[rule, "audits"] * _RISK_UNIT if stated else None,
            )

    def parts(self) -> tuple[Counter[Any], ...]:
        return self.stopped, self.went_on, self.sums

"""A campaign's settings, as it declares them to its store."""

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.goals import Goal, goal_for


@dataclass(frozen=True)
class Settings:
    criterion: StoppingCriterion
    observe: bool
    planned_runs: int | None
    lost_after: float

    @cached_property
    def account(self) -> str:
        """Runs pay for each other's caps only if they were started under the same promise."""
        c = self.criterion
        parts = [c.horizon, c.epsilon, c.confidence, c.goal, c.method, c.error]
        return "/".join(map(str, parts + ["observe"] * self.observe))

    @property
    def goal(self) -> Goal:
        return goal_for(self.criterion)

    def has_rule_of(self, stored: Any) -> bool:
        """Whether these and the stored settings agree on all that decides a cap."""
        return (
            isinstance(stored, dict)
            and stored.get("criterion") == vars(self.criterion)
            and stored.get("observe") == self.observe
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Settings":
        criterion = StoppingCriterion(**_known(StoppingCriterion, values["criterion"]))
        return cls(**{**_known(cls, values), "criterion": criterion})


def _known(kind: type[Any], values: dict[str, Any]) -> dict[str, Any]:
    """Without keys that a later release adds. Those that an earlier one lacked get defaults."""
    return {field.name: values[field.name] for field in fields(kind) if field.name in values}

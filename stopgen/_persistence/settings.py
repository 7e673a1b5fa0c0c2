"""A campaign's settings, as it declares them to its store."""

from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from stopgen._checks import MAX_GENERATION
from stopgen._criteria.criterion import StoppingCriterion, unit_of
from stopgen._criteria.goal import Goal, goal_for
from stopgen._criteria.own_rule import StopRule
from stopgen._units import Unit

_RUNS_ON = "/runs on"


@dataclass(frozen=True)
class Settings:
    """How a campaign stops its runs. A store keeps the name of the user's `rule`, not the rule."""

    criterion: StoppingCriterion
    observe: bool
    planned_runs: int | None
    lost_after: float
    rule_name: str | None = None
    rule: StopRule | None = None
    stop_at_success: bool = True

    @cached_property
    def account(self) -> str:
        """Runs pay for each other's caps only if they were started under the same promise."""
        c = self.criterion
        parts: list[object] = [c.horizon, c.epsilon, c.confidence, c.goal, c.method, c.error]
        parts += ["observe"] * self.observe + [self.rule_name] * (self.rule_name is not None)
        parts += [] if self.goal.has_target else [c.top, c.tolerance]
        return "/".join(map(str, parts)) + _RUNS_ON * (not self.stop_at_success)

    @cached_property
    def unit(self) -> Unit:
        return unit_of(self.criterion)

    @cached_property
    def goal(self) -> Goal:
        return goal_for(self.criterion, self.rule_name, self.rule)

    def has_rule_of(self, stored: Any) -> bool:
        """Whether these and the stored settings agree on all that decides a cap."""
        return (
            isinstance(stored, dict)
            and stored.get("criterion") == self._criterion_as_dict()
            and stored.get("observe") == self.observe
            and stored.get("rule_name") == self.rule_name
            and stored.get("stop_at_success", True) == self.stop_at_success
        )

    def to_dict(self) -> dict[str, Any]:
        values = asdict(replace(self, rule=None))
        del values["rule"]
        if self.stop_at_success:  # format 1 has no such key
            del values["stop_at_success"]
        return values | {"criterion": self._criterion_as_dict()}

    def _criterion_as_dict(self) -> dict[str, Any]:
        """Without the terms that are not in use, as format 1 has no keys for them."""
        unused = ["top", "tolerance"] * self.goal.has_target
        unused += ["unit"] * (self.unit is Unit.GENERATIONS)
        return {key: value for key, value in vars(self.criterion).items() if key not in unused}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Settings":
        terms = _known(StoppingCriterion, values["criterion"])
        criterion = StoppingCriterion(**{**terms, "unit": Unit(terms.get("unit", "generations"))})
        return cls(**_known(cls, {**values, "criterion": criterion, "rule": None}))


class Promise(NamedTuple):
    """What the runs of an account were started under. `aim` is any `top` and `tolerance`."""

    horizon: int
    aim: tuple[str, ...]
    stop_at_success: bool


@lru_cache(maxsize=64)
def promise_of(account: str) -> Promise:
    """Read back a name that `Settings.account` made. A store keeps no more of earlier settings."""
    horizon, *rest = account.split("/")
    return Promise(
        horizon=int(horizon) if horizon.isdecimal() else MAX_GENERATION,
        aim=tuple(rest[-2:]) if rest[2:3] == ["best"] else (),
        stop_at_success=not account.endswith(_RUNS_ON),
    )


def _known(kind: type[Any], values: dict[str, Any]) -> dict[str, Any]:
    """Without keys that a later release adds. Those that an earlier one lacked get defaults."""
    return {field.name: values[field.name] for field in fields(kind) if field.name in values}

"""All that the kit needs of a campaign beyond its public names."""

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._campaign.current_seed import current_seed
from stopgen._campaign.run import Run
from stopgen._campaign.starter import checked_id
from stopgen._curves.curve import Direction
from stopgen._runs.record import FINAL, RunRecord, as_reported, at_its_end, latest_outcome

__all__ = ["Campaign", "Run", "RunRecord", "at_its_end", "checked_id"]


def is_final(record: RunRecord) -> bool:
    """Whether the run is over for good, and cannot be resumed."""
    return latest_outcome(record) in FINAL


def is_inside_run_campaign() -> bool:
    return current_seed() is not None


def assigned_run_id(campaign: Campaign) -> str | None:
    """The id that run_campaign gives to a run started here without one."""
    seed = current_seed(coordinator_of(campaign).identity)
    return None if seed is None else seed.run_id


def is_second_start(campaign: Campaign) -> bool:
    """Whether run_campaign's function has started a run before, for this seed."""
    seed = current_seed(coordinator_of(campaign).identity)
    return seed is not None and seed.state is not None


def record_without_curve(campaign: Campaign, run_id: object) -> RunRecord | None:
    """The curve of an old run would take a new read of the whole store."""
    record = coordinator_of(campaign).record(checked_id(run_id))
    return record and as_reported(record)


def declared_target(campaign: Campaign) -> str | None:
    target: str | None = coordinator_of(campaign).snapshot().set_up.get("target")
    return target


def declared_direction(campaign: Campaign) -> Direction | None:
    return coordinator_of(campaign).declared_direction


def give_direction(run: Run, direction: Direction | None) -> None:
    run._state.direction = direction  # noqa: SLF001


def reads_curves(campaign: Campaign) -> bool:
    return coordinator_of(campaign).settings.goal.reads_curves


def needs_target(campaign: Campaign) -> bool:
    return coordinator_of(campaign).settings.goal.has_target


def wants_median(run: Run, generation: int) -> bool:
    return run._state.wants_median(generation)  # noqa: SLF001


def starts_afresh(run: Run, first_generation: int) -> bool:
    return run._state.starts_afresh(first_generation)  # noqa: SLF001


def add_seconds(run: Run, seconds: float) -> None:
    """Count work that had to be done before the run could start."""
    run._state.add_seconds(seconds)  # noqa: SLF001


def horizon_in_words(campaign: Campaign) -> str:
    settings = coordinator_of(campaign).settings
    return settings.unit.brief(settings.criterion.horizon)


def is_same_campaign(one: Campaign, other: Campaign) -> bool:
    return coordinator_of(one).identity == coordinator_of(other).identity

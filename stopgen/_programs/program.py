"""`Program`: any command that prints its progress, as the function of a campaign or a study."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._curves.curve import DIRECTIONS, Direction
from stopgen._errors import CannotRunError, RunFinishedError, SetupMismatchError, warn
from stopgen._fingerprints.parts import THE_FUNCTION, of_optimiser
from stopgen._fingerprints.words import Fingerprint, fit_to_keep
from stopgen._kit.starting import assigned_run_id
from stopgen._kit.tracker import Tracker
from stopgen._patterns import Patterns
from stopgen._programs.listener import ProgramRun, Reporter
from stopgen._programs.process import FollowedFile, Process
from stopgen._readers.cells import plain_number
from stopgen._runs.record import RunRecord
from stopgen._text import printable

FilePath = str | os.PathLike[str]

# As in str.format, perhaps with a format: {seed:03d}. ${seed} belongs to a shell.
_PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}:]+)(?::([^{}]*))?\}")


@dataclass(frozen=True)
class Program:
    r"""A command that prints its progress, as the function for `run_campaign` or a study.

    Each call starts the command, without a shell, reports the generations that it prints, and
    stops it when the campaign says so. In the command and the paths, `{seed}`, `{horizon}`,
    `{target}` and each `{factor}` are filled in. All other braces stay.

    Attributes:
        command: The program and its arguments, as a list.
        pattern: A regular expression with the groups `generation` and `best`, and perhaps
            `median`, `evaluations` (so far, in all), `solved` and `solution`. Any other is a
            metric. Give a list, in the order of the lines, if a generation has several, or "ecj".
        target: The fitness that is a success. With a `solved` group, either makes one.
        tolerance: How far short of the target is still a success.
        direction: "min" or "max", if the campaign does not say.
        first_generation: 0 or 1: the program's number for the initial population.
        population: Evaluations a generation, if the program prints no count.
        budget: The last generation, counted from 0, that the program's own limit allows. A run
            that gets there is censored. One that ends anywhere else has given up.
        follow: Read this file, which the program writes, in place of what it prints.
        output: Keep what each run prints in this file, such as "logs/{seed}.txt".
        cwd: The folder to run in, which is made if need be. `follow` is relative to it.
        grace: Seconds to end by itself after a success or its last generation, unless it begins
            another. As many again lie between SIGTERM and SIGKILL.
        timeout: Seconds without a new generation after which a run has crashed.

    >>> import sys
    >>> countdown = "for g in range(99): print('gen', g, 'err', {seed} - g)"
    >>> pattern = r"gen (?P<generation>\d+) err (?P<best>\S+)"
    >>> program = Program([sys.executable, "-c", countdown], pattern, target=0, direction="min")
    >>> record = program(Campaign(horizon=50), seed=7)
    >>> print(record.outcome, record.generation)
    solved 7
    """

    command: Sequence[FilePath | float]
    pattern: str | re.Pattern[str] | Sequence[str | re.Pattern[str]]
    _: KW_ONLY
    target: float | None = None
    tolerance: float = 0
    direction: Direction | None = None
    first_generation: int | None = None
    population: int | None = None
    budget: int | None = None
    follow: FilePath | None = None
    output: FilePath | None = None
    cwd: FilePath | None = None
    grace: float = 5
    timeout: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.command, list | tuple) or not self.command:
            raise TypeError(
                'command must be a list, as in ["./ga", "--seed", "{seed}"], since no shell splits '
                f"it: got {self.command!r}"
            )
        patterns = Patterns(self.pattern)  # older releases of ECJ print no evaluations
        if "evaluations" in patterns.groups and self.population is not None and not patterns.is_ecj:
            raise ValueError("give population or a group `evaluations`, not both")
        if self.direction is not None:
            _checks.choice("direction", self.direction, DIRECTIONS)
        if self.first_generation not in (None, 0, 1):
            raise ValueError(f"first_generation must be 0 or 1, got {self.first_generation!r}")
        if self.population is not None:
            _checks.whole("population", self.population, minimum=1)
        if self.budget is not None:
            _checks.generation("budget", self.budget)
        if self.timeout is not None:
            _checks.positive("timeout", self.timeout)
        if self.grace != 0:
            _checks.positive("grace", self.grace)

    def __call__(self, campaign: Campaign, seed: int, **factors: object) -> RunRecord:
        """Make one run.

        Args:
            factors: Each fills the placeholder of its name. `target` replaces the program's own.

        Returns:
            The run's record. A crash is recorded too, and then raised as a `StopgenError`.
        """
        with ExitStack() as stack:
            try:
                started = self._start(campaign, seed, factors, stack)
            except (RunFinishedError, CannotRunError, SetupMismatchError):
                raise
            except (TypeError, ValueError, OSError) as error:
                raise CannotRunError(printable(str(error))) from error
            return started.listen()

    def _start(
        self, campaign: Campaign, seed: int, factors: dict[str, object], stack: ExitStack
    ) -> ProgramRun:
        patterns, target = Patterns(self.pattern), factors.pop("target", self.target)
        tracker = self._tracker(campaign, seed, patterns, target)
        direction = self.direction or campaign.direction
        if direction is None and "best" in patterns.groups:
            raise ValueError('is a lower or a higher `best` better? Give direction "min" or "max"')

        values = {"horizon": campaign.horizon, **factors, "seed": seed}
        if target is not None:
            values["target"] = plain_number(_checks.number("target", target))
        command = self._command(values, factors)
        folder, followed, kept = self._paths(values, factors)
        coordinator, parts = coordinator_of(campaign), self._command_as_a_part(campaign, factors)
        if coordinator.current_seed is None:
            coordinator.check_function(parts)
        else:  # the user's function may make a command for each seed
            coordinator.check_optimiser(lambda: parts)

        process = stack.enter_context(closing(Process(command, folder, self.grace)))
        run = stack.enter_context(tracker.start(direction or "min", budget=self.budget))
        file = None if followed is None else FollowedFile(followed)
        process.start(kept)
        reporter = Reporter(
            tracker,
            patterns,
            direction,
            first_generation=self.first_generation,
            population=self.population,
            counts_seconds=campaign.unit == "seconds",
        )
        return ProgramRun(campaign, run, process, file, reporter, self.timeout, self.grace)

    def _fingerprint(self, campaign: Campaign, factors: Mapping[str, object]) -> Fingerprint:
        """What `run_campaign` and a study hold their campaigns to."""
        factors = dict(factors)
        success = {"target": factors.pop("target", self.target), "tolerance": self.tolerance}
        parts = of_optimiser({f"the program's {name}": value for name, value in success.items()})
        return {THE_FUNCTION: "a Program"} | parts | self._command_as_a_part(campaign, factors)

    def _command_as_a_part(self, campaign: Campaign, factors: Mapping[str, object]) -> Fingerprint:
        """Nothing, if the user's own `config` says what defines the set-up."""
        config = coordinator_of(campaign).snapshot().set_up.get("config")
        if config is not None and (not factors or config.keys() - {"target", *factors}):
            return {}
        command = shlex.join(_filled(str(word), factors) for word in self.command)
        return {"command": fit_to_keep(command)}

    def _tracker(
        self, campaign: Campaign, seed: int, patterns: Patterns, target: object
    ) -> Tracker:
        groups, goal = patterns.groups, coordinator_of(campaign).settings.goal
        has_success = target is not None or "solved" in groups
        if goal.needs_target and not has_success:
            raise ValueError(
                'say what success is, with a target or a group (?P<solved>...), or take goal "best"'
            )
        if "best" not in groups and (target is not None or goal.needs_fitness or not has_success):
            raise ValueError("a target, and stopping by curves, need a group (?P<best>...)")
        counts = "evaluations" in groups or self.population is not None
        if campaign.unit == "evaluations" and not counts:
            raise ValueError(
                "to count evaluations, give a group (?P<evaluations>...) or population"
            )
        return Tracker(
            campaign,
            target=None if target is None else _checks.number("target", target),
            tolerance=self.tolerance,
            solved=_never if goal.has_target and has_success and target is None else None,
            run_id=assigned_run_id(campaign) or seed,
            offset=0,  # a second try starts again
        )

    def _command(self, values: Mapping[str, object], factors: Mapping[str, object]) -> list[str]:
        words = list(map(str, self.command))
        used = _names_in([*words, str(self.cwd or "")])
        if unused := [name for name in factors if name not in used]:
            raise ValueError(f"the command has no {{{unused[0]}}}, so that factor changes nothing")
        if "seed" not in used:
            warn("the command has no {seed}, so its runs may be all alike, or not repeatable")
        name, *arguments = (_filled(word, values) for word in words)
        if any("\0" in word for word in (name, *arguments)):
            raise ValueError("a command cannot hold a null character")
        is_a_path = self.cwd is not None and Path(name).name != name
        return [str(Path(name).absolute()) if is_a_path else name, *arguments]

    def _paths(
        self, values: Mapping[str, object], factors: Mapping[str, object]
    ) -> tuple[Path | None, Path | None, Path | None]:
        """The run's folder, the file to follow and the file to keep, with their folders made."""
        follow = None if self.follow is None else Path(self.cwd or "", self.follow)
        for option, template in ("follow or in cwd", follow), ("output", self.output):
            if template and (missing := {"seed", *factors} - _names_in([str(template)])):
                raise ValueError(
                    f"runs would share the file {str(template)!r}: put {{{min(missing)}}} in "
                    f"{option}"
                )
        folder, followed, kept = (
            Path(_filled(str(template), values)) if template else None
            for template in (self.cwd, follow, self.output)
        )
        if followed and kept and followed.resolve() == kept.resolve():
            raise ValueError("follow and output are one file: the program's output would spoil it")
        for needed in filter(None, [folder, followed and followed.parent, kept and kept.parent]):
            needed.mkdir(parents=True, exist_ok=True)
        return folder, followed, kept


def _names_in(templates: Iterable[str]) -> set[str]:
    return {match[1] for template in templates for match in _PLACEHOLDER.finditer(template)}


def _filled(template: str, values: Mapping[str, object]) -> str:
    """Fill in {seed} and its like, and leave all other braces alone."""

    def value_of(match: re.Match[str]) -> str:
        if match[1] not in values:
            return match[0]
        try:
            return format(values[match[1]], match[2] or "")
        except (TypeError, ValueError) as error:
            raise ValueError(f"{match[0]} cannot show {values[match[1]]!r}: {error}") from None

    return _PLACEHOLDER.sub(value_of, template)


def _never(_: object) -> bool:
    """The predicate where only the program can say that it has succeeded."""
    return False

"""Options that several commands share: their types, and those that say how to read sources."""

import argparse
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from stopgen import _checks
from stopgen._criteria.criterion import GOAL_NAMES, METHODS, has_target
from stopgen._curves.curve import DIRECTIONS
from stopgen._readers.options import OPTION_NAMES, Options
from stopgen._readers.sources import Reading
from stopgen._runs.run_set import Runs
from stopgen._statistics.types import ERRORS
from stopgen._text import sentence
from stopgen._units import UNIT_NAMES

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"  # noqa: SLF001


def _argument_type(check: Callable[[str, float], Any]) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            number = float(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None
        try:
            return check("it", number)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


probability = _argument_type(_checks.probability)
positive = _argument_type(_checks.positive)
whole = _argument_type(_checks.whole)
count = _argument_type(partial(_checks.whole, minimum=1))


class _AddMetrics(argparse.Action):
    """Collects a dict of directions. One argument may hold several, as in a,b:max."""

    def __call__(self, _: Any, namespace: argparse.Namespace, text: Any, __: Any = None) -> None:
        metrics = dict(getattr(namespace, self.dest) or {})
        # Names such as "f(x,y)" and "error, test" keep their commas.
        for part in re.split(r"(?<=[:=]m(?:in|ax)),|,(?! |[^(\[]*[)\]])", text):
            name, *direction = re.split("[:=](min|max)$", part.strip())
            metrics[name] = direction[0] if direction else None
        setattr(namespace, self.dest, metrics)


# Each is a keyword of the Python function too. One that is not given keeps that function's default.
_OPTIONS: dict[str, dict[str, Any]] = {
    "epsilon": {"type": probability, "help": "the error to stay under (the campaign's, or 0.05)"},
    "confidence": {"type": probability, "help": "of caps and intervals (the campaign's, or 0.9)"},
    "goal": {
        "choices": GOAL_NAMES,
        "help": "keep the successes, restart for the best result soonest, or with no target keep "
        "the best results",
    },
    "method": {"choices": METHODS, "help": "guarded and curves keep a promise"},
    "error": {"choices": ERRORS, "help": "successes forgone (the default), or the chance of none"},
    "z": {"type": probability, "help": "the wanted probability of one success (0.99)"},
    "per_step": {"type": count, "help": "individuals a later step, if not --population"},
    "mu_within": {"type": positive, "help": "the wanted half-width for μ (0.1)"},
    "success_rate_within": {"type": probability, "help": "the same for the success rate (0.05)"},
    "budget_evaluations": {"type": positive, "help": "split so many evaluations into runs"},
    "budget_seconds": {"type": positive, "help": "split so much time into runs"},
    "budget_generations": {"type": positive, "help": "split so many generations into runs"},
    "top": {"type": positive, "help": "without a target, the share of runs that matter (0.25)"},
    "cap": {"type": whole, "help": "count successes up to here (as far as all campaigns went)"},
    "metric": {
        "action": _AddMetrics,
        "metavar": "NAME[:min|max]",
        "help": "a metric of yours, best or seconds, and which is better (min); repeatable",
    },
    "alpha": {"type": probability, "help": "the level of the tests, after correction (0.05)"},
    "baseline": {"type": float, "help": "a deterministic method's single value of the metric"},
    "patience": {"type": positive, "help": "also score a stop after so long without a gain"},
    "seed": {"type": whole, "help": "sets the shuffles and the audit runs (0)"},
}

_COLUMNS = {
    "run": "names each run",
    "generation": "holds the generation",
    "solved": "says whether the run is solved",
    "fitness": "holds the fitness",
    "evaluations": "counts evaluations",
    "seconds": "holds the time taken",
    "last-generation": "says how far a failed run went, beside the generation of success",
}


def add_command(
    commands: Commands, name: str, purpose: str, example: str, command: Callable[..., None]
) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name,
        help=purpose,
        description=sentence(purpose),
        epilog=f"example: {example}",
        allow_abbrev=False,  # or each new option could break someone's script
    )
    parser.set_defaults(command=command)
    return parser


def add_options(parser: argparse.ArgumentParser, names: str) -> None:
    for name in names.split():
        option = _OPTIONS[name]
        metavar: dict[str, Any] = {"metavar": "N"} if "type" in option else {}
        parser.add_argument(f"--{name.replace('_', '-')}", **metavar, **option)
    parser.set_defaults(option_names=names.split())


def given_options(args: argparse.Namespace, names: Iterable[str] = ()) -> dict[str, Any]:
    """Those of these options that were given. By default, of those from `add_options`."""
    values = {name: getattr(args, name) for name in names or args.option_names}
    return {name: value for name, value in values.items() if value is not None}


def add_race_options(parser: argparse.ArgumentParser, about: str) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("a race", about)
    for option, meaning in (
        ("--by", "the factors whose levels are raced (all but the problem)"),
        ("--within", "those for whose every level there is a race (the others)"),
        ("--across", "those over which one winner is sought"),
    ):
        group.add_argument(option, nargs="+", action="extend", metavar="FACTOR", help=meaning)
    group.add_argument("--control", metavar="LEVEL", help="test each level against this one")
    group.add_argument("--metric", **_OPTIONS["metric"])
    group.add_argument("--margin", type=float, metavar="A", help="a negligible effect (0.06)")
    group.add_argument("--alpha", type=probability, metavar="N", help="the chance to err (0.05)")
    return group


def race_options(args: argparse.Namespace) -> dict[str, Any]:
    """Those of `add_race_options` that were given."""
    factors = given_options(args, ["by", "within", "across"])
    others = given_options(args, ["control", "metric", "margin", "alpha"])
    return {option: ",".join(names) for option, names in factors.items()} | others


def add_target_options(add: Callable[..., object]) -> None:
    add("--target", type=float, metavar="FITNESS", help="the fitness that counts as success")
    add(
        "--tolerance",
        type=float,
        metavar="X",
        help="how far short of the target still counts; without one, how far short of its final "
        "fitness a run may be stopped at no loss",
    )


def add_input_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "input", "Most sources need none of these. Where one is needed, the error names it."
    ).add_argument
    add("--name", help="the campaign, in a store that holds several")
    add(
        "--horizon",
        type=float,
        metavar="G",
        help="the last generation, counted from 0, or so much of the --unit: failures "
        "without an end ran this far, and longer runs are cut here (default: the furthest any run "
        "went or was allowed)",
    )
    add("--unit", choices=UNIT_NAMES, help="what the runs are counted in (default: their own)")
    add("--population", type=int, metavar="N", help="individuals a generation")
    add(
        "--group-by",
        metavar="COLUMN",
        help="one set of runs for each value of a column, or of 'file' or 'folder'; put commas "
        "between several",
    )
    add_target_options(add)
    add(
        "--direction",
        choices=DIRECTIONS,
        help="whether a lower or higher fitness is better; enough for logs without a target",
    )
    if "goal" not in (parser.get_default("option_names") or ()):
        without_target = [goal for goal in GOAL_NAMES if not has_target(goal)]
        add("--goal", choices=without_target, help="go by the final fitness, not by successes")
    add(
        "--gave-up",
        action=argparse.BooleanOptionalAction,
        help="whether failures that end before the horizon count as failures, as by default, or "
        "were cut short and might still have succeeded",
    )
    add(
        "--first-generation",
        type=int,
        choices=[0, 1],
        help="the source's number for the initial population",
    )
    add("--failure-value", type=float, metavar="G", help="a generation that means 'never solved'")
    add("--rows", choices=["runs", "generations"], help="what one row of a table is")
    add(
        "--cumulative",
        action=argparse.BooleanOptionalAction,
        help="whether a log's evaluations and seconds are totals so far",
    )
    for role, meaning in _COLUMNS.items():
        add(f"--{role}-column", metavar="COLUMN", help=f"the column that {meaning}")
    add(
        "--ignore-column",
        action="append",
        metavar="COLUMN",
        help="a column to leave out; repeatable",
    )
    add(
        "--pattern",
        action="append",
        metavar="REGEX",
        help="read any log by a regular expression with groups for best and how far it got, as in "
        r"'gen (?P<generation>\d+): err (?P<best>\S+)'; repeat it if a generation takes "
        "several lines",
    )
    add("--sheet", help="the sheet of a workbook")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: '.' or ','")
    add("--encoding", help="of text files, if it is not UTF-8, UTF-16 or Windows-1252")


def load(sources: list[str], args: argparse.Namespace) -> list[Runs]:
    """All the sources as one set of runs, or as one for each group."""
    return [runs for _, runs in load_each([(sources, args.name)], vars(args))]


def load_each(
    sources: Iterable[tuple[Any, str | None]], args: dict[str, Any]
) -> Iterator[tuple[Any, Runs]]:
    """Each source and campaign with its sets of runs. An option need only apply to one of them."""
    options = Options.checked({name: args[name] for name in OPTION_NAMES}, args["group_by"])
    for source, reading in [(s, Reading(s, replace(options, name=name))) for s, name in sources]:
        found = [reading.run_set()] if options.group_by is None else reading.run_sets(apart=False)
        yield from ((source, runs.for_users()) for runs in found)

"""The options that say how to read the sources, shared by every command."""

import argparse

from stopgen._criteria.goals import has_target
from stopgen._criteria.terms import GOAL_NAMES
from stopgen._readers.options import OPTION_NAMES
from stopgen._readers.read import read_groups, read_runs
from stopgen._readers.whole import ReadSetUps, read_whole
from stopgen._runs.run_set import Runs
from stopgen._units import UNIT_NAMES

_COLUMNS = {
    "run": "names each run",
    "generation": "holds the generation",
    "solved": "says whether the run is solved",
    "fitness": "holds the fitness",
    "evaluations": "counts evaluations",
    "seconds": "holds the time taken",
    "last-generation": "says how far a failed run went, beside the generation of success",
}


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
    add("--target", type=float, metavar="FITNESS", help="the fitness that counts as success")
    add(
        "--tolerance",
        type=float,
        metavar="X",
        help="how far short of the target still counts; without one, how far short of its final "
        "fitness a run may be stopped at no loss",
    )
    add(
        "--direction",
        choices=["min", "max"],
        help="whether a lower or higher fitness is better; enough for logs without a target",
    )
    if "goal" not in (parser.get_default("option_names") or ()):
        without_target = [goal for goal in GOAL_NAMES if not has_target(goal)]
        add("--goal", choices=without_target, help="go by the final fitness, not by successes")
    add(
        "--gave-up",
        action=argparse.BooleanOptionalAction,
        help="whether a rule of your own, as on stagnation, ended the failures that stop before "
        "the horizon (default: they were cut short, and might still have succeeded)",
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
        help="read any log by a regular expression with the groups generation and best, such as "
        r"'gen (?P<generation>\d+): err (?P<best>\S+)'; repeat it if a generation takes "
        "several lines",
    )
    add("--sheet", help="the sheet of a workbook")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: '.' or ','")
    add("--encoding", help="of text files, if it is not UTF-8, UTF-16 or Windows-1252")


def load_whole(sources: list[str], args: argparse.Namespace) -> Runs | ReadSetUps:
    """As `load`, but a store of several campaigns gives them all."""
    if args.group_by is not None:
        return ReadSetUps(load(sources, args))
    return read_whole(sources, **{name: getattr(args, name) for name in OPTION_NAMES})


def load(sources: list[str], args: argparse.Namespace) -> list[Runs]:
    """All the sources as one set of runs, or as one for each group."""
    options = {name: getattr(args, name) for name in OPTION_NAMES}
    if args.group_by is None:
        return [read_runs(sources, **options)]
    return read_groups(sources, args.group_by, **options)

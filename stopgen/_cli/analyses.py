"""The commands that read runs: plan, report, replay and export."""

import argparse
from collections.abc import Callable
from functools import partial

from stopgen._analysis.plan import plan
from stopgen._analysis.replay import replay
from stopgen._analysis.report import report
from stopgen._analysis.tables import Result
from stopgen._cli.options import (
    Commands,
    add_command,
    add_input_options,
    given_options,
    load,
    load_whole,
)
from stopgen._cli.results import SOURCES, add_analysis, show
from stopgen._export import export
from stopgen._runs.run_set import Runs, run_set_of
from stopgen._stores import resolve


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "plan",
        "say how many generations and runs to use",
        "ngen=$(stopgen plan pilot.csv --epsilon 0.05 --only cap)",
    )
    options = "epsilon confidence method error mu_within success_rate_within z"
    budgets = "budget_evaluations budget_seconds budget_generations"
    add_analysis(parser, partial(_each, plan), f"{options} {budgets} per_step")

    parser = add_command(
        commands,
        "report",
        "give the success rate, fits, effort and metrics for a paper",
        "stopgen report runs.db --format latex",
    )
    add_analysis(parser, _report, "epsilon confidence z per_step")
    parser.add_argument("--html", metavar="FILE", help="also write one page, with plots")

    parser = add_command(
        commands,
        "replay",
        "show what stopgen would have saved and lost on full-length runs",
        "stopgen replay old-runs.csv --goal restart",
    )
    add_analysis(
        parser, partial(_each, replay), "epsilon confidence goal method error top patience seed"
    )

    parser = add_command(
        commands,
        "export",
        "write runs as a table that reads back the same",
        "stopgen export runs.db --output runs.csv",
    )
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCES)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="ending in .csv, .tsv, .jsonl or .xlsx",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    add_input_options(parser)
    parser.set_defaults(command=_export)


def _export(args: argparse.Namespace) -> None:
    if resolve(args.output) in map(resolve, args.sources):
        raise ValueError(f"{args.output} is one of the sources: export to another file")
    export(load_whole(args.sources, args), args.output, overwrite=args.overwrite)


def _only_set(groups: list[Runs], what: str) -> Runs:
    if len(groups) != 1:
        raise ValueError(f"{what} takes one set of runs, but --group-by made {len(groups)}")
    return groups[0]


def _each(analyse: Callable[..., Result], args: argparse.Namespace) -> None:
    results = [analyse(runs, **given_options(args)) for runs in load(args.sources, args)]
    show(results, args, as_list=args.group_by is not None)


def _report(args: argparse.Namespace) -> None:
    if args.html is None and args.group_by is None:
        return show([report(load_whole(args.sources, args), **given_options(args))], args, False)
    if args.html is None:
        return _each(report, args)
    from stopgen._views.page.saving import save_page

    runs = _only_set(load(args.sources, args), "--html")
    result = report(runs, **given_options(args))
    save_page(
        args.html,
        run_set_of(runs),
        result,
        args.sources[0] if len(args.sources) == 1 else None,
        args.name,
    )
    show([result], args, as_list=args.group_by is not None)

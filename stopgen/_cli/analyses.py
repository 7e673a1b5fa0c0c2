"""The commands that read runs: plan, report, compare, replay and export."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from stopgen._analysis.compare import compare
from stopgen._analysis.plan import plan
from stopgen._analysis.replay import replay
from stopgen._analysis.report import report
from stopgen._analysis.tables import CSV_HEADER, Result
from stopgen._cli.inputs import add_input_options, load
from stopgen._cli.options import Commands, add_command, add_options, given_options
from stopgen._export import export
from stopgen._persistence.follower import campaign_names
from stopgen._runs.run_set import Runs, run_set_of
from stopgen._stores import is_server, is_store, resolve
from stopgen._text import printable

_SOURCES = "a store, table, log file, folder or glob"
_RENDER = {"text": Result.__str__, "markdown": Result.to_markdown, "latex": Result.to_latex}


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "plan",
        "say how many generations and runs to use",
        "ngen=$(stopgen plan pilot.csv --epsilon 0.05 --only cap)",
    )
    options = "epsilon confidence method error mu_within success_rate_within z"
    budgets = "budget_evaluations budget_seconds budget_generations"
    _add_analysis(parser, partial(_each, plan), f"{options} {budgets} per_step")

    parser = add_command(
        commands,
        "report",
        "give the success rate, fits, effort and metrics for a paper",
        "stopgen report runs.db --format latex",
    )
    _add_analysis(parser, _report, "epsilon confidence z per_step")
    parser.add_argument("--html", metavar="FILE", help="also write one page, with plots")

    parser = add_command(
        commands,
        "compare",
        "set campaigns side by side, one for each SOURCE or group",
        "stopgen compare before.csv after.csv --metric size",
    )
    _add_analysis(parser, _compare, "cap metric baseline confidence z per_step")
    parser.add_argument(
        "--campaigns", nargs="+", metavar="NAME", help="which of a store's, and in what order (all)"
    )

    parser = add_command(
        commands,
        "replay",
        "show what stopgen would have saved and lost on full-length runs",
        "stopgen replay old-runs.csv --goal restart",
    )
    _add_analysis(
        parser, partial(_each, replay), "epsilon confidence goal method error top patience seed"
    )

    parser = add_command(
        commands,
        "export",
        "write runs as a table that reads back the same",
        "stopgen export runs.db --output runs.csv",
    )
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=_SOURCES)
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
    export(_only_set(load(args.sources, args), "export"), args.output, overwrite=args.overwrite)


def _only_set(groups: list[Runs], what: str) -> Runs:
    if len(groups) != 1:
        raise ValueError(f"{what} takes one set of runs, but --group-by made {len(groups)}")
    return groups[0]


def _add_analysis(
    parser: argparse.ArgumentParser, command: Callable[[argparse.Namespace], None], options: str
) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=_SOURCES)
    add_options(parser, options)
    output = parser.add_argument_group("output").add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="every figure; a list with --group-by")
    output.add_argument("--format", choices=[*_RENDER, "csv"], default="text")
    output.add_argument(
        "--only", metavar="FIELD", help="one figure, by its JSON path: restarts.runs"
    )
    add_input_options(parser)
    parser.set_defaults(command=command)


def _each(analyse: Callable[..., Result], args: argparse.Namespace) -> None:
    results = [analyse(runs, **given_options(args)) for runs in load(args.sources, args)]
    _show(results, args, as_list=args.group_by is not None)


def _report(args: argparse.Namespace) -> None:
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
    _show([result], args, as_list=args.group_by is not None)


def _compare(args: argparse.Namespace) -> None:
    campaigns = [
        (source, runs)
        for source in args.sources
        for name in args.campaigns or _names_in(source, args.name)
        for runs in load([source], argparse.Namespace(**{**vars(args), "name": name}))
    ]
    names = [runs.name for _, runs in campaigns]
    named = [
        replace(runs, name=source) if names.count(runs.name) > 1 and not is_server(source) else runs
        for source, runs in campaigns
    ]
    _show([compare(*named, **given_options(args))], args, as_list=False)


def _names_in(source: str, name: str | None) -> Sequence[str | None]:
    """A store stands for all its campaigns, unless one is named."""
    if name is None and is_store(location := resolve(source)):
        return campaign_names(location)
    return [name]


def _show(results: Sequence[Result], args: argparse.Namespace, as_list: bool) -> None:
    if args.json:
        data = [result.to_dict() for result in results]
        print(json.dumps(data if as_list else data[0], indent=2, allow_nan=False))
    elif args.only:
        for result in results:
            _show_one_figure(result, args.only, labelled=as_list)
    elif args.format == "csv":
        print(CSV_HEADER, *(r.to_csv().removeprefix(CSV_HEADER) for r in results), sep="", end="")
    else:
        print("\n\n".join(_RENDER[args.format](result).rstrip() for result in results))


def _show_one_figure(result: Result, path: str, labelled: bool) -> None:
    """Only the figure goes to standard output, and what its reader should know to the other."""
    figures = dict(_flattened(result.to_dict()))
    unknown = (known for known, value in figures.items() if value is None)
    if any(f"{path}.".startswith(f"{known}.") for known in unknown):
        why = ""
        if path.startswith("patience") and path in figures:
            why = f": {figures['patience_reason'] or 'they have no fitness curves'}"
        raise ValueError(" ".join([f"these runs cannot tell {path}{why}.", *result.warnings]))
    if path not in figures:
        shown = [name for name in figures if not name.rpartition(".")[2].isdecimal()]
        raise ValueError(f"there is no figure {path!r}: choose from {', '.join(shown)}")
    uncapped = path == "cap" and figures["cap"] == figures.get("horizon")
    for note in (figures["cap_reason"], *result.warnings) if uncapped else result.warnings:
        print(f"stopgen: {printable(note)}", file=sys.stderr)
    print(*(printable(str(figures[key])) for key in ["name"] * labelled + [path]), sep="\t")


def _flattened(data: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(data, dict | list):
        yield path, data
        return
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield from _flattened(value, f"{path}.{key}" if path else str(key))

"""The commands that read runs: plan, report, replay, export, compare and plot."""

import argparse
import inspect
import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from stopgen._analysis.compare import compare
from stopgen._analysis.comparison import StudyComparison
from stopgen._analysis.plan import plan
from stopgen._analysis.replay import replay
from stopgen._analysis.report import report
from stopgen._analysis.result import CSV_HEADER, Result
from stopgen._cli.options import (
    Commands,
    add_command,
    add_input_options,
    add_options,
    add_race_options,
    count,
    given_options,
    load,
    load_each,
    race_options,
)
from stopgen._drafts import draft_of
from stopgen._errors import warn
from stopgen._export import export
from stopgen._persistence.journal import campaign_names
from stopgen._races.answer import replay_race
from stopgen._readers.options import OPTION_NAMES
from stopgen._readers.read import ReadSetUps, Source, read_runs, read_whole
from stopgen._runs.run_set import Runs
from stopgen._stores import is_server, is_store, resolve
from stopgen._text import printable

_SOURCES = "a store, table, log file, folder or glob"
_RENDER = {"text": Result.__str__, "markdown": Result.to_markdown, "latex": Result.to_latex}
_STUDY_PLOTS = "convergence", "success-curves", "distributions", "critical-difference", "race"
_SINGLE_PLOTS = (
    *("success", "histogram", "epsilon", "effort", "history"),
    *("best", "final-fitness", "curves"),
)


def add_commands(commands: Commands) -> None:
    purpose = "say how many generations and runs to use"
    example = "ngen=$(stopgen plan pilot.csv --epsilon 0.05 --only cap)"
    parser = add_command(commands, "plan", purpose, example, partial(_each, plan))
    options = "epsilon confidence method error mu_within success_rate_within z"
    _add_analysis(
        parser, f"{options} budget_evaluations budget_seconds budget_generations per_step"
    )

    purpose = "give the success rate, fits, effort and metrics for a paper"
    parser = add_command(
        commands, "report", purpose, "stopgen report runs.db --format latex", _report
    )
    _add_analysis(parser, "epsilon confidence z per_step")
    parser.add_argument("--html", metavar="FILE", help="also write one page, of a study too")

    purpose = "show what stops, or a race of a study, would have saved and lost on finished runs"
    example = "stopgen replay old-runs.csv --by method --within problem"
    parser = add_command(commands, "replay", purpose, example, _replay)
    _add_analysis(parser, "epsilon confidence goal method error top patience seed")
    race = add_race_options(parser, "A study, or a table with --by, is raced.")
    race.add_argument("--seeds", type=count, metavar="N", help="the most for a set-up (all)")

    purpose = "write runs as a table that reads back the same"
    example = "stopgen export runs.db --output runs.csv"
    parser = add_command(commands, "export", purpose, example, _export)
    _add_files(parser, ".csv, .tsv, .jsonl or .xlsx")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    add_input_options(parser)

    purpose = "make a study's table by a factor, or set each SOURCE or group against the first"
    example = "stopgen compare study.db --by tournament --within problem --format latex"
    parser = add_command(commands, "compare", purpose, example, _compare)
    _add_analysis(parser, "cap metric alpha baseline confidence z per_step")
    add = _add_factors(parser).add_argument
    add("--control", metavar="LEVEL", help="test each level against this one (default: all pairs)")
    add("--details", action="store_true", help="also print each test, with its p and effect sizes")

    example = (
        "stopgen plot convergence study.db --by tournament --within problem -o convergence.pdf"
    )
    parser = add_command(commands, "plot", "draw a figure for a paper", example, _plot)
    kinds = f"{', '.join(_STUDY_PLOTS)}; for a single set-up, {', '.join(_SINGLE_PLOTS)}"
    parser.add_argument("kind", choices=_STUDY_PLOTS + _SINGLE_PLOTS, metavar="KIND", help=kinds)
    _add_files(parser, ".pdf, .svg or .png")
    add_options(parser, "metric alpha")
    _add_factors(parser)
    add_input_options(parser)


def _add_analysis(parser: argparse.ArgumentParser, options: str) -> None:
    """The arguments of a command that prints a result."""
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=_SOURCES)
    add_options(parser, options)
    output = parser.add_argument_group("output").add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="every figure; a list with --group-by")
    output.add_argument("--format", choices=[*_RENDER, "csv"], default="text")
    output.add_argument(
        "--only", metavar="FIELD", help="one figure, by its JSON path: restarts.runs"
    )
    add_input_options(parser)


def _add_files(parser: argparse.ArgumentParser, suffixes: str) -> None:
    """The arguments of a command that writes a file."""
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=_SOURCES)
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE", help=f"ending in {suffixes}"
    )


def _add_factors(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group(
        "set-ups", "A factor is a key of the campaigns' config, or a column of a table."
    )
    group.add_argument(
        "--campaigns", nargs="+", metavar="NAME", help="which of a store's, and in what order (all)"
    )
    for option, meaning in (
        ("--by", "the factor whose levels are compared"),
        ("--within", "those whose levels are kept apart, such as the problem (a study's others)"),
    ):
        group.add_argument(option, nargs="+", action="extend", metavar="FACTOR", help=meaning)
    return group


def _each(analyse: Callable[..., Result], args: argparse.Namespace) -> None:
    _show([analyse(runs, **given_options(args)) for runs in load(args.sources, args)], args)


def _report(args: argparse.Namespace) -> None:
    if args.html is not None or args.group_by is None:
        result = report(found := _load_whole(args), **given_options(args))
    if args.html is not None:
        from stopgen._views.page.saving import save_page

        source = args.sources[0] if len(args.sources) == 1 and not args.group_by else None
        save_page(args.html, found, result, source, args.name)
    return _show([result], args) if args.group_by is None else _each(report, args)


def _replay(args: argparse.Namespace) -> None:
    of_race, of_stops = race_options(args) | given_options(args, ["seeds"]), given_options(args)
    if not of_race and args.group_by is not None:
        return _each(replay, args)
    if not of_race and isinstance(found := _load_whole(args), Runs):
        return _show([replay(found, **of_stops)], args)
    if unused := given_options(args, ["group_by", *of_stops]).keys() - {"seed", "goal"}:
        raise ValueError(f"a race takes no --{min(unused).replace('_', '-')}")
    reading = {name: getattr(args, name) for name in OPTION_NAMES} | of_stops
    _show([replay_race(args.sources, **of_race, **reading)], args)


def _export(args: argparse.Namespace) -> None:
    if resolve(args.output) in map(resolve, args.sources):
        raise ValueError(f"{args.output} is one of the sources: export to another file")
    export(_load_whole(args), args.output, overwrite=args.overwrite)


def _compare(args: argparse.Namespace) -> None:
    options = {**given_options(args), "control": args.control}
    is_alone = not (args.sources[1:] or args.group_by or args.baseline is not None)
    if args.by or args.within or (is_alone and not is_store(resolve(args.sources[0]))):
        source, study = _study(args)
        return _show_comparison(compare(source, **study, **options), args)
    # `compare` recounts the runs itself, as it cuts them all at one cost.
    options["unit"] = args.unit
    reading = {**vars(args), "unit": None if args.horizon is None else args.unit}
    pairs = [(s, name) for s in args.sources for name in args.campaigns or _names_in(s, args.name)]
    campaigns = list(load_each(pairs, reading))
    names = [runs.name for _, runs in campaigns]
    named = [
        replace(runs, name=source) if names.count(runs.name) > 1 and not is_server(source) else runs
        for source, runs in campaigns
    ]
    _show_comparison(compare(*named, **options), args)


def _show_comparison(result: StudyComparison, args: argparse.Namespace) -> None:
    _show([result.details() if args.details else result], args)


def _plot(args: argparse.Namespace) -> None:
    from stopgen import plots  # first, as it explains a missing Matplotlib

    # isort: split
    from matplotlib.figure import Figure

    figure = Figure((4.8, 3.2), layout="constrained")
    draw = getattr(plots, args.kind.replace("-", "_"))
    options = given_options(args)
    if unused := [name for name in options if name not in inspect.signature(draw).parameters]:
        raise ValueError(f"{args.kind} takes no --{unused[0]}")
    if args.kind == "race":
        if args.by or args.within or args.campaigns:
            raise ValueError("a race's figure has the race's own factors and set-ups")
        draw(_load_whole(args), figure)
    elif args.kind in _STUDY_PLOTS:
        source, study = _study(args)
        draw(source, figure, **study, **options)
    elif args.by or args.within or args.campaigns or args.group_by:
        raise ValueError(
            f"{args.kind} shows one set-up: for several, plot {' or '.join(_STUDY_PLOTS)}"
        )
    else:
        (runs,) = load(args.sources, args)
        for warning in runs.warnings:
            warn(warning)
        draw(runs, figure.add_subplot())
    path, picture = Path(args.output), io.BytesIO()  # Matplotlib handles a failed write badly
    path = path if path.suffix else path.with_suffix(".png")
    figure.savefig(picture, format=path.suffix[1:], dpi=200)
    with draft_of(path) as draft:
        draft.write_bytes(picture.getvalue())


def _study(args: argparse.Namespace) -> tuple[Source, dict[str, Any]]:
    """The source, and the keywords to read and arrange it with."""
    if args.group_by is not None:
        raise ValueError("name the columns with --by and --within, in place of --group-by")
    options = {name: getattr(args, name) for name in OPTION_NAMES}
    options["by"] = args.by and ",".join(args.by)
    options["within"] = args.within and ",".join(args.within)
    if args.campaigns is None:
        return args.sources, options
    return [read_runs(args.sources, name=name) for name in args.campaigns], options


def _names_in(source: str, name: str | None) -> Sequence[str | None]:
    """A store stands for all its campaigns, unless one is named."""
    if name is None and is_store(location := resolve(source)):
        return campaign_names(location)
    return [name]


def _load_whole(args: argparse.Namespace) -> Runs | ReadSetUps:
    """As `load`, but a store of several campaigns gives them all."""
    if args.group_by is not None:
        return ReadSetUps(load(args.sources, args))
    return read_whole(args.sources, **{name: getattr(args, name) for name in OPTION_NAMES})


def _show(results: Sequence[Result], args: argparse.Namespace) -> None:
    """With --group-by, every command but compare has a result for each group."""
    as_list = args.group_by is not None and args.command is not _compare
    if args.json:
        data = [result.to_dict() for result in results]
        print(json.dumps(data if as_list else data[0], indent=2, allow_nan=False))
    elif args.only:
        for result in results:
            _show_one_figure(result, args.only, labelled=as_list)
    elif args.format == "csv":
        first, *others = (result.to_csv() for result in results)
        print(first, *(text.removeprefix(CSV_HEADER) for text in others), sep="", end="")
    else:
        # With no text between them, LaTeX would run out of room for the tables that wait.
        between = "\n\n\\clearpage\n" if args.format == "latex" else "\n\n"
        print(between.join(_RENDER[args.format](result).rstrip() for result in results))


def _show_one_figure(result: Result, path: str, labelled: bool) -> None:
    """Only the figure goes to standard output, and what its reader should know to the other."""
    figures = dict(_flattened(result.to_dict()))
    unknown = (known for known, value in figures.items() if value is None)
    if any(f"{path}.".startswith(f"{known}.") for known in unknown):
        why = ""
        if path.startswith("patience") and path in figures:
            why = f": {figures['patience_reason'] or 'they have no fitness curves'}"
        causes = dict.fromkeys(filter(None, [figures.get("withheld"), *result.warnings]))
        raise ValueError(" ".join([f"these runs cannot tell {path}{why}.", *causes]))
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

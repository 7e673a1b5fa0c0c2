"""The commands for a live campaign: run, which makes one of another program, watch and serve."""

import argparse
import inspect
import json
import re
import warnings
from contextlib import closing, suppress
from dataclasses import fields
from typing import Any

from stopgen._analysis.report import report
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._campaign.changes import ON_CHANGE
from stopgen._cli.options import (
    Commands,
    add_command,
    add_options,
    add_race_options,
    add_target_options,
    count,
    given_options,
    positive,
    probability,
    race_options,
    whole,
)
from stopgen._criteria.criterion import has_target
from stopgen._criteria.own_rule import Stagnation
from stopgen._curves.curve import DIRECTIONS
from stopgen._errors import StopgenError, StopgenWarning, warn
from stopgen._patterns import NAMED
from stopgen._programs.program import Program
from stopgen._running.quota import Limits
from stopgen._running.runner import run_campaign
from stopgen._runs.record import Outcome
from stopgen._studies.study import Study
from stopgen._units import UNIT_NAMES
from stopgen._views.watcher import Watcher

_EXAMPLE = (
    "stopgen run runs.db --horizon 400 --target 0 --direction min --seeds 100 --workers 4 "
    r"--pattern 'gen (?P<generation>\d+): err (?P<best>\S+)' -- ./ga --seed {seed}"
)
_STORE = "an SQLite file, a folder or a PostgreSQL URL"
_MOST_SEEDS = 10_000_000
_OF_THE_CAMPAIGN = (
    "horizon unit name direction min_cap frozen_cap planned_runs lost_after observe "
    "stop_at_success on_change"
)


def add_commands(commands: Commands) -> None:
    purpose = "run any program once for each seed, and stop it when it has run enough"
    parser = add_command(commands, "run", purpose, _EXAMPLE, _run)
    parser.usage = "stopgen run STORE --horizon N --pattern REGEX [options] -- COMMAND ..."
    parser.add_argument("store", metavar="STORE", help=_STORE)
    parser.add_argument(
        "words",
        nargs=argparse.PARSER,  # with "+", a command's own -- may be dropped
        metavar="COMMAND",
        help="after --, the program and its arguments, with {seed}, {horizon} or {target} in them",
    )
    _add_program_options(parser.add_argument_group("the program"))
    _add_limits(parser.add_argument_group("how many runs", "Give --seeds, a limit, or both."))
    _add_campaign_options(parser.add_argument_group("the campaign"))
    add_options(parser, "goal method epsilon confidence error top")
    add = add_race_options(
        parser, "Factors make a study, which any other of these races."
    ).add_argument
    add(
        "--factor",
        action="append",
        type=_factor,
        metavar="NAME=LEVEL,LEVEL",
        help="each level fills {NAME} in the command; may be repeated",
    )
    add(
        "--race", action="store_true", help="find the best set-up, with only the runs that it takes"
    )

    purpose = "follow a campaign or a study in the terminal"
    parser = add_command(commands, "watch", purpose, "stopgen watch runs.db", _watch)
    parser.add_argument("store", metavar="STORE", help=f"{_STORE}; it need not exist yet")
    parser.add_argument("--name", help="the campaign to show in full, if the store has several")
    parser.add_argument(
        "--interval", type=positive, default=1.0, metavar="SECONDS", help="between refreshes (1)"
    )
    parser.add_argument("--once", action="store_true", help="show it once, and exit")
    parser.add_argument(
        "--all",
        action="store_true",
        help="name every lost, crashed and stopped run, not just the latest 100 of each",
    )

    purpose = "follow a campaign or a study in the browser"
    parser = add_command(commands, "serve", purpose, "stopgen serve runs.db", _serve)
    parser.add_argument("store", metavar="STORE", help=f"{_STORE}; it need not exist yet")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
    parser.add_argument("--port", type=whole, default=8765, help="0 takes any free one (8765)")
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another name or address by which browsers may ask for the page",
    )


def _add_program_options(group: Any) -> None:
    add = group.add_argument
    add(
        "--pattern",
        action="append",
        required=True,
        metavar="REGEX",
        help="with the groups generation and best, and perhaps median, evaluations, solved, "
        f"solution and your metrics; one for each line of a generation; or {', '.join(NAMED)}",
    )
    add_target_options(add)
    add("--direction", choices=DIRECTIONS, help="whether a lower or higher fitness is better")
    add(
        "--first-generation", type=int, choices=[0, 1], help="its number for the initial population"
    )
    add("--population", type=count, metavar="N", help="evaluations a generation, if it prints none")
    add("--budget", type=whole, metavar="G", help="the last generation that its own limit allows")
    add("--follow", metavar="FILE", help="read this file that it writes, such as stats-{seed}.txt")
    add("--output", metavar="FILE", help="keep what each run prints, such as in logs/{seed}.txt")
    add("--cwd", metavar="FOLDER", help="run it in this folder, such as work/{seed}")
    add("--grace", type=float, metavar="SECONDS", help="to end by itself, and after SIGTERM (5)")
    add("--timeout", type=positive, metavar="SECONDS", help="so long on one generation is a crash")


def _add_limits(group: Any) -> None:
    add = group.add_argument
    add("--seeds", type=_seeds, metavar="N", help="N for 0 to N-1, or a list such as 1-30,42")
    add("--workers", type=count, metavar="N", help="runs at a time (1)")
    add("--until-successes", type=count, metavar="N", help="stop at so many successes")
    add("--until-mu-within", type=positive, metavar="X", help="stop once mu is known to +/- X")
    add("--until-success-rate-within", type=probability, metavar="X", help="the same for that rate")
    add("--max-evaluations", type=count, metavar="N", help="of all runs together")
    add("--max-seconds", type=positive, metavar="SECONDS", help="of all runs together")
    add("--time-limit", type=positive, metavar="SECONDS", help="by the clock; ends runs in flight")
    add(
        "--on-error",
        choices=["continue", "raise"],
        default="continue",
        help="after a crash, go on unless 20 come in a row (the default), or end the campaign",
    )
    add("--quiet", action="store_true", help="show no progress bar")


def _add_campaign_options(group: Any) -> None:
    add = group.add_argument
    add("--horizon", type=float, required=True, metavar="N", help="where a run ends at the latest")
    add("--unit", choices=UNIT_NAMES, help="what the horizon and the caps count (generations)")
    add("--name", help="tells this campaign from others in the store")
    add(
        "--config",
        action="append",
        type=_setting,
        metavar="KEY=VALUE",
        help="what defines the set-up, in place of the command; may be repeated",
    )
    add("--on-change", choices=ON_CHANGE, help="if earlier runs had another command (refuse)")
    add("--patience", type=positive, metavar="N", help="stop runs after so long without a gain")
    add("--min-cap", type=float, metavar="N", help="stop no run before this")
    add("--frozen-cap", type=float, metavar="N", help="give every run this cap")
    add("--planned-runs", type=count, metavar="N", help="how many runs you intend, in all")
    add("--lost-after", type=positive, metavar="SECONDS", help="a silent run is lost by then (600)")
    add("--audit-seed", type=whole, metavar="N", help="sets which runs are audit runs")
    add("--observe", action="store_true", help="stop no run early, and show what that would do")
    add(
        "--stop-at-success",
        action=argparse.BooleanOptionalAction,
        help="end a run at its first success (the default), or let it go on to the horizon",
    )


def _run(args: argparse.Namespace) -> None:
    of_program = given_options(args, (x.name for x in fields(Program) if x.name != "command"))
    of_campaign = given_options(args) | given_options(args, _OF_THE_CAMPAIGN.split())
    limits = given_options(args, (each.name for each in fields(Limits)))
    if args.time_limit:
        limits["timeout"] = args.time_limit
    if args.seeds is None and not limits:
        if not args.timeout:
            raise ValueError("say when to stop: give --seeds, --time-limit, --until-* or --max-*")
        limits["timeout"] = of_program.pop("timeout")
        warn("--timeout serves as --time-limit here. Beside another limit, it is for a generation")
    if args.goal and not has_target(args.goal):
        of_campaign["tolerance"] = of_program.pop("tolerance", None)
    program = Program(args.words[1:] if args.words[0] == "--" else args.words, **of_program)
    of_campaign["seed"], of_campaign["config"] = args.audit_seed, args.config and dict(args.config)
    of_campaign["rule"] = args.patience and Stagnation(args.patience)
    options: dict[str, Any] = limits | {
        "workers": args.workers,
        "on_error": args.on_error,
        "progress": not args.quiet,
    }
    if args.factor:
        return _run_grid(args, program, of_campaign, options)
    if args.race or race_options(args):
        raise ValueError("a race needs set-ups: give --factor NAME=LEVEL,LEVEL")
    with closing(Campaign(args.store, **of_campaign)) as campaign:
        run_campaign(campaign, program, args.seeds, **options)
        outcomes = coordinator_of(campaign).snapshot().totals.outcomes
        if outcomes[Outcome.CRASHED] == outcomes.total() > 0:
            raise StopgenError("every run crashed: the warnings above say how")
        print(campaign.summary())


def _run_grid(
    args: argparse.Namespace, program: Program, of_study: dict[str, Any], options: dict[str, Any]
) -> None:
    if len(factors := dict(args.factor)) < len(args.factor):
        raise ValueError("give each --factor once, with commas between its levels")
    is_a_race = args.race or bool(race_options(args))
    taken = inspect.signature(Study.race if is_a_race else Study.run).parameters
    if unused := options.keys() - taken | of_study.keys() & {"name"}:
        raise ValueError(f"this study takes no --{min(unused).replace('_', '-')}")
    if args.seeds is None:
        raise ValueError("a study needs --seeds: the most that a set-up may get")
    if not args.observe:  # a study has a default of its own
        del of_study["observe"]
    with closing(Study(args.store, factors, **of_study)) as study:
        if is_a_race:
            options["unit"] = args.unit
            print(study.race(program, seeds=args.seeds, **race_options(args), **options))
        else:
            study.run(program, args.seeds, **options)
            print(report(study))


def _watch(args: argparse.Namespace) -> None:
    from stopgen._views.terminal import watch

    with suppress(KeyboardInterrupt):
        watch(_watcher(args.store), args.name, args.interval, args.once, args.all)


def _serve(args: argparse.Namespace) -> None:
    from stopgen._views.page.server import serve

    with suppress(KeyboardInterrupt):
        serve(_watcher(args.store), args.host, args.port, args.allow_host)


def _watcher(store: str) -> Watcher:
    warnings.simplefilter("ignore", StopgenWarning)  # the views show damage themselves
    return Watcher(store)


def _seeds(text: str) -> int | list[int]:
    if not re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*,?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor a list such as 1-30,42")
    ends = [part.split("-") for part in text.rstrip(",").split(",")]
    spans = [range(int(each[0]), int(each[-1]) + 1) for each in ends]
    sizes = [int(text)] if text.isdigit() else [span.stop - span.start for span in spans]
    if min(sizes) < 1 or sum(sizes) > _MOST_SEEDS:
        raise argparse.ArgumentTypeError(f"give 1 to {_MOST_SEEDS:,} seeds, in ranges that rise")
    return int(text) if text.isdigit() else [seed for span in spans for seed in span]


def _setting(text: str) -> tuple[str, object]:
    key, is_pair, value = text.partition("=")
    if not (key and is_pair):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, json.loads(value) if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value) else value


def _factor(text: str) -> tuple[str, dict[object, str]]:
    """Numbers are levels by their value, and reach the program as they were typed."""
    name, is_pair, levels = text.partition("=")
    if not (name and is_pair):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=LEVEL,LEVEL")
    is_number = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?").fullmatch
    found = {json.loads(each) if is_number(each) else each: each for each in levels.split(",")}
    if len(found) <= levels.count(","):
        raise argparse.ArgumentTypeError(f"{text!r} has one level twice")
    return name, found

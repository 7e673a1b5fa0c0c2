"""The commands that follow a live campaign: watch and serve."""

import argparse
import warnings
from contextlib import suppress

from stopgen._cli.options import Commands, add_command, positive, whole
from stopgen._errors import StopgenWarning
from stopgen._views.watcher import Watcher

_STORE = "an SQLite file, a folder or a PostgreSQL URL; it need not exist yet"


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands, "watch", "follow a campaign in the terminal", "stopgen watch runs.db"
    )
    parser.add_argument("store", metavar="STORE", help=_STORE)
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
    parser.set_defaults(command=_watch)

    parser = add_command(
        commands, "serve", "follow a store's campaigns in the browser", "stopgen serve runs.db"
    )
    parser.add_argument("store", metavar="STORE", help=_STORE)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
    parser.add_argument("--port", type=whole, default=8765, help="0 takes any free one (8765)")
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another name or address by which browsers may ask for the page",
    )
    parser.set_defaults(command=_serve)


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

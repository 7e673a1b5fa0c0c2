"""The live page's server. It only reads."""

import ipaddress
import json
import socket
import threading
from collections.abc import Sequence

from stopgen._text import plain_data, printable
from stopgen._views.watcher import Watcher

try:
    import uvicorn
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.requests import Request
    from starlette.responses import HTMLResponse, Response
    from starlette.routing import Route

    from stopgen._views.page.render import content_policy, live_page
except ImportError as error:
    raise ImportError(f'serving needs stopgen\'s extra "serve" ({error})') from None


def serve(watcher: Watcher, host: str, port: int, other_names: Sequence[str]) -> None:
    """Go on until Ctrl-C."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise OSError(
            f"cannot listen on {host} port {port} ({error}): try another --port"
        ) from None
    address, port = listener.getsockname()[:2]
    names = [f"[{host}]" if ":" in host else host, "localhost", "127.0.0.1", *other_names]
    print(
        printable(f"Serving {watcher.title} at http://{names[0]}:{port}/ until Ctrl-C"), flush=True
    )
    if not ipaddress.ip_address(address).is_loopback:
        names.append(socket.gethostname())
        print(
            f"Anyone on the network can read it as {', '.join(names)} (see --allow-host)",
            flush=True,
        )
    with listener:
        config = uvicorn.Config(application(watcher, names), log_level="warning", lifespan="off")
        uvicorn.Server(config).run(sockets=[listener])


def application(watcher: Watcher, host_names: Sequence[str]) -> Starlette:
    turn = threading.Lock()  # neither the watcher nor Matplotlib can serve two threads
    headers = {
        "Cache-Control": "no-store",
        "Content-Security-Policy": f"{content_policy()}; frame-ancestors 'none'",
        "X-Content-Type-Options": "nosniff",
    }

    def page(request: Request) -> Response:
        with turn:
            view = watcher.look(request.query_params.get("campaign"))
            return HTMLResponse(live_page(watcher.title, view), headers=headers)

    def data(request: Request) -> Response:
        with turn:
            view = watcher.look(request.query_params.get("campaign"))
        figures = plain_data(view.figures) or dict.fromkeys(["summary", "curves", "history"])
        body = {"campaigns": view.names, "notice": view.notice, **figures}
        status = 200 if view.figures else 404
        return Response(json.dumps(body), status, headers, "application/json")

    # The Host check keeps another site from reading the page by pointing its own name here.
    guard = Middleware(TrustedHostMiddleware, allowed_hosts=host_names, www_redirect=False)
    return Starlette(routes=[Route("/", page), Route("/snapshot.json", data)], middleware=[guard])

"""The live page's server. It only reads."""

import ipaddress
import json
import os
import secrets
import socket
import threading
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import urlencode

from stopgen._runs.record import Outcome
from stopgen._text import plain_data, printable
from stopgen._views.overview import overview_rows
from stopgen._views.run_index import Query
from stopgen._views.study import StudyView, StudyWatcher
from stopgen._views.view import CampaignView
from stopgen._views.watcher import Watcher

try:
    import uvicorn
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
    from starlette.middleware.gzip import GZipMiddleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.requests import Request
    from starlette.responses import HTMLResponse, PlainTextResponse, Response
    from starlette.routing import Route

    from stopgen._views.page.render import content_policy, live_page, study_page
except ImportError as error:
    raise ImportError(f'serving needs stopgen\'s extra "serve" ({error})') from None

_REFRESH = "x-refresh"  # the header by which a page that is already open asks for itself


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
    token = os.environ.get("STOPGEN_TOKEN") or secrets.token_urlsafe(24)
    link = f"http://{names[0]}:{port}/?{urlencode({'token': token})}"
    print(f"Serving {printable(watcher.title)} at {link} until Ctrl-C", flush=True)
    if not ipaddress.ip_address(address).is_loopback:
        names.append(socket.gethostname())
        known_as = ", ".join(names)
        print(f"It is on the network, unencrypted, as {known_as} (see --allow-host)", flush=True)
    with listener:
        app = application(watcher, names, token)
        config = uvicorn.Config(app, log_level="warning", lifespan="off")
        uvicorn.Server(config).run(sockets=[listener])


def application(watcher: Watcher, host_names: Sequence[str], token: str) -> Starlette:
    turn = threading.Lock()  # the watcher cannot serve two threads
    whole = StudyWatcher(watcher)
    headers = {
        "Cache-Control": "no-store",
        "Content-Security-Policy": f"{content_policy()}; frame-ancestors 'none'",
        "X-Content-Type-Options": "nosniff",
    }

    def look(asked: Mapping[str, str]) -> CampaignView:
        numbers = {key: int(value[:9]) for key, value in asked.items() if value.isdecimal()}
        view = watcher.look(asked.get("campaign"), {each: numbers.get(each, 1) for each in Outcome})
        query = Query(*(asked.get(key, "") for key in Query._fields))
        return watcher.with_runs(view, query, numbers.get("page", 1), asked.get("run", ""))

    def home(request: Request) -> Response:
        asked = {key: value for key, value in request.query_params.items() if key != "token"}
        with turn:
            if "campaign" in asked or len(watcher.names()) < 2:
                page = live_page(watcher.title, look(asked), asked, _REFRESH in request.headers)
                return HTMLResponse(page, headers=headers)
        return overview(request)

    def overview(request: Request) -> Response:
        with turn:
            study = whole.look()
        sort, known = request.query_params.get("sort", ""), request.headers.get(_REFRESH)
        return HTMLResponse(study_page(watcher.title, study, sort, known), headers=headers)

    def snapshot_json(request: Request) -> Response:
        with turn:
            view = look(request.query_params)
            return as_json(_campaign_data(view), view.summary is not None)

    def overview_json(request: Request) -> Response:
        with turn:
            study = StudyView(watcher.survey())
        rows = overview_rows(study)
        notice = None if rows else study.outage
        return as_json({"campaigns": plain_data(rows), "notice": notice}, bool(rows))

    def as_json(body: dict[str, Any], is_found: bool) -> Response:
        return Response(json.dumps(body), 200 if is_found else 404, headers, "application/json")

    def read_ahead() -> None:
        """So that the first visit finds the store read and the templates compiled."""
        with turn:
            live_page(watcher.title, look({}), {})
            study_page(watcher.title, whole.look())

    threading.Thread(target=read_ahead, daemon=True).start()
    routes = [
        Route("/", home),
        Route("/overview", overview),
        Route("/snapshot.json", snapshot_json),
        Route("/overview.json", overview_json),
    ]
    middleware = [
        # The Host check keeps another site from reading the page by pointing its own name here.
        Middleware(TrustedHostMiddleware, allowed_hosts=host_names, www_redirect=False),
        Middleware(BaseHTTPMiddleware, dispatch=partial(_only_with_token, token)),
        Middleware(GZipMiddleware, compresslevel=3),
    ]
    return Starlette(routes=routes, middleware=middleware)


async def _only_with_token(
    token: str, request: Request, answer: RequestResponseEndpoint
) -> Response:
    """Every account on a machine can reach its ports. A cookie keeps the token for the links."""
    cookie = f"stopgen-{request.url.port}"  # a host's servers all share its cookies
    given = request.query_params.get("token") or request.cookies.get(cookie, "")
    if not secrets.compare_digest(given.encode(), token.encode()):
        return PlainTextResponse("Open the link that stopgen serve printed, with its token.", 403)
    response = await answer(request)
    response.set_cookie(cookie, token, httponly=True, samesite="strict")
    return response


def _campaign_data(view: CampaignView) -> dict[str, Any]:
    series: dict[str, Any] = dict.fromkeys(["curves", "history", "results", "stated"])
    if view.figures:
        series |= {"history": [], **view.figures.series()}
    return {
        "campaigns": view.names,
        "notice": view.notice,
        "summary": plain_data(view.summary),
        **plain_data(series),
        "updated": view.updated,
        "config": plain_data(view.config),
        "runs": plain_data(view.roster),
        "table": plain_data(view.table),
        "fitness_curves": plain_data(view.traces),
    }

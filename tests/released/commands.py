"""Uses the `stopgen` command as a user would."""

import http.client
import io
import json
import os
import re
import runpy
import subprocess
import sys
from contextlib import closing, redirect_stdout
from unittest import mock

# The format-1 stores hold two campaigns, and only the second one's runs are all full-length.
ANALYSES = {
    "report": ["report", "--name", "default"],
    "plan": ["plan", "--name", "default", "--budget-evaluations", "50000"],
    "compare": ["compare"],
    "replay": ["replay", "--name", "Second one"],
    "replay cut": ["replay", "--name", "default", "--horizon", "3"],
}
ROUTES = ["/", "/snapshot.json?campaign=default", "/snapshot.json?campaign=absent"]


def stopgen(*arguments):
    """What the command prints. It runs in this process, which spares it the imports."""
    with (
        mock.patch("sys.argv", ["stopgen", *map(str, arguments)]),
        redirect_stdout(io.StringIO()) as output,
    ):
        try:
            runpy.run_module("stopgen", run_name="__main__")
        except SystemExit as end:
            assert not end.code
    return output.getvalue()


def analysed(store, name):
    text = stopgen(*ANALYSES[name], store, "--json")
    if str(store).startswith("postgresql://"):  # it has no file's name to give its runs
        text = re.sub(r'"campaign(?=[":])', '"runs', text)
    return _untimed(text)


def served(store):
    """Each route's answer. A notice names the store, so only its presence is kept."""
    command = [sys.executable, "-m", "stopgen", "serve", store, "--port", "0"]
    environment = {**os.environ, "STOPGEN_TOKEN": "known"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            port = re.search(r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1]
            return {route: _answer(int(port), route) for route in ROUTES}
        finally:
            process.kill()


def _answer(port, route):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", f"{route}{'&' if '?' in route else '?'}token=known")
        response = connection.getresponse()
        kind, body = response.headers.get_content_type(), response.read().decode()
    answer = {"status": response.status, "type": kind}
    if kind == "application/json":
        data = _untimed(body)
        return answer | {"json": data | {"notice": bool(data["notice"])}}
    return answer | {"names the campaigns": "default" in body and "Second one" in body}


def _untimed(text):
    """The format-1 stores hold the same runs, but each took its own time."""

    def without_seconds(data):
        return {key: bool(value) if key == "seconds" else value for key, value in data.items()}

    return json.loads(text, object_hook=without_seconds)

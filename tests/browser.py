"""Real Chromium and a real `stopgen serve`, for the tests of the pages."""

import http.client
import json
import re
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from programs import missing

NASTY = "</title><img src=x onerror=\"document.title='pwned'\">'&\x1b[31m"
PHONE, LAPTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=90_000)


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def new_page(browser):
    """It fails its test on a script error, or a request to anywhere but the product."""
    page, faults = browser.new_page(viewport=LAPTOP), []
    page.set_default_timeout(90_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    elsewhere = re.compile(r"^(?!http://127\.0\.0\.1:|file:)")
    page.route(elsewhere, lambda route: faults.append(route.abort()))
    yield page
    page.close()
    assert faults == []


class Server:
    def __init__(self, store):
        self.store = store

    def __enter__(self):
        command = [sys.executable, "-m", "stopgen", "serve", self.store, "--port", "0"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        link = r"http://127\.0\.0\.1:(\d+)/\?token=(\S+)"
        found = re.search(link, self.process.stdout.readline())
        self.url, self.port, self.token = found[0], int(found[1]), found[2]
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def ask(self, path, method="GET", with_token=True, **headers):
        if with_token:
            path += f"{'&' if '?' in path else '?'}token={self.token}"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def json(self, path):
        return json.loads(self.ask(path)[1], parse_constant=pytest.fail)


def on_chart(page, name, expression):
    """Evaluates JavaScript in which `chart` is what the library drew."""
    page.locator(f"#chart-{name} canvas").wait_for()
    chart = f"Chart.getChart(document.querySelector('#chart-{name} canvas'))"
    return page.evaluate(f"(chart => {expression})({chart})")


def hover(page, name, x, y):
    """Points at these values of a chart's axes."""
    canvas = page.locator(f"#chart-{name} canvas")
    canvas.scroll_into_view_if_needed()
    pixels = (
        f"({{x: chart.scales.x.getPixelForValue({x}), y: chart.scales.y.getPixelForValue({y})}})"
    )
    canvas.hover(position=on_chart(page, name, pixels))


def assert_is_legible(page):
    """Nothing scrolls sideways, and no text is under 11 px, in the charts or outside them."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert (
        page.evaluate("""[...document.querySelectorAll(".card, .rows")]
        .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText)""")
        == []
    )
    sizes = page.evaluate("""[...document.querySelectorAll("#page *")]
        .map(element => parseFloat(getComputedStyle(element).fontSize))""")
    sizes += page.evaluate("""Object.values(Chart.instances).flatMap(chart =>
        Object.values(chart.scales).map(scale => Chart.helpers.toFont(scale.options.ticks.font).size
            * chart.canvas.clientWidth / chart.width))""")
    assert min(sizes) >= 11

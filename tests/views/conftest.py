import pytest

from browser import Server, chromium, new_page


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with new_page(browser) as opened:
        yield opened


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "runs.db") as started:
        yield started

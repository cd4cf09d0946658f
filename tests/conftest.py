"""Fixtures for all tests. Streamlit and Playwright are imported only by tests that use them."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.helpers.server import ROOT, run_server

E2E_DIRECTORY = Path(__file__).parent / "e2e"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # the markers must exist before `-m` deselects by them
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(E2E_DIRECTORY):
            item.add_marker(pytest.mark.e2e)
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    """A data directory that does not exist yet, with a space and an accent in its name."""
    directory = tmp_path / "état du cours"
    monkeypatch.setenv("MNIST_DEMO_HOME", str(directory))
    return directory


@pytest.fixture(autouse=True)
def disabled_worker(monkeypatch):
    """Leave runs queued by the test process unexecuted. Real servers start their own worker."""
    from mnist_demo.runs.supervisor import WorkerSupervisor

    monkeypatch.setattr(WorkerSupervisor, "ensure_running", lambda self: None)


@pytest.fixture
def open_app(monkeypatch):
    """A function that runs one page of the whole app under AppTest.

    `query` holds the URL's parameters, and `state` is passed to `set_state`.
    """
    from streamlit.runtime.pages_manager import PagesManager
    from streamlit.testing.v1 import AppTest

    from mnist_demo.classroom.authentication import User
    from mnist_demo.ui.components import actions
    from tests.helpers.app_test import set_state

    monkeypatch.setattr(actions, "DOUBLE_CLICK_SECONDS", 0)  # tests click faster than users
    # As on the real server, which would otherwise run a file in pages/ without streamlit_app.py.
    monkeypatch.setattr(PagesManager, "is_pages_directory_enabled", False)

    def open_app(page="draw", is_teacher=True, query=None, **state):
        app = AppTest.from_file(str(ROOT / "streamlit_app.py"), default_timeout=90)
        set_state(app, user=User("teacher" if is_teacher else "student", is_teacher))
        app.query_params.update(query or {})
        if "tab" in app.query_params:  # it applies to the page that the session opens first
            app.switch_page(f"pages/{page}.py")
        app.run()
        set_state(app, **state)
        if page != "draw":
            app.switch_page(f"pages/{page}.py")
        if state or page != "draw":
            app.run()
        assert not app.exception
        return app

    return open_app


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    from tests.helpers.browser import find_chromium, launch_chromium

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        if not find_chromium(playwright):
            abort_test = pytest.fail if os.environ.get("CI") else pytest.skip
            abort_test(
                "Chromium not found: install it, run `playwright install chromium` or set CHROMIUM."
            )
        yield launch_chromium(playwright)


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    """One server, shared by the browser tests that use the default configuration."""
    with run_server(tmp_path_factory.mktemp("shared") / "data") as running_server:
        yield running_server


@pytest.fixture
def open_page(browser):
    """A function that opens a URL as a new user, with `device` set to DESKTOP or PHONE."""
    from tests.helpers.browser import DESKTOP

    contexts = []

    def open_page(url, device=DESKTOP, **context_options):
        contexts.append(browser.new_context(**device, **context_options))
        page = contexts[-1].new_page()
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()

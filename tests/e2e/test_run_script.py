"""The README's first command, which the Windows and macOS workflow jobs run too."""

import sys

import pytest
from playwright.sync_api import expect

import run
from tests.helpers.browser import PREDICTED_LABEL_SELECTOR, draw_paths, make_digit_paths
from tests.helpers.server import run_server


@pytest.mark.skipif(not run.is_installed("."), reason="run.py has not installed .venv")
def test_run_script_serves_app_and_predicts(open_page, data_directory):
    with run_server(data_directory, (sys.executable, "run.py")) as server:
        page = open_page(server.url)
        draw_paths(page, make_digit_paths(4))
        expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text("4")

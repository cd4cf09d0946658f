import subprocess
import sys
import zipfile

import psutil
from playwright.sync_api import expect

from tests.helpers.browser import PREDICTED_LABEL_SELECTOR, draw_paths, make_digit_paths
from tests.helpers.server import ROOT, run_server


def test_wheel_serves_app_outside_checkout(open_page, data_directory, tmp_path):
    build_command = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run([*build_command, "-o", tmp_path], cwd=ROOT, check=True, capture_output=True)
    [wheel_path] = tmp_path.glob("*.whl")
    assert wheel_path.stat().st_size < 80_000_000
    with zipfile.ZipFile(wheel_path) as archive:
        archive.extractall(tmp_path / "site")

    command, env = (sys.executable, "-m", "mnist_demo"), {"PYTHONPATH": str(tmp_path / "site")}
    with run_server(data_directory, command, cwd=tmp_path, env=env) as server:
        connections = psutil.Process(server.process.pid).net_connections()
        assert {connection.laddr.ip for connection in connections} <= {"127.0.0.1", "::1"}
        page = open_page(server.url)
        draw_paths(page, make_digit_paths(5))
        expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text("5")
        clear_button = page.get_by_role("button", name="Clear")
        expect(clear_button).to_have_css("background-color", "rgb(31, 111, 208)")  # config.toml

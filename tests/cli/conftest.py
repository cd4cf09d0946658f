import json
import logging
import sys

import pytest

from mnist_demo import cli


@pytest.fixture
def cli_runner(monkeypatch, capsys):
    """A function that returns (exit code or message, stdout lines), parsed if --json is given."""
    # `main` adds a handler for this test's stderr, which must not outlive the test.
    monkeypatch.setattr(logging.getLogger("mnist_demo"), "handlers", [])

    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["mnist-demo", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        lines = capsys.readouterr().out.splitlines()
        output = list(map(json.loads, lines)) if "--json" in arguments else lines
        return exit_info.value.code or 0, output

    return run_cli

"""Options, argument checks and output formatting that the subcommands share."""

import json
from pathlib import Path
from typing import Any

import click

from mnist_demo.errors import UserError

PATH_TYPE = click.Path(path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def print_result(as_json: bool, text: str, /, **fields: Any) -> None:
    """Print `fields` as one line of JSON if `as_json` is true, otherwise `text`."""
    print(json.dumps(fields) if as_json else text)


def check_output_path(path: Path) -> None:
    """Raise `UserError` if `path` exists, so that a command never overwrites a file."""
    if path.exists():
        raise UserError(f"{path} already exists: choose another name, or remove it first.")

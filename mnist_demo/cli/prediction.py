"""The `predict` command."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mnist_demo.cli.options import PATH_TYPE, check_output_path, json_option, print_result
from mnist_demo.errors import UserError
from mnist_demo.models import DEFAULT_MODEL_NAME

if TYPE_CHECKING:
    from mnist_demo.models.batch_prediction import FileResult


@click.command("predict")
@click.argument("paths", nargs=-1, required=True, type=PATH_TYPE)
@click.option("--model", "model_name", default=DEFAULT_MODEL_NAME, show_default=True)
@click.option(
    "--number",
    "is_multi_digit",
    is_flag=True,
    help="Read a whole number, such as -3.14, on each line.",
)
@click.option(
    "--kaggle", "kaggle_path", type=PATH_TYPE, help="Write predictions to a new ImageId,Label file."
)
@json_option
def predict_paths(
    paths: tuple[Path, ...],
    model_name: str,
    is_multi_digit: bool,
    kaggle_path: Path | None,
    as_json: bool,
) -> int:
    """Classify images, directories of images, or the rows of a CSV file."""
    # Idle OpenBLAS threads would spin on the cores that preprocess the images. The variable is
    # read when NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from mnist_demo.models.batch_prediction import predict_files, predict_number_files
    from mnist_demo.models.model import Prediction
    from mnist_demo.models.registry import load_model, silence_litert_banner
    from mnist_demo.utils.csv_export import format_kaggle_csv
    from mnist_demo.utils.storage import write_atomically

    if kaggle_path:
        if is_multi_digit:
            raise UserError("--kaggle writes one label per image and cannot be used with --number.")
        check_output_path(kaggle_path)
    silence_litert_banner()
    model = load_model(model_name)
    predict = predict_number_files if is_multi_digit else predict_files
    error_count, labels = 0, []
    for file_result in predict(model, paths):
        is_error = isinstance(file_result.result, UserError)
        error_count += is_error
        if isinstance(file_result.result, Prediction):
            labels.append(file_result.result.label)
        if as_json or is_error or not kaggle_path:
            _print_file_result(file_result, as_json)
    if kaggle_path:
        if error_count:
            raise UserError(
                f"{kaggle_path} was not written: {error_count:,} of the input files failed, "
                "so its rows would not match the input."
            )
        write_atomically(kaggle_path, format_kaggle_csv(labels).encode())
        print(f"Wrote {len(labels):,} predictions to {kaggle_path}.", file=sys.stderr)
    return 1 if error_count else 0


def _print_file_result(file_result: FileResult, as_json: bool) -> None:
    from mnist_demo.models.batch_prediction import NumberText

    path, result, row_number, has_several_digits = file_result
    fields: dict[str, object] = {"file": str(path)} | ({"row": row_number} if row_number else {})
    if isinstance(result, UserError):
        text = str(result)
        fields["error"] = text
    else:
        reason = result.reason + (" Use --number." if has_several_digits else "")
        if isinstance(result, NumberText):
            text = result.text.replace("\n", " / ")
            fields["text"] = result.text
        else:
            text = f"{result.label} ({result.probability:.1%})"
            fields |= {"label": result.label, "probabilities": result.probabilities.tolist()}
        fields |= {"unsure": bool(reason)} | ({"reason": reason} if reason else {})
        text += f", unsure: {reason}" if reason else ""
    line = f"{path} row {row_number}: {text}" if row_number else f"{path}: {text}"
    # A file name may have characters that the terminal's encoding lacks.
    encoding = sys.stdout.encoding or "utf-8"
    print_result(as_json, line.encode(encoding, "backslashreplace").decode(encoding), **fields)

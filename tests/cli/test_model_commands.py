"""The `import-model` and `evaluate` commands."""

import json

import numpy as np
from click.testing import CliRunner

from mnist_demo import load_dataset
from mnist_demo.cli import command_group
from mnist_demo.datasets.dataset import SPLIT_NAMES, Split
from mnist_demo.datasets.registry import save_dataset
from tests.helpers.onnx_models import write_onnx_classifier


def run_command(*arguments):
    return (
        CliRunner().invoke(command_group, list(map(str, arguments)), catch_exceptions=False).stdout
    )


def test_evaluate_reports_the_figures_of_an_imported_model(tmp_path):
    path = write_onnx_classifier(tmp_path / "linear.bin")
    imported = json.loads(run_command("import-model", path, "--name", "mine", "--json"))
    result = json.loads(run_command("evaluate", "mine", "--json"))
    matrix = np.array(result["confusion_matrix"])
    assert result["accuracy"] == imported["test_accuracy"] == matrix.trace() / 10_000 > 0.75
    assert matrix.sum(axis=1).tolist() == np.bincount(load_dataset("mnist").test.labels).tolist()
    assert result["per_class"][1]["recall"] == matrix[1, 1] / 1135
    assert result["warning"] is None
    assert run_command("evaluate", "mine") == f"{result['accuracy']:.2%} of 10,000 images\n"


def test_evaluate_warns_about_images_unlike_the_training_data():
    split = Split(load_dataset("fashion-mnist").test.images[:100], np.arange(100) % 2)
    save_dataset("clothes", ("0", "1"), dict.fromkeys(SPLIT_NAMES, split), "object")
    arguments = ("evaluate", "mlp", "--dataset", "clothes")
    assert "unlike" in run_command(*arguments)
    assert "unlike" in json.loads(run_command(*arguments, "--json"))["warning"]

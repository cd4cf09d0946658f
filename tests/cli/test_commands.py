import io
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from mnist_demo import cli, load_dataset, load_model
from mnist_demo.datasets.synthetic.generation import generate_digit_paths
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.registry import BUNDLED_MODEL_NAMES, list_model_names
from mnist_demo.preprocessing.strokes import fit_paths_to_canvas, render_strokes
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import submit_run
from tests.helpers.factories import copy_model
from tests.helpers.server import ROOT


def run_python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)


def render_digit(digit):
    paths = generate_digit_paths(digit, np.random.default_rng(0))
    return render_strokes(fit_paths_to_canvas(paths, 150, 14))


def write_csv(path, split, include_labels=True):
    rows = split.images.reshape(-1, 784)
    np.savetxt(path, np.c_[split.labels, rows] if include_labels else rows, "%d", ",")
    return path


def test_predict_reads_directory_and_continues_after_invalid_file(cli_runner, tmp_path):
    Image.fromarray(render_digit(7)).save(tmp_path / "a.png")
    (tmp_path / "b.png").write_text("not an image")
    Image.fromarray(255 - render_digit(2)).save(tmp_path / "c é.PNG")
    exit_code, results = cli_runner("predict", tmp_path, tmp_path / "missing.png", "--json")
    light, invalid, dark, missing = results
    assert exit_code == 1
    assert (light["label"], dark["label"], light["unsure"]) == ("7", "2", False)
    assert sum(light["probabilities"]) == pytest.approx(1) and dark["file"].endswith("c é.PNG")
    assert set(invalid) == set(missing) == {"file", "error"}


@pytest.mark.slow
def test_predict_preserves_order_with_process_pool(cli_runner, tmp_path):
    images = load_dataset("mnist").test.images[:700]
    for index, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{index:03}.png")
    _, results = cli_runner("predict", tmp_path, "--json")
    expected = [prediction.label for prediction in load_model().predict_batch(images)]
    assert [result["label"] for result in results] == expected


def test_delete_requires_confirmation(cli_runner, monkeypatch):
    (copy_model("softmax", "mine") / "card.json").write_text("corrupt")
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    assert cli_runner("delete", "model", "mine")[0] and "mine" in list_model_names()
    assert cli_runner("delete", "model", "mine", "--yes")[0] == 0
    assert "mine" not in list_model_names()


def test_delete_rejects_parent_of_active_run(cli_runner):
    copy_model("softmax", "mine")
    submit_run(RunConfig("softmax", PRESETS["softmax"].recipe, ("mnist",), parent_name="mine"))
    message, _ = cli_runner("delete", "model", "mine", "--yes")
    assert "starts from the model 'mine'" in message
    assert "mine" in list_model_names()


def test_list_reports_string_accuracy_and_lists_other_models(capsys):
    path = copy_model("softmax", "mine") / "card.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"test_accuracy": "0.9"}))
    cli.command_group(["list"], standalone_mode=False)
    stdout, stderr = capsys.readouterr()
    assert "handwriting" in stdout and "mine" not in stdout
    [error_message] = stderr.splitlines()
    assert "'mine' is corrupt" in error_message and "test_accuracy" in error_message


def test_unwritable_data_directory_fails_train_but_not_evaluate(cli_runner, data_directory):
    data_directory.write_text("a file at the path of the data directory")
    assert str(data_directory) in cli_runner("train", "softmax-quick")[0]
    assert cli_runner("evaluate", "softmax", "--json")[1][0]["count"] == 10_000


def test_model_predict_accepts_path_pil_image_and_array(tmp_path):
    array, path = render_digit(4), tmp_path / "four.png"
    Image.fromarray(array).save(path)
    sources = (path, str(path), Image.fromarray(array), array)
    assert [load_model("handwriting").predict(source).label for source in sources] == ["4"] * 4


def test_predict_number_reads_two_lines(cli_runner, tmp_path):
    image = np.block([[render_digit(4), render_digit(2)], [render_digit(7), render_digit(0)]])
    Image.fromarray(255 - image).save(tmp_path / "number.png")
    _, [result] = cli_runner("predict", tmp_path / "number.png", "--number", "--json")
    assert result["text"] == "42\n70"


def test_predict_writes_kaggle_file_without_overwriting(cli_runner, tmp_path):
    split = load_dataset("mnist").validation.take(slice(3))
    input_path = write_csv(tmp_path / "test.csv", split, include_labels=False)
    output_path = tmp_path / "output.csv"
    assert cli_runner("predict", input_path, "--kaggle", output_path) == (0, [])
    assert output_path.read_text().split() == ["ImageId,Label", "1,5", "2,0", "3,4"]
    assert "already exists" in cli_runner("predict", input_path, "--kaggle", output_path)[0]


def test_dataset_round_trips_through_import_export_evaluate_and_list(cli_runner, tmp_path):
    csv_path = write_csv(tmp_path / "data.csv", load_dataset("mnist").validation.take(slice(300)))
    _, [imported] = cli_runner("import", csv_path, "--name", "mine", "--json")
    assert (imported["name"], imported["count"], len(imported["classes"])) == ("mine", 300, 10)
    assert cli_runner("export", "mine", tmp_path / "mine.npz")[0] == 0
    assert cli_runner("import", tmp_path / "mine.npz", "--name", "copy")[0] == 0
    assert cli_runner("import", csv_path, "--name", "unsaved", "--preview")[0] == 0
    _, [result] = cli_runner(
        "evaluate", "handwriting", "--dataset", "copy", "--split", "all", "--json"
    )
    assert result["count"] == 300 and result["accuracy"] > 0.97
    names = [entry["name"] for entry in cli_runner("list", "--json")[1]]
    assert names == [*BUNDLED_MODEL_NAMES, "mnist", "fashion-mnist", "copy", "mine"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["evaluate", "missing"], "Unknown model 'missing'"),
        (["evaluate", "softmax", "--dataset", "fashion-mnist"], "classes that the model lacks"),
        (["train", "missing"], "Unknown recipe 'missing'"),
        (["train", "mlp", "--dropout", "3"], "dropout must be between 0.0 and 0.9; got 3.0."),
        (["train", "mlp", "--steps", "many"], "not a valid integer"),
        (["train", "mlp", "--name", "../out"], "not a valid name"),
        (["train", "mlp", "--name", "cnn"], "already in use"),
        (["predict", "x.png", "--number", "--model", "fashion-cnn"], "choose a digit model"),
    ],
)
def test_failure_exits_with_single_line_message(cli_runner, arguments, expected_message):
    message, output = cli_runner(*arguments)
    assert expected_message in message and "\n" not in message and output == []


@pytest.mark.slow
def test_train_prints_json_to_stdout_and_progress_to_stderr():
    command = "train mlp --dataset mnist --dense 16 --steps 50 --seed 3 --name mine --json"
    process = run_python("-m", "mnist_demo", *command.split())
    result, model_card = json.loads(process.stdout), load_model("mine").model_card
    assert result["test_accuracy"] == model_card.test_accuracy > 0.4 and result["train_seconds"] > 0
    assert (model_card.recipe.dense, model_card.recipe.seed, model_card.step_count) == ("16", 3, 50)
    assert "50/50" in process.stderr
    assert "oneDNN" not in process.stderr and "XNNPACK" not in process.stderr


@pytest.mark.slow
def test_evaluate_writes_nothing_to_stderr():
    assert run_python("-m", "mnist_demo", "evaluate", "softmax").stderr == ""


@pytest.mark.slow
def test_cli_logs_cause_of_corrupt_model_to_stderr():
    (copy_model("softmax", "mine") / "model.tflite").write_text("corrupt")
    with pytest.raises(subprocess.CalledProcessError) as exception_info:
        run_python("-m", "mnist_demo", "evaluate", "mine")
    assert "WARNING mnist_demo.models.model: Could not load" in exception_info.value.stderr


@pytest.mark.slow
def test_inference_imports_neither_tensorflow_nor_streamlit():
    program = (
        "import sys, mnist_demo, mnist_demo.cli\n"
        "assert 'numpy' not in sys.modules\n"
        "mnist_demo.load_model().predict(mnist_demo.load_dataset().test.images[0])\n"
        "print({'tensorflow', 'keras', 'streamlit', 'pandas'} & set(sys.modules))"
    )
    assert run_python("-c", program).stdout.strip() == "set()"

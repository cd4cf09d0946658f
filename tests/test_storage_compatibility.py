"""Every release must read all that earlier releases stored.

Never regenerate a directory in tests/stored: add a new one when the format changes.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import astuple

from mnist_demo import UserError, load_dataset, load_model
from mnist_demo.classroom.challenge_results import close_challenge, list_entries
from mnist_demo.classroom.challenges import find_latest_challenge
from mnist_demo.classroom.fooling import list_fooling_attempts
from mnist_demo.classroom.permissions import is_student_training_enabled
from mnist_demo.datasets.classroom import list_archived_datasets
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.datasets.registry import list_datasets
from mnist_demo.models.history import HISTORY_FILE, append_history_point, read_history
from mnist_demo.models.model_card import MODEL_CARD_FILE, read_model_card, write_model_card
from mnist_demo.models.registry import (
    BUNDLED_MODELS_DIRECTORY,
    get_model_directory,
    list_model_cards,
    load_history,
)
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import list_runs
from mnist_demo.runs.run import CONFIG_FILE, OUTCOME_FILE, PLAN_FILE, RunStatus, StoredPlan
from mnist_demo.utils.storage import FORMAT_VERSION, read_record, write_record
from tests.helpers.factories import TEACHER

STORED_DIRECTORY = Path(__file__).parent / "stored"
CURRENT_FORMAT_DIRECTORY = STORED_DIRECTORY / f"format-{FORMAT_VERSION}"


def copy_stored_directory(name, data_directory):
    """Copy tests/stored/`name` to the data directory, and return its expected.json."""
    (STORED_DIRECTORY / name).copy(data_directory)
    return json.loads((data_directory / "expected.json").read_bytes())


@pytest.fixture
def expected(data_directory):
    """The expectations for format 1, which is still the format of every JSON record."""
    return copy_stored_directory("format-1", data_directory)


def find_stored_files(filename):
    """Return every bundled or stored file named `filename` that is in the current format."""
    paths = [*BUNDLED_MODELS_DIRECTORY.rglob(filename), *CURRENT_FORMAT_DIRECTORY.rglob(filename)]
    assert paths
    return paths


def read_with_unix_newlines(path):
    return path.read_bytes().replace(b"\r\n", b"\n")


def test_model_cards_round_trip_to_identical_bytes(tmp_path):
    for path in find_stored_files(MODEL_CARD_FILE):
        write_model_card(read_model_card(path.parent), tmp_path)
        assert (tmp_path / MODEL_CARD_FILE).read_bytes() == read_with_unix_newlines(path), path


def test_histories_round_trip_to_identical_bytes(tmp_path):
    for index, path in enumerate(find_stored_files(HISTORY_FILE)):
        output_path = tmp_path / f"{index}.jsonl"
        for point in read_history(path):
            append_history_point(output_path, point)
        # History is appended in text mode, so its newlines depend on the platform.
        assert read_with_unix_newlines(output_path) == read_with_unix_newlines(path), path


@pytest.mark.parametrize(
    ("filename", "record_type"),
    [(CONFIG_FILE, RunConfig), (PLAN_FILE, StoredPlan), (OUTCOME_FILE, RunStatus)],
)
def test_run_records_round_trip_to_identical_bytes(tmp_path, filename, record_type):
    for path in find_stored_files(filename):
        write_record(tmp_path / filename, read_record(path, record_type, "The run"))
        assert (tmp_path / filename).read_bytes() == read_with_unix_newlines(path), path


def test_stored_datasets_and_drawings_load_completely(expected):
    assert list_datasets()[1] == []
    for name, expected_summary in expected["datasets"].items():
        dataset = load_dataset(name)
        images, labels = dataset.get_split("all")
        assert [list(dataset.classes), int(images.sum()), labels.tolist()] == expected_summary
    snapshot = get_drawing_database().read_current_snapshot()
    assert len(snapshot.flagged_drawings) == expected["waiting"] > 0
    assert not is_student_training_enabled()


def test_stored_models_give_expected_predictions(expected):
    assert list_model_cards()[1] == []
    images = load_dataset(expected["asked"]).test.images
    for name, expected_model in expected["models"].items():
        model = load_model(name)
        predictions = model.predict_batch(images)
        probabilities = np.array([prediction.probabilities for prediction in predictions])
        assert probabilities == pytest.approx(np.array(expected_model["answers"]), abs=1e-4)
        assert [prediction.unsure for prediction in predictions] == expected_model["unsure"]
        assert model.model_card.test_accuracy == expected_model["test_accuracy"]


@pytest.mark.slow
def test_stored_keras_files_give_expected_probabilities(expected):
    import keras

    images = load_dataset(expected["asked"]).test.images
    for name, expected_model in expected["models"].items():
        network = keras.saving.load_model(get_model_directory(name) / "model.keras")
        probabilities = np.array(network(images[..., None]))
        assert probabilities == pytest.approx(np.array(expected_model["answers"]), abs=1e-4)


def test_stored_models_load_with_history(expected, caplog):
    for name, expected_model in expected["models"].items():
        assert [point.step for point in load_history(name)] == expected_model["steps"]
    assert caplog.messages == []


def test_stored_runs_load_with_outcome_plan_and_history(expected, caplog):
    runs = list_runs()
    actual = [
        [run.config.model_name, *astuple(run.get_status()), len(run.read_history())] for run in runs
    ]
    assert actual == expected["runs"]
    assert all(run.read_plan().step_count == run.config.recipe.steps for run in runs)
    assert caplog.messages == []


@pytest.mark.slow
@pytest.mark.parametrize("page", ["draw", "dataset", "train", "compare", "inside", "classroom"])
def test_page_renders_stored_data_without_error(expected, open_app, page):
    for model_name in expected["models"]:
        assert not open_app(page, query={"model": model_name, "dataset": expected["asked"]}).error


def test_newer_dataset_or_run_is_rejected_and_not_modified(expected, data_directory):
    paths = [
        *data_directory.glob("datasets/*/dataset.json"),
        *data_directory.glob("runs/*/order.json"),
    ]
    content = json.dumps({"format": FORMAT_VERSION + 1})
    for path in paths:
        path.write_text(content)
    with pytest.raises(UserError, match="newer mnist-demo"):
        load_dataset(expected["asked"])
    assert list_runs() == []
    assert all(path.read_text() == content for path in paths)


def dump_database(path):
    """Return the format version, and the SQL that recreates the schema and every row."""
    with closing(sqlite3.connect(path)) as connection:
        (format_version,) = connection.execute("PRAGMA user_version").fetchone()
        return format_version, set(connection.iterdump())


def test_format_1_database_is_migrated_only_by_a_committed_write(expected):
    database = get_drawing_database()
    original_content = database.path.read_bytes()
    _, original_statements = dump_database(database.path)
    database.check_integrity()
    assert list_fooling_attempts() == [] and find_latest_challenge() is None
    with pytest.raises(ZeroDivisionError), database.begin_transaction():
        raise ZeroDivisionError
    assert database.path.read_bytes() == original_content

    with database.begin_transaction():
        pass
    _, format_2_statements = dump_database(STORED_DIRECTORY / "format-2" / database.path.name)
    format_2_schema = {line for line in format_2_statements if line.startswith("CREATE")}
    assert dump_database(database.path) == (2, original_statements | format_2_schema)


def test_format_2_database_loads_completely(data_directory):
    expected = copy_stored_directory("format-2", data_directory)
    drawings = get_drawing_database().read_current_snapshot().drawings
    assert [[*row[1:-1], sum(row.pixels)] for row in drawings] == expected["drawings"]
    attempts = list_fooling_attempts()
    assert [[*row[1:-1], sum(row.pixels)] for row in attempts] == expected["fooling_attempts"]
    sizes = [sum(dataset.split_sizes.values()) for dataset in list_archived_datasets()]
    assert sizes == expected["earlier_class_sizes"]

    assert list(find_latest_challenge()) == expected["challenge"]
    close_challenge(TEACHER, find_latest_challenge())
    [entry] = list_entries(find_latest_challenge())
    scores = [entry.parameter_count, entry.validation_accuracy, entry.test_accuracy]
    assert [[entry.participant.title, entry.model_id, *scores]] == expected["entries"]
    assert load_model("rank1-challenge1").model_card.test_accuracy == entry.test_accuracy

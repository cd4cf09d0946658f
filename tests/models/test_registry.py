import json

import pytest

from mnist_demo import UserError, load_model
from mnist_demo.models.registry import (
    BUNDLED_MODEL_NAMES,
    delete_model_directory,
    list_model_cards,
    read_training_script,
    rename_model_directory,
)
from mnist_demo.utils.storage import FORMAT_VERSION
from tests.helpers.factories import copy_model


@pytest.mark.parametrize(
    "name", ["", "../up", "a/b", "a\\b", ".hidden", "end.", "CON", "=1+1", "x" * 41, "a\n", "MLP"]
)
def test_rename_model_directory_rejects_invalid_or_used_name(name):
    copy_model("softmax", "mine")
    with pytest.raises(UserError):
        rename_model_directory("mine", name)
    assert load_model("mine").name == "mine"


def test_load_model_bypasses_cache_when_name_is_reused():
    copy_model("softmax", "Zoë 1")
    assert load_model("Zoë 1").model_card.preset_name == "softmax"
    delete_model_directory("Zoë 1")
    copy_model("mlp", "Zoë 1")
    assert load_model("Zoë 1").model_card.preset_name == "mlp"


def test_delete_model_directory_rejects_bundled_model():
    with pytest.raises(UserError, match="bundled model 'softmax' cannot be"):
        delete_model_directory("softmax")


def test_load_model_rejects_path_as_name():
    with pytest.raises(UserError, match="Unknown model"):
        load_model("../bundled/softmax")


@pytest.mark.parametrize("filename", ["card.json", "model.tflite", "arrays.npz"])
@pytest.mark.parametrize("corruption", ["missing", "empty", "truncated"])
def test_load_model_names_corrupt_file_and_other_models_load(filename, corruption):
    path = copy_model("softmax", "mine") / filename
    content = path.read_bytes()
    path.unlink()
    if corruption != "missing":
        path.write_bytes(content[: len(content) // 2] if corruption == "truncated" else b"")
    with pytest.raises(UserError, match=f"'mine' is corrupt: {filename}"):
        load_model("mine")
    model_cards, _ = list_model_cards()
    assert {model_card.name for model_card in model_cards} >= set(BUNDLED_MODEL_NAMES)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("test_accuracy", "0.9"),
        ("colour", None),
        ("data", []),
        ("layers", []),
        ("framing", "other"),
        ("recipe", {"dropout": 3}),
    ],
)
def test_list_model_cards_reports_invalid_field(key, value):
    path = copy_model("softmax", "mine") / "card.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {key: value}))
    model_cards, [error_message] = list_model_cards()
    assert [model_card.name for model_card in model_cards] == list(BUNDLED_MODEL_NAMES)
    assert "'mine' is corrupt: card.json is invalid" in error_message


def test_load_model_rejects_newer_format_without_modifying_it():
    path = copy_model("softmax", "mine") / "card.json"
    path.write_text(content := json.dumps({"format": FORMAT_VERSION + 1}))
    with pytest.raises(UserError, match="newer mnist-demo"):
        load_model("mine")
    assert path.read_text() == content


def test_read_training_script_omits_a_missing_or_incomplete_script():
    path = copy_model("softmax", "mine") / "train.py.txt"
    assert "model.fit" in read_training_script("mine")
    path.write_text("STEPS = 1\n# The run also saw 50 generated pictures, which only mnist-demo")
    assert read_training_script("mine") is None
    path.unlink()
    assert read_training_script("mine") is None

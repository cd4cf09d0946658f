import pytest

from mnist_demo import UserError, load_dataset
from mnist_demo.datasets.dataset import SPLIT_NAMES
from mnist_demo.datasets.registry import list_dataset_names, save_dataset
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.registry import list_model_names, load_model_card
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.management import (
    delete_dataset,
    delete_model,
    delete_student_models,
    rename_model,
)
from mnist_demo.runs.queue import submit_run
from tests.helpers.factories import copy_model

RECIPE = PRESETS["softmax-quick"].recipe


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [(rename_model, ["parent", "new"]), (delete_model, ["parent"]), (delete_student_models, [])],
)
def test_operation_rejects_parent_of_active_run(operation, arguments):
    for name in ("other", "parent"):
        copy_model("softmax", name, owner_id="student")
    run = submit_run(RunConfig("softmax", RECIPE, ("mnist",), "child", parent_name="parent"))
    with pytest.raises(UserError, match="'child' starts from the model 'parent'"):
        operation(*arguments)
    assert {"other", "parent"} <= set(list_model_names())
    run.set_flag("stop")
    operation(*arguments)
    assert "parent" not in list_model_names()


def test_rename_model_updates_parent_name_of_its_descendants_only():
    copy_model("softmax", "parent", created_at="2026-02-01")
    copy_model("softmax", "child", created_at="2026-03-01", parent_name="parent")
    copy_model("softmax", "unrelated", created_at="2026-01-01", parent_name="parent")
    rename_model("parent", "renamed")
    assert load_model_card("child").parent_name == "renamed"
    assert load_model_card("unrelated").parent_name == "parent"


def test_delete_dataset_rejects_dataset_of_queued_run_until_it_starts():
    mnist = load_dataset("mnist")
    splits = dict.fromkeys(SPLIT_NAMES, mnist.test.take(slice(20)))
    save_dataset("mine", mnist.classes, splits, "digit")
    run = submit_run(RunConfig("softmax", RECIPE, ("mine",)))
    with pytest.raises(UserError, match="trains on the dataset 'mine'"):
        delete_dataset("mine")
    with run.claim():
        delete_dataset("mine")
    assert "mine" not in list_dataset_names()

"""Tests of complete training runs, executed in the test process."""

import errno
import os
import threading

import numpy as np
import pytest

from mnist_demo import load_dataset, load_model
from mnist_demo.datasets.dataset import SPLIT_NAMES
from mnist_demo.datasets.registry import delete_dataset, save_dataset
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import (
    BUNDLED_MODEL_NAMES,
    get_models_directory,
    list_model_names,
    load_history,
    load_model_card,
)
from mnist_demo.models.sample_batch import read_sample_batch
from mnist_demo.runs.config import RunConfig, create_run_config, get_validation_split
from mnist_demo.runs.queue import submit_run
from mnist_demo.runs.run import RunStatus
from mnist_demo.utils.storage import write_atomically
from tests.helpers.server import wait_until
from tests.helpers.training import claim_and_execute_run, train_model

pytestmark = pytest.mark.slow


def test_run_stops_at_its_time_limit_and_keeps_its_model_and_sample_batch(small_dataset):
    recipe = Recipe(steps=1_000_000, distortion=1.0, label_noise=0.5)
    run = submit_run(RunConfig("long", recipe, ("small",), time_limit_seconds=1e-9))
    assert read_sample_batch(run.directory) is None
    status = claim_and_execute_run(run)
    model = load_model("my-long")
    assert (status.state, status.model_id) == ("stopped", model.model_card.id)
    assert "time limit" in status.error_message and model.model_card.step_count == 1
    sample_batch = read_sample_batch(model.directory)
    assert sample_batch.images.shape == sample_batch.original_images.shape == (16, 28, 28)
    assert (sample_batch.images != sample_batch.original_images).any(axis=(1, 2)).all()
    assert 0 < np.count_nonzero(sample_batch.labels != sample_batch.true_labels) < 16


def test_fine_tuning_with_defaults_keeps_accuracy_and_calibration():
    mnist = load_dataset("mnist")
    splits = {name: mnist.get_split(name).take(slice(630)) for name in SPLIT_NAMES}
    save_dataset("few", mnist.classes, splits, "digit")
    run = submit_run(create_run_config("fast-cnn", ["few"], "child", parent_name="fast-cnn"))
    assert claim_and_execute_run(run).state == "finished"
    model, history = load_model("child"), load_history("child")
    assert model.model_card.parent_name == "fast-cnn"
    assert min(point.validation_metrics["accuracy"] for point in history) > 0.98
    images, labels = mnist.validation.take(slice(-2000, None))
    probabilities = model.probabilities(images)
    accuracy = np.mean(probabilities.argmax(axis=1) == labels)
    assert accuracy > 0.98
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.02)


def test_nan_loss_fails_the_run_with_an_error_message():
    recipe = Recipe(dense="32, 32", optimizer="sgd", learning_rate=1e6, activation="none")
    status = claim_and_execute_run(submit_run(RunConfig("nan", recipe, ("mnist",))))
    assert status.state == "failed"
    assert "NaN" in status.error_message and "learning rate" in status.error_message
    assert list_model_names() == list(BUNDLED_MODEL_NAMES)


def test_run_pauses_resumes_and_saves_its_model_when_stopped(small_dataset):
    run = submit_run(RunConfig("long", Recipe(steps=1_000_000), ("small",)))
    run.set_flag("pause")
    thread = threading.Thread(target=claim_and_execute_run, args=(run,))
    thread.start()
    try:
        wait_until(run.read_history)
        thread.join(1)
        assert [point.step for point in run.read_history()] == [0]
        run.set_flag("pause", False)
        wait_until(lambda: len(run.read_history()) > 3)
    finally:
        run.set_flag("stop")
        thread.join()
    model_card = load_model_card("my-long")
    assert run.get_status() == RunStatus("stopped", "", model_card.id)
    assert 3 < model_card.step_count < 1_000_000


def test_full_disk_fails_the_run_but_not_the_next_run(small_dataset, monkeypatch, caplog):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr("mnist_demo.training.job.write_model_card", raise_disk_full)
        status = claim_and_execute_run(submit_run(RunConfig("full", Recipe(steps=2), ("small",))))
    assert status.state == "failed" and os.strerror(errno.ENOSPC) in status.error_message
    assert os.strerror(errno.ENOSPC) in caplog.text
    assert list(get_models_directory().iterdir()) == []
    assert train_model(Recipe(steps=2), ("small",)).model_card.step_count == 2


def test_run_finishes_when_its_dataset_is_deleted(small_dataset, monkeypatch):
    from mnist_demo.training.trainer import train_network  # imports TensorFlow

    def delete_dataset_and_train(*arguments):
        delete_dataset("small")
        return train_network(*arguments)

    monkeypatch.setattr("mnist_demo.training.job.train_network", delete_dataset_and_train)
    assert train_model(Recipe(steps=2), ("small",)).model_card.step_count == 2


def test_get_validation_split_shuffles_a_split_sorted_by_class(small_dataset):
    splits = {name: small_dataset.get_split(name) for name in SPLIT_NAMES}
    splits = {name: split.take(split.labels.argsort()) for name, split in splits.items()}
    dataset = save_dataset("sorted", small_dataset.classes, splits, "digit")
    assert set(get_validation_split(dataset, dataset.classes).labels[:40]) == {0, 1, 2}


def test_run_stopped_before_its_first_step_saves_no_model(small_dataset):
    run = submit_run(RunConfig("", Recipe(), ("small",), model_name="unsaved"))
    run.set_flag("stop")
    assert claim_and_execute_run(run) == RunStatus("stopped", "", "")
    assert "unsaved" not in list_model_names()


def test_model_directory_created_during_the_run_is_not_overwritten(small_dataset):
    run = submit_run(RunConfig("", Recipe(steps=2), ("small",), model_name="custom"))
    existing_path = get_models_directory() / "custom" / "existing"
    write_atomically(existing_path, b"content")
    claim_and_execute_run(run)
    assert existing_path.read_bytes() == b"content"
    assert load_model_card("custom-2").step_count == 2

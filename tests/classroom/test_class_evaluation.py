"""Evaluation and fine-tuning of models on the class's drawings."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mnist_demo.classroom.evaluation import evaluate_models_on_class, evaluate_on_class
from mnist_demo.classroom.fine_tuning import (
    build_fine_tuning_config,
    can_fine_tune,
    evaluate_latest_fine_tuning,
)
from mnist_demo.classroom.submissions import start_new_class
from mnist_demo.datasets.classroom import select_holdout_set
from mnist_demo.datasets.drawing_database import get_drawing_database, stack_images
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model
from mnist_demo.models.registry import (
    get_model_directory,
    list_model_cards,
    load_model,
    load_model_card,
)
from mnist_demo.runs.config import plan_run
from tests.helpers.factories import TEACHER, populate_class, submit_drawings
from tests.helpers.fine_tuned_models import make_fine_tuned_model


def test_evaluate_on_class_matches_model_and_predicts_each_drawing_once(monkeypatch):
    model_card, snapshot = load_model_card("softmax"), populate_class()
    drawings = snapshot.accepted_drawings
    predicted_labels = load_model("softmax").compute_logits(stack_images(drawings)).argmax(axis=1)
    expected_count = np.sum(predicted_labels == [drawing.label for drawing in drawings])
    score = evaluate_on_class(model_card, snapshot)
    assert (score.correct_count, score.total_count) == (expected_count, 40)
    assert score.mnist_accuracy == pytest.approx(model_card.test_accuracy)

    submit_drawings("new writer", 2)
    batch_sizes, compute_logits = [], Model.compute_logits

    def record_batch_size(model, images):
        batch_sizes.append(len(images))
        return compute_logits(model, images)

    monkeypatch.setattr(Model, "compute_logits", record_batch_size)
    snapshot = get_drawing_database().read_current_snapshot()
    with ThreadPoolExecutor(8) as executor:
        list(executor.map(evaluate_on_class, [model_card] * 8, [snapshot] * 8))
    assert batch_sizes == [2]


def test_fine_tuned_model_is_evaluated_only_on_holdout_set():
    populate_class(writer_count=2)
    parent_card, fine_tuned_card = load_model_card("mlp"), make_fine_tuned_model()
    snapshot = populate_class(writer_count=4)  # the third writer becomes the test writer
    assert evaluate_on_class(fine_tuned_card, snapshot).total_count == 10
    assert evaluate_on_class(parent_card, snapshot).total_count == 60
    result = evaluate_latest_fine_tuning(parent_card, snapshot)
    assert result.after.model_card == fine_tuned_card
    assert result.holdout_set == select_holdout_set(snapshot)
    with pytest.raises(UserError, match="cannot be fine-tuned"):
        build_fine_tuning_config(fine_tuned_card)

    start_new_class(TEACHER)
    snapshot = populate_class(writer_count=1)
    assert evaluate_on_class(fine_tuned_card, snapshot).total_count == 10
    assert evaluate_latest_fine_tuning(parent_card, snapshot) is None


def test_evaluate_models_on_class_skips_corrupt_model():
    snapshot = populate_class(writer_count=1)
    make_fine_tuned_model("valid")
    make_fine_tuned_model("corrupt")
    (get_model_directory("corrupt") / "model.tflite").write_bytes(b"")
    scores = evaluate_models_on_class(load_model_card("mlp"), snapshot)
    model_names = [score.model_card.name for score in scores]
    assert "valid" in model_names and "corrupt" not in model_names


def test_build_fine_tuning_config_supports_every_bundled_digit_model():
    populate_class(writer_count=1)
    for model_card in filter(can_fine_tune, list_model_cards()[0]):
        config = build_fine_tuning_config(model_card)
        assert (config.parent_name, config.dataset_names) == (model_card.name, ("mnist", "class"))
        assert plan_run(config).image_counts == [55_000, 8] and config.recipe.distortion > 0

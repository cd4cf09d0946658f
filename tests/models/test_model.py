import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from mnist_demo import load_dataset, load_model
from mnist_demo.models.metrics import compute_accuracy, softmax
from mnist_demo.models.registry import load_history
from tests.helpers.factories import copy_model


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "min_accuracy"),
    [
        ("handwriting", 0.9965),
        ("softmax", 0.922),
        ("tiny-mlp", 0.953),
        ("mlp", 0.97),
        ("cnn", 0.97),
        ("fast-cnn", 0.99),
        ("fashion-softmax", 0.83),
        ("fashion-mlp", 0.87),
        ("fashion-cnn", 0.94),
    ],
)
def test_bundled_model_accuracy_matches_model_card(name, min_accuracy):
    model = load_model(name)
    model_card = model.model_card
    dataset = load_dataset(model_card.datasets[0].name)
    images, labels = dataset.test
    logits = model.get_stored_logits(dataset, "test")
    assert model.compute_logits(images[::25]) == pytest.approx(logits[::25], abs=1e-3)
    accuracy = compute_accuracy(logits, labels)
    assert len(labels) == 10_000 and accuracy == model_card.test_accuracy >= min_accuracy
    if model_card.recipe.label_smoothing:
        assert softmax(logits).max(axis=1).mean() == pytest.approx(accuracy, abs=0.01)
    assert load_history(name)[-1].step == model_card.step_count
    assert all(usage.credit for usage in model_card.datasets)


def test_probabilities_are_independent_of_batch_size_and_thread():
    model, images = load_model(), load_dataset("mnist").validation.images[:100]
    with ThreadPoolExecutor(8) as pool:
        unbatched = list(pool.map(lambda image: model.probabilities(image[None])[0], images))
    assert np.array(unbatched) == pytest.approx(model.probabilities(images), abs=1e-5)
    assert model.predict_batch(images[:0]) == []


def test_load_model_does_not_redirect_stderr(monkeypatch):
    copy_model("softmax", "mine")
    dup2 = Mock()
    with monkeypatch.context() as patch:
        patch.setattr(os, "dup2", dup2)
        load_model("mine")
    dup2.assert_not_called()

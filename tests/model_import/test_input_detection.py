"""Tests of the detection of a network's dataset and input scaling. They need no TensorFlow."""

import numpy as np
import pytest

from mnist_demo import load_dataset, load_model
from mnist_demo.datasets.dataset import SPLIT_NAMES
from mnist_demo.datasets.registry import save_dataset
from mnist_demo.model_import.input_detection import detect_input
from mnist_demo.models.metrics import softmax


def normalize(images, axis):
    return images / np.maximum(np.linalg.norm(images, axis=axis, keepdims=True), 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("input_scaling", "scale_images"),
    [
        ("0-1", lambda images: images / 255),
        ("0-255", lambda images: images),
        ("standardised", lambda images: (images / 255 - 0.1307) / 0.3081),
        ("-1-1", lambda images: images / 127.5 - 1),
        ("l2-columns", lambda images: normalize(images, axis=1)),
        ("l2-rows", lambda images: normalize(images, axis=2)),
        ("l2", lambda images: normalize(images, axis=(1, 2))),
        ("-0.5-0.5", lambda images: images / 255 - 0.5),
        ("inverted", lambda images: 1 - images / 255),
    ],
)
def test_detect_input_finds_the_input_scaling(input_scaling, scale_images):
    """The softmax regression has no bias, so 0-1 and 0-255 have exactly the same accuracy."""
    images, labels = load_dataset("mnist").train.take(slice(3000))
    inputs = scale_images(images.astype(np.float32)).reshape(-1, 784)
    weights = np.zeros((784, 10), np.float32)
    learning_rate = 1 / np.mean(inputs**2) / 30
    for indices in np.tile(np.arange(3000), 4).reshape(-1, 50):
        logit_gradients = softmax(inputs[indices] @ weights) - np.eye(10)[labels[indices]]
        weights -= learning_rate * inputs[indices].T @ logit_gradients / len(indices)
    match = detect_input(lambda batch: batch.reshape(-1, 784) @ weights, 10, None, None)
    assert (match.dataset.name, match.input_scaling) == ("mnist", input_scaling)


def test_detect_input_reports_an_alternative_for_an_ambiguous_scaling():
    images, labels = load_dataset("mnist").train.take(slice(3000))
    means = np.array([images[labels == digit].mean(axis=0).ravel() for digit in range(10)])
    weights = (means / np.linalg.norm(means, axis=1, keepdims=True)).T / 10
    match = detect_input(
        lambda batch: np.maximum(batch, 0).reshape(-1, 784) @ weights, 10, "mnist", None
    )
    assert match.alternative_scaling not in ("", match.input_scaling)


def test_detect_input_skips_scalings_that_a_quantized_input_would_clip():
    model = load_model("softmax")

    def compute_logits(inputs):
        return model.runtime.compute_outputs(inputs.clip(0, 1) * 100, ["scores"])["scores"]

    assert detect_input(compute_logits, 10, "mnist", None).input_scaling != "0-1"
    assert detect_input(compute_logits, 10, "mnist", None, (0, 1)).input_scaling == "0-1"


def test_detect_input_ignores_a_tiny_dataset_with_perfect_accuracy():
    model, mnist = load_model("softmax"), load_dataset("mnist")
    images, labels = mnist.validation
    correct_indices = np.flatnonzero(model.compute_logits(images).argmax(1) == labels)
    split = mnist.validation.take(correct_indices[:30])
    save_dataset("tiny", mnist.classes, dict.fromkeys(SPLIT_NAMES, split), "digit")
    assert detect_input(model.compute_logits, 10, None, "0-255").dataset.name == "mnist"

import numpy as np
import pytest

from mnist_demo import UserError, load_model
from mnist_demo.analysis import adversarial
from mnist_demo.analysis.adversarial import generate_adversarial_example
from mnist_demo.analysis.network import Network

BLANK_IMAGE = np.zeros((28, 28), np.uint8)


def compute_success_rate(model, split, max_perturbation):
    """Attack each image with a random wrong class, and check that it stays within the limit."""
    targets = (split.labels + np.random.default_rng(0).integers(1, 10, len(split.labels))) % 10
    examples = np.stack(
        [
            generate_adversarial_example(model, image, target, max_perturbation)
            for image, target in zip(split.images, targets, strict=True)
        ]
    )
    assert examples.dtype == np.uint8 and examples.shape == split.images.shape
    assert np.abs(examples.astype(int) - split.images).max() <= max_perturbation
    return np.mean(model.compute_logits(examples).argmax(axis=1) == targets)


@pytest.mark.slow
@pytest.mark.parametrize(("model_name", "image_count"), [("fast-cnn", 20), ("handwriting", 2)])
def test_adversarial_examples_fool_the_model_within_80_gray_levels(mnist, model_name, image_count):
    split = mnist.test.take(slice(image_count))
    assert compute_success_rate(load_model(model_name), split, 80) >= 0.9


def test_finite_differences_fool_a_model_without_readable_weights(mnist, monkeypatch):
    monkeypatch.setattr(adversarial, "load_network", lambda model: Network({}, is_complete=False))
    assert compute_success_rate(load_model("fast-cnn"), mnist.test.take(slice(3)), 80) == 1


def test_search_that_fails_stays_within_the_limit_and_reports_progress(mnist):
    model, image, fractions = load_model("mlp"), mnist.test.images[0], []
    assert compute_success_rate(model, mnist.test.take(slice(2)), 1) == 0
    assert (generate_adversarial_example(model, image, "3", 0, fractions.append) == image).all()
    assert fractions == sorted(fractions) and fractions[0] == 0 and fractions[-1] > 0.9


@pytest.mark.parametrize(("model_name", "target"), [("handwriting", "3"), ("fashion-mlp", "Bag")])
def test_search_from_a_blank_image_reaches_the_target(model_name, target):
    model = load_model(model_name)
    image = generate_adversarial_example(model, BLANK_IMAGE, target, 255)
    [prediction] = model.predict_batch(image[None])
    assert prediction.label == target and prediction.probability > 0.99


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((28, 27)), 3), r"image must be a 28x28 .* got shape \(28, 27\)"),
        (("seven.png", 3), "image must be a 28x28"),
        ((np.full((28, 28), np.nan), 3), "gray levels from 0 to 255; got nan"),
        ((np.full((28, 28), 0.5), 3), "got values from 0 to 1"),
        ((BLANK_IMAGE, 10), "target_label must be one of .* got 10"),
        ((BLANK_IMAGE, -1), "target_label must be one of .* got -1"),
        ((BLANK_IMAGE, True), "target_label must be one of .* got True"),
        (([[0, 0], [0]], 3), "got rows of different lengths"),
        ((BLANK_IMAGE, 3, None), "max_perturbation must be between 0 and 255; got None"),
        ((BLANK_IMAGE, 3, "80"), "max_perturbation must be between 0 and 255; got '80'"),
        ((BLANK_IMAGE, 3, 256), "max_perturbation must be between 0 and 255; got 256"),
    ],
)
def test_invalid_arguments_raise_user_error(arguments, message):
    with pytest.raises(UserError, match=message):
        generate_adversarial_example(load_model("softmax"), *arguments)

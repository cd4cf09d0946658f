import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.metrics import accuracy_score

from mnist_demo import load_dataset, load_model
from mnist_demo.analysis.robustness import (
    DISTORTIONS,
    ROBUSTNESS_SAMPLE_SIZE,
    compute_robustness_curve,
    distort_images,
)
from mnist_demo.analysis.sampling import sample_indices

SEEDS = st.integers(0, 2**31)


def make_random_images(seed):
    return np.random.default_rng(seed).integers(256, size=(3, 28, 28), dtype=np.uint8)


@given(SEEDS, st.integers(-6, 6))
def test_distort_images_matches_reference_transforms(seed, offset):
    images, footprint = make_random_images(seed), ndimage.generate_binary_structure(2, 1)[None]
    for magnitudes, expected in (
        (dict.fromkeys(DISTORTIONS, 0), images),
        ({"Shift": offset}, ndimage.shift(images, (0, 0, offset), order=0)),
        ({"Rotate": 90}, np.rot90(images, -1, (1, 2))),  # clockwise
        ({"Thicken": 1}, ndimage.grey_dilation(images, footprint=footprint)),
        ({"Thicken": -1}, ndimage.grey_erosion(images, footprint=footprint)),
        ({"Invert": 100}, 255 - images),
    ):
        np.testing.assert_array_equal(distort_images(images, magnitudes), expected)


@given(SEEDS)
def test_thicken_is_monotonic_in_its_magnitude(seed):
    images = make_random_images(seed)
    batches = [distort_images(images, {"Thicken": level}) for level in np.arange(-1, 2.1, 0.25)]
    assert (np.diff(np.array(batches, int), axis=0) >= 0).all()


def test_noise_is_deterministic_and_has_the_requested_deviation():
    gray_images = np.full((20, 28, 28), 128, np.uint8)
    noisy_images = distort_images(gray_images, {"Noise": 10})
    assert noisy_images.std() == pytest.approx(25.5, rel=0.03)
    np.testing.assert_array_equal(noisy_images, distort_images(gray_images, {"Noise": 10}))


def test_robustness_curve_equals_accuracy_on_distorted_images():
    mnist, model = load_dataset("mnist"), load_model("softmax")
    images, labels = mnist.test.take(sample_indices(10_000, ROBUSTNESS_SAMPLE_SIZE))
    shifted_batches = (
        ndimage.shift(images, (0, 0, offset), order=0) for offset in DISTORTIONS["Shift"].levels
    )
    expected = [
        accuracy_score(labels, model.compute_logits(batch).argmax(1)) for batch in shifted_batches
    ]
    curve = compute_robustness_curve(model, mnist, "Shift")
    np.testing.assert_allclose(curve, expected)
    assert (compute_robustness_curve(load_model("fast-cnn"), mnist, "Shift") > curve).all()

"""Synthetic handwriting, and the default model that is trained on it."""

from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnist_demo import load_dataset, load_model
from mnist_demo.datasets.dataset import DIGIT_CLASSES
from mnist_demo.datasets.synthetic.digit_templates import DIGIT_TEMPLATES
from mnist_demo.datasets.synthetic.generation import (
    NEGATIVE_LABEL,
    generate_digit_paths,
    generate_samples,
    render_paths,
)
from mnist_demo.datasets.synthetic.stroke_synthesis import (
    interpolate_spline,
    perturb_paths,
    synthesize_paths,
)
from mnist_demo.preprocessing.strokes import fit_paths_to_canvas, preprocess_strokes

SEEDS = st.integers(0, 2**32 - 1)

# Written independently of DIGIT_TEMPLATES, on which the model was trained.
REGIONAL_VARIANTS = {
    "hooked 1": ("1", "25,35 55,0 | 55,100"),
    "serifed 1": ("1", "30,22 50,0 | 50,100 / 20,100 80,100"),
    "continental 1": ("1", "5,70 55,0 | 57,100"),
    "crossed 7": ("7", "15,0 75,0 | 45,100 / 30,50 88,50"),
    "serifed 7": ("7", "15,28 15,0 | 78,0 | 50,100"),
    "open 4": ("4", "20,0 15,55 | 80,55 / 72,5 72,100"),
    "closed 4": ("4", "60,100 60,0 | 8,70 | 85,70"),
    "slashed 0": ("0", "50,0 24,20 20,60 36,97 64,95 80,45 70,8 50,0 / 80,2 20,98"),
    "looped 2": ("2", "24,22 50,0 74,22 54,78 26,100 14,82 36,72 86,100"),
    "flat-topped 3": ("3", "22,0 76,0 | 44,38 | 74,50 76,84 46,100 20,88"),
    "curled 9": ("9", "74,18 48,0 22,22 40,48 74,28 | 76,70 50,100 22,88"),
    "straight 9": ("9", "72,10 44,0 22,24 42,46 72,22 | 72,100"),
}


def predict_drawings(drawings, rng):
    """Render each list of paths at a random size and position, and predict its digit."""
    images = []
    for paths in drawings:
        strokes = fit_paths_to_canvas(paths, rng.uniform(98, 252), 18, tuple(rng.random(2)))
        images.append(preprocess_strokes(strokes, "digit").image)
    return load_model("handwriting").predict_batch(np.stack(images))


@pytest.mark.parametrize("variant_name", REGIONAL_VARIANTS)
def test_default_model_recognizes_regional_variants(variant_name):
    label, template = REGIONAL_VARIANTS[variant_name]
    rng = np.random.default_rng(0)
    drawings = [synthesize_paths(template, rng, noise_scale=0.6) for _ in range(20)]
    outcomes = [
        (prediction.label, prediction.unsure) for prediction in predict_drawings(drawings, rng)
    ]
    assert outcomes.count((label, False)) >= 19


def test_default_model_mean_confidence_matches_its_accuracy():
    images, labels = load_dataset("mnist").validation.take(slice(1000))
    probabilities = load_model().probabilities(images)
    accuracy = np.mean(probabilities.argmax(axis=1) == labels)
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.01)


@given(st.integers(0, 9), SEEDS)
def test_generate_digit_paths_is_predicted_as_its_digit(digit, seed):
    rng = np.random.default_rng(seed)
    [prediction] = predict_drawings([generate_digit_paths(digit, rng)], rng)
    assert (prediction.label, prediction.unsure) == (str(digit), False)


@given(st.sampled_from(list(chain.from_iterable(DIGIT_TEMPLATES))), SEEDS)
def test_synthesize_paths_varies_between_calls_and_is_deterministic_for_a_seed(template, seed):
    rng = np.random.default_rng(seed)
    first_paths, second_paths = synthesize_paths(template, rng), synthesize_paths(template, rng)
    repeated_paths = synthesize_paths(template, np.random.default_rng(seed))
    assert not np.array_equal(first_paths[0], second_paths[0])
    assert np.array_equal(first_paths[0], repeated_paths[0])


@given(st.integers(2, 12), SEEDS)
def test_interpolate_spline_passes_through_its_control_points(point_count, seed):
    points = np.random.default_rng(seed).uniform(0, 100, (point_count, 2))
    distances = np.linalg.norm(interpolate_spline(points)[:, None] - points, axis=2)
    assert distances.min(axis=0).max() < 1e-9


def test_generate_samples_labels_follow_the_class_order():
    samples = generate_samples(60, DIGIT_CLASSES, np.random.default_rng(0))
    reversed_samples = generate_samples(60, DIGIT_CLASSES[::-1], np.random.default_rng(0))
    is_digit = samples.labels != NEGATIVE_LABEL
    assert 0 < is_digit.sum() < 60
    assert np.array_equal(samples.images, reversed_samples.images)
    expected_labels = np.where(is_digit, 9 - samples.labels, NEGATIVE_LABEL)
    assert np.array_equal(reversed_samples.labels, expected_labels)


@pytest.mark.parametrize("digit", range(10))
def test_perturb_paths_changes_the_image_and_preserves_the_digit(digit):
    rng = np.random.default_rng(digit)
    template_paths = synthesize_paths(DIGIT_TEMPLATES[digit][0], rng, noise_scale=0)
    paths = [7 * path + 300 for path in template_paths]
    images = np.stack(
        [render_paths(perturb_paths(paths, rng), np.random.default_rng(0)) for _ in range(2)]
    )
    assert not np.array_equal(images[0], images[1])
    predicted_labels = [prediction.label for prediction in load_model().predict_batch(images)]
    assert predicted_labels == [str(digit)] * 2

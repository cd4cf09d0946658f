"""`Prediction.unsure` is set for letters, shapes and scribbles, and not for dataset images."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from mnist_demo import load_dataset, load_model
from mnist_demo.datasets.synthetic.generation import (
    NEGATIVE_LABEL,
    generate_outliers,
    render_paths,
)
from mnist_demo.datasets.synthetic.negative_samples import SHAPE_TEMPLATES
from mnist_demo.datasets.synthetic.stroke_synthesis import synthesize_paths
from mnist_demo.models.novelty_detection import fit_novelty_detector
from mnist_demo.preprocessing.normalization import normalize_foreground


def compute_unsure_fraction(model_name, images):
    predictions = load_model(model_name).predict_batch(np.stack(images))
    return np.mean([prediction.unsure for prediction in predictions])


def render_letter(letter):
    """Render `letter` in a font, which is independent of the templates used in training."""
    image = Image.new("L", (140, 140))
    ImageDraw.Draw(image).text((20, 5), letter, fill=255, font=ImageFont.load_default(100))
    return normalize_foreground(np.asarray(image), "digit").image


def is_novel(detector, features):
    return detector.compute_inlier_scores(features) < 1


def sample_cluster(rng, axis, sample_count):
    return (np.eye(16)[axis] + rng.normal(0, 0.05, (sample_count, 16))).astype(np.float32)


@pytest.mark.parametrize("model_name", ["handwriting", "fast-cnn", "mlp", "tiny-mlp", "softmax"])
def test_predict_batch_flags_letters(model_name):
    images = [render_letter(letter) for letter in "AEFHKMNPRVWXYehkmnpvwx"]
    assert compute_unsure_fraction(model_name, images) >= 0.95


def test_predict_batch_flags_shapes():
    rng = np.random.default_rng(0)
    templates = [template for variants in SHAPE_TEMPLATES.values() for template in variants] * 5
    images = [render_paths(synthesize_paths(template, rng), rng) for template in templates]
    assert compute_unsure_fraction("handwriting", images) > 0.9


@pytest.mark.parametrize(
    ("model_name", "framing"), [("handwriting", "digit"), ("fashion-cnn", "object")]
)
def test_predict_batch_flags_random_polylines(model_name, framing):
    rng = np.random.default_rng(0)
    images = [render_paths([rng.uniform(0, 100, (12, 2))], rng, framing) for _ in range(60)]
    assert compute_unsure_fraction(model_name, images) > 0.9


@pytest.mark.parametrize(
    "model_name", ["handwriting", "fast-cnn", "mlp", "fashion-cnn", "fashion-mlp"]
)
def test_predict_batch_flags_at_most_two_percent_of_validation_images(model_name):
    dataset = load_dataset(load_model(model_name).model_card.datasets[0].name)
    assert compute_unsure_fraction(model_name, dataset.validation.images[-1000:]) <= 0.02


def test_generate_outliers_returns_only_negative_samples():
    images, labels = generate_outliers(10, "digit")
    assert images.any(axis=(1, 2)).all()
    assert set(labels) == {NEGATIVE_LABEL}


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1), st.integers(5, 300), st.integers(1, 50))
def test_detector_flags_negative_and_distant_samples_for_any_sample_count(
    seed, inlier_count, validation_count
):
    rng = np.random.default_rng(seed)
    features = np.concatenate([sample_cluster(rng, 0, inlier_count), sample_cluster(rng, 1, 50)])
    is_inlier = np.arange(len(features)) < inlier_count
    detector = fit_novelty_detector(features, is_inlier, sample_cluster(rng, 0, validation_count))
    assert is_novel(detector, sample_cluster(rng, 0, 200)).mean() < 0.05
    assert is_novel(detector, sample_cluster(rng, 1, 20)).all()
    assert is_novel(detector, sample_cluster(rng, 2, 20)).all()


def test_detector_flags_nothing_when_all_features_are_zero():
    features = np.zeros((50, 8), np.float32)
    detector = fit_novelty_detector(features, np.arange(50) < 40, features)
    assert not is_novel(detector, features).any()

"""Each explanation is checked against SciPy, NumPy or the model's real outputs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from mnist_demo import load_model
from mnist_demo.analysis.interpretability import (
    OCCLUSION_PATCH_SIZE,
    compute_occlusion,
    compute_softmax_steps,
    find_top_activating_images,
)


@given(st.lists(st.floats(-1e4, 1e4), min_size=2, max_size=100), st.floats(0.1, 50))
def test_compute_softmax_steps_matches_scipy(logits, temperature):
    steps = compute_softmax_steps(np.array(logits), temperature)
    assert np.allclose(steps.probabilities, special.softmax(np.array(logits) / temperature))


def test_find_top_activating_images_orders_a_sample_by_activation(mnist):
    model = load_model("tiny-mlp")
    indices = find_top_activating_images(model, mnist, "dense_2", image_count=5)
    activations = model.extract_features(mnist.test.images)
    top_activations = np.take_along_axis(activations.T, indices, axis=1)
    assert indices.shape == (16, 5) and (np.diff(top_activations) <= 1e-4).all()
    assert (top_activations[:, -1] >= np.quantile(activations, 0.98, axis=0)).all()


@pytest.mark.parametrize("label", [7, 3])
def test_occlusion_importance_matches_a_reference_loop(mnist, label):
    model, image = load_model("fast-cnn"), mnist.test.images[0]

    def compute_reference_log_odds(input_image):
        logits = model.compute_logits(input_image[None])[0].astype(float)
        return special.logit(special.softmax(logits)[label])

    original_log_odds = compute_reference_log_odds(image)
    total_drops, patch_counts = np.zeros((2, 28, 28))
    position_count = 29 - OCCLUSION_PATCH_SIZE
    for y, x in np.ndindex(position_count, position_count):
        patch = np.s_[y : y + OCCLUSION_PATCH_SIZE, x : x + OCCLUSION_PATCH_SIZE]
        occluded_image = image.copy()
        occluded_image[patch] = 0
        total_drops[patch] += original_log_odds - compute_reference_log_odds(occluded_image)
        patch_counts[patch] += 1
    importance = compute_occlusion(model, image).compute_importance(label)
    assert np.allclose(importance, total_drops / patch_counts, atol=1e-3)

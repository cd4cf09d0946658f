import numpy as np
import pytest

from mnist_demo.models.metrics import compute_accuracy, softmax
from mnist_demo.training.calibration import fit_logit_scale

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("image_count", [5, 70, 2000])
@pytest.mark.parametrize(("margin", "initial_scale"), [(2, 0.1), (3, 10), (10, 0.3)])
def test_fit_logit_scale_matches_confidence_to_accuracy(image_count, margin, initial_scale):
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=image_count)
    logits = initial_scale * (margin * np.eye(10)[labels] + rng.normal(size=(image_count, 10)))
    confidence = softmax(fit_logit_scale(logits, labels) * logits).max(axis=1).mean()
    assert confidence == pytest.approx(compute_accuracy(logits, labels), abs=0.011)
    assert confidence < 1

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special
from sklearn.metrics import accuracy_score, log_loss, mean_squared_error

from mnist_demo.models.metrics import compute_metrics, softmax


@given(arrays(np.float32, (12, 4), elements=st.floats(-8, 8, width=32)))
def test_compute_metrics_matches_scikit_learn(logits):
    labels = np.arange(12) % 4
    probabilities = special.softmax(logits.astype(float), axis=1)
    assert softmax(logits) == pytest.approx(probabilities, abs=1e-6)
    expected = {
        "loss": log_loss(labels, probabilities),
        "accuracy": accuracy_score(labels, logits.argmax(axis=1)),
        "mse": mean_squared_error(np.eye(4)[labels], probabilities),
    }
    assert compute_metrics(logits, labels, include_mse=True) == pytest.approx(expected, abs=1e-4)

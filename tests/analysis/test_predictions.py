import numpy as np
from scipy import special
from sklearn.metrics import accuracy_score

from mnist_demo import load_model
from mnist_demo.analysis.predictions import (
    find_confident_errors,
    find_misclassified,
    predict_split,
    sort_by_confidence,
)


def test_prediction_filters_find_errors_and_sort_by_confidence(mnist):
    model = load_model("softmax")
    predictions = predict_split(model, mnist)
    confidence = special.softmax(model.compute_logits(mnist.test.images), axis=1).max(axis=1)
    correct_count = accuracy_score(
        predictions.labels, predictions.predicted_labels, normalize=False
    )
    error_indices = find_misclassified(predictions)
    confident_error_indices = find_confident_errors(predictions)
    assert len(error_indices) == 10_000 - correct_count
    assert sorted(confident_error_indices) == list(error_indices)
    assert np.diff(confidence[confident_error_indices]).max() < 1e-5
    assert np.diff(confidence[sort_by_confidence(predictions)]).min() > -1e-5

import numpy as np
import pytest
from sklearn.metrics import accuracy_score

from mnist_demo import load_model
from mnist_demo.analysis.comparison import (
    Comparison,
    find_disagreements,
    find_high_confidence_images,
    find_high_variance_images,
    list_compatible_model_cards,
    select_default_models,
)
from mnist_demo.datasets.dataset import DIGIT_CLASSES
from tests.helpers.factories import copy_model


def test_compatible_models_have_the_dataset_classes_and_framing(two_class_dataset):
    copy_model("softmax", "object framing", framing="object")
    names = [model_card.name for model_card in list_compatible_model_cards(two_class_dataset)]
    assert names == ["handwriting", "softmax", "tiny-mlp", "mlp", "cnn", "fast-cnn"]


def test_select_default_models_appends_the_selected_model_if_available():
    names = ["handwriting", "softmax", "mlp", "cnn", "fast-cnn"]
    assert select_default_models(names, "cnn") == ["softmax", "mlp", "fast-cnn", "cnn"]
    assert select_default_models(names, "fashion-cnn") == ["softmax", "mlp", "fast-cnn"]
    assert select_default_models(list("abcde"), "e") == list("abce")


def test_comparison_matches_classes_by_name_in_any_order(two_class_dataset):
    copy_model("softmax", "reversed", classes=DIGIT_CLASSES[::-1])
    comparison = Comparison(two_class_dataset, [load_model("softmax"), load_model("reversed")])
    images, labels = two_class_dataset.test
    true_classes = np.take(two_class_dataset.classes, labels)
    first_predictions = comparison.predict_image(images[0])
    for model, first_prediction in zip(comparison.models, first_predictions, strict=True):
        expected_classes = [prediction.label for prediction in model.predict_batch(images)]
        result = comparison.evaluate_model(model)
        assert np.take(comparison.classes, result.predicted_labels).tolist() == expected_classes
        assert result.is_correct.mean() == accuracy_score(true_classes, expected_classes)
        assert first_prediction.classes == comparison.classes
        assert first_prediction.label == expected_classes[0]
        assert first_prediction.probabilities[labels[0]] == pytest.approx(
            result.true_class_probability[0], rel=1e-3
        )


def test_image_selectors_return_disagreements_and_unanimous_images(mnist):
    comparison = Comparison(mnist, [load_model("softmax"), load_model("fast-cnn")])
    results = [comparison.evaluate_model(model) for model in comparison.models]
    linear_result, cnn_result = results

    disagreement_indices = find_disagreements(linear_result, cnn_result)
    is_different = linear_result.predicted_labels != cnn_result.predicted_labels
    assert sorted(disagreement_indices) == np.flatnonzero(is_different).tolist()

    high_variance_indices = find_high_variance_images(results, mnist.test.labels, 20)
    assert set(high_variance_indices) <= set(disagreement_indices)
    assert len(set(mnist.test.labels[high_variance_indices])) >= 8

    high_confidence_indices = find_high_confidence_images(results, 12)
    assert (linear_result.is_correct & cnn_result.is_correct)[high_confidence_indices].all()

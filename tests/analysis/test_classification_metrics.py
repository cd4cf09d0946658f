"""Each metric is checked against SciPy or scikit-learn."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage, stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from mnist_demo.analysis.classification_metrics import (
    CALIBRATION_BIN_COUNT,
    McNemarTable,
    compute_accuracy_interval,
    compute_calibration_curve,
    compute_class_accuracy,
    compute_confusion_matrix,
    compute_mcnemar_table,
    find_most_confused_classes,
    find_most_frequent_error,
)

SEEDS = st.integers(0, 2**31)


@st.composite
def generate_predictions(draw):
    """Return (labels, predicted_labels, class_count) with a random accuracy."""
    class_count, image_count = draw(st.integers(2, 100)), draw(st.integers(1, 300))
    rng = np.random.default_rng(draw(SEEDS))
    labels, random_labels = rng.integers(class_count, size=(2, image_count))
    is_copied = rng.random(image_count) < draw(st.floats(0, 1))
    return labels, np.where(is_copied, labels, random_labels), class_count


@given(st.integers(0, 20_000), st.integers(0, 500))
@example(1, 0)
@example(0, 1)
def test_accuracy_interval_matches_scipy_wilson_interval(correct_count, error_count):
    total_count = max(correct_count + error_count, 1)
    expected = stats.binomtest(correct_count, total_count).proportion_ci(0.95, "wilson")
    actual = compute_accuracy_interval(correct_count, total_count)
    assert actual == pytest.approx(tuple(expected), abs=1e-12)


@given(st.integers(0, 3000), st.integers(1, 3000))
@example(7, 7)
@example(0, 6)
def test_mcnemar_p_value_matches_exact_binomial_test(first_count, second_count):
    expected = stats.binomtest(first_count, first_count + second_count).pvalue
    actual = McNemarTable(5, first_count, second_count, 9).p_value
    assert actual == pytest.approx(expected, rel=1e-6, abs=1e-200)
    assert McNemarTable(0, second_count, first_count, 0).is_significant == (expected < 0.05)


def test_mcnemar_p_value_is_one_without_discordant_pairs():
    assert McNemarTable(90, 0, 0, 10).p_value == 1


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_compute_mcnemar_table_counts_all_four_outcomes(pairs):
    is_first_correct, is_second_correct = np.array(pairs).T
    expected = metrics.confusion_matrix(is_first_correct, is_second_correct, labels=[True, False])
    actual = compute_mcnemar_table(is_first_correct, is_second_correct)
    assert list(actual) == expected.ravel().tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")  # about many classes with few samples
@given(generate_predictions())
def test_confusion_matrix_and_class_accuracy_match_scikit_learn(predictions):
    labels, predicted_labels, class_count = predictions
    matrix, all_labels = compute_confusion_matrix(*predictions), np.arange(class_count)
    expected_matrix = metrics.confusion_matrix(labels, predicted_labels, labels=all_labels)
    np.testing.assert_array_equal(matrix, expected_matrix)
    expected_recall = metrics.recall_score(
        labels, predicted_labels, labels=all_labels, average=None, zero_division=np.nan
    )
    np.testing.assert_allclose(compute_class_accuracy(matrix), expected_recall)


@given(generate_predictions())
def test_most_confused_classes_include_the_most_frequent_error(predictions):
    labels, predicted_labels, class_count = predictions
    matrix = compute_confusion_matrix(*predictions)
    true_label, predicted_label = find_most_frequent_error(matrix)
    confused_labels = set(find_most_confused_classes(matrix, 14))
    assert (true_label != predicted_label) == (labels != predicted_labels).any()
    assert matrix[true_label, predicted_label] > 0
    assert {true_label, predicted_label} <= confused_labels
    assert len(confused_labels) == min(class_count, 14)


@given(SEEDS, st.integers(1, 500), st.sampled_from([1, 6]))
def test_calibration_curve_matches_scikit_learn(seed, image_count, decimals):
    rng = np.random.default_rng(seed)
    confidence = rng.random(image_count).round(decimals)  # with 1 decimal, all are on bin edges
    is_correct = rng.random(image_count) < confidence
    actual = compute_calibration_curve(confidence, is_correct)
    expected = calibration_curve(
        is_correct, confidence, n_bins=CALIBRATION_BIN_COUNT, strategy="uniform", pos_label=True
    )
    np.testing.assert_allclose([actual.accuracy, actual.confidence], expected)
    edges = np.linspace(0, 1, CALIBRATION_BIN_COUNT + 1)
    bin_indices = np.digitize(confidence, edges[1:-1], right=True)
    bin_errors = ndimage.sum_labels(
        confidence - is_correct, bin_indices, np.arange(CALIBRATION_BIN_COUNT)
    )
    assert actual.counts.sum() == image_count
    assert actual.expected_error == pytest.approx(np.abs(bin_errors).sum() / image_count)

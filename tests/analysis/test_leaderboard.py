import csv
import io

import numpy as np
import pytest
from sklearn.metrics import accuracy_score

from mnist_demo import load_dataset, load_model
from mnist_demo.analysis import leaderboard
from mnist_demo.analysis.comparison import list_compatible_model_cards
from mnist_demo.analysis.leaderboard import (
    benchmark_model,
    build_leaderboard,
    format_leaderboard_csv,
)
from mnist_demo.models.registry import load_model_card
from tests.helpers.factories import copy_model


def test_build_leaderboard_uses_cached_benchmarks_without_loading_models(
    mnist, two_class_dataset, monkeypatch
):
    model_cards = [load_model_card(name) for name in ("softmax", "fast-cnn")]
    assert build_leaderboard(model_cards, two_class_dataset) == []
    for model_card in model_cards:
        benchmark_model(model_card, two_class_dataset)
    monkeypatch.setattr(leaderboard, "Model", None)
    for dataset, expected_other_data in ((two_class_dataset, ["mnist"]), (mnist, [])):
        entries = build_leaderboard(model_cards, dataset)
        assert [entry.model_card.name for entry in entries] == ["fast-cnn", "softmax"]
        for entry in entries:
            model = load_model(entry.model_card.name)
            predicted_labels = model.compute_logits(dataset.test.images).argmax(axis=1)
            expected_accuracy = accuracy_score(
                np.take(dataset.classes, dataset.test.labels),
                np.take(model.classes, predicted_labels),
            )
            assert entry.accuracy == pytest.approx(expected_accuracy, abs=1e-4)
            assert entry.latency_seconds > 0
            assert entry.other_training_data == expected_other_data


@pytest.mark.parametrize("name", ["007", "1e5", "1-2", "3.14", "May-2", "TRUE"])
def test_leaderboard_csv_escapes_names_that_a_spreadsheet_would_convert(mnist, name):
    copy_model("softmax", name, recipe=None)
    csv_text = format_leaderboard_csv(build_leaderboard(list_compatible_model_cards(mnist), mnist))
    rows_by_name = {row["model"]: row for row in csv.DictReader(io.StringIO(csv_text))}
    row, original_accuracy = rows_by_name[f"'{name}"], rows_by_name["softmax"]["test_accuracy"]
    assert float(row["low_95"]) < float(original_accuracy) < float(row["high_95"])
    assert (row["train_seconds"], row["other_data"]) == ("", "unknown")


@pytest.mark.parametrize(
    ("bundled_name", "dataset_name", "expected"),
    [("softmax", "mnist", ["generated digits"]), ("fashion-softmax", "fashion-mnist", [])],
)
def test_other_training_data_lists_synthetic_digits_only_for_digit_models(
    bundled_name, dataset_name, expected
):
    recipe = load_model_card("softmax").recipe.with_settings(generated=100)
    copy_model(bundled_name, "copy", recipe=recipe)
    [entry] = build_leaderboard([load_model_card("copy")], load_dataset(dataset_name))
    assert entry.other_training_data == expected

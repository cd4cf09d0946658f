"""The functions that `mnist_demo` exports for notebooks."""

import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import mnist_demo
from mnist_demo import UserError, compare_models, evaluate_model, import_model, load_model
from mnist_demo.analysis.figures import render_png
from mnist_demo.models.registry import list_model_names
from tests.helpers.onnx_models import write_onnx_classifier
from tests.helpers.server import ROOT

MNIST = mnist_demo.load_dataset("mnist")


def import_arrays(tmp_path, images, labels, **options):
    np.savez(tmp_path / "my digits (1).npz", images=images, labels=labels)
    return mnist_demo.import_dataset(tmp_path / "my digits (1).npz", **options)


@pytest.mark.slow
def test_importing_the_package_loads_no_library():
    script = "import sys, mnist_demo; assert not {'numpy', 'tqdm', 'msgspec'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.slow
def test_evaluate_model_matches_scikit_learn():
    from sklearn import metrics

    model, (images, labels) = load_model("softmax"), MNIST.test
    predicted_labels = model.probabilities(images).argmax(axis=1)
    evaluation = evaluate_model(model, MNIST)
    assert evaluation.accuracy == metrics.accuracy_score(labels, predicted_labels)
    expected_matrix = metrics.confusion_matrix(labels, predicted_labels)
    np.testing.assert_array_equal(evaluation.confusion_matrix, expected_matrix)
    np.testing.assert_allclose(
        evaluation.per_class[["precision", "recall", "f1", "count"]].T,
        metrics.precision_recall_fscore_support(labels, predicted_labels, average=None),
    )
    indices = evaluation.misclassified_indices
    np.testing.assert_array_equal(np.sort(indices), np.flatnonzero(predicted_labels != labels))
    np.testing.assert_array_equal(evaluation.misclassified_images, images[indices])
    assert evaluation.warning == ""
    assert f"{evaluation.accuracy:.2%}" in repr(evaluation)


def test_evaluate_model_warns_about_images_unlike_the_training_data(tmp_path):
    images = mnist_demo.load_dataset("fashion-mnist").test.images[:200]
    dataset = import_arrays(tmp_path, images, np.arange(200) % 2, framing="digit")
    with pytest.warns(UserWarning, match="unlike"):
        evaluation = evaluate_model("softmax", dataset.name, split="all")
    assert "unlike" in evaluation._repr_html_()
    assert evaluation.list_class_metrics()[5]["recall"] is None
    assert "unlike" in compare_models(["softmax"], dataset).warning[0]


@pytest.mark.slow
def test_figures_render_with_their_counts_and_images():
    evaluation = evaluate_model("fashion-softmax", split="validation")
    matrix_chart, mistakes_chart = evaluation.plot_confusion_matrix(), evaluation.plot_mistakes(12)
    counts = [cell["count"] for cell in matrix_chart.data.values]
    assert counts == evaluation.confusion_matrix.ravel().tolist()
    assert len(mistakes_chart.data.values) == 12
    pixels = np.asarray(Image.open(io.BytesIO(render_png(mistakes_chart))).convert("L"))
    assert (pixels < 20).mean() > 0.05  # the thumbnails' black backgrounds
    with pytest.raises(UserError, match="max_count must be between 1 and 500; got 0"):
        evaluation.plot_mistakes(0)


def test_compare_models_ranks_with_confidence_intervals():
    table = compare_models(["softmax", load_model("mlp")])
    assert table.model.tolist() == ["mlp", "softmax"]
    assert table.accuracy[0] == pytest.approx(load_model("mlp").model_card.test_accuracy, abs=2e-4)
    assert ((table.low_95 < table.accuracy) & (table.accuracy < table.high_95)).all()
    assert table.p_value.tolist() == [1, 0]


def test_import_dataset_derives_a_name_and_applies_classes(tmp_path):
    dataset = import_arrays(tmp_path, MNIST.test.images[:60], np.arange(60) % 2, classes=["a", "b"])
    assert (dataset.name, dataset.classes) == ("my digits-1", ("a", "b"))
    assert sum(mnist_demo.load_dataset(dataset.name).split_sizes.values()) == 60


def test_import_model_overwrites_only_on_request_and_on_success(tmp_path):
    path, options = write_onnx_classifier(tmp_path / "a.onnx"), {"dataset": MNIST, "pixels": "0-1"}
    first_id = import_model(path, "mine", **options).model_card.id
    with pytest.raises(UserError, match="already in use"):
        import_model(path, "mine")
    with pytest.raises(UserError, match="already in use"):
        import_model(path, "mlp", overwrite=True)
    with pytest.raises(UserError, match="could not be read"):
        import_model(tmp_path / "missing.onnx", "mine", overwrite=True)
    assert load_model("mine").model_card.id == first_id
    model = import_model(str(path), "mine", overwrite=True, **options)
    assert (model.name, list_model_names()[-1]) == ("mine", "mine")
    assert model.model_card.id != first_id

    altered = mnist_demo.generate_adversarial_example("mine", MNIST.test.images[0], "3", 40)
    assert np.abs(altered.astype(int) - MNIST.test.images[0]).max() <= 40
    assert model.probabilities(altered).argmax() == 3


def test_html_display_escapes_names(tmp_path):
    images, labels = MNIST.test.take(slice(200))
    classes = [f"<i>{digit}" for digit in range(10)]
    dataset = import_arrays(tmp_path, images, labels, classes=classes)
    model = import_model(write_onnx_classifier(tmp_path / "a.onnx"), dataset=dataset, pixels="0-1")
    for result in (model.predict_batch(images[:1])[0], evaluate_model(model)):
        assert "&lt;i&gt;7" in result._repr_html_()
        assert "<i>" not in result._repr_html_()
    assert "7,840" in model._repr_html_()


@pytest.mark.parametrize(
    ("call", "error_pattern"),
    [
        (lambda: evaluate_model(object()), "model must be a name.*got object"),
        (lambda: evaluate_model("mlp", MNIST.test), "dataset must be a name.*got Split"),
        (lambda: evaluate_model("mlp", split="dev"), "split must be one of.*got 'dev'"),
        (lambda: compare_models([]), "at least one model"),
        (lambda: import_model({"fc.weight": 0}), "not its state_dict"),
        (lambda: mnist_demo.train_model("mlp", epoch=2), "epoch"),
        (lambda: mnist_demo.import_dataset("a.csv", framing="x"), "framing must be.*got 'x'"),
    ],
)
def test_invalid_arguments_raise_user_errors(call, error_pattern):
    with pytest.raises(UserError, match=error_pattern):
        call()

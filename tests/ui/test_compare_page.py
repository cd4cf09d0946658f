import json
import re

import numpy as np
import pytest

from mnist_demo import load_dataset, load_model
from mnist_demo.classroom import permissions
from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.submissions import submit_drawing
from mnist_demo.datasets.dataset import SPLIT_NAMES, Split
from mnist_demo.datasets.registry import save_dataset
from mnist_demo.errors import UserError
from mnist_demo.models.history import HISTORY_FILE
from mnist_demo.models.registry import load_model_card
from mnist_demo.models.runtime import LITERT_FILE
from tests.helpers.app_test import (
    click_button,
    get_page_html,
    make_canvas_state,
    select_tab,
    set_state,
)
from tests.helpers.factories import copy_model, make_digit_strokes

pytestmark = pytest.mark.slow

TAB_NAMES = ("Side by side", "Leaderboard", "Mistakes", "Stress test", "Learning", "Confidence")
MNIST = load_dataset("mnist")


def get_predicted_labels(app):
    return re.findall(r'class="model-prediction .*?<b>(.*?)</b>', get_page_html(app))


def open_tab(app, tab_name):
    return select_tab(app, tab_name, "compare_tab")


def test_predictions_tab_opens_on_a_disagreement_then_classifies_the_drawing(open_app):
    app = open_app("compare", model_name="cnn")
    assert app.multiselect[0].value == ["softmax", "mlp", "fast-cnn", "cnn"]
    assert "They disagree" in get_page_html(app)
    assert len(set(get_predicted_labels(app))) > 1

    set_state(app, compare_canvas=make_canvas_state(make_digit_strokes(0)))
    assert get_predicted_labels(app.run()) == ["0"] * 4
    assert "They all say" in get_page_html(app)


def test_model_selection_is_read_from_the_url_and_persists_across_pages_and_datasets(open_app):
    app = open_app(query={"models": "mlp,missing,softmax,mlp"})
    assert "missing" in app.toast[0].value
    app.switch_page("pages/compare.py").run()
    assert app.multiselect[0].value == ["mlp", "softmax"]

    open_tab(app.multiselect[0].select("fast-cnn").run(), "Learning")
    app.selectbox("dataset_name_selector").set_value("fashion-mnist").run()
    assert all(name.startswith("fashion") for name in app.multiselect[0].value)

    app.selectbox("dataset_name_selector").set_value("mnist").run()
    app.switch_page("pages/draw.py").run().switch_page("pages/compare.py").run()
    assert app.multiselect[0].value == ["mlp", "softmax", "fast-cnn"]
    assert app.session_state["compare_tab"] == "Learning"
    assert "Choose a model" in app.multiselect[0].set_value([]).run().info[0].value


def test_mcnemar_test_is_significant_for_different_models_and_not_for_identical_ones(open_app):
    copy_model("softmax", "softmax-copy")
    app = open_app("compare", compared_model_names=["softmax", "softmax-copy", "mlp"])
    html = get_page_html(open_tab(app, "Leaderboard"))
    assert "MLP is better, by more than chance" in html
    assert "…" not in html  # the placeholder for a latency that has not been measured

    app.selectbox("first_model_name_selector").set_value("softmax-copy").run()
    app.selectbox("second_model_name_selector").set_value("softmax").run()
    assert "could be chance" in get_page_html(app)
    assert "answer 0 of 10,000" in get_page_html(app)


def test_training_history_x_axis_is_steps_or_seconds(open_app):
    app = open_tab(open_app("compare", compared_model_names=["softmax", "mlp"]), "Learning")
    for x_axis in ("seconds", "step"):
        app.segmented_control("history_x_axis").set_value(x_axis)
        [history_chart, _preload_chart] = open_tab(app, "Learning").get("vega_lite_chart")
        assert json.loads(history_chart.proto.spec)["encoding"]["x"]["title"] == x_axis


def test_distortion_sliders_change_the_input_of_every_model(open_app):
    app = open_tab(open_app("compare", compared_model_names=["softmax", "fast-cnn"]), "Stress test")
    assert len(set(get_predicted_labels(app))) == 2
    assert len(set(get_predicted_labels(click_button(app, "Reset the sliders")))) == 1
    app.slider("distortion_Invert").set_value(100.0).run()
    assert "model-prediction incorrect" in get_page_html(app)


@pytest.mark.parametrize("image_count", [0, 1, 8])
def test_tabs_handle_markup_in_class_names_small_splits_and_imported_models(open_app, image_count):
    classes = ("<i>a</i>", "*b*", *"cdefghij")
    split = Split(MNIST.test.images[:image_count], np.arange(image_count) % 2)
    save_dataset("markup", classes[:2], dict.fromkeys(SPLIT_NAMES, split), "digit")
    copy_model("mlp", "trained", classes=classes)
    model_directory = copy_model("softmax", "imported", classes=classes[::-1], recipe=None)
    (model_directory / HISTORY_FILE).unlink()
    app = open_app("compare", dataset_name="markup")
    for model_names in (["trained", "imported"], ["imported"]):
        app.multiselect[0].set_value(model_names).run()
        for tab_name in TAB_NAMES:
            assert "<i>a" not in get_page_html(open_tab(app, tab_name))
        assert bool(app.info) == (image_count == 0)


def test_leaderboard_updates_when_the_classroom_dataset_grows(open_app):
    app = open_app("compare", compared_model_names=["softmax", "mlp"])
    images, labels = MNIST.test
    test_sizes = []
    for indices in (range(12), range(12, 30)):
        for index in indices:
            student = User(str(index // 3), is_teacher=False)
            submit_drawing(student, images[index], int(labels[index]))
        set_state(app, dataset_name="class")
        test_sizes.append(load_dataset("class").split_sizes["test"])
        html = get_page_html(open_tab(app, "Leaderboard"))
        assert f"of {test_sizes[-1]} images" in html
        assert html.count("<mark>mnist</mark>") == 2
    assert test_sizes[0] < test_sizes[1]


def test_leaderboard_follows_selection_and_keeps_failed_run_off_the_axis(open_app):
    copy_model("softmax", "failed", test_accuracy=0.1)
    app = open_app("compare", compared_model_names=["softmax", "mlp", "failed"])
    html = get_page_html(open_tab(app, "Leaderboard"))
    assert (html.count("confidence-interval"), html.count("below-axis")) == (3, 1)
    assert "<span>90%</span><span>100%</span>" in html

    (copy_model("softmax", "invalid") / LITERT_FILE).write_bytes(b"not a network")
    set_state(app, is_leaderboard_complete=True)
    html = get_page_html(open_tab(app, "Leaderboard"))
    assert "Classic CNN" in html and "Fast CNN" in html


def test_scores_on_unfamiliar_images_carry_a_warning(open_app):
    images = load_dataset("fashion-mnist").test.images[:20]
    splits = dict.fromkeys(SPLIT_NAMES, Split(images, np.arange(20) % 2))
    save_dataset("scans", ("0", "1"), splits, "digit")
    app = open_app("compare", compared_model_names=["softmax"])
    assert not app.warning
    set_state(app, dataset_name="scans")
    assert "unlike" in app.run().warning[0].value


def test_error_analysis_shows_all_errors_when_they_fit_the_gallery(open_app):
    split = MNIST.test.take(slice(60))
    save_dataset("small", MNIST.classes, dict.fromkeys(SPLIT_NAMES, split), "digit")
    predicted_labels = load_model("softmax").compute_logits(split.images).argmax(axis=1)
    error_count = np.sum(predicted_labels != split.labels)
    assert error_count > 1
    app = open_app("compare", dataset_name="small", compared_model_names=["softmax"])
    html = get_page_html(open_tab(app, "Mistakes"))
    assert f"{error_count} mistakes in 60 test images" in html


def test_corrupt_dataset_shows_an_error_and_no_progress_bar(open_app, data_directory):
    splits = dict.fromkeys(SPLIT_NAMES, MNIST.test.take(slice(9)))
    save_dataset("invalid", MNIST.classes, splits, "digit")
    (data_directory / "datasets" / "invalid" / "test.npz").write_bytes(b"invalid")
    app = open_app("compare", dataset_name="invalid")
    for tab_name in ("Side by side", "Mistakes", "Stress test"):
        set_state(app, compare_tab=tab_name)
        assert not app.run().exception
        assert "is corrupt" in app.error[0].value
        assert not app.get("progress")


def test_corrupt_and_deleted_models_are_removed_from_the_selection(open_app):
    (copy_model("softmax", "invalid") / LITERT_FILE).write_bytes(b"not a network")
    app = open_app("compare", compared_model_names=["invalid", "deleted", "mlp"])
    assert len(get_predicted_labels(app)) == 1
    assert app.session_state["compared_model_names"] == ["mlp"]
    assert "corrupt" in app.toast[0].value
    assert "has been deleted" in app.toast[1].value
    assert "MLP" in get_page_html(open_tab(app, "Leaderboard"))


def test_default_models_replace_a_selection_of_only_deleted_models(open_app):
    assert len(get_predicted_labels(open_app("compare", compared_model_names=["deleted"]))) == 4


@pytest.mark.parametrize("options", [{"is_teacher": False}, {"query": {"view": "simple"}}])
def test_upload_button_is_hidden_from_students_and_in_the_simple_view(open_app, options):
    assert "Upload" not in [button.label for button in open_app("compare", **options).button]


def test_uploaded_model_is_added_to_the_comparison(open_app, monkeypatch):
    def import_without_tensorflow(
        content, filename, name, dataset_name, input_scaling, weights_content
    ):
        if (content, weights_content) != (b"{}", b"weights"):
            raise UserError("The file is not a model.")
        copy_model("mlp", name, recipe=None, note=f"It takes pixels {input_scaling}.")
        return load_model_card(name)

    monkeypatch.setattr(permissions, "import_uploaded_model", import_without_tensorflow)
    app = click_button(open_app("compare", compared_model_names=["softmax"]), "Upload")
    app.file_uploader[0].set_value([("custom.keras", b"invalid", "application/zip")]).run()
    assert click_button(app, "Add the model").error[0].value == "The file is not a model."

    weights_file = ("weights.h5", b"weights", "application/x-hdf5")
    app.file_uploader[0].set_value([weights_file, ("a.onnx", b"", "text/plain")]).run()
    assert "got 2 files" in click_button(app, "Add the model").error[0].value

    app.file_uploader[0].set_value([weights_file, ("custom.json", b"{}", "text/json")]).run()
    scaling_selectbox = next(widget for widget in app.selectbox if "pixels" in widget.label)
    scaling_selectbox.set_value("0-255").run()
    assert "255" in click_button(app, "Add the model").success[0].value
    assert click_button(app, "Compare it").multiselect[0].value == ["softmax", "custom"]

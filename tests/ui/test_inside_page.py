import re

import pytest
from scipy.special import softmax

from mnist_demo import load_dataset, load_model
from mnist_demo.analysis import nearest_neighbors
from mnist_demo.datasets.dataset import SPLIT_NAMES
from mnist_demo.datasets.registry import save_dataset
from mnist_demo.models.model_card import DatasetUsage
from mnist_demo.preprocessing.strokes import Stroke
from mnist_demo.ui.session_state import SelectedImage
from tests.helpers.app_test import click_button, get_page_html, select_tab, set_state
from tests.helpers.canvas import make_canvas_state
from tests.helpers.factories import copy_model, make_digit_strokes

pytestmark = pytest.mark.slow

# For each tab, a substring of its HTML or its caption.
TAB_MARKERS = {
    "Network": "Click a neuron",
    "Filter": "Drag the window",
    "Neuron": "multiplies each input",
    "Scores": "never changes",
    "What mattered": "ruled it out",
    "Look-alikes": "study it",
    "Learn": "loss = −log",
    "Fool it": "= the result",
}
MNIST = load_dataset("mnist")


def get_caption_and_label(app):
    return re.search(r"<small>([^<]*)</small>It says <b>(.*?)</b>", get_page_html(app)).groups()


def open_tab(app, tab_name):
    return select_tab(app, tab_name, "inside_tab")


def get_content(app):
    return get_page_html(app) + "".join(caption.value for caption in app.caption)


def get_percentages(app):
    return list(map(float, re.findall(r"--probability:([\d.]+)%", get_page_html(app))))


def test_input_is_the_most_recent_of_the_drawing_and_the_selected_image(open_app):
    app = open_app("inside")
    assert get_caption_and_label(app) == ("Test image 0, labeled 7", "7")

    set_state(app, inside_canvas=make_canvas_state(make_digit_strokes(3)))
    assert get_caption_and_label(app.run()) == ("Your drawing", "3")

    set_state(app, selected_image=SelectedImage(MNIST.test.images[1], "<i>"))
    assert get_caption_and_label(app.run()) == ("&lt;i&gt;", "2")
    assert get_caption_and_label(click_button(app, "Back to my drawing")) == ("Your drawing", "3")

    click_button(app, "Clear")
    caption, _ = get_caption_and_label(click_button(app, "Another image"))
    assert "Test image" in caption

    set_state(app, inside_canvas=make_canvas_state(make_digit_strokes(0)))
    assert get_caption_and_label(app.run()) == ("Your drawing", "0")


def test_no_tab_shows_a_result_for_a_dot(open_app):
    app = open_app("inside", model_name="tiny-mlp")
    dot = Stroke(make_digit_strokes(1)[0].points[:1], width=18)
    set_state(app, inside_canvas=make_canvas_state([dot]))
    for tab_name in TAB_MARKERS.keys() - {"Filter"}:
        html = get_page_html(open_tab(app, tab_name))
        assert "only a dot" in html and "No answer yet" in html
        assert "<img" not in html and "%" not in html


@pytest.mark.parametrize(
    ("model_name", "unavailable_tabs"),
    [("softmax", {"Filter"}), ("fashion-mlp", {"Filter", "Learn"}), ("fast-cnn", {"Learn"})],
)
def test_every_tab_renders_or_suggests_a_model(open_app, monkeypatch, model_name, unavailable_tabs):
    monkeypatch.setattr(nearest_neighbors, "MAX_SEARCH_IMAGES", 200)
    app = open_app("inside", model_name=model_name)
    for tab_name, marker in TAB_MARKERS.items():
        open_tab(app, tab_name)
        assert (marker in get_content(app)) == (tab_name not in unavailable_tabs) != bool(app.info)
    if "Filter" in unavailable_tabs:
        assert "Drag" in get_content(click_button(open_tab(app, "Filter"), "Open Fast CNN"))


def test_softmax_tab_matches_scipy_at_the_selected_temperature(open_app):
    app = open_tab(open_app("inside", model_name="mlp"), "Scores")
    app.select_slider("temperature").set_value(5)
    logits = load_model("mlp").compute_logits(MNIST.test.images[:1])[0]
    expected = softmax(logits / 5) * 100
    assert get_percentages(open_tab(app, "Scores")) == pytest.approx(expected, abs=0.06)


def test_learn_tab_steps_a_private_copy_and_resets_it(open_app):
    def click_on_tab(label):
        set_state(app, inside_tab="Learn")
        return get_percentages(click_button(app, label))

    app = open_tab(open_app("inside", model_name="tiny-mlp"), "Learn")
    untrained = get_percentages(app)
    assert max(untrained) < 30
    assert untrained[7] < click_on_tab("Step")[7] < click_on_tab("Step")[7]
    assert "after 2 steps" in get_page_html(app)
    assert click_on_tab("Reset") == untrained

    expected = 100 * load_model("tiny-mlp").probabilities(MNIST.test.images[:1])[0]
    app.toggle("is_copy_trained").set_value(True)
    assert get_percentages(open_tab(app, "Learn")) == pytest.approx(expected, abs=0.06)
    next(box for box in app.selectbox if box.label == "This image is a").set_value("3")
    assert click_on_tab("Step")[7] < 50
    start, now = map(float, re.search(r"([\d.]+)% right.*?([\d.]+)%", get_page_html(app)).groups())
    assert start > 90 and now < start - 3

    other_user_app = open_tab(
        open_app("inside", model_name="tiny-mlp", is_copy_trained=True), "Learn"
    )
    assert get_percentages(other_user_app) == pytest.approx(expected, abs=0.06)


def test_adversarial_tab_reports_success_and_failure(open_app):
    app = open_tab(open_app("inside", model_name="fast-cnn"), "Fool it")
    assert "Fooled: it reads this 7 as 3." in get_page_html(app)
    assert "<small>Handwriting</small>" in get_page_html(app)
    app.slider("attack_strength").set_value(4)
    assert "Not fooled: it reads 7, not 3." in get_page_html(open_tab(app, "Fool it"))
    app.toggle("is_attack_from_blank").set_value(True)
    assert "an ideal 3" in get_page_html(open_tab(app, "Fool it"))

    app.toggle("is_attack_from_blank").set_value(False)
    open_tab(app, "Fool it").slider("attack_strength").set_value(128)
    set_state(app, inside_canvas=make_canvas_state(make_digit_strokes(3)))
    assert "Fooled: it reads this 3 as 8." in get_page_html(open_tab(app, "Fool it"))


@pytest.mark.parametrize("bundled_name", ["softmax", "fast-cnn"])
def test_tabs_escape_class_names_and_handle_a_deleted_training_dataset(open_app, bundled_name):
    classes = tuple(f'"><u>{label}' for label in range(10))
    datasets = [DatasetUsage("deleted", "x", "", 1)]
    copy_model(bundled_name, "imported", recipe=None, classes=classes, datasets=datasets)
    app = open_app("inside", model_name="imported")
    for tab_name in TAB_MARKERS:
        html = get_page_html(open_tab(app, tab_name))
        assert "&lt;u&gt;7" in html
        assert "<u>" not in html
    assert "no longer here" in open_tab(app, "Look-alikes").info[0].value


def test_input_falls_back_to_mnist_if_the_training_dataset_is_corrupt(open_app, data_directory):
    splits = dict.fromkeys(SPLIT_NAMES, MNIST.test.take(slice(9)))
    dataset = save_dataset("invalid", MNIST.classes, splits, "digit")
    (data_directory / "datasets" / "invalid" / "test.npz").write_bytes(b"invalid")
    copy_model("mlp", "mlp-copy", datasets=[DatasetUsage("invalid", dataset.id, "", 9)])
    app = open_app("inside", model_name="mlp-copy")
    for tab_name in ("Scores", "Neuron"):
        _, predicted_label = get_caption_and_label(open_tab(app, tab_name))
        assert predicted_label == "7"

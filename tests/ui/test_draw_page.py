import re

import pytest

from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.models.digit_recognition import SEVERAL_DIGITS_REASON
from mnist_demo.models.registry import delete_model_directory, load_model, load_model_card
from mnist_demo.preprocessing.strokes import CANVAS_SIZE, Stroke, fit_paths_to_canvas
from mnist_demo.ui.components.drawing import encode_strokes
from mnist_demo.ui.components.markup import format_html
from mnist_demo.ui.draw.digit import render_digit
from mnist_demo.ui.live.view import LiveInput
from tests.helpers.app_test import click_button, get_page_html, set_state
from tests.helpers.browser import make_digit_paths
from tests.helpers.canvas import make_canvas_state
from tests.helpers.factories import copy_model

pytestmark = pytest.mark.slow


def make_digit_state(digit, size=150, position=(0.5, 0.5)):
    return make_canvas_state(fit_paths_to_canvas(make_digit_paths(digit), size, 18, position))


def get_label(app):
    return re.search(r'"verdict"><span>(.*?)</span>', get_page_html(app)).group(1)


def test_predicted_label_follows_example_clear_and_undo(open_app):
    # A button reruns only its fragment. In a browser, the live route then updates the label.
    app = open_app()
    assert get_label(app) == ""
    assert get_label(click_button(app, "Try an example").run()).isdigit()
    assert get_label(click_button(app, "Clear").run()) == ""
    assert get_label(click_button(app, "Undo").run()).isdigit()


def test_resize_only_applies_while_its_toggle_is_visible_and_is_passed_to_inside(open_app):
    app = open_app(canvas=make_digit_state(8, 70, (1, 1)), is_resize_only=True)
    assert get_label(app) == "8"
    set_state(app, is_preprocessing_open=True)
    html = get_page_html(app.run())
    assert "Shrunk as it is" in html and "Centered" not in html
    image = click_button(app, "Look inside").session_state["selected_image"].pixels
    assert image.any() and not image[:18, :18].any()


def test_several_digits_are_reported_and_copied_to_number_mode(open_app):
    app = open_app(canvas=make_digit_state(4, 110, (0, 0.5)))
    assert "several-digits" not in get_page_html(app)
    set_state(app, canvas=make_digit_state(2, 110, (1, 0.5)))
    assert "several-digits" in get_page_html(app.run())
    assert get_label(click_button(app, "Read as a number")) == "42"


def test_one_drawing_is_submitted_once(open_app):
    app = open_app(canvas=make_digit_state(4))
    for label in (4, 4, 9):
        app.pills(key="submitted_label").set_value(label).run()
    assert "already sent as 4" in app.toast[0].value
    drawings = get_drawing_database().read_current_snapshot().drawings
    assert [drawing.label for drawing in drawings] == [4]


def test_fashion_model_predicts_class_names(open_app):
    app = open_app(model_name="fashion-cnn")
    assert any("filled shape" in element.proto.body for element in app.get("html"))
    label = get_label(click_button(app, "Try an example").run())
    assert label in load_model_card("fashion-cnn").classes


@pytest.mark.parametrize("failure", ["deleted", "corrupt"])
def test_unavailable_model_falls_back_to_default_with_warning(open_app, failure):
    model_directory = copy_model("mlp", "custom")
    app = open_app(canvas=make_digit_state(3))
    if failure == "deleted":
        delete_model_directory("custom")
    else:
        (model_directory / "model.tflite").write_bytes(b"invalid")
    app.session_state["model_name"] = "custom"
    app.run()
    assert get_label(app) == "3" and app.selectbox[0].value == "handwriting"
    assert app.session_state["model_name"] == "handwriting"  # so that the URL is a valid link
    assert any(failure in warning for warning in app.session_state["shown_warnings"])


def test_unfinished_stroke_shows_no_warning():
    model = load_model()
    paths = [*make_digit_paths(4, 0.4, (0, 0.5)), *make_digit_paths(2, 0.4, (1, 0.5))]
    strokes = encode_strokes(Stroke(path * CANVAS_SIZE, 18) for path in paths)
    for is_pen_down in (False, True):
        patches = render_digit(LiveInput(strokes, is_pen_down), model, False, False)
        assert (SEVERAL_DIGITS_REASON in format_html(patches["details"])) != is_pen_down

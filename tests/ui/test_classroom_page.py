import json
import re

import pytest

from mnist_demo.classroom import submissions
from mnist_demo.classroom.fooling import list_fooling_attempts
from mnist_demo.classroom.permissions import (
    is_student_training_enabled,
    set_student_training_enabled,
)
from mnist_demo.classroom.submissions import (
    accept_drawing,
    delete_writer_drawings,
    submit_drawing,
)
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.datasets.registry import list_dataset_names
from mnist_demo.models.registry import BUNDLED_MODEL_NAMES, list_model_names
from mnist_demo.preprocessing.strokes import fit_paths_to_canvas, preprocess_strokes
from mnist_demo.ui.classroom import invitation
from mnist_demo.ui.classroom.submission_form import CANVAS_KEY, DRAWING_NAME
from tests.helpers.app_test import click_button, get_page_text, set_state
from tests.helpers.browser import make_digit_paths
from tests.helpers.canvas import make_canvas_state, round_strokes
from tests.helpers.factories import (
    STUDENT,
    TEACHER,
    make_noise_image,
    populate_class,
    submit_drawings,
)
from tests.helpers.fine_tuned_models import make_fine_tuned_model

pytestmark = pytest.mark.slow


def draw_digit(app, canvas_key, digit, size=120):
    """Set the canvas `canvas_key` to an off-center `digit`, and return the expected 28x28 image."""
    strokes = fit_paths_to_canvas(make_digit_paths(digit), size, 14, position=(0, 0))
    app.session_state[canvas_key] = make_canvas_state(strokes)
    return preprocess_strokes(round_strokes(strokes), "digit").image


def get_prompted_digit(app):
    return int(re.search(r" an? <b>(\d)</b>", get_page_text(app)).group(1))


def get_canvas_strokes(app):
    return app.session_state["drawings"][DRAWING_NAME].strokes


def list_gallery_cells(app):
    components = [element.proto for element in app.get("bidi_component")]
    galleries = [proto for proto in components if proto.component_name == "gallery"]
    return [cell for proto in galleries for cell in json.loads(proto.json)["cells"]]


def read_snapshot():
    return get_drawing_database().read_current_snapshot()


def test_page_without_join_url_shows_canvas_and_invitation_help(open_app):
    page_text = get_page_text(open_app("classroom"))
    assert "serve --classroom" in page_text and "Draw a" in page_text
    assert not get_drawing_database().path.exists()


def test_network_selector_changes_qr_code(open_app, monkeypatch):
    join_urls = ["http://10.1.2.3:8501", "http://172.17.0.1:8501"]
    monkeypatch.setattr(invitation, "list_join_urls", lambda: join_urls)
    app = open_app("classroom")
    assert f"QR code for {join_urls[0]}/classroom" in get_page_text(app)
    app.radio(key="network_address").set_value(join_urls[1]).run()
    assert f"QR code for {join_urls[1]}/classroom" in get_page_text(app)


def send_round(app, misdrawn_digits):
    """Send ten drawings, of which `misdrawn_digits` look like the next digit. Return the images."""
    images = {}
    for _ in range(10):
        digit = get_prompted_digit(app)
        shape = (digit + 1) % 10 if digit in misdrawn_digits else digit
        images[digit] = draw_digit(app, CANVAS_KEY, shape, size=120 + 7 * digit)
        click_button(app, "Send")
    return images


def test_round_prompts_for_each_digit_once_and_ends_with_its_result(open_app):
    app = open_app("classroom", is_teacher=False)
    assert "The canvas is blank" in get_page_text(click_button(app, "Send"))
    images = send_round(app, misdrawn_digits=(2, 6))
    assert sorted((drawing.label, drawing.pixels) for drawing in read_snapshot().drawings) == [
        (digit, images[digit].tobytes()) for digit in range(10)
    ]
    page_text = get_page_text(app)
    assert "It read 8 of your 10" in page_text and "The model “Handwriting” missed" in page_text
    assert sorted(re.findall(r"<figcaption>(.*?)<", page_text)) == ["2 → 3", "6 → 7"]
    click_button(app, "Another round")
    assert "10 sent" in get_page_text(app) and not get_canvas_strokes(app)


def test_fooling_round_ends_with_its_result_and_stays_out_of_the_dataset(open_app):
    app = open_app("classroom", is_teacher=False, query={"tab": "fool-it"})
    send_round(app, misdrawn_digits=(2,))
    assert "You fooled it 1 of 10 times" in get_page_text(app)
    assert not read_snapshot().drawings and "class" not in list_dataset_names()

    [attempt] = [attempt for attempt in list_fooling_attempts() if attempt.is_successful]
    app = open_app("classroom", query={"tab": "fool-it"}, selected_attempt_id=attempt.id)
    assert "1 fooled it" in get_page_text(app) and not list_gallery_cells(app)
    app.toggle(key="is_reviewing_attempts").set_value(True).run()
    assert [cell["text"] for cell in list_gallery_cells(app)] == ["2 → 3"]
    click_button(app, "Remove")
    assert len(list_fooling_attempts()) == 9


def test_wall_marks_and_filters_a_students_own_drawings(open_app):
    submit_drawings("other writer", 2)
    [own_id] = submit_drawings(STUDENT.id)
    app = open_app("classroom", is_teacher=False, query={"tab": "wall"})
    assert [cell["tag"] for cell in list_gallery_cells(app)] == ["you", "", ""]
    app.toggle(key="is_own_only").set_value(True).run()
    assert [cell["id"] for cell in list_gallery_cells(app)] == [own_id]


def test_scoreboard_warns_while_most_drawings_are_unlike_the_training_data(open_app):
    for seed in range(2):
        accept_drawing(TEACHER, submit_drawing(STUDENT, make_noise_image(seed), 3).drawing_id)
    app = open_app("classroom")
    assert "unlike the training data" in app.warning[0].value
    submit_drawings("writer", 4)
    assert not app.run().warning


def test_new_class_resets_the_count_and_the_link_but_not_the_prompt(open_app):
    submit_drawings(STUDENT.id, 8)
    student_app = open_app("classroom", is_teacher=False)
    digit = get_prompted_digit(student_app)
    app = open_app("classroom", query={"tab": "manage", "dataset": "class", "also": "class"})
    assert "dataset=class" in app.code[0].value
    assert "as the dataset “Earlier class 1”" in get_page_text(app)
    click_button(app, "Start a new class")
    assert app.selectbox(key="dataset_name_selector").value == "mnist"
    assert app.code[0].value.endswith("/classroom") and "class-1" in list_dataset_names()
    assert "0 sent" in get_page_text(student_app.run())
    assert get_prompted_digit(student_app) == digit

    submit_drawings("writer", 2)
    assert "too small to be a dataset" in get_page_text(app.run())
    click_button(app, "Start a new class")
    labels = [button.proto.label for button in app.get("download_button")]
    assert labels[1:3] == ["Earlier class 2: 2 drawings", "Earlier class 1: 8 drawings"]


def test_submission_form_prompts_for_same_digit_after_reconnection(open_app):
    app = open_app("classroom", is_teacher=False)
    for _ in range(3):
        draw_digit(app, CANVAS_KEY, get_prompted_digit(app))
        click_button(app, "Send")
    reconnected_app = open_app("classroom", is_teacher=False)
    assert "3 sent" in get_page_text(reconnected_app)
    assert get_prompted_digit(reconnected_app) == get_prompted_digit(app)


def test_rejected_submission_remains_on_canvas(open_app, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_DRAWINGS_PER_CLASS", 0)
    app = open_app("classroom", is_teacher=False)
    draw_digit(app, CANVAS_KEY, 4)
    click_button(app, "Send")
    assert "class is full" in get_page_text(app) and get_canvas_strokes(app)


def test_draw_page_submits_normalized_image_in_resize_only_mode(open_app):
    app = open_app("draw", is_teacher=False, is_resize_only=True, is_preprocessing_open=True)
    expected_image = draw_digit(app, "canvas", 4)
    app.pills(key="submitted_label").set_value(4).run()
    [stored_drawing] = read_snapshot().drawings
    assert (stored_drawing.label, stored_drawing.pixels) == (4, expected_image.tobytes())


def test_draw_page_does_not_submit_examples_photos_or_non_digits(open_app):
    app = open_app("draw")
    click_button(app, "Try an example")
    app.pills(key="submitted_label").set_value(4).run()
    assert "example" in app.toast[0].value and not read_snapshot().drawings
    assert not open_app("draw", draw_mode="Photo").pills
    assert not open_app("draw", model_name="fashion-mlp").pills


def test_drawing_editor_relabels_deletes_and_accepts(open_app):
    first_id, second_id, _ = submit_drawings("writer", 3)
    flagged_id = submit_drawing(STUDENT, make_noise_image(), 3).drawing_id
    app = open_app("classroom", selected_drawing_id=first_id)
    assert "3 drawings <span>1 writer" in get_page_text(app)
    new_label = (read_snapshot().drawings[0].label + 1) % 10
    app.segmented_control(key=f"label_{first_id}").set_value(new_label).run()
    assert read_snapshot().drawings[0].label == new_label
    click_button(app, "Remove")
    assert read_snapshot().drawings[0].id == second_id
    set_state(app, selected_drawing_id=flagged_id)
    app.toggle(key="is_reviewing_flagged").set_value(True).run()
    click_button(app, "Accept")
    set_state(app, selected_drawing_id=second_id)
    click_button(app.run(), "Remove all of them")
    assert [drawing.id for drawing in read_snapshot().accepted_drawings] == [flagged_id]


def test_gallery_handles_deletion_of_last_page(open_app):
    populate_class(writer_count=5, drawings_per_writer=19)
    app = open_app("classroom", submission_page=3)
    delete_writer_drawings(TEACHER, "writer 0")
    assert "76 drawings" in get_page_text(app.run()) and not app.exception and not app.error


def test_student_sees_no_teacher_controls(open_app):
    drawing_id = populate_class().drawings[0].id
    submit_drawing(STUDENT, make_noise_image(), 3)
    for view_name in ("Wall", "Teach it"):
        app = open_app(
            "classroom", is_teacher=False, classroom_view=view_name, selected_drawing_id=drawing_id
        )
        assert not app.button
        assert [toggle.key for toggle in app.toggle] in (
            [],
            ["is_misclassified_only", "is_own_only"],
        )
        assert "Manage" not in app.segmented_control(key="classroom_view").options


def test_manage_view_applies_teacher_actions(open_app):
    populate_class(writer_count=1)
    make_fine_tuned_model("student-model", owner_id="student")
    make_fine_tuned_model("teacher-model")
    app = open_app("classroom", classroom_view="Manage", model_name="mlp")
    app.toggle(key="is_student_training_enabled").set_value(False).run()
    assert not is_student_training_enabled()
    click_button(app, "Delete 1 model")
    assert list_model_names()[len(BUNDLED_MODEL_NAMES) :] == ["teacher-model"]
    click_button(app, "Start a new class")
    assert read_snapshot().version.number == 2
    next(toggle for toggle in app.toggle if toggle.label == "Simple view").set_value(True).run()
    assert app.code[0].value.endswith("/?model=mlp&view=simple")


def test_link_builder_defaults_to_previous_page_and_view_mode(open_app):
    # open_app runs the Draw page first, so Draw is the previous page.
    app = open_app("classroom", query={"view": "simple"}, classroom_view="Manage")
    assert app.code[0].value.endswith(":8501/?view=simple")
    app = open_app("classroom", previous_page_title="Train", classroom_view="Manage")
    assert app.code[0].value.endswith("/train")


def test_captions_describe_holdout_set_of_fine_tuned_model(open_app):
    populate_class(writer_count=2)
    model_card = make_fine_tuned_model()
    app = open_app("classroom", is_teacher=False, classroom_view="Teach it")
    assert "too few writers" in get_page_text(app)
    populate_class(writer_count=4)  # the third writer becomes the test writer
    page_text = get_page_text(open_app("classroom", model_name=model_card.name))
    assert "only on 10 drawings" in page_text and "flatter" in page_text
    app = open_app("classroom", model_name="mlp", classroom_view="Teach it")
    assert "0 put right <span>0 now wrong" in get_page_text(app)  # a copy has the same weights


@pytest.mark.parametrize("page", ["dataset", "compare", "train"])
def test_smallest_class_dataset_opens_on_other_pages(open_app, page):
    set_student_training_enabled(TEACHER, False)  # so that the Train page starts no worker
    submit_drawings("writer", 8)
    app = open_app(page, is_teacher=False, query={"dataset": "class"})
    assert app.selectbox(key="dataset_name_selector").value == "class" and not app.error

import json
import re

import numpy as np
import pytest

from mnist_demo.analysis.tsne import tsne_runner
from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.submissions import submit_drawing
from mnist_demo.datasets.dataset import SPLIT_NAMES, Split
from mnist_demo.datasets.registry import list_dataset_names, load_dataset, save_dataset
from mnist_demo.models.registry import load_model
from tests.helpers.app_test import click_button, get_page_html, select_tab, set_state
from tests.helpers.csv_datasets import make_two_class_csv
from tests.helpers.factories import save_mnist_subset

pytestmark = pytest.mark.slow

MNIST = load_dataset("mnist")


def get_selected_image(app):
    """Return the split name and index of the image whose details are displayed."""
    assert not app.exception and not app.error
    split_title, index = re.search(r"(\w+) image (\d+), labeled", get_page_html(app)).groups()
    return split_title.lower(), int(index)


def test_page_opens_on_pixel_values_and_one_hot_vector_of_first_image(open_app):
    app = open_app("dataset")
    assert get_selected_image(app) == ("train", 0)
    grid = re.search(r'class="pixel-values".*?</div></div>', get_page_html(app)).group()
    assert list(map(int, re.findall(r">(\d+)<", grid))) == list(MNIST.train.images[0].flat)
    one_hot = re.findall(r'title="\d">(\d)<', get_page_html(app))
    assert one_hot == [str(int(label == MNIST.train.labels[0])) for label in range(10)]


def test_pagination_filters_and_index_input_select_expected_image(open_app):
    app = open_app("dataset", model_name="softmax")
    assert get_selected_image(click_button(app, "Next")) == ("train", 48)
    click_button(app, "Back")
    assert get_selected_image(click_button(app, "Back")) == ("train", 54_960)
    app.selectbox("class_filter").set_value("4").run()
    _, index = get_selected_image(click_button(app, "Shuffle"))
    assert MNIST.train.labels[index] == 4

    app.selectbox("prediction_filter").set_value("Confidently wrong").run()
    split_name, index = get_selected_image(app)
    [prediction] = load_model("softmax").predict_batch(MNIST.test.images[[index]])
    assert (split_name, MNIST.test.labels[index]) == ("test", 4)
    assert prediction.label != "4" and prediction.probability > 0.9

    app.number_input("image_index_input").set_value(9999).run()
    assert get_selected_image(app) == ("test", 9999)
    app.number_input("image_index_input").set_value(10_000).run()
    assert "0 to 9,999" in app.toast[0].value
    assert "Test image 9999" in get_page_html(click_button(app, "Look inside"))
    assert np.array_equal(app.session_state["selected_image"].pixels, MNIST.test.images[9999])


@pytest.mark.parametrize("class_count", [2, 100])
def test_tiny_dataset_without_model_renders_with_escaped_class_names(open_app, class_count):
    classes = tuple(f"<b>*{label}*" for label in range(class_count))
    split = Split(MNIST.test.images[:2], np.arange(2))
    save_dataset("tiny", classes, dict.fromkeys(SPLIT_NAMES, split), "digit")
    app = open_app("dataset")
    app.selectbox("class_filter").set_value("4").run()
    app.selectbox("prediction_filter").set_value("Least sure").run()
    app.selectbox("dataset_name_selector").set_value("tiny").run()
    assert get_selected_image(app) == ("test", 0) and "No model knows" in app.info[0].value
    assert "&lt;b&gt;*0*" in get_page_html(app) and "<b>*" not in get_page_html(app)
    select_tab(app, "Classes", "dataset_tab")
    assert f"6 images in {class_count} classes" in get_page_html(app)
    assert "A map needs" in select_tab(app, "Map", "dataset_tab").info[0].value


def test_class_dataset_summary_includes_new_submissions(open_app):
    app = open_app("dataset")
    for indices in (range(20), range(20, 40)):
        for index in indices:
            submit_drawing(User(str(index), is_teacher=False), MNIST.test.images[index], index % 10)
        set_state(app, dataset_name="class")
        image_count = sum(load_dataset("class").split_sizes.values())
        assert image_count > indices[0]
        assert f"{image_count} images" in get_page_html(select_tab(app, "Classes", "dataset_tab"))
        assert not [button for button in app.button if button.label == "Delete"]


def test_teacher_previews_saves_and_deletes_dataset(open_app):
    content = make_two_class_csv(range(30))
    app = click_button(open_app("dataset"), "Upload")
    app.file_uploader[0].set_value([("invalid.csv", content + b"\n1,2", "text/csv")]).run()
    assert "31" in app.error[0].value
    app.file_uploader[0].set_value([("pets.csv", content, "text/csv")]).run()
    app.text_input[1].set_value("cat, dog").run()
    assert any("30 images in 2 classes" in element.value for element in app.markdown)
    assert "pets" not in list_dataset_names()
    assert click_button(app, "Save the dataset").selectbox("dataset_name_selector").value == "pets"
    assert load_dataset("pets").classes == ("cat", "dog")
    click_button(click_button(app, "Delete"), "Keep it")
    assert "pets" in list_dataset_names()
    click_button(click_button(app, "Delete"), "Delete for good")
    assert "pets" not in list_dataset_names() and get_selected_image(app)


def test_student_sees_no_upload_or_delete_controls(open_app):
    save_mnist_subset("imported", 30)
    app = open_app("dataset", is_teacher=False, dataset_name="imported", dataset_dialog="upload")
    assert not {"Upload", "Delete"} & {button.label for button in app.button}
    assert not app.file_uploader


def test_embedding_plot_selects_first_test_image(open_app, monkeypatch):
    # test_embeddings.py covers the t-SNE subprocess, which takes seconds to start.
    coordinates = np.random.default_rng(0).random((40, 2), np.float32)
    monkeypatch.setattr(tsne_runner, "fit_transform", lambda embeddings: coordinates)
    save_mnist_subset("imported", 40)
    app = select_tab(open_app("dataset", dataset_name="imported"), "Map", "dataset_tab")
    assert get_selected_image(app) == ("test", 0)
    chart = json.loads(app.get("vega_lite_chart")[0].proto.spec)
    assert [parameter["name"] for parameter in chart["params"]] == ["clicked", "hovered"]
    visited_images = {get_selected_image(click_button(app, "Next stray")) for _ in range(3)}
    assert len(visited_images) == 3

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from mnist_demo.datasets.synthetic.generation import generate_digit_paths
from mnist_demo.models.registry import delete_model_directory
from mnist_demo.preprocessing.strokes import fit_paths_to_canvas, render_strokes
from tests.helpers.browser import (
    DESKTOP,
    PHONE,
    PREDICTED_LABEL_SELECTOR,
    PROBABILITIES_SELECTOR,
    SIDEWAYS_PHONE,
    draw_paths,
    get_button,
    get_canvas,
    has_horizontal_overflow,
    make_digit_paths,
    wait_for_painted_pixel,
)
from tests.helpers.factories import copy_model
from tests.helpers.server import run_server, wait_until

PAGE_PATHS = ("", "dataset", "train", "compare", "inside", "classroom")
CENTERING_CAPTION = "Centered by its mass"


def expect_label(page, label):
    expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text(label)


def clear_canvas(page):
    page.get_by_role("button", name="Clear").click()
    expect_label(page, "")


def encode_digit_photo(digit):
    paths = generate_digit_paths(digit, np.random.default_rng(0))
    foreground = render_strokes(fit_paths_to_canvas(paths, 150, 18, (0.5, 0.5)))
    buffer = io.BytesIO()
    Image.fromarray(230 - foreground // 2).save(buffer, "JPEG")
    return buffer.getvalue()


def test_preprocessing_steps_fit_a_projector_and_follow_resize_only(server, open_page):
    page = open_page(server.url)
    draw_paths(page, make_digit_paths(3, 0.3, (0, 0)))
    page.get_by_text("How your drawing became").click()
    expect(page.get_by_text(CENTERING_CAPTION)).to_be_in_viewport(ratio=1)
    page.get_by_text("Just shrink the whole canvas").click()
    expect(page.get_by_text(CENTERING_CAPTION)).to_have_count(0)
    expect(page.get_by_text("Your drawing", exact=True)).to_be_visible()


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["mouse", "touch"])
def test_drawn_digits_are_predicted_within_viewport(server, open_page, device):
    page = open_page(server.url, device)
    canvas, touch = get_canvas(page), device is PHONE
    chart, confidence = page.locator(PROBABILITIES_SELECTOR), page.locator(".prediction-details b")
    expect(chart.locator("svg.marks")).to_be_visible()
    expect_label(page, "")
    initial_box = chart.bounding_box()
    for digit, size, center in [(7, 0.4, (1, 0)), (4, 0.85, (0.5, 0.5)), (2, 0.3, (0, 1))]:
        draw_paths(page, make_digit_paths(digit, size, center), touch)
        expect_label(page, str(digit))
        # Poll both texts, since the displayed prediction may be that of an earlier stroke.
        wait_until(lambda: confidence.inner_text()[-5:] in chart.text_content(), timeout=30)
        assert chart.bounding_box() == initial_box
        assert not chart.locator("clipPath").count()  # WebKit does not repaint clip paths
        clear_canvas(page)
    for x, y in [(0.03, 0.03), (0.97, 0.03), (0.03, 0.97), (0.97, 0.97)]:
        draw_paths(page, [[(x, y), (x, 0.4), (x, 0.5)]], touch)
        expect_label(page, "1")
        clear_canvas(page)
    for layout in (PHONE, SIDEWAYS_PHONE) if touch else (DESKTOP,):
        page.set_viewport_size(layout["viewport"])
        for element in (canvas, page.locator(PREDICTED_LABEL_SELECTOR), chart.locator("svg.marks")):
            expect(element).to_be_in_viewport(ratio=0.99)
        assert not has_horizontal_overflow(page)


def test_drawing_survives_eraser_undo_and_page_switch(server, open_page):
    page = open_page(server.url)
    draw_paths(page, [[(0.5, 0.2), (0.5, 0.5), (0.5, 0.8)]])
    expect_label(page, "1")
    page.get_by_text("Pen", exact=True).click()
    page.get_by_text("Eraser").click()
    expect(page.get_by_role("button", name="Eraser")).to_be_visible()
    page.keyboard.press("Escape")
    draw_paths(page, [[(0.5, 0.1), (0.5, 0.5), (0.5, 0.9)]])
    expect_label(page, "")
    page.get_by_role("button", name="Undo").click()
    expect_label(page, "1")

    page.get_by_role("combobox").click()
    page.get_by_role("option", name="Fast CNN").click()
    page.wait_for_url("**model=fast-cnn")
    page.get_by_role("link", name="Dataset").click()
    expect(page.get_by_role("heading", name="Dataset")).to_be_visible()
    page.get_by_role("link", name="Draw").click()
    expect_label(page, "1")
    expect(page.get_by_role("combobox")).to_have_value("Fast CNN")
    wait_for_painted_pixel(page, (0.5, 0.5))


def test_photo_and_number_modes_predict_and_report_errors(server, open_page):
    page = open_page(server.url)
    draw_paths(page, make_digit_paths(3))
    expect_label(page, "3")
    page.get_by_role("radio", name="Photo").click()
    expect_label(page, "")
    expect(page.locator(f"{PROBABILITIES_SELECTOR} .mark-text.role-mark")).to_have_text("")
    cases = [(b"text", "not a readable"), (encode_digit_photo(5), CENTERING_CAPTION)]
    for content, expected_text in cases:
        upload = {"name": "five.JPG", "mimeType": "image/jpeg", "buffer": content}
        page.locator("input[type=file]").set_input_files(upload)
        expect(page.get_by_text(expected_text)).to_be_visible()
    expect_label(page, "5")
    expect(page.get_by_text("It was not sent")).to_be_hidden()
    page.route("**/upload_file/**", lambda route: route.fulfill(status=413))
    page.locator("input[type=file]").set_input_files(upload)
    expect(page.get_by_text("It was not sent")).to_be_visible()
    page.unroute("**/upload_file/**")
    page.locator("input[type=file]").set_input_files(upload | {"buffer": encode_digit_photo(2)})
    expect_label(page, "2")
    expect(page.get_by_text("It was not sent")).to_be_hidden()
    page.get_by_role("button", name="Look inside").click()
    expect(page.get_by_role("heading", name="Inside")).to_be_visible()
    page.get_by_role("link", name="Draw").click()
    expect_label(page, "2")

    page.get_by_role("radio", name="Number").click()
    expect(page.get_by_text("Write several digits")).to_be_visible()
    for index, digit in enumerate((3, 8)):
        paths = make_digit_paths(digit, 0.5)
        draw_paths(page, [(path + np.array([index, 0])) * [0.5, 1] for path in paths])
    expect_label(page, "38")
    expect(page.locator(f"{PROBABILITIES_SELECTOR} .probability-bars")).to_have_count(2)
    page.get_by_text("From a photo").click()
    expect_label(page, "2")


def test_app_opens_deep_links_offline_and_survives_restart(open_page, data_directory):
    with run_server(data_directory) as server:
        page, requested_urls = open_page("about:blank"), []
        page.on("request", lambda request: requested_urls.append(request.url))
        for path in reversed(PAGE_PATHS):
            page.goto(f"{server.url}/{path}")
            expect(page.get_by_role("heading", name=path or "Draw", level=1)).to_be_visible()
            expect(page.get_by_role("link", name="Classroom").first).to_be_visible()
        draw_paths(page, [[(0.7, 0.2), (0.6, 0.5), (0.5, 0.8)]])
        expect_label(page, "1")
        local_prefixes = (server.url, "data:", "blob:")
        assert [url for url in requested_urls if not url.startswith(local_prefixes)] == []
        assert "TCP_NODELAY" not in server.log_path.read_text()
    app = page.locator("[data-test-connection-state]")
    expect(app).not_to_have_attribute("data-test-connection-state", "CONNECTED")
    draw_paths(page, [[(0.25, 0.2), (0.5, 0.2), (0.7, 0.2)]])  # offline
    with run_server(data_directory, port=server.port):
        expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text("7", timeout=90_000)
        wait_for_painted_pixel(page, (0.6, 0.5))
        get_button(page, "Undo").click()
        expect_label(page, "1")
        clear_canvas(page)
        draw_paths(page, make_digit_paths(2))
        expect_label(page, "2")


def test_first_stroke_after_model_deletion_uses_default_model(open_page, data_directory):
    copy_model("mlp", "custom")
    with run_server(data_directory) as server:
        page = open_page(f"{server.url}/?model=custom")
        expect(page.get_by_role("combobox")).to_have_value("custom")
        expect(page.locator(f"{PROBABILITIES_SELECTOR} svg.marks")).to_be_visible()
        delete_model_directory("custom")
        draw_paths(page, make_digit_paths(6)[:1])
        expect(page.get_by_text("'custom' has been deleted")).to_be_visible()
        expect(page.get_by_role("combobox")).to_have_value("Handwriting")
        expect_label(page, "6")

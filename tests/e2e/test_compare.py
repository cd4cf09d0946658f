import re

import numpy as np
from playwright.sync_api import expect

from mnist_demo import load_dataset, load_model
from mnist_demo.runs.management import delete_model
from tests.helpers.browser import PHONE, draw_paths, has_horizontal_overflow, make_digit_paths
from tests.helpers.factories import copy_model
from tests.helpers.server import run_server

# A substring of each tab's last caption, which shows that the tab has finished rendering.
CAPTIONS_BY_TAB = {
    "Side by side": "differ on most",
    "Leaderboard": "whose side",
    "Mistakes": "look inside",
    "Stress test": "hold up",
    "Learning": "curve bends",
    "Confidence": "or more",
}


def test_compare_page_handles_mouse_and_keyboard_input_on_a_new_server(open_page, data_directory):
    with run_server(data_directory) as server:
        page = open_page(f"{server.url}/compare?models=softmax,fast-cnn")
        summary = page.locator(".st-key-compare_summary")
        expect(summary).to_contain_text("They disagree")
        draw_paths(page, make_digit_paths(0))
        expect(page.locator(".model-prediction header b")).to_have_text(["0", "0"])
        expect(page.locator(".canvas-placeholder img")).to_have_count(0)
        thumbnail = page.locator(".st-key-example_images button").nth(3)
        thumbnail.click()
        expect(summary).to_contain_text(thumbnail.get_attribute("title").strip().lower())

        page.get_by_role("button", name="Remove Fast CNN").click()
        expect(page).to_have_url(re.compile("models=softmax$"))

        page.get_by_role("tab", name="Leaderboard").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert download.value.path().read_text("utf-8-sig").startswith("model,test_accuracy")

        page.get_by_role("tab", name="Mistakes").click()
        page.get_by_role("button", name="labeled 3 and read as 5").click()
        expect(page.get_by_text("labeled 3 and read as 5")).to_be_visible()
        for key in ("ArrowDown", "ArrowLeft", "ArrowLeft", "ArrowLeft", "Enter"):
            page.keyboard.press(key)
        expect(page.get_by_text("labeled 4 and read as 2")).to_be_visible()

        # The gallery updates after its title, so wait for the expected first image.
        images, labels = load_dataset("mnist").test
        predicted_labels = load_model("softmax").probabilities(images).argmax(axis=1)
        image_index = np.flatnonzero((labels == 4) & (predicted_labels == 2))[0]
        first_thumbnail = page.locator(".st-key-misclassified_images button").first
        expect(first_thumbnail).to_have_accessible_name(f"Image {image_index}")
        page.keyboard.press("Tab")  # the matrix is a single tab stop, followed by the gallery
        expect(first_thumbnail).to_be_focused()
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile("/inside"))
        expected_caption = f"Test image {image_index}, labeled 4"
        expect(page.locator(".input-summary")).to_contain_text(expected_caption)


def test_compare_page_reports_a_deleted_model_and_reconnects_after_a_restart(
    open_page, data_directory
):
    for model_name in ("first", "second"):
        copy_model("mlp", model_name)
    with run_server(data_directory) as server:
        page = open_page(f"{server.url}/compare?models=first,second,mlp")
        expect(page.locator(".model-prediction")).to_have_count(3)
        delete_model("first")
        page.get_by_role("tab", name="Confidence").click()
        expect(page.get_by_text("'first' has been deleted")).to_be_visible()
        expect(page.locator(".calibration-table tbody tr")).to_have_count(2)
    delete_model("second")
    with run_server(data_directory, port=server.port):
        expect(page.locator(".calibration-table tbody tr")).to_have_count(1, timeout=60_000)


def test_compare_tabs_have_no_horizontal_overflow_on_a_phone(open_page, server):
    page = open_page(f"{server.url}/compare?models=softmax,fast-cnn", PHONE)
    for tab_name, caption in CAPTIONS_BY_TAB.items():
        page.get_by_role("tab", name=tab_name).click()
        expect(page.get_by_role("tabpanel").get_by_text(caption)).to_be_visible()
        assert not has_horizontal_overflow(page), tab_name

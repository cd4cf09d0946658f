import re

import numpy as np
from playwright.sync_api import expect

from mnist_demo.datasets.registry import load_dataset
from tests.helpers.browser import PHONE, has_horizontal_overflow
from tests.helpers.csv_datasets import make_two_class_csv
from tests.helpers.server import run_server


def test_dataset_workflow_from_upload_to_embedding_plot_to_inside(open_page, data_directory):
    with run_server(data_directory) as server:
        page = open_page(f"{server.url}/dataset?model=fast-cnn")
        page.locator(".st-key-thumbnails button").nth(5).click()
        expect(page.locator(".image-label")).to_contain_text("Train image 5,")

        page.get_by_role("button", name="Upload").click()
        content = make_two_class_csv(range(100))
        file = {"name": "small.csv", "mimeType": "text/csv", "buffer": content}
        page.locator("input[type=file]").set_input_files(file)
        page.get_by_role("button", name="Save the dataset").click()
        expect(page).to_have_url(re.compile("dataset=small"))
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        with np.load(download.value.path()) as arrays:
            assert np.array_equal(arrays["x_test"], load_dataset("small").test.images)

        page.get_by_role("tab", name="Map").click()
        last_point = page.locator(".st-key-embedding_plot .mark-symbol path").last
        last_point.hover(timeout=90_000)  # t-SNE has a lower priority than concurrent tests
        expect(page.locator(".st-key-embedding_plot image")).to_have_count(2)  # with the selection
        last_point.click()
        caption = f"Test image {load_dataset('small').split_sizes['test'] - 1},"
        expect(page.locator(".image-label")).to_contain_text(caption)
        page.get_by_role("button", name="Look inside").click()
        expect(page.locator(".input-summary")).to_contain_text(caption)


def test_dataset_tabs_have_no_horizontal_overflow_on_phone(open_page, server):
    page = open_page(f"{server.url}/dataset?dataset=fashion-mnist", PHONE)
    for tab_name, last_text in (("Images", "Look inside"), ("Classes", "seldom sees")):
        page.get_by_role("tab", name=tab_name).click()
        expect(page.get_by_text(last_text)).to_be_visible()
        assert not has_horizontal_overflow(page), tab_name

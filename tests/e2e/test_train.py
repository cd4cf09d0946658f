"""The Train page in a browser, on a slow server with a real training worker."""

import csv

import psutil
from playwright.sync_api import expect

from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import (
    BUNDLED_MODEL_NAMES,
    list_model_names,
    load_model,
    load_model_card,
)
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import list_active_runs, list_runs, requeue_interrupted_runs, submit_run
from mnist_demo.ui.components.actions import DOUBLE_CLICK_SECONDS
from tests.helpers.browser import (
    PHONE,
    PREDICTED_LABEL_SELECTOR,
    draw_paths,
    get_button,
    has_horizontal_overflow,
    make_digit_paths,
)
from tests.helpers.factories import copy_model, save_mnist_subset
from tests.helpers.server import run_slow_server, wait_until

WORKER_TIMEOUT_MILLISECONDS = 120_000  # includes importing TensorFlow at low priority
ENDLESS_RECIPE = Recipe(steps=1_000_000)


def get_worker_process(server):
    return wait_until(psutil.Process(server.process.pid).children)[0]


def has_exited(process):
    """A process is a zombie once its main thread exits, but holds its locks until the last does."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def enter_number(page, label, text):
    """Type `text` without pressing Enter."""
    page.get_by_role("spinbutton", name=label).fill(text)


def test_training_survives_repeated_clicks_and_a_server_restart(open_page, data_directory):
    copy_model("softmax", "earlier")
    save_mnist_subset("small", 200)

    queued_run = submit_run(RunConfig("queued", Recipe(steps=5), ("small",)))
    with run_slow_server(data_directory, latency=0.15, element_delay=0.003) as server:
        worker = get_worker_process(server)  # started for `queued_run`, before any page is opened
        wait_until(lambda: worker.nice() != psutil.Process().nice())
        page = open_page(f"{server.url}/train?recipe=softmax&dataset=small")
        page.get_by_text("Settings", exact=True).click()
        enter_number(page, "Steps", "-5")
        get_button(page, "Train").click()
        expect(page.get_by_test_id("stAlert")).to_contain_text("got -5")
        assert list_runs() == [queued_run]
        expect(page.locator("svg.marks").first).to_be_in_viewport(ratio=1)
        page.wait_for_timeout(1000 * DOUBLE_CLICK_SECONDS)  # the next click is not a repetition
        enter_number(page, "Steps", "100")
        get_button(page, "Train").dblclick()
        expect(page.get_by_text("100 steps,").last).to_be_visible()
        expect(page.get_by_text("on the test set")).to_be_visible(
            timeout=WORKER_TIMEOUT_MILLISECONDS
        )
        model_card = load_model_card("my-softmax")
        expect(page.locator(".run-status")).to_contain_text(f"{model_card.test_accuracy:.2%}")
        assert model_card.step_count == 100 and len(list_runs()) == 2
        assert queued_run.get_status().state == "finished"

        enter_number(page, "Steps", "1000000")
        get_button(page, "Train").click()
        expect(page.get_by_text("examples a second")).to_be_visible()
        get_button(page, "Pause").dblclick()
        expect(page.get_by_text("paused")).to_be_visible()
        page.close()  # the run belongs to the server, not to a session
        page = open_page(f"{server.url}/train", PHONE)
        expect(page.get_by_text("paused")).to_be_visible()
        assert not has_horizontal_overflow(page)
        get_button(page, "Resume").click()
        get_button(page, "Stop").click()
        expect(page.get_by_text("stopped at step")).to_be_visible()
        expect(page.locator("svg.marks").first).to_be_in_viewport(ratio=0.9)

        get_button(page, "More").click()
        with page.expect_download() as download:
            page.get_by_text("Metrics as CSV").click()
        rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
        assert int(rows[-1]["step"]) == load_model_card("my2-softmax").step_count
        get_button(page, "Rename or delete").click()
        page.get_by_role("dialog").get_by_role("textbox", name="Name").fill("renamed")
        get_button(page, "Rename").dblclick()
        expect(page.get_by_role("combobox", name="Run to replay")).to_have_value("renamed")
        page.get_by_role("button", name="Draw on it").click()
        expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text("")
        expect(page.get_by_role("combobox")).to_have_value("renamed")
        draw_paths(page, make_digit_paths(0))
        expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text("0")
        page.close()

        interrupted_run = submit_run(RunConfig("interrupted", ENDLESS_RECIPE, ("small",)))
        next_run = submit_run(RunConfig("next", ENDLESS_RECIPE, ("small",)))
        wait_until(interrupted_run.read_history)
    wait_until(lambda: has_exited(worker))
    requeue_interrupted_runs()  # as the next server does
    assert list_active_runs() == [interrupted_run, next_run]
    assert {run.get_status().state for run in (interrupted_run, next_run)} == {"queued"}
    model_names = list_model_names()[len(BUNDLED_MODEL_NAMES) :]
    assert model_names == ["earlier", "my-queued", "my-softmax", "renamed"]
    assert load_model("earlier").model_card.step_count > 0

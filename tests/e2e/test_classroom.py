"""Classroom mode in real browsers, on a server that is bound only to loopback."""

import csv
import http.client
import re
from contextlib import closing

import pytest
import segno
from playwright.sync_api import expect

from mnist_demo.classroom.deployment import CLASSROOM_ENV_VAR
from mnist_demo.datasets.drawing_database import count_writers, get_drawing_database
from mnist_demo.models.registry import list_model_names, load_model_card
from tests.helpers.browser import (
    PHONE,
    draw_paths,
    get_button,
    get_canvas,
    has_horizontal_overflow,
    make_digit_paths,
)
from tests.helpers.factories import populate_class
from tests.helpers.server import read_teacher_key, run_server, run_slow_server, wait_until

THUMBNAIL_SELECTOR = ".st-key-submission_gallery button"
WORKER_TIMEOUT_MILLISECONDS = 240_000  # includes importing TensorFlow at low priority


@pytest.fixture
def classroom_server(browser, data_directory):
    with run_server(data_directory, env={CLASSROOM_ENV_VAR: "1"}) as server:
        yield server


def has_canvas_foreground(page):
    return page.locator("canvas.dc-canvas.lower-canvas").evaluate(
        """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
           .data.some((value, index) => index % 4 == 0 && value > 128)"""
    )


def draw_prompted_digit(page):
    digit = int(page.locator(".prompt b").inner_text())
    draw_paths(page, make_digit_paths(digit), touch=True)
    return digit


def compete_in_challenge(teacher_page, student_page):
    """Open a challenge from Manage, submit one attempt from a phone, and close the challenge."""
    teacher_page.get_by_text("Set a challenge").click()
    get_button(teacher_page, "Open the challenge").click()
    challenge_url = teacher_page.locator("code", has_text="/train").inner_text()
    student_page.goto(f"{challenge_url}?recipe=softmax-quick&steps=3")
    student_page.get_by_label("Nickname").fill("<b>*x*</b>")  # without Enter
    get_button(student_page, "Train").tap()
    get_button(student_page, "Submit").tap(timeout=WORKER_TIMEOUT_MILLISECONDS)
    teacher_page.get_by_role("radio", name="Challenge").click()
    leaderboard = teacher_page.locator(".challenge-table")
    expect(leaderboard).to_contain_text("<b>*x*</b>")
    expect(leaderboard).not_to_contain_text("test")
    teacher_page.get_by_role("button", name="Close the challenge").click()
    get_button(teacher_page, "Close and reveal").click()
    expect(student_page.get_by_text("the test scores are out")).to_be_visible()
    expect(leaderboard).to_contain_text("test")
    wait_until(lambda: "rank1-challenge1" in list_model_names())
    model_card = load_model_card("rank1-challenge1")
    expect(leaderboard).to_contain_text(f"{model_card.test_accuracy:.2%}")
    with teacher_page.expect_download() as download:
        teacher_page.get_by_role("button", name="Results").click()
    [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["nickname"], row["parameters"]) == ("<b>*x*</b>", "7850")


def test_classroom_workflow_with_teacher_and_two_students(classroom_server, open_page):
    teacher_key = read_teacher_key(classroom_server)
    # Browsers resolve this host name to loopback, but the app treats it as a public name.
    join_url = f"http://class.localhost:{classroom_server.port}/classroom"
    teacher_page = open_page(f"{join_url}?key={teacher_key}&model=softmax")
    qr_code = teacher_page.locator("img.qr-code")
    expect(qr_code).to_be_in_viewport(ratio=1)
    assert qr_code.get_attribute("src") == segno.make_qr(join_url).png_data_uri(border=3)
    script_cookies = teacher_page.evaluate("document.cookie")
    assert teacher_key not in teacher_page.url + teacher_page.content() + script_cookies

    first_page = open_page(join_url, PHONE)
    second_page = open_page(f"{join_url}?key=invalid-key", PHONE)
    expect(second_page.get_by_text("not the one in the terminal")).to_be_visible()
    second_page.reload()
    for page in (first_page, second_page):
        for element in (page.locator(".prompt"), get_canvas(page), get_button(page, "Send")):
            expect(element).to_be_in_viewport(ratio=1)
        assert not has_horizontal_overflow(page)

    expected_labels = [draw_prompted_digit(first_page)]
    get_button(second_page, "Send").tap()
    expect(second_page.locator(".feedback")).to_contain_text("The canvas is blank")
    assert has_canvas_foreground(first_page) and not has_canvas_foreground(second_page)
    get_button(first_page, "Send").tap()
    expect(first_page.locator(".sent-count")).to_have_text("1 sent")
    expected_labels.append(draw_prompted_digit(second_page))
    wait_until(lambda: not has_canvas_foreground(first_page))
    get_button(second_page, "Send").tap()
    thumbnails = teacher_page.locator(THUMBNAIL_SELECTOR)
    expect(thumbnails).to_have_count(2)
    drawings = get_drawing_database().read_current_snapshot().drawings
    assert [drawing.label for drawing in drawings] == expected_labels
    assert count_writers(drawings) == 2

    for page in (first_page, second_page):
        expect(page.get_by_text("Manage", exact=True)).to_have_count(0)
        page.get_by_text("Wall", exact=True).tap()
        page.locator(THUMBNAIL_SELECTOR).first.tap()  # opens Inside for a student, not the editor
        page.wait_for_url(re.compile("/inside"))
        expect(get_button(page, "Remove")).to_have_count(0)
    second_page.close()
    initial_box = thumbnails.first.bounding_box()
    thumbnails.first.click()
    expect(get_button(teacher_page, "Remove")).to_be_in_viewport()
    assert thumbnails.first.bounding_box() == initial_box
    get_button(teacher_page, "Remove").click()
    expect(thumbnails).to_have_count(1)

    populate_class(writer_count=4)
    teacher_page.get_by_text("Teach it", exact=True).click()
    get_button(teacher_page, "Teach it our handwriting").click()
    expect(teacher_page.get_by_text("put right")).to_be_visible(timeout=WORKER_TIMEOUT_MILLISECONDS)
    holdout_caption = teacher_page.get_by_text("1 writer whose handwriting it never trains on")
    expect(holdout_caption).to_be_visible()
    dataset_names = [usage.name for usage in load_model_card("softmax-taught").datasets]
    assert dataset_names == ["mnist", "class"]

    teacher_page.get_by_text("Manage", exact=True).click()
    expect(teacher_page.locator("code")).to_have_text(f"{join_url}?model=softmax")
    with teacher_page.expect_download() as download:
        teacher_page.get_by_role("button", name="Download 41 drawings").click()
    assert download.value.path().read_bytes().startswith(b"PK")
    assert teacher_key not in teacher_page.url + teacher_page.content()

    compete_in_challenge(teacher_page, first_page)


def click_repeatedly(locator):
    """Click twice at once, and a third time as an impatient user does."""
    box = locator.bounding_box()
    mouse, center = locator.page.mouse, (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    mouse.dblclick(*center, delay=30)
    mouse.click(*center, delay=100)


def test_repeated_clicks_act_once_on_a_slow_server(data_directory, open_page):
    populate_class(writer_count=1, drawings_per_writer=3)
    read_snapshot = get_drawing_database().read_current_snapshot
    with run_slow_server(data_directory, 0.2, 0.005, env={CLASSROOM_ENV_VAR: "1"}) as server:
        url = f"http://class.localhost:{server.port}/classroom"
        teacher_page = open_page(f"{url}?key={read_teacher_key(server)}")
        phone = open_page(url, PHONE)
        draw_prompted_digit(phone)
        click_repeatedly(get_button(phone, "Send"))
        expect(phone.locator(".sent-count")).to_have_text("1 sent")

        thumbnails = teacher_page.locator(THUMBNAIL_SELECTOR)
        expect(thumbnails).to_have_count(4)
        thumbnails.last.click()
        click_repeatedly(get_button(teacher_page, "Remove"))
        expect(thumbnails).to_have_count(3)

        teacher_page.get_by_text("Manage", exact=True).click()
        teacher_page.wait_for_url(re.compile("tab=manage"))
        assert len(read_snapshot().drawings) == 3
        expect(phone.locator(".feedback")).to_contain_text("Sent. The model “Handwriting” read")
        teacher_page.get_by_role("button", name="New class").click()
        get_button(teacher_page, "Start a new class").hover()  # waits for the popover to settle
        click_repeatedly(get_button(teacher_page, "Start a new class"))
        expect(teacher_page.get_by_role("button", name="Earlier classes")).to_be_visible()

        phone.get_by_text("Fool it", exact=True).tap()
        expect(phone.locator(".prompt")).to_contain_text("Fool it with")
        digit = int(phone.locator(".prompt b").inner_text())
        draw_paths(phone, make_digit_paths((digit + 1) % 10), touch=True)
        get_button(phone, "Send").tap()
        expect(phone.locator(".feedback")).to_contain_text("Fooled!")
        phone.get_by_role("radio", name="Draw").tap()
        expect(phone.locator(".sent-count")).to_have_text("0 sent")
        assert read_snapshot().version.number == 2
        assert teacher_page.get_by_test_id("stToast").all_inner_texts() == []

        teacher_page.get_by_text("Fool it", exact=True).click()
        teacher_page.get_by_text("Review and pick", exact=True).click()
        teacher_page.locator(".st-key-fooling_review button").dblclick()
        expect(teacher_page.locator(".st-key-fooling_review mark")).to_have_text("picked")
        teacher_page.get_by_text("Review and pick", exact=True).click()
        expect(teacher_page.locator(".st-key-fooling_picks button")).to_have_count(1)

        # A toast from a fragment's callback must leave the style sheet in place, every time.
        teacher_page.goto(url.replace("classroom", "dataset"))
        for index in (60_000, 70_000):
            teacher_page.get_by_label("Go to image").fill(str(index))
            teacher_page.keyboard.press("Enter")
            expect(teacher_page.get_by_text(f"got {index:,}")).to_be_visible()
            expect(teacher_page.locator(".heading")).to_have_css("display", "flex")
        assert "Warning" not in server.log_path.read_text()


def test_server_rejects_oversized_student_upload(server):
    def get_upload_status(host, megabytes):
        connection = http.client.HTTPConnection("localhost", server.port, timeout=30)
        with closing(connection):
            headers = {"Host": host, "Origin": f"http://{host}"}
            headers["Content-Length"] = str(megabytes * 2**20)
            connection.request("PUT", "/_stcore/upload_file/session-id/file-id", headers=headers)
            return connection.getresponse().status

    assert get_upload_status("class.localhost", 60) == 413
    assert get_upload_status("class.localhost", 40) != 413
    assert get_upload_status("localhost", 60) != 413

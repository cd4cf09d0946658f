from playwright.sync_api import expect

from mnist_demo.datasets.drawing_database import get_drawing_database
from tests.helpers.browser import (
    PREDICTED_LABEL_SELECTOR,
    PROBABILITIES_SELECTOR,
    draw_paths,
    get_button,
    get_canvas,
    make_digit_paths,
    wait_for_painted_pixel,
)
from tests.helpers.server import run_slow_server

VERTICAL_PATH = [(0.5, 0.2), (0.5, 0.5), (0.5, 0.8)]
HORIZONTAL_PATH = [(0.2, 0.2), (0.35, 0.2), (0.5, 0.2)]


def draw_without_lifting(page, path):
    box = get_canvas(page).bounding_box()
    for index, (x, y) in enumerate(path):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if index == 0:
            page.mouse.down()


def record_socket_events(page):
    """Return a list that receives (route, "sent" or "received") for each WebSocket message."""
    events = []

    def observe_socket(socket):
        route = socket.url.rpartition("/")[2]
        socket.on("framesent", lambda _: events.append((route, "sent")))
        socket.on("framereceived", lambda _: events.append((route, "received")))

    page.on("websocket", observe_socket)
    return events


def record_labels(page):
    """Return a handle to an array of the current predicted label and each one that replaces it."""
    return page.evaluate_handle(
        """selector => {
          const getLabel = () => document.querySelector(selector).textContent.trim();
          const labels = [getLabel()];
          new MutationObserver(() => getLabel() === labels.at(-1) || labels.push(getLabel()))
            .observe(document.body, { subtree: true, childList: true, characterData: true });
          return labels;
        }""",
        PREDICTED_LABEL_SELECTOR,
    )


def test_draw_and_compare_follow_the_pen_without_a_rerun(server, open_page):
    page = open_page("about:blank")
    events = record_socket_events(page)
    page.goto(server.url)
    chart = page.locator(f"{PROBABILITIES_SELECTOR} svg.marks")
    expect(chart).to_be_visible()
    request_count = events.count(("stream", "sent"))
    draw_without_lifting(page, VERTICAL_PATH)
    expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text("1")
    expect(chart.locator(".mark-text.role-mark")).to_contain_text("%")
    page.mouse.up()
    expect(page.locator(".prediction-details")).to_have_attribute("aria-busy", "false")
    draw_paths(page, [HORIZONTAL_PATH])
    get_button(page, "Clear").click()
    expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text("")
    for position in (VERTICAL_PATH[1], HORIZONTAL_PATH[1]):
        wait_for_painted_pixel(page, position, value=0)
    assert events.count(("stream", "sent")) == request_count
    for expected_label in ("7", "1"):  # the first Undo reverts Clear
        get_button(page, "Undo").click()
        expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text(expected_label)

    page.get_by_role("link", name="Compare").click()
    labels = page.locator(".model-prediction header b")
    expect(labels.last).to_have_text("1")
    get_button(page, "Clear").click()
    expect(page.get_by_text("Draw your own here")).to_be_attached()
    draw_without_lifting(page, make_digit_paths(0)[0].tolist())
    expect(labels).to_have_text(["0"] * labels.count())
    page.mouse.up()
    expect(page.get_by_text("They all say")).to_be_visible()


def test_slow_server_loses_no_stroke_and_builds_no_queue(open_page, data_directory):
    with run_slow_server(data_directory, element_delay=0) as server:
        page = open_page("about:blank")
        events = record_socket_events(page)
        page.goto(server.url)
        label = page.locator(PREDICTED_LABEL_SELECTOR)
        draw_paths(page, make_digit_paths(0)[:1])
        # The next stroke is finished before the browser learns the result of Undo.
        get_button(page, "Undo").click()
        draw_paths(page, [VERTICAL_PATH], canvas=page.locator("canvas.upper-canvas"))
        expect(label).to_have_text("1")
        wait_for_painted_pixel(page, VERTICAL_PATH[1])
        directions = [direction for route, direction in events if route == "live"]
        assert set(directions[::2]) == {"sent"} and set(directions[1::2]) == {"received"}

        # A frame that was requested before the canvas loaded the result of Undo is not painted.
        draw_paths(page, [HORIZONTAL_PATH])
        expect(label).to_have_text("7")
        expect(page.locator(".prediction-details")).to_have_attribute("aria-busy", "false")
        labels = record_labels(page)
        get_button(page, "Undo").click()
        expect(label).to_have_text("1")
        get_button(page, "Clear").click()
        expect(label).to_have_text("")
        assert labels.json_value() == ["7", "1", ""]

        draw_paths(page, [VERTICAL_PATH, HORIZONTAL_PATH])
        page.get_by_role("button", name="That was a").click()
        page.get_by_role("radio", name="7").dblclick()
        expect(page.get_by_text("Your 7 is on the Classroom wall")).to_be_visible()
        expect(label).to_have_text("7")
        assert len(get_drawing_database().read_current_snapshot().drawings) == 1


def test_page_reruns_at_pen_up_if_a_proxy_blocks_the_live_route(server, open_page):
    page = open_page("about:blank")
    page.route_web_socket("**/live", lambda socket: socket.close())
    page.goto(server.url)
    draw_paths(page, make_digit_paths(6))
    expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text("6")

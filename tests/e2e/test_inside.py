import re

from playwright.sync_api import expect

from tests.helpers.browser import (
    PHONE,
    draw_paths,
    get_button,
    get_canvas,
    has_horizontal_overflow,
    make_digit_paths,
)

# A substring of each tab's caption, which shows that the tab has finished rendering.
CAPTIONS_BY_TAB = {
    "Network": "stronger response",
    "Filter": "were learned",
    "Neuron": "multiplies each input",
    "Scores": "never changes",
    "What mattered": "ruled it out",
    "Look-alikes": "study it",
    "Fool it": "made for one model",
}


def get_point(locator, x_fraction, y_fraction):
    box = locator.bounding_box()
    return box["x"] + x_fraction * box["width"], box["y"] + y_fraction * box["height"]


def test_inside_page_follows_the_pen_and_opens_filters_neurons_and_neighbors(open_page, server):
    page = open_page(f"{server.url}/inside?model=fast-cnn")
    top_class, summary = (
        page.locator(".probability-bars .top-class b"),
        page.locator(".input-summary"),
    )
    expect(top_class).to_have_text("7")

    # The network changes before the pen lifts.
    canvas = get_canvas(page)
    page.mouse.move(*get_point(canvas, 0.5, 0.2))
    page.mouse.down()
    page.mouse.move(*get_point(canvas, 0.5, 0.8), steps=5)
    expect(top_class).to_have_text("1")
    page.mouse.up()
    get_button(page, "Clear").click()
    expect(summary).to_contain_text("Test image 0")
    draw_paths(page, make_digit_paths(0))
    expect(top_class).to_have_text("0")

    page.locator(".map-column").first.locator("i").nth(2).click()
    expect(page.locator(".window-steps")).to_contain_text("Map 3")
    expect(summary).to_contain_text("Your drawing")
    window = page.get_by_role("slider", name="The window's position").first
    page.mouse.move(*get_point(window, 0.9, 0.9))
    page.mouse.down()
    page.mouse.move(*get_point(window, 2.5 / 12, 1.5 / 12), steps=3)
    page.mouse.up()
    expect(window).to_have_attribute("aria-valuenow", "14")
    window.press("ArrowDown")
    expect(window).to_have_attribute("aria-valuenow", "26")
    get_button(page, "Play").click()
    expect(window).not_to_have_attribute("aria-valuenow", "26")
    get_button(page, "Pool 1").click()
    expect(page.locator(".terms")).to_contain_text("the largest")
    expect(get_button(page, "Play")).to_be_visible()

    page.get_by_role("tab", name="Network").click()
    expect(top_class).to_have_text("0")
    page.mouse.click(*get_point(page.locator(".network .output > div"), 0.5, 0.15))
    expect(page.locator(".panel-toolbar")).to_contain_text("The score for 1")
    output = page.locator(".neuron-output")
    expect(output).to_have_text(re.compile(r"^\d\.\d%"))
    get_button(page, "Clear").click()
    expect(summary).to_contain_text("Test image 0")
    draw_paths(page, [[(0.5, 0.2), (0.5, 0.8)]])
    expect(output).to_have_text(re.compile(r"^>?[5-9]\d\.\d%"))

    page.get_by_role("tab", name="Look-alikes").click()
    page.locator(".st-key-nearest_neighbors button").first.click()
    expect(summary).to_contain_text(re.compile(r"Train image \d+, labeled 1"))
    get_button(page, "Back to my drawing").click()
    expect(summary).to_contain_text("Your drawing")


def test_inside_tabs_have_no_horizontal_overflow_on_a_phone(open_page, server):
    page = open_page(f"{server.url}/inside?model=fast-cnn", PHONE)
    expect(page.locator(".network")).to_be_in_viewport(ratio=1)
    for tab_name, caption in CAPTIONS_BY_TAB.items():
        page.get_by_role("tab", name=tab_name).click()
        expect(page.get_by_text(caption)).to_be_visible()
        assert not has_horizontal_overflow(page), tab_name

    page.get_by_role("tab", name="Learn").click()
    get_button(page, "Open Tiny MLP").click()
    get_button(page, "Step").dblclick()
    expect(page.locator(".backward-pass")).to_contain_text(re.compile("after [12] step"))
    assert not has_horizontal_overflow(page)

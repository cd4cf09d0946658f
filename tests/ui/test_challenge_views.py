"""The challenge on the Classroom page: Manage and the leaderboard."""

import json

import pyarrow as pa
import pytest

from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.challenge_participants import set_nickname, submit_attempt
from mnist_demo.classroom.challenges import find_open_challenge, list_challenges
from tests.helpers.app_test import click_button, get_page_html, set_state
from tests.helpers.challenges import make_attempt
from tests.helpers.factories import STUDENT

pytestmark = pytest.mark.slow


def test_teacher_opens_moderates_and_closes_a_challenge(open_app):
    app = open_app("classroom", query={"tab": "manage"})
    app.number_input(key="challenge_max_attempts").set_value(99)
    assert "got 99" in click_button(app, "Open the challenge").toast[0].value
    assert not list_challenges()
    app.number_input(key="challenge_max_attempts").set_value(3)
    assert any(
        code.value.endswith("/train") for code in click_button(app, "Open the challenge").code
    )
    challenge = find_open_challenge()
    assert (challenge.max_parameters, challenge.max_attempts) == (20_000, 3)

    for user, validation, test in [
        (STUDENT, 0.9511, 0.9122),
        (User("second", False), 0.9433, 0.9344),
        (User("guessing", False), 0.1, 0.1),
    ]:
        attempt_id = make_attempt(
            user, challenge, validation_accuracy=validation, test_accuracy=test
        )
        submit_attempt(user, challenge, attempt_id)
    set_nickname(STUDENT, challenge, "<i>*x*</i>")
    student_app = open_app("classroom", is_teacher=False, query={"tab": "challenge"})
    set_state(app, classroom_view="Challenge", nicknames_1=True)
    for viewer_app in (student_app, app.run()):
        html, chart = get_page_html(viewer_app), viewer_app.get("vega_lite_chart")[0].proto
        assert "95.11%" in html and "91.22" not in html
        assert "&lt;i&gt;*x*&lt;/i&gt;" in html
        table = pa.ipc.open_stream(chart.data.data).read_all()
        assert table["accuracy"].to_pylist() == [0.9511, 0.9433, 0.1]
        assert json.loads(chart.spec)["layer"][0]["encoding"]["y"]["scale"]["domain"][0] > 0.9
    assert not student_app.get("download_button")

    click_button(app, r"Remove \<i\>\*x\*\</i\>")
    click_button(app, "Close and reveal")
    html = get_page_html(student_app.run())
    assert html.index("93.44%") < html.index("▲1") < html.index("Student 1") < html.index("91.22%")

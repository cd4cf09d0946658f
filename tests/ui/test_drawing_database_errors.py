import sqlite3
from contextlib import closing

import pytest

from mnist_demo import UserError
from mnist_demo.classroom.submissions import submit_drawing
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.datasets.registry import list_datasets
from tests.helpers.app_test import click_button
from tests.helpers.factories import STUDENT, get_digit_sample, populate_class


def set_newer_format(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("modify_file", "message"),
    [(set_newer_format, "newer"), (truncate_file, "corrupt")],
)
def test_unusable_database_is_not_modified_and_affects_only_the_classroom_page(
    modify_file, message, open_app
):
    populate_class(writer_count=1)
    database_path = get_drawing_database().path
    modify_file(database_path)
    original_content = database_path.read_bytes()
    with pytest.raises(UserError, match=message):
        submit_drawing(STUDENT, *get_digit_sample())
    datasets, [error_message] = list_datasets()
    assert len(datasets) == 2 and message in error_message
    assert not open_app("draw").error
    assert not open_app("classroom", is_teacher=False).button
    app = open_app("classroom")
    [error] = app.error
    assert message in error.value and str(database_path.parent) not in error.value
    assert database_path.read_bytes() == original_content

    if message == "newer":  # it is intact, and an upgrade opens it
        assert not app.button
        return
    click_button(app, "Set it aside and start a new class")
    [kept_path] = database_path.parent.glob("classroom-damaged-*.sqlite")
    assert kept_path.read_bytes() == original_content and not app.error
    assert len(populate_class(writer_count=1, drawings_per_writer=1).drawings) == 1

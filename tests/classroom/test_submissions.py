from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
import pytest

from mnist_demo import UserError, load_dataset
from mnist_demo.classroom import submissions
from mnist_demo.classroom.submissions import (
    accept_drawing,
    delete_drawing,
    delete_flagged_drawings,
    delete_writer_drawings,
    relabel_drawing,
    set_aside_damaged_database,
    start_new_class,
    submit_drawing,
)
from mnist_demo.datasets.drawing_database import get_drawing_database, stack_images
from tests.helpers.factories import (
    STUDENT,
    TEACHER,
    get_digit_sample,
    make_noise_image,
    populate_class,
    submit_drawings,
)


def read_snapshot():
    return get_drawing_database().read_current_snapshot()


def get_ids(drawings):
    return [drawing.id for drawing in drawings]


def test_submit_drawing_stores_the_writer_label_and_image():
    image, label = get_digit_sample()
    submit_drawing(STUDENT, image, label)
    [drawing] = read_snapshot().drawings
    assert (drawing.writer_id, drawing.label) == (STUDENT.id, label)
    assert np.array_equal(stack_images([drawing])[0], image)


def test_submit_drawing_rejects_duplicates_and_invalid_input():
    image, label = get_digit_sample(0)
    other_image, _ = get_digit_sample(1)
    submit_drawing(STUDENT, image, label)
    for submitted_image, submitted_label, message in [
        (image, label, "already sent"),
        (other_image, 10, "0 to 9; got 10"),
        (image * 0, 1, "Draw a digit"),
        (image[:5], 1, "Draw a digit"),
    ]:
        with pytest.raises(UserError, match=message):
            submit_drawing(STUDENT, submitted_image, submitted_label)
    assert len(read_snapshot().drawings) == 1


def test_submit_drawing_enforces_writer_and_class_quotas(monkeypatch):
    monkeypatch.setattr(submissions, "MAX_DRAWINGS_PER_WRITER", 3)
    monkeypatch.setattr(submissions, "MAX_FLAGGED_PER_WRITER", 1)
    monkeypatch.setattr(submissions, "MAX_DRAWINGS_PER_CLASS", 5)
    submit_drawings("first", 3)
    with pytest.raises(UserError, match="sent 3 drawings"):
        submit_drawings("first")
    submit_drawing(STUDENT, make_noise_image(1), 1)
    with pytest.raises(UserError, match="waiting for the teacher"):
        submit_drawing(STUDENT, make_noise_image(2), 1)
    with pytest.raises(UserError, match="class is full"):
        submit_drawings("second", 2)
    assert len(read_snapshot().drawings) == 5


def test_flagged_drawing_joins_the_dataset_only_when_accepted():
    populate_class(writer_count=1)
    result = submit_drawing(STUDENT, make_noise_image(), 3)
    assert get_ids(read_snapshot().flagged_drawings) == [result.drawing_id]
    assert len(load_dataset("class").get_split("all").labels) == 10
    accept_drawing(TEACHER, result.drawing_id)
    assert len(load_dataset("class").get_split("all").labels) == 11


def test_teacher_can_relabel_and_permanently_delete_drawings():
    first_id, second_id = submit_drawings("writer", 2)
    [other_id] = submit_drawings("other writer")
    relabel_drawing(TEACHER, first_id, 9)
    assert read_snapshot().drawings[0].label == 9
    deleted_pixels = read_snapshot().drawings[0].pixels
    delete_drawing(TEACHER, first_id)
    assert get_ids(read_snapshot().drawings) == [second_id, other_id]
    assert deleted_pixels not in get_drawing_database().path.read_bytes()
    delete_writer_drawings(TEACHER, "writer")
    assert get_ids(read_snapshot().drawings) == [other_id]
    with pytest.raises(UserError, match="no longer"):
        delete_drawing(TEACHER, first_id)


def test_moderation_actions_reject_students():
    [drawing_id] = submit_drawings(STUDENT.id)
    database_path = get_drawing_database().path
    original_content = database_path.read_bytes()
    for action, *arguments in [
        (relabel_drawing, drawing_id, 3),
        (accept_drawing, drawing_id),
        (delete_drawing, drawing_id),
        (delete_writer_drawings, STUDENT.id),
        (delete_flagged_drawings, drawing_id),
        (start_new_class,),
        (set_aside_damaged_database,),
    ]:
        with pytest.raises(UserError, match="Only the teacher"):
            action(STUDENT, *arguments)
    assert database_path.read_bytes() == original_content


def test_concurrent_submissions_are_all_stored():
    with ThreadPoolExecutor(8) as executor:
        ids_by_writer = list(executor.map(submit_drawings, "abcdefgh", [4] * 8))
    assert get_ids(read_snapshot().accepted_drawings) == sorted(chain.from_iterable(ids_by_writer))


def test_class_limit_on_flagged_drawings_binds_writers_who_change_their_id(monkeypatch):
    monkeypatch.setattr(submissions, "MAX_FLAGGED_PER_CLASS", 2)
    image = make_noise_image()
    first, second = (submit_drawing(STUDENT._replace(id=name), image, 1) for name in "ab")
    with pytest.raises(UserError, match="the limit is 2"):
        submit_drawing(STUDENT._replace(id="c"), image, 1)
    [accepted_id] = submit_drawings("writer")
    delete_flagged_drawings(TEACHER, first.drawing_id)
    assert get_ids(read_snapshot().drawings) == [second.drawing_id, accepted_id]

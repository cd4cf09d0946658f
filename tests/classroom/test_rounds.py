import pytest

from mnist_demo import UserError, load_model
from mnist_demo.classroom import fooling
from mnist_demo.classroom.fooling import (
    delete_fooling_attempt,
    list_fooling_attempts,
    set_attempt_picked,
    submit_fooling_attempt,
)
from mnist_demo.classroom.rounds import choose_next_digit
from mnist_demo.classroom.submissions import start_new_class
from tests.helpers.factories import STUDENT, TEACHER, get_digit_sample


def submit_mislabeled_sample(index, user=STUDENT):
    image, label = get_digit_sample(index)
    return submit_fooling_attempt(user, image, (label + 1) % 10, load_model("mlp"))


def test_choose_next_digit_covers_each_round_and_requests_a_removed_digit_again():
    labels = []
    for _ in range(25):
        labels.append(choose_next_digit("writer", labels))
    assert sorted(labels[:10]) == sorted(labels[10:20]) == list(range(10))
    assert labels[:10] != labels[10:20]
    assert choose_next_digit("writer", labels[:21] + labels[22:]) == labels[21]


def test_submit_fooling_attempt_stores_the_prediction_and_enforces_quotas(monkeypatch):
    monkeypatch.setattr(fooling, "MAX_ATTEMPTS_PER_WRITER", 2)
    monkeypatch.setattr(fooling, "MAX_ATTEMPTS_PER_CLASS", 3)
    attempt = submit_mislabeled_sample(0)
    assert (attempt.label, attempt.predicted_label, attempt.model_title) == (8, "7", "MLP")
    assert attempt.is_successful and list_fooling_attempts() == [attempt]
    with pytest.raises(UserError, match="already sent"):
        submit_mislabeled_sample(0)
    assert not submit_fooling_attempt(
        STUDENT, *get_digit_sample(1), load_model("mlp")
    ).is_successful
    with pytest.raises(UserError, match="limit is 2 per class"):
        submit_mislabeled_sample(2)
    submit_mislabeled_sample(2, STUDENT._replace(id="second"))
    with pytest.raises(UserError, match="limit is 3"):
        submit_mislabeled_sample(2, STUDENT._replace(id="third"))
    assert len(list_fooling_attempts("second")) == 1
    start_new_class(TEACHER)
    assert list_fooling_attempts() == []


def test_only_the_teacher_picks_and_deletes_attempts(monkeypatch):
    monkeypatch.setattr(fooling, "MAX_PICK_COUNT", 1)
    first, second = submit_mislabeled_sample(0), submit_mislabeled_sample(1)
    with pytest.raises(UserError, match="Only the teacher"):
        set_attempt_picked(STUDENT, first.id, True)
    with pytest.raises(UserError, match="Only the teacher"):
        delete_fooling_attempt(STUDENT, first.id)
    for _ in range(2):
        set_attempt_picked(TEACHER, first.id, True)
    with pytest.raises(UserError, match="unpick one first"):
        set_attempt_picked(TEACHER, second.id, True)
    delete_fooling_attempt(TEACHER, second.id)
    assert list_fooling_attempts() == [first._replace(is_picked=True)]

import csv
import io

import pytest
from msgspec.structs import replace

from mnist_demo import UserError
from mnist_demo.classroom import challenge_attempts, permissions
from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.challenge_attempts import (
    count_remaining_attempts,
    list_attempts,
    start_attempt,
    upload_attempt,
)
from mnist_demo.classroom.challenge_participants import (
    find_participant,
    remove_nickname,
    set_nickname,
    submit_attempt,
)
from mnist_demo.classroom.challenge_results import (
    close_challenge,
    delete_challenge,
    export_results_csv,
    list_entries,
)
from mnist_demo.classroom.challenges import find_latest_challenge, list_challenges, open_challenge
from mnist_demo.classroom.run_permissions import start_run
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.datasets.registry import load_dataset
from mnist_demo.models.registry import BUNDLED_MODEL_NAMES, list_model_names, load_model
from mnist_demo.runs.run import RunStatus
from tests.helpers.challenges import (
    finish_run,
    make_attempt,
    make_attempt_config,
    open_test_challenge,
)
from tests.helpers.factories import (
    STUDENT,
    TEACHER,
    copy_model,
    populate_class,
    save_mnist_subset,
    submit_drawings,
)

OTHER_STUDENT = User("other", is_teacher=False)


def test_test_accuracy_is_hidden_until_closing_reorders_the_leaderboard():
    challenge = open_test_challenge()
    for user, validation, test in [(STUDENT, 0.95, 0.91), (OTHER_STUDENT, 0.94, 0.93)]:
        attempt_id = make_attempt(
            user, challenge, validation_accuracy=validation, test_accuracy=test
        )
        submit_attempt(user, challenge, attempt_id)
    set_nickname(STUDENT, challenge, "=1+1")
    assert list_model_names() == list(BUNDLED_MODEL_NAMES)
    assert [
        (entry.participant.title, entry.test_accuracy, entry.test_rank)
        for entry in list_entries(challenge)
    ] == [("=1+1", None, None), ("Student 2", None, None)]

    for _ in range(2):
        close_challenge(TEACHER, challenge)
    permissions.delete_student_models(TEACHER)
    challenge = find_latest_challenge()
    assert [(entry.validation_rank, entry.test_accuracy) for entry in list_entries(challenge)] == [
        (2, 0.93),
        (1, 0.91),
    ]
    model_names = list_model_names()[len(BUNDLED_MODEL_NAMES) :]
    assert model_names == ["rank1-challenge1", "rank2-challenge1"]
    assert load_model("rank1-challenge1").model_card.test_accuracy == 0.93
    rows = list(csv.DictReader(io.StringIO(export_results_csv(TEACHER, challenge))))
    assert "learning_rate=0.01; " in rows[1].pop("settings")
    assert rows[1] == {
        "nickname": "'=1+1", "parameters": "7850", "validation_accuracy": "0.95",
        "test_accuracy": "0.91", "validation_rank": "1", "test_rank": "2",
        "model": "rank2-challenge1",
    }  # fmt: skip

    next_challenge = open_test_challenge()
    assert len(list_entries(challenge)) == 2 and not list_entries(next_challenge)
    assert not list_attempts(challenge, STUDENT.id) and load_model("rank2-challenge1")
    delete_challenge(TEACHER, challenge)
    assert list_challenges() == [next_challenge] and list_model_names() == list(BUNDLED_MODEL_NAMES)
    assert b"=1+1" not in get_drawing_database().path.read_bytes()


def test_start_attempt_applies_the_rules_and_counts_each_attempt_once():
    challenge = open_test_challenge(max_seconds=10)
    config = replace(make_attempt_config(), dataset_names=("fashion-mnist",), parent_name="mlp")
    run = start_attempt(STUDENT, challenge, config)
    assert (run.config.dataset_names, run.config.parent_name) == (("mnist",), "")
    assert run.config.time_limit_seconds == 10
    assert start_attempt(STUDENT, challenge, config) == run
    assert count_remaining_attempts(STUDENT, challenge) == 1
    run.write_outcome(RunStatus("failed", "The training process was killed."))
    assert count_remaining_attempts(STUDENT, challenge) == 2

    for settings, message in [
        ({"dense": "26"}, "20,000 .* got 20,680"),
        ({"steps": 10**6}, "10 s"),
    ]:
        with pytest.raises(UserError, match=message):
            start_attempt(STUDENT, challenge, make_attempt_config(**settings))
    with pytest.raises(UserError, match="runs are now attempts"):
        start_run(STUDENT, make_attempt_config())
    attempt_ids = [make_attempt(STUDENT, challenge, seed) for seed in (1, 2)]
    with pytest.raises(UserError, match="no attempts left; the limit is 2"):
        make_attempt(STUDENT, challenge, seed=3)
    with pytest.raises(UserError, match="no attempt with the ID"):
        submit_attempt(OTHER_STUDENT, challenge, attempt_ids[0])
    for attempt_id in attempt_ids:
        submit_attempt(STUDENT, challenge, attempt_id)
    [entry] = list_entries(challenge)
    assert "seed=2" in entry.settings


def test_closed_challenge_stops_its_runs_and_accepts_nothing():
    challenge = open_test_challenge()
    attempt_id = make_attempt(STUDENT, challenge)
    queued_run = start_attempt(OTHER_STUDENT, challenge, make_attempt_config())
    close_challenge(TEACHER, challenge)
    assert queued_run.get_status().state == "stopped"
    for action, argument in [
        (start_attempt, make_attempt_config(seed=1)),
        (submit_attempt, attempt_id),
        (set_nickname, "late"),
    ]:
        with pytest.raises(UserError, match="Challenge 1 is closed"):
            action(STUDENT, challenge, argument)


def test_next_challenge_deletes_attempt_that_was_saved_after_its_challenge_was_deleted():
    challenge = open_test_challenge()
    run = start_attempt(STUDENT, challenge, make_attempt_config())
    delete_challenge(TEACHER, challenge)
    finish_run(run)
    open_test_challenge()
    assert not list_attempts(challenge, STUDENT.id)


def test_attempts_are_limited_for_visitors_who_discard_their_cookie(monkeypatch):
    monkeypatch.setattr(challenge_attempts, "MAX_ATTEMPTS_PER_CHALLENGE", 2)
    challenge = open_test_challenge()
    make_attempt(User("first", False), challenge)
    start_attempt(User("second", False), challenge, make_attempt_config())
    with pytest.raises(UserError, match="full at 2 attempts"):
        start_attempt(User("third", False), challenge, make_attempt_config())


def test_nickname_is_normalized_unique_and_removable():
    challenge = open_test_challenge()
    set_nickname(STUDENT, challenge, " Zoe\u0301\u202e \n <b> ")
    assert find_participant(STUDENT, challenge).title == "Zoé <b>"
    set_nickname(TEACHER, challenge, "")
    assert find_participant(TEACHER, challenge).title == "Teacher"
    for text, message in [
        ("ZOÉ <B>", "taken"),
        ("student 9", "taken"),
        ("teacher", "taken"),
        ("x" * 21, "20 .* 21"),
    ]:
        with pytest.raises(UserError, match=message):
            set_nickname(OTHER_STUDENT, challenge, text)
    remove_nickname(TEACHER, challenge, STUDENT.id)
    assert find_participant(STUDENT, challenge).title == "Student 1"
    assert "Zoé".encode() not in get_drawing_database().path.read_bytes()
    with pytest.raises(UserError, match="teacher removed"):
        set_nickname(STUDENT, challenge, "again")


def test_upload_attempt_checks_the_rules_and_stays_out_of_the_registry(monkeypatch):
    def import_bundled_model(content, *_, output_directory, timeout_seconds):
        directory = copy_model(content.decode(), ".staging", recipe=None).rename(output_directory)
        return challenge_attempts.read_model_card(directory)

    monkeypatch.setattr(challenge_attempts, "import_uploaded_model", import_bundled_model)
    challenge = open_test_challenge(allows_uploads=True, max_attempts=1)
    for rules, content, message in [
        (challenge._replace(allows_uploads=False), b"softmax", "does not accept"),
        (challenge, b"mlp", "parameters; the limit is 20,000"),
        (challenge, bytes(11 * 2**20), "11.0 MB; the limit is 10 MB"),
    ]:
        with pytest.raises(UserError, match=message):
            upload_attempt(STUDENT, rules, content, "model.keras")
    submit_attempt(STUDENT, challenge, upload_attempt(STUDENT, challenge, b"softmax", "a.keras").id)
    assert list_entries(challenge)[0].is_uploaded
    assert list_model_names() == list(BUNDLED_MODEL_NAMES)
    with pytest.raises(UserError, match="no attempts left"):
        upload_attempt(STUDENT, challenge, b"softmax", "a.keras")


def test_open_challenge_validates_rules_and_protects_its_dataset():
    with pytest.raises(UserError, match="max_seconds must be between 5 and 120; got 0"):
        open_test_challenge(max_seconds=0)
    save_mnist_subset("subset", 50)
    open_test_challenge(dataset_name="subset")
    with pytest.raises(UserError, match="Challenge 1 is still open"):
        open_test_challenge()
    with pytest.raises(UserError, match="uses the dataset 'subset'"):
        permissions.delete_dataset(TEACHER, "subset")


def test_challenge_on_the_class_uses_a_copy_that_does_not_grow():
    populate_class(writer_count=1)
    challenge = open_test_challenge(dataset_name="class")
    split_sizes = load_dataset("class").split_sizes
    submit_drawings("late writer", 2)
    assert load_dataset(challenge.dataset_name).split_sizes == split_sizes


def test_teacher_actions_reject_students():
    challenge = open_test_challenge()
    for action, *arguments in [
        (open_challenge, "mnist", 20_000, 15, 5),
        (close_challenge, challenge),
        (delete_challenge, challenge),
        (export_results_csv, challenge),
        (remove_nickname, challenge, "other"),
    ]:
        with pytest.raises(UserError, match="Only the teacher"):
            action(STUDENT, *arguments)

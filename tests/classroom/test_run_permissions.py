from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from mnist_demo import UserError
from mnist_demo.classroom import run_permissions
from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.permissions import set_student_training_enabled
from mnist_demo.classroom.run_permissions import set_run_flag, start_run
from mnist_demo.models.presets import PRESETS
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import list_active_runs
from tests.helpers.factories import STUDENT, TEACHER

OTHER_STUDENT = User("other", is_teacher=False)
SMALL_RUN_CONFIG = RunConfig("softmax-quick", PRESETS["softmax-quick"].recipe, ("mnist",))


def test_start_run_allows_a_student_one_active_run_that_they_own():
    run = start_run(STUDENT, SMALL_RUN_CONFIG)
    assert run.config.owner_id == STUDENT.id
    assert run.config.time_limit_seconds == run_permissions.MAX_STUDENT_RUN_SECONDS
    assert start_run(STUDENT, SMALL_RUN_CONFIG) == run
    with pytest.raises(UserError, match="already have a run"):
        start_run(STUDENT, replace(SMALL_RUN_CONFIG, model_name="second"))
    set_run_flag(STUDENT, run, "stop")
    assert start_run(STUDENT, SMALL_RUN_CONFIG).get_status().state == "queued"


def test_set_run_flag_forbids_students_to_pause_slow_or_stop_other_runs():
    student_run = start_run(STUDENT, SMALL_RUN_CONFIG)
    teacher_run = start_run(TEACHER, SMALL_RUN_CONFIG)
    for user, run, flag in [
        (OTHER_STUDENT, student_run, "stop"),
        (STUDENT, teacher_run, "stop"),
        (STUDENT, student_run, "pause"),
        (STUDENT, student_run, "slow"),
    ]:
        with pytest.raises(UserError, match="Only the teacher"):
            set_run_flag(user, run, flag)
        assert not run.has_flag(flag)


@pytest.mark.parametrize(
    ("preset_name", "message"), [("cnn", "parameters"), ("best-cnn", "seconds")]
)
def test_start_run_allows_large_runs_only_for_the_teacher(preset_name, message):
    run_config = RunConfig(preset_name, PRESETS[preset_name].recipe, ("mnist",))
    with pytest.raises(UserError, match=message):
        start_run(STUDENT, run_config)
    assert [start_run(TEACHER, run_config)] == list_active_runs()


def test_student_run_estimate_includes_distortion():
    recipe = SMALL_RUN_CONFIG.recipe.with_settings(distortion=1.0, batch_size=1000, steps=50_000)
    with pytest.raises(UserError, match="up to 15 seconds"):
        start_run(STUDENT, replace(SMALL_RUN_CONFIG, recipe=recipe))


def test_teacher_can_disable_and_enable_student_training():
    set_student_training_enabled(TEACHER, False)
    with pytest.raises(UserError, match="turned students' runs off"):
        start_run(STUDENT, SMALL_RUN_CONFIG)
    set_student_training_enabled(TEACHER, True)
    assert start_run(STUDENT, SMALL_RUN_CONFIG).config.owner_id == STUDENT.id


def test_start_run_reserves_queue_slots_for_the_teacher(monkeypatch):
    monkeypatch.setattr(run_permissions, "MAX_QUEUED_STUDENT_RUNS", 1)
    start_run(STUDENT, SMALL_RUN_CONFIG)
    with pytest.raises(UserError, match="queue is full"):
        start_run(OTHER_STUDENT, SMALL_RUN_CONFIG)
    start_run(TEACHER, SMALL_RUN_CONFIG)
    assert len(list_active_runs()) == 2


@pytest.mark.parametrize(
    ("owner_ids", "message"), [([STUDENT.id] * 3, "You have 3"), (range(1, 121), "class has 120")]
)
def test_start_run_enforces_student_model_quotas(monkeypatch, owner_ids, message):
    model_cards = [SimpleNamespace(owner_id=owner_id) for owner_id in owner_ids]
    monkeypatch.setattr(run_permissions, "list_model_cards", lambda: (model_cards, []))
    with pytest.raises(UserError, match=message):
        start_run(STUDENT, SMALL_RUN_CONFIG)

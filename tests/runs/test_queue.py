import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from mnist_demo import UserError
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import load_history
from mnist_demo.runs import queue, supervisor
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.runs.queue import (
    MAX_ACTIVE_RUNS,
    find_duplicate_run,
    get_next_run,
    list_active_runs,
    list_runs,
    requeue_interrupted_runs,
    submit_run,
    suggest_model_name,
)
from mnist_demo.runs.run import RunStatus
from mnist_demo.runs.supervisor import WorkerSupervisor
from mnist_demo.utils.storage import validate_new_name
from tests.helpers.server import ROOT, wait_until

RUN_CONFIG = RunConfig("softmax-quick", PRESETS["softmax-quick"].recipe, ("mnist",))
ENSURE_RUNNING = WorkerSupervisor.ensure_running  # an autouse fixture replaces it in every test


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"conv": "pool " * 5}, "does not fit its 1x1 input"),
        ({"conv": "29x29x4", "padding": "valid"}, "does not fit its 28x28 input"),
        ({"conv": "3x5x8"}, "not a valid layer"),
        ({"dense": "0"}, "not a valid unit count"),
        ({"dense": "9999, 9999"}, "parameters; the limit"),
        ({"dense": "8 " * 30}, "30 layers"),
        ({"conv": "3x3x200", "batch_size": 4096}, "memory"),
        ({"epochs": 10_000.0}, "steps; the limit"),
        ({"learning_rate": float("nan")}, "learning_rate must be between .*; got nan"),
        ({"optimizer": "unknown"}, "one of sgd, momentum, adam; got 'unknown'"),
        ({"batch_norm": True, "batch_size": 1}, "2 or more"),
    ],
)
def test_invalid_recipe_is_rejected_before_it_is_queued(settings, expected_message):
    with pytest.raises(UserError, match=expected_message):
        submit_run(RunConfig("mlp", Recipe().with_settings(**settings), ("mnist",)))
    assert list_runs() == []


def test_queue_is_bounded_fifo_and_reserves_model_names():
    runs = [submit_run(RUN_CONFIG) for _ in range(MAX_ACTIVE_RUNS - 1)]
    assert [run.config.model_name for run in runs[:2]] == ["my-softmax-quick", "my2-softmax-quick"]
    with pytest.raises(UserError, match="already in use"):
        submit_run(replace(RUN_CONFIG, model_name="MY-softmax-quick"))
    runs.append(submit_run(RUN_CONFIG))
    with pytest.raises(UserError, match="queue is full"):
        submit_run(RUN_CONFIG)
    assert list_active_runs() == runs
    runs[0].set_flag("stop")
    assert runs[0].get_status().state == "stopped" and get_next_run() == runs[1]


def test_teacher_run_precedes_queued_student_runs_but_not_the_running_one():
    running, queued = (submit_run(replace(RUN_CONFIG, owner_id=owner_id)) for owner_id in "ab")
    with running.claim():
        teacher_runs = [submit_run(RUN_CONFIG), submit_run(RUN_CONFIG)]
        assert list_active_runs() == [running, *teacher_runs, queued]
        assert get_next_run() == teacher_runs[0]


def test_find_duplicate_run_matches_active_or_just_finished_run_of_same_owner(monkeypatch):
    run = submit_run(replace(RUN_CONFIG, model_name="named", drawing_pixels=(0,) * 784))
    assert find_duplicate_run(RUN_CONFIG) == run
    for changes in ({"owner_id": "student"}, {"model_name": "other"}, {"recipe": Recipe()}):
        assert find_duplicate_run(replace(RUN_CONFIG, **changes)) is None
    run.write_outcome(RunStatus("finished"))
    monkeypatch.setattr(queue, "DUPLICATE_WINDOW_SECONDS", 3600)
    assert find_duplicate_run(RUN_CONFIG) == run
    monkeypatch.setattr(queue, "DUPLICATE_WINDOW_SECONDS", 0)
    assert find_duplicate_run(RUN_CONFIG) is None


def test_suggested_model_names_are_valid_and_differ_when_truncated():
    names = []
    for preset_name in [*PRESETS] * 3:
        name = suggest_model_name(preset_name, names)
        validate_new_name(name, names)
        names.append(name)
    assert names[0] == "my-fast-cnn"
    assert len({name[: queue.VISIBLE_NAME_LENGTH] for name in names}) == len(names)


def test_queued_run_resumes_after_worker_is_terminated(monkeypatch):
    started_workers = []
    monkeypatch.setattr(supervisor, "SHUTDOWN_GRACE_SECONDS", 0)
    monkeypatch.setattr(
        WorkerSupervisor, "ensure_running", lambda self: started_workers.append(self)
    )
    WorkerSupervisor().resume_queue()
    assert not started_workers
    run = submit_run(RUN_CONFIG)
    WorkerSupervisor().monitor_worker(SimpleNamespace(wait=lambda: -signal.SIGTERM))
    assert run.get_status().state == "queued" and len(started_workers) == 1


@pytest.mark.slow
def test_supervisor_replaces_worker_that_is_killed_during_a_run(monkeypatch):
    killed_run, next_run = submit_run(RUN_CONFIG), submit_run(RUN_CONFIG)
    claim_next_run = (
        "from mnist_demo.runs.queue import get_next_run\nwith get_next_run().claim(): input()"
    )
    processes = []

    def start_stub_worker(module, **options):
        processes.append(
            subprocess.Popen([sys.executable, "-c", claim_next_run], cwd=ROOT, **options)
        )
        return processes[-1]

    monkeypatch.setattr(supervisor, "start_module_process", start_stub_worker)
    monkeypatch.setattr(WorkerSupervisor, "ensure_running", ENSURE_RUNNING)
    WorkerSupervisor().resume_queue()
    for index, run in enumerate([killed_run, next_run]):
        wait_until(lambda run=run: run.get_status().state == "running")
        processes[index].kill()
        wait_until(lambda run=run: run.get_status().state != "running")
        assert run.get_status() == RunStatus("failed", "The training process was killed.")


def test_get_status_reports_failure_when_lock_is_released_without_outcome():
    run = submit_run(RUN_CONFIG)
    with run.claim():
        assert run.get_status() == RunStatus("running")
    assert run.get_status() == RunStatus("failed", "The training process was killed.")


def test_requeue_interrupted_runs_requeues_once_and_skips_running_and_ended_runs():
    ended_run, run = submit_run(RUN_CONFIG), submit_run(RUN_CONFIG)
    with ended_run.claim():
        ended_run.write_outcome(RunStatus("finished"))
    with run.claim():
        run.write_plan(plan_run(RUN_CONFIG))
        run.append_history_point(load_history("softmax")[0])
        run.set_flag("pause")
        requeue_interrupted_runs()
        assert run.get_status().state == "running" and run.read_history()
    requeue_interrupted_runs()
    assert get_next_run() == run and ended_run.get_status().state == "finished"
    assert not (run.read_history() or run.read_plan() or run.has_flag("pause"))
    with run.claim():
        pass
    requeue_interrupted_runs()
    assert run.get_status().state == "failed"


@pytest.mark.slow
def test_monitor_worker_fails_queued_runs_when_worker_cannot_start():
    run = submit_run(RUN_CONFIG)
    process = subprocess.Popen([sys.executable, "-c", "raise SystemExit(132)"])
    WorkerSupervisor().monitor_worker(process)
    assert "could not start" in run.get_status().error_message


@pytest.mark.parametrize("model_name", ["हिंदी", "e\u0301le\u0300ve", "Class 7B"])
def test_submit_run_accepts_unicode_and_spaces_in_model_name(model_name):
    assert submit_run(replace(RUN_CONFIG, model_name=model_name)).config.model_name == model_name


def test_corrupt_run_is_logged_once_and_does_not_block_queue(caplog):
    corrupt_run, valid_run = submit_run(RUN_CONFIG), submit_run(RUN_CONFIG)
    (corrupt_run.directory / "order.json").write_text("{")
    assert get_next_run() == valid_run
    assert submit_run(RUN_CONFIG).get_status().state == "queued"
    [message] = caplog.messages
    assert corrupt_run.id in message and "order.json" in message

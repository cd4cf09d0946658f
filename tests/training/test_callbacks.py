"""Tests of the callbacks that respond to a run's flags. They need no TensorFlow."""

from types import SimpleNamespace

import pytest

from mnist_demo.runs.run import Run
from mnist_demo.training.callbacks import (
    PauseOnFlag,
    SlowMotionOnFlag,
    StopOnFlag,
    TimeLimit,
    TrainingState,
)


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


def test_stop_on_flag_sets_stop_training(run):
    state = TrainingState(total_steps=10)
    StopOnFlag(run).on_train_batch_end(state)
    assert not state.is_finished
    run.set_flag("stop")
    StopOnFlag(run).on_train_batch_end(state)
    assert state.stop_training and state.is_finished


def test_pause_on_flag_stops_the_run_after_the_timeout(run):
    run.set_flag("pause")
    PauseOnFlag(run, timeout_seconds=0).on_train_batch_end(TrainingState(total_steps=10))
    assert run.has_flag("stop")


@pytest.mark.parametrize(("step", "expected_sleep_count"), [(0, 0), (5, 1), (10, 0)])
def test_slow_motion_delays_only_intermediate_points(run, monkeypatch, step, expected_sleep_count):
    state, delays = TrainingState(total_steps=10, step=step), []
    monkeypatch.setattr(state.timer, "sleep", delays.append)
    run.set_flag("slow")
    SlowMotionOnFlag(run).on_evaluation_end(state, point=None)
    assert len(delays) == expected_sleep_count


@pytest.mark.parametrize(
    ("step", "slept_seconds", "should_stop"), [(5, 0, True), (5, 60, False), (10, 0, False)]
)
def test_time_limit_stops_an_unfinished_run_and_ignores_pauses(step, slept_seconds, should_stop):
    state = TrainingState(total_steps=10, step=step)
    state.timer.slept_seconds = slept_seconds
    TimeLimit(15, timer=SimpleNamespace(elapsed_seconds=61)).on_train_batch_end(state)
    assert state.stop_training == should_stop
    assert state.stop_reason == ("Stopped at the time limit of 15 seconds." if should_stop else "")

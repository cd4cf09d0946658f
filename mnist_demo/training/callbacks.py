"""Keras-style callbacks that report, pause, slow down and stop a training run."""

import math
import time
from dataclasses import dataclass, field

from mnist_demo.models.history import HistoryPoint
from mnist_demo.models.sample_batch import SampleBatch, write_sample_batch
from mnist_demo.runs.run import Run

PAUSE_POLL_SECONDS = 0.05
PAUSE_TIMEOUT_SECONDS = 30 * 60
SLOW_MOTION_DELAY_SECONDS = 0.8


class TrainingTimer:
    """Measure the time since construction, excluding the time spent in `sleep`."""

    def __init__(self) -> None:
        self._start_time = time.perf_counter()
        self.slept_seconds = 0.0

    @property
    def elapsed_seconds(self) -> float:
        return time.perf_counter() - self._start_time - self.slept_seconds

    def sleep(self, seconds: float) -> None:
        sleep_start_time = time.perf_counter()
        time.sleep(seconds)
        self.slept_seconds += time.perf_counter() - sleep_start_time


@dataclass
class TrainingState:
    """The progress of a run, shared between the training loop and its callbacks."""

    total_steps: int
    step: int = 0
    stop_training: bool = False  # a callback sets this to end the run early
    stop_reason: str = ""  # a sentence for the user, unless the user asked for the stop
    sample_batch: SampleBatch | None = None  # from the first step
    timer: TrainingTimer = field(default_factory=TrainingTimer)

    @property
    def is_finished(self) -> bool:
        return self.stop_training or self.step == self.total_steps


class Callback:
    """Base class for callbacks. Override either hook.

    Example:
        class StopAtAccuracy(Callback):
            def on_evaluation_end(self, state, point):
                state.stop_training = point.validation_metrics["accuracy"] > 0.99
    """

    def on_train_batch_end(self, state: TrainingState) -> None:
        """Run after each group of steps, as with `steps_per_execution` in Keras."""

    def on_evaluation_end(self, state: TrainingState, point: HistoryPoint) -> None:
        """Run after each evaluation, including the one before the first step."""


@dataclass
class HistoryLogger(Callback):
    """Append each history point to the run's history file."""

    run: Run

    def on_evaluation_end(self, state: TrainingState, point: HistoryPoint) -> None:
        self.run.append_history_point(point)


@dataclass
class SampleBatchLogger(Callback):
    """Write a sample of the first batch to the run's directory."""

    run: Run
    is_written: bool = False

    def on_train_batch_end(self, state: TrainingState) -> None:
        if state.sample_batch and not self.is_written:
            write_sample_batch(state.sample_batch, self.run.directory)
            self.is_written = True


@dataclass
class TimeLimit(Callback):
    """Stop training `limit_seconds` after construction, not counting pauses and slow motion."""

    limit_seconds: float
    timer: TrainingTimer = field(default_factory=TrainingTimer)

    def on_train_batch_end(self, state: TrainingState) -> None:
        elapsed_seconds = self.timer.elapsed_seconds - state.timer.slept_seconds
        if elapsed_seconds >= self.limit_seconds and not state.is_finished:
            state.stop_training = True
            state.stop_reason = f"Stopped at the time limit of {self.limit_seconds:g} seconds."


@dataclass
class PauseOnFlag(Callback):
    """Block while the "pause" flag is set.

    After `timeout_seconds` the run is stopped and keeps its model, so that the queue can advance.
    """

    run: Run
    timeout_seconds: float = PAUSE_TIMEOUT_SECONDS

    def on_train_batch_end(self, state: TrainingState) -> None:
        deadline = time.monotonic() + self.timeout_seconds
        while self.run.has_flag("pause") and not self.run.has_flag("stop"):
            state.timer.sleep(PAUSE_POLL_SECONDS)
            if time.monotonic() > deadline:
                self.run.set_flag("stop")


@dataclass
class SlowMotionOnFlag(Callback):
    """Sleep after each intermediate history point while the "slow" flag is set."""

    run: Run

    def on_evaluation_end(self, state: TrainingState, point: HistoryPoint) -> None:
        if state.step > 0 and not state.is_finished and self.run.has_flag("slow"):
            state.timer.sleep(SLOW_MOTION_DELAY_SECONDS)


@dataclass
class StopOnFlag(Callback):
    """Stop training when the "stop" flag is set."""

    run: Run

    def on_train_batch_end(self, state: TrainingState) -> None:
        state.stop_training |= self.run.has_flag("stop")

    def on_evaluation_end(self, state: TrainingState, point: HistoryPoint) -> None:
        state.stop_training |= self.run.has_flag("stop")


def create_run_callbacks(run: Run) -> list[Callback]:
    """Return the callbacks that connect the training loop to the directory of `run`."""
    # StopOnFlag is last, so that it detects a flag that was set while another callback slept.
    return [
        HistoryLogger(run),
        SampleBatchLogger(run),
        TimeLimit(run.config.time_limit_seconds or math.inf),
        PauseOnFlag(run),
        SlowMotionOnFlag(run),
        StopOnFlag(run),
    ]

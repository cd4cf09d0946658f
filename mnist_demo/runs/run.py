"""A run's directory, through which the worker, the pages and the CLI communicate.

While a run executes, each file is written once or appended to, so concurrent reads are safe.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from msgspec import Struct, field

from mnist_demo.errors import UserError
from mnist_demo.models.history import (
    HISTORY_FILE,
    HistoryPoint,
    append_history_point,
    read_history,
)
from mnist_demo.models.model_card import ModelCard, read_model_card
from mnist_demo.models.registry import register_model
from mnist_demo.models.sample_batch import SAMPLE_BATCH_FILE
from mnist_demo.runs.attempt_storage import get_attempts_directory
from mnist_demo.runs.config import RunConfig, RunPlan
from mnist_demo.utils.storage import (
    make_corrupt_file_error,
    publish_directory,
    read_record,
    write_record,
)

logger = logging.getLogger(__name__)

type RunFlag = Literal["started", "pause", "slow", "stop", "dismissed", "requeued"]
type RunState = Literal["queued", "running", "finished", "stopped", "failed"]

ACTIVE_STATES = ("queued", "running")
CONFIG_FILE = "order.json"
PLAN_FILE = "plan.json"
OUTCOME_FILE = "outcome.json"

_LIVENESS_LOCK_FILE = "alive.lock"
_RESERVE_FILE = "reserve"
_RESERVE_BYTES = 32_768


class RunStatus(Struct, frozen=True, forbid_unknown_fields=True):
    """The state of a run. The final status is stored as outcome.json."""

    state: RunState
    error_message: str = field(name="cause", default="")
    model_id: str = ""  # the saved model; an ID, because a model can be renamed


class StoredPlan(Struct, frozen=True):
    """The part of a `RunPlan` that is stored as plan.json when the run starts.

    It cannot be recomputed later, because a classroom dataset may grow during the run.
    """

    step_count: int = field(name="steps")
    dataset_id: str


@dataclass(frozen=True)
class Run:
    """A handle to one run's directory. Only `config` is cached."""

    directory: Path

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def submission_time(self) -> float:
        """The value of `time.time()` at submission, with which `id` starts in nanoseconds."""
        return int(self.id.partition("-")[0]) / 1e9

    @cached_property
    def config(self) -> RunConfig:
        path = self.directory / CONFIG_FILE
        try:
            file_stat = path.stat()
        except OSError as error:
            raise make_corrupt_file_error("The run", path) from error
        return _read_config_version(path, file_stat.st_size, file_stat.st_mtime_ns)

    def write_config(self, run_config: RunConfig) -> None:
        write_record(self.directory / CONFIG_FILE, run_config)
        # Deleted when the run ends, so that the outcome can be written even on a full disk.
        (self.directory / _RESERVE_FILE).write_bytes(bytes(_RESERVE_BYTES))

    def is_readable(self) -> bool:
        """Return whether `config` can be decoded, and log the reason if it cannot."""
        try:
            return self.config is not None
        except UserError as error:
            if self.directory.exists():  # another process may have pruned the run
                _log_run_error(self.directory, str(error))
            return False

    def has_flag(self, flag: RunFlag) -> bool:
        return (self.directory / flag).exists()

    def set_flag(self, flag: RunFlag, enabled: bool = True) -> None:
        if enabled:
            (self.directory / flag).touch()
        else:
            (self.directory / flag).unlink(missing_ok=True)

    def has_started_since(self, timestamp: float) -> bool:
        """Return whether the run started at or after `timestamp`, a value of `time.time()`."""
        flag_path = self.directory / "started"
        return flag_path.exists() and flag_path.stat().st_mtime >= timestamp

    def write_plan(self, plan: RunPlan) -> None:
        write_record(self.directory / PLAN_FILE, StoredPlan(plan.step_count, plan.datasets[0].id))

    def read_plan(self) -> StoredPlan | None:
        """Return the stored plan, or None if the run has not started."""
        path = self.directory / PLAN_FILE
        return read_record(path, StoredPlan, "The run") if path.exists() else None

    def read_history(self) -> tuple[HistoryPoint, ...]:
        return read_history(self.directory / HISTORY_FILE)

    def append_history_point(self, point: HistoryPoint) -> None:
        append_history_point(self.directory / HISTORY_FILE, point)

    def publish_model(self, staging_directory: Path) -> ModelCard:
        """Move the run's complete model directory to the registry, or to its challenge."""
        if not self.config.challenge_id:
            return register_model(staging_directory, self.config.model_name)
        parent = get_attempts_directory(self.config.challenge_id, self.config.owner_id)
        parent.mkdir(parents=True, exist_ok=True)
        return read_model_card(publish_directory(staging_directory, parent / self.id))

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Mark the run as started, and hold its liveness lock for the duration of the block.

        The operating system releases the lock if this process is killed, which `get_status`
        detects.
        """
        with FileLock(self.directory / _LIVENESS_LOCK_FILE):
            self.set_flag("started")
            yield

    def requeue_if_interrupted(self) -> None:
        """Discard the progress of a run whose process exited without an outcome, and queue it.

        This happens at most once, because the run itself may have exhausted the computer's memory.
        """
        if self.has_outcome() or not self.has_flag("started") or self.has_flag("requeued"):
            return
        try:
            with FileLock(self.directory / _LIVENESS_LOCK_FILE, blocking=False):
                if not self.has_outcome():  # it may have ended between the first check and the lock
                    self.set_flag("requeued")
                    for file_name in (
                        HISTORY_FILE,
                        PLAN_FILE,
                        SAMPLE_BATCH_FILE,
                        "pause",
                        "started",
                    ):
                        (self.directory / file_name).unlink(missing_ok=True)
        except Timeout:
            pass  # another process is executing the run
        except OSError as error:
            _log_run_error(self.directory, str(error))

    def has_outcome(self) -> bool:
        return (self.directory / OUTCOME_FILE).exists()

    def write_outcome(self, status: RunStatus) -> None:
        (self.directory / _RESERVE_FILE).unlink(missing_ok=True)
        write_record(self.directory / OUTCOME_FILE, status)

    def get_status(self) -> RunStatus:
        """Return the current status, recording a failure if the run's process was killed."""
        if outcome := self._read_outcome():
            return outcome
        if not self.has_flag("started"):
            return RunStatus("stopped" if self.has_flag("stop") else "queued")
        try:
            with FileLock(self.directory / _LIVENESS_LOCK_FILE, blocking=False):
                # The run may have ended normally between the first read and the lock.
                return self._read_outcome() or self._record_process_killed()
        except Timeout:
            return RunStatus("running")
        except OSError as error:
            _log_run_error(self.directory, str(error))
            return RunStatus("failed", "The run's directory is not writable.")

    def _read_outcome(self) -> RunStatus | None:
        if not self.has_outcome():
            return None
        try:
            return read_record(self.directory / OUTCOME_FILE, RunStatus, "The run")
        except UserError as error:
            return RunStatus("failed", str(error))

    def _record_process_killed(self) -> RunStatus:
        status = RunStatus("failed", "The training process was killed.")
        try:
            self.write_outcome(status)
        except OSError as error:
            _log_run_error(self.directory, str(error))
        return status


@lru_cache(maxsize=128)
def _read_config_version(path: Path, size: int, mtime_ns: int) -> RunConfig:
    """Decode a configuration. Cached, because every session on the Train page polls the queue."""
    return read_record(path, RunConfig, "The run")


@lru_cache(maxsize=256)
def _log_run_error(directory: Path, reason: str) -> None:
    """Log a warning. Cached to log it only once, because the queue is polled continuously."""
    logger.warning("Cannot use the run directory %s: %s", directory, reason)

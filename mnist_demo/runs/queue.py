"""The run queue: bounded, and shared by all processes that use the same data directory."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from msgspec.structs import replace

from mnist_demo.errors import UserError
from mnist_demo.models.registry import list_used_model_names
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.runs.run import ACTIVE_STATES, Run
from mnist_demo.utils.storage import (
    create_staging_directory,
    generate_id,
    get_data_directory,
    list_subdirectories,
    publish_directory,
    remove_directory,
    validate_new_name,
)

MAX_ACTIVE_RUNS = 40  # one each for a class of 30, plus the teacher's
MAX_ENDED_RUNS = 60  # older runs are deleted; each model has its own copy of the history
DUPLICATE_WINDOW_SECONDS = 2  # a short run can finish before a double click's second request
VISIBLE_NAME_LENGTH = 10  # the characters of a model name that the narrowest label displays


def list_runs() -> list[Run]:
    """Return all runs, oldest first. An unreadable run is omitted and is not modified."""
    return [run for run in _scan_runs() if run.is_readable()]


def find_run(run_id: str) -> Run | None:
    return next((run for run in _scan_runs() if run.id == run_id and run.is_readable()), None)


def list_active_runs() -> list[Run]:
    """Return the running and queued runs, in execution order.

    The teacher's runs precede students' runs that have not started. Each group is FIFO.
    """
    runs = [
        run
        for run in _scan_runs()
        if not run.has_outcome() and run.is_readable() and run.get_status().state in ACTIVE_STATES
    ]
    return sorted(runs, key=lambda run: (not run.has_flag("started"), bool(run.config.owner_id)))


def get_next_run() -> Run | None:
    """Return the first active run that has not started."""
    return next((run for run in list_active_runs() if not run.has_flag("started")), None)


def requeue_interrupted_runs() -> None:
    """Queue again the runs that were executing when the server stopped.

    Call this at start-up, before `Run.get_status` records them as failed.
    """
    for run in _scan_runs():
        run.requeue_if_interrupted()


def list_reserved_model_names() -> list[str]:
    """Return the names of existing models and of the models that active runs will save."""
    return [*list_used_model_names(), *(run.config.model_name for run in list_active_runs())]


def find_duplicate_run(run_config: RunConfig) -> Run | None:
    """Return the run that `run_config` would repeat, as after a double click or from a second tab.

    That is an uninterrupted run with the same owner and settings, which is active or was submitted
    within `DUPLICATE_WINDOW_SECONDS`. An empty `run_config.model_name` matches any name.
    """
    for run in list_runs():
        expected_config = replace(
            run_config,
            model_name=run_config.model_name or run.config.model_name,
            drawing_pixels=run.config.drawing_pixels,
        )
        if run.config == expected_config and not run.has_flag("stop"):
            run_state = run.get_status().state
            is_recent = time.time() - run.submission_time < DUPLICATE_WINDOW_SECONDS
            if run_state in ACTIVE_STATES or (run_state == "finished" and is_recent):
                return run
    return None


def suggest_model_name(preset_name: str, reserved_names: Sequence[str]) -> str:
    """Return an unused name that differs from `reserved_names` even if labels truncate it.

    Example:
        >>> suggest_model_name("softmax-quick", ["my-softmax"])
        'my2-softmax-quick'
    """

    def is_unused(prefix: str) -> bool:
        return not any(name.casefold().startswith(prefix) for name in reserved_names)

    if is_unused(f"my-{preset_name}"[:VISIBLE_NAME_LENGTH]):
        return f"my-{preset_name}"
    prefix = next(filter(is_unused, (f"my{number}-" for number in itertools.count(2))))
    return f"{prefix}{preset_name}"


def get_training_lock() -> FileLock:
    """Return the lock that a process holds while it trains, so that runs execute serially."""
    return FileLock(_get_runs_directory() / "training.lock")


@contextmanager
def lock_queue() -> Iterator[Callable[[RunConfig], Run]]:
    """Lock the queue and yield a function that enqueues a run, to make check-then-add atomic.

    Example:
        with lock_queue() as enqueue_run:
            if not list_active_runs():
                enqueue_run(run_config)
    """
    runs_directory = _get_runs_directory()
    runs_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(runs_directory / "queue.lock"):
        yield _enqueue_run


def submit_run(run_config: RunConfig) -> Run:
    """Validate `run_config` and append it to the queue.

    Raises:
        UserError: If `run_config` is invalid, its model name is in use, or the queue is full.
    """
    with lock_queue() as enqueue_run:
        return enqueue_run(run_config)


def _enqueue_run(run_config: RunConfig) -> Run:
    plan_run(run_config)  # rejects an invalid configuration
    active_runs = list_active_runs()
    if len(active_runs) >= MAX_ACTIVE_RUNS:
        raise UserError(
            f"The queue is full at {MAX_ACTIVE_RUNS} runs: try again when one has ended."
        )
    reserved_names = list_reserved_model_names()
    model_name = run_config.model_name or f"my-{run_config.preset_name}"
    if not run_config.model_name and model_name in map(str.casefold, reserved_names):
        model_name = suggest_model_name(run_config.preset_name, reserved_names)
    validate_new_name(model_name, reserved_names)

    ended_runs = [run for run in list_runs() if run not in active_runs]
    for run in ended_runs[:-MAX_ENDED_RUNS]:
        remove_directory(run.directory)

    runs_directory = _get_runs_directory()
    with create_staging_directory(runs_directory) as staging_directory:
        Run(staging_directory).write_config(replace(run_config, model_name=model_name))
        run_id = f"{time.time_ns()}-{generate_id()[:4]}"  # sorts by submission time
        return Run(publish_directory(staging_directory, runs_directory / run_id))


def _get_runs_directory() -> Path:
    return get_data_directory() / "runs"


def _scan_runs() -> list[Run]:
    return [Run(directory) for directory in list_subdirectories(_get_runs_directory()).values()]

"""Attempts at a challenge: runs and uploaded models that are within its rules."""

import logging
import threading
import time
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.challenges import Challenge, find_open_challenge
from mnist_demo.classroom.run_permissions import (
    check_queue_quotas,
    check_run_limits,
    check_training_enabled,
    get_owner_id,
)
from mnist_demo.datasets.registry import load_dataset
from mnist_demo.errors import UserError
from mnist_demo.models.model_card import ModelCard, read_model_card
from mnist_demo.models.upload import import_uploaded_model
from mnist_demo.runs.attempt_storage import get_attempts_directory, get_challenges_directory
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import (
    find_duplicate_run,
    list_active_runs,
    list_reserved_model_names,
    lock_queue,
)
from mnist_demo.runs.run import Run
from mnist_demo.runs.supervisor import get_worker_supervisor
from mnist_demo.utils import storage

logger = logging.getLogger(__name__)

MAX_ATTEMPTS_PER_CHALLENGE = 600  # for all users, because a visitor can discard the cookie
MAX_UPLOAD_MEGABYTES = 10  # 500,000 parameters with Adam's state take 6 MB
UPLOAD_TIMEOUT_SECONDS = 90

_upload_lock = threading.Lock()  # one import at a time, because each may load TensorFlow


class Attempt(NamedTuple):
    """A trained or uploaded model. Pages must not display `model_card.test_accuracy`."""

    directory: Path
    model_card: ModelCard

    @property
    def id(self) -> str:
        """The ID of the run, if it was trained here. IDs sort by submission time."""
        return self.directory.name


def list_attempts(challenge: Challenge, owner_id: str) -> list[Attempt]:
    """Return the completed attempts of `owner_id`, oldest first. A failed run is not an attempt."""
    attempts, parent = [], get_attempts_directory(challenge.id, owner_id)
    for directory in storage.list_subdirectories(parent).values():
        try:
            attempts.append(Attempt(directory, read_model_card(directory)))
        except UserError as error:
            logger.warning("Omitting the attempt %s: %s", directory, error)
    return attempts


def list_active_attempt_runs(challenge: Challenge) -> list[Run]:
    return [run for run in list_active_runs() if run.config.challenge_id == challenge.id]


def count_remaining_attempts(user: User, challenge: Challenge) -> int:
    """Return how many more attempts `user` may make. An active run counts as one."""
    return max(0, challenge.max_attempts - _count_attempts(challenge, get_owner_id(user)))


def build_attempt_config(challenge: Challenge, run_config: RunConfig) -> RunConfig:
    """Return a run of the recipe in `run_config`, from scratch and on the challenge's dataset."""
    return replace(
        run_config,
        dataset_names=(challenge.dataset_name,),
        model_name="",
        parent_name="",
        time_limit_seconds=float(challenge.max_seconds),
        challenge_id=challenge.id,
    )


def validate_attempt(user: User, challenge: Challenge, run_config: RunConfig) -> None:
    """Raise `UserError` unless `user` has an attempt left and the recipe is within the rules."""
    _check_can_attempt(user, challenge)
    run_config = build_attempt_config(challenge, run_config)
    check_run_limits(run_config, challenge.max_parameters, challenge.max_seconds)


def start_attempt(user: User, challenge: Challenge, run_config: RunConfig) -> Run:
    """Queue the recipe in `run_config` as an attempt. A repeated request returns the same run."""
    run_config = replace(build_attempt_config(challenge, run_config), owner_id=get_owner_id(user))
    with lock_queue() as enqueue_run:
        if duplicate_run := find_duplicate_run(run_config):
            return duplicate_run
        validate_attempt(user, challenge, run_config)
        check_queue_quotas(user)
        name = storage.make_unique_name("challenge-attempt", list_reserved_model_names())
        run = enqueue_run(replace(run_config, model_name=name))
    get_worker_supervisor().ensure_running()
    return run


def upload_attempt(user: User, challenge: Challenge, content: bytes, filename: str) -> Attempt:
    """Import a model file as an attempt. A file that is rejected does not count as one."""
    if not challenge.allows_uploads:
        raise UserError("This challenge does not accept uploaded models.")
    if len(content) > MAX_UPLOAD_MEGABYTES * 2**20:
        raise UserError(
            f"The file is {len(content) / 2**20:,.1f} MB; the limit is {MAX_UPLOAD_MEGABYTES} MB."
        )
    _check_can_attempt(user, challenge)
    if not _upload_lock.acquire(timeout=UPLOAD_TIMEOUT_SECONDS):
        raise UserError(
            f"Other uploads took more than {UPLOAD_TIMEOUT_SECONDS} seconds: try again shortly."
        )
    try:
        return _import_attempt(user, challenge, content, filename)
    finally:
        _upload_lock.release()


def _import_attempt(user: User, challenge: Challenge, content: bytes, filename: str) -> Attempt:
    parent = get_attempts_directory(challenge.id, get_owner_id(user))
    with storage.create_staging_directory(get_challenges_directory()) as staging_directory:
        model_directory = staging_directory / "model"
        model_card = import_uploaded_model(
            content,
            filename,
            "upload",
            challenge.dataset_name,
            None,
            output_directory=model_directory,
            timeout_seconds=UPLOAD_TIMEOUT_SECONDS,
        )
        if model_card.parameter_count > challenge.max_parameters:
            raise UserError(
                f"The model has {model_card.parameter_count:,} parameters; "
                f"the limit is {challenge.max_parameters:,}."
            )
        with lock_queue():
            _check_can_attempt(user, challenge)  # again, because the import takes seconds
            parent.mkdir(parents=True, exist_ok=True)
            directory = model_directory.rename(parent / f"{time.time_ns()}-upload")
    return Attempt(directory, read_model_card(directory))


def _check_can_attempt(user: User, challenge: Challenge) -> None:
    if find_open_challenge() != challenge:
        raise UserError(f"Challenge {challenge.number} is closed.")
    check_training_enabled(user)
    if load_dataset(challenge.dataset_name).id != challenge.dataset_id:
        raise UserError(f"The challenge's dataset {challenge.dataset_name!r} has been replaced.")
    if not count_remaining_attempts(user, challenge):
        raise UserError(f"You have no attempts left; the limit is {challenge.max_attempts}.")
    if _count_attempts(challenge) >= MAX_ATTEMPTS_PER_CHALLENGE:
        raise UserError(f"The challenge is full at {MAX_ATTEMPTS_PER_CHALLENGE} attempts.")


def _count_attempts(challenge: Challenge, owner_id: str | None = None) -> int:
    """Count the active and completed attempts of `owner_id`, or of all users if it is None."""
    # Runs are listed first, so that one that ends concurrently is in at least one of the lists.
    runs = list_active_attempt_runs(challenge)
    attempt_ids = {run.id for run in runs if owner_id in (None, run.config.owner_id)}
    if owner_id is None:
        parents = [*storage.list_subdirectories(get_challenges_directory() / challenge.id).values()]
    else:
        parents = [get_attempts_directory(challenge.id, owner_id)]
    return len(attempt_ids.union(*map(storage.list_subdirectories, parents)))

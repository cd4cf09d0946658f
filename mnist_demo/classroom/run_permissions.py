"""Start and control runs on behalf of a user, within the limits and quotas of their role."""

import math

from msgspec.structs import replace

from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.challenges import find_open_challenge
from mnist_demo.classroom.permissions import is_student_training_enabled
from mnist_demo.errors import UserError
from mnist_demo.models.architecture import count_parameters
from mnist_demo.models.registry import list_model_cards
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.runs.queue import (
    MAX_ACTIVE_RUNS,
    find_duplicate_run,
    list_active_runs,
    list_reserved_model_names,
    lock_queue,
    suggest_model_name,
)
from mnist_demo.runs.run import Run, RunFlag
from mnist_demo.runs.supervisor import get_worker_supervisor

MAX_STUDENT_RUN_SECONDS = 15  # checked against the estimate, then enforced by the clock
MAX_STUDENT_PARAMETERS = 500_000
MAX_MODELS_PER_STUDENT = 3
MAX_STUDENT_MODELS = 120  # for the whole server, because a visitor can discard the cookie
MAX_QUEUED_STUDENT_RUNS = MAX_ACTIVE_RUNS - 5  # the remaining slots are reserved for the teacher


def get_owner_id(user: User) -> str:
    """Return the `owner_id` of the runs and models of `user`. It is empty for the teacher."""
    return "" if user.is_teacher else user.id


def start_run(user: User, run_config: RunConfig) -> Run:
    """Queue a run owned by `user`, and start the worker. A repeated request returns the same run.

    Args:
        user: A student's run must be within the student limits and quotas.
        run_config: The run to queue. Its owner and its time limit are overwritten.
    """
    time_limit = 0.0 if user.is_teacher else float(MAX_STUDENT_RUN_SECONDS)
    run_config = replace(run_config, owner_id=get_owner_id(user), time_limit_seconds=time_limit)
    with lock_queue() as enqueue_run:
        if duplicate_run := find_duplicate_run(run_config):
            return duplicate_run
        validate_run(user, run_config)
        check_queue_quotas(user)
        _check_model_quotas(user)
        default_name = suggest_model_name(run_config.preset_name, list_reserved_model_names())
        run = enqueue_run(replace(run_config, model_name=run_config.model_name or default_name))
    get_worker_supervisor().ensure_running()
    return run


def validate_run(user: User, run_config: RunConfig) -> None:
    """Raise `UserError` if `user` is a student who may not run `run_config`."""
    if user.is_teacher:
        return
    check_training_enabled(user)
    # An ordinary run of an attempt's recipe would reveal the attempt's test accuracy.
    if challenge := find_open_challenge():
        raise UserError(f"Challenge {challenge.number} has opened: runs are now attempts at it.")
    check_run_limits(run_config, MAX_STUDENT_PARAMETERS, MAX_STUDENT_RUN_SECONDS)


def check_training_enabled(user: User) -> None:
    """Raise `UserError` if `user` is a student and students' runs are disabled."""
    if not (user.is_teacher or is_student_training_enabled()):
        raise UserError("The teacher has turned students' runs off.")


def check_run_limits(run_config: RunConfig, max_parameters: int, max_seconds: int) -> None:
    """Raise `UserError` if the parameter count or the estimated duration exceeds its limit."""
    plan = plan_run(run_config)
    parameter_count = count_parameters(plan.layers)
    if parameter_count > max_parameters:
        raise UserError(
            f"A student's network may have up to {max_parameters:,} parameters; "
            f"got {parameter_count:,}."
        )
    if plan.estimated_seconds > max_seconds:
        raise UserError(
            f"A student's run may take up to {max_seconds} seconds, and this one needs about "
            f"{math.ceil(plan.estimated_seconds):,}: try fewer epochs or a smaller network."
        )


def check_queue_quotas(user: User) -> None:
    """Raise `UserError` if `user` is a student and has no slot in the queue."""
    if user.is_teacher:
        return
    run_owner_ids = [run.config.owner_id for run in list_active_runs() if run.config.owner_id]
    if user.id in run_owner_ids:
        raise UserError("You already have a run in the queue: wait for it, or stop it.")
    if len(run_owner_ids) >= MAX_QUEUED_STUDENT_RUNS:
        raise UserError(
            f"The queue is full (the limit is {MAX_QUEUED_STUDENT_RUNS} student runs): "
            "try again when a run has ended."
        )


def _check_model_quotas(user: User) -> None:
    if user.is_teacher:
        return
    run_owner_ids = [run.config.owner_id for run in list_active_runs() if run.config.owner_id]
    model_cards, _ = list_model_cards()
    model_owner_ids = [model_card.owner_id for model_card in model_cards if model_card.owner_id]
    user_model_count = model_owner_ids.count(user.id)
    if user_model_count >= MAX_MODELS_PER_STUDENT:
        raise UserError(
            f"You have {user_model_count} models, and the limit is {MAX_MODELS_PER_STUDENT}: "
            "ask the teacher to delete one."
        )
    class_model_count = len(model_owner_ids) + len(run_owner_ids)
    if class_model_count >= MAX_STUDENT_MODELS:
        raise UserError(
            f"The class has {class_model_count} models, and the limit is {MAX_STUDENT_MODELS}: "
            "ask the teacher to delete some."
        )


def can_set_run_flag(user: User, run: Run, flag: RunFlag) -> bool:
    """Return whether `user` may change `flag`.

    A student may stop or dismiss their own run. Pausing or slowing it would block the queue.
    """
    return user.is_teacher or (flag in ("stop", "dismissed") and run.config.owner_id == user.id)


def set_run_flag(user: User, run: Run, flag: RunFlag, is_set: bool = True) -> None:
    """Set or clear `flag`, or raise `UserError` unless `can_set_run_flag` allows it."""
    if not can_set_run_flag(user, run, flag):
        raise UserError(f"Only the teacher can change the {flag!r} flag of this run.")
    run.set_flag(flag, is_set)

"""The training loop: run training steps, evaluate at intervals and invoke the callbacks."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np

from mnist_demo.models.metrics import compute_metrics
from mnist_demo.runs.config import RunConfig, RunPlan
from mnist_demo.training.calibration import calibrate_network
from mnist_demo.training.callbacks import Callback, TrainingState
from mnist_demo.training.data_loader import DataLoader
from mnist_demo.training.evaluation import Evaluator, check_loss
from mnist_demo.training.network import build_network, enable_mixed_precision, load_saved_network
from mnist_demo.training.train_step import TrainStep

CALLBACK_INTERVAL_SECONDS = 0.25  # the target duration of one group of steps
EARLY_EVALUATION_STEPS = (1, 3, 6, 12, 50, 200)  # the metrics change fastest at the start


class TrainingResult(NamedTuple):
    network: keras.Sequential
    step_count: int
    elapsed_seconds: float
    stop_reason: str


def train_network(
    config: RunConfig, plan: RunPlan, data_loader: DataLoader, callbacks: Sequence[Callback] = ()
) -> TrainingResult:
    """Train until `plan.step_count` is reached or a callback sets `stop_training`.

    Args:
        config: The recipe, and the parent model whose weights are the starting point, if any.
        plan: The result of `plan_run(config)`.
        data_loader: The training and validation data.
        callbacks: Invoked in order, after each group of steps and after each evaluation.

    Raises:
        UserError: If the loss is not finite.

    Example:
        plan = plan_run(config)
        result = train_network(config, plan, DataLoader(config.recipe, plan))
    """
    recipe, state = config.recipe, TrainingState(plan.step_count)
    keras.utils.set_random_seed(recipe.seed)
    if config.parent_name:
        network = load_saved_network(config.parent_name)
    else:
        network = build_network(recipe, plan.layers)

    with enable_mixed_precision(network, plan.layers):
        train_step = TrainStep(network, recipe, plan, data_loader)
        evaluator = Evaluator(network, config, plan, data_loader.validation)
        train_metrics = _MeanMetrics()
        steps_per_execution = 1
        for evaluation_step in _list_evaluation_steps(plan):
            while state.step < evaluation_step and not state.stop_training:
                step_count = min(steps_per_execution, evaluation_step - state.step)
                start_time = time.perf_counter()
                with np.errstate(all="ignore"):  # `check_loss` reports an overflow
                    metrics = compute_metrics(*train_step.run_steps(step_count), recipe.track_mse)
                state.step += step_count
                check_loss(metrics["loss"], state.step)
                state.sample_batch = state.sample_batch or train_step.get_sample_batch()
                train_metrics.update_state(metrics, step_count)
                seconds_per_step = (time.perf_counter() - start_time) / step_count
                steps_per_execution = math.ceil(CALLBACK_INTERVAL_SECONDS / seconds_per_step)
                for callback in callbacks:
                    callback.on_train_batch_end(state)

            is_final = state.is_finished
            point = evaluator.evaluate_network(state, train_metrics.compute_means())
            for callback in callbacks:
                callback.on_evaluation_end(state, point)
            if is_final:
                break
            if evaluation_step % plan.report_interval == 0:
                train_metrics = _MeanMetrics()
    if plan.needs_calibration and state.step:
        calibrate_network(network, evaluator.latest_logits, data_loader.validation.labels)
    return TrainingResult(network, state.step, state.timer.elapsed_seconds, state.stop_reason)


def _list_evaluation_steps(plan: RunPlan) -> list[int]:
    """Return step 0, the early steps, each multiple of `report_interval` and the last step."""
    interval, last_step = plan.report_interval, plan.step_count
    early_steps = [step for step in EARLY_EVALUATION_STEPS if step < min(interval, last_step)]
    return [0, *early_steps, *range(interval, last_step, interval), last_step]


class _MeanMetrics:
    """Running means of metrics, weighted by step count."""

    def __init__(self) -> None:
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._step_count = 0

    def update_state(self, metrics: dict[str, float], step_count: int) -> None:
        for name, value in metrics.items():
            self._totals[name] += value * step_count
        self._step_count += step_count

    def compute_means(self) -> dict[str, float]:
        return {name: total / self._step_count for name, total in self._totals.items()}

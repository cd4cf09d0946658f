"""Evaluation during training: the validation metrics and weight statistics of a history point."""

import math

import keras
import numpy as np
import tensorflow as tf

from mnist_demo.array_types import IMAGE_SIZE, FloatArray, ImageArray
from mnist_demo.datasets.dataset import Split
from mnist_demo.errors import UserError
from mnist_demo.models.architecture import (
    MIN_EVALUATION_BATCH_SIZE,
    count_activations,
    count_parameters,
)
from mnist_demo.models.history import (
    TRACKED_IMAGE_COUNT,
    HistoryPoint,
    WeightStatistics,
    encode_weight_images,
)
from mnist_demo.models.metrics import compute_metrics, softmax
from mnist_demo.runs.config import RunConfig, RunPlan
from mnist_demo.training.callbacks import TrainingState
from mnist_demo.training.network import INPUT_SHAPE, compute_logits

CPU_CACHE_VALUE_COUNT = 2_000_000  # approximate number of activations that fit in the CPU cache
HISTOGRAM_BIN_COUNT = 20
HISTOGRAM_SAMPLE_SIZE = 4000


class Evaluator:
    """Create history points from the current weights of `network`."""

    def __init__(
        self, network: keras.Sequential, config: RunConfig, plan: RunPlan, validation: Split
    ) -> None:
        self._network = network
        self._include_mse = config.recipe.track_mse
        self._steps_per_epoch = plan.steps_per_epoch
        self._validation = validation
        self.latest_logits = np.zeros((0, len(plan.classes)), np.float32)
        subset_size = _get_validation_subset_size(plan, config.recipe.batch_size)
        self._validation_subset = validation.take(slice(subset_size))
        drawing_pixels = np.array(config.drawing_pixels, np.uint8)
        self._drawing = drawing_pixels.reshape(-1, IMAGE_SIZE, IMAGE_SIZE)  # zero or one image

        # Each graph call has a fixed overhead, so a small network is evaluated in large batches.
        values_per_image = IMAGE_SIZE**2 + count_activations(plan.layers)
        self._batch_size = max(
            config.recipe.batch_size,
            MIN_EVALUATION_BATCH_SIZE,
            CPU_CACHE_VALUE_COUNT // values_per_image,
        )
        self._compute_batch_logits = tf.function(
            lambda images: compute_logits(network, tf.cast(images, tf.float32), training=False),
            autograph=False,
        ).get_concrete_function(tf.TensorSpec([None, *INPUT_SHAPE], tf.uint8))

    def evaluate_network(
        self, state: TrainingState, train_metrics: dict[str, float]
    ) -> HistoryPoint:
        """Evaluate on a validation subset, or on the whole split if `state.is_finished`."""
        images, labels = self._validation if state.is_finished else self._validation_subset
        logits = self.latest_logits = self._compute_logits(images)
        with np.errstate(all="ignore"):  # `check_loss` reports an overflow
            validation_metrics = compute_metrics(logits, labels, self._include_mse)
        check_loss(validation_metrics["loss"], state.step)
        return HistoryPoint(
            step=state.step,
            epoch=_round_value(state.step / self._steps_per_epoch),
            elapsed_seconds=_round_value(state.timer.elapsed_seconds),
            train_metrics=_round_metrics(train_metrics),
            validation_metrics=_round_metrics(validation_metrics),
            predicted_labels=logits[:TRACKED_IMAGE_COUNT].argmax(axis=1).tolist(),
            drawing_probabilities=self._predict_drawing(),
            weight_statistics=_summarize_weights(self._network),
            weight_images=_encode_class_weights(self._network),
        )

    def _compute_logits(self, images: ImageArray) -> FloatArray:
        size = self._batch_size
        batches = (images[start : start + size, ..., None] for start in range(0, len(images), size))
        return np.concatenate(
            [self._compute_batch_logits(tf.constant(batch)).numpy() for batch in batches]
        )

    def _predict_drawing(self) -> list[float]:
        if not len(self._drawing):
            return []
        probabilities = softmax(self._compute_logits(self._drawing))[0]
        return [_round_value(probability) for probability in probabilities]


def check_loss(loss: float, step: int) -> None:
    """Raise UserError if `loss` is NaN or infinite."""
    if not math.isfinite(loss):
        raise UserError(
            f"The loss became NaN by step {step:,} because the weights overflowed: "
            "use a lower learning rate."
        )


def _get_validation_subset_size(plan: RunPlan, batch_size: int) -> int:
    """Limit intermediate evaluations, which for a CNN could take longer than the training."""
    is_small = plan.layers[0].kind != "conv" and count_parameters(plan.layers) < 300_000
    return max(5000 if is_small else 256, plan.report_interval * batch_size // 12)


def _summarize_weights(network: keras.Sequential) -> dict[str, WeightStatistics]:
    return {
        f"{layer.name}/{variable.name}": _compute_statistics(variable.value.numpy().ravel())
        for layer in network.layers
        if isinstance(layer, keras.layers.Conv2D | keras.layers.Dense)
        for variable in layer.weights
    }


def _compute_statistics(values: FloatArray) -> WeightStatistics:
    minimum, maximum = float(values.min()), float(values.max())
    # A strided sample gives the same histogram shape as millions of weights.
    sample = values[:: len(values) // HISTOGRAM_SAMPLE_SIZE | 1].astype(np.float64)
    positions = (sample - minimum) * (HISTOGRAM_BIN_COUNT / max(maximum - minimum, 1e-30))
    bin_indices = positions.astype(int).clip(0, HISTOGRAM_BIN_COUNT - 1)
    return WeightStatistics(
        mean=_round_value(float(values.mean())),
        std=_round_value(float(values.std())),
        min=_round_value(minimum),
        max=_round_value(maximum),
        histogram_counts=np.bincount(bin_indices, minlength=HISTOGRAM_BIN_COUNT).tolist(),
    )


def _encode_class_weights(network: keras.Sequential) -> str:
    """Encode one weight image per class. Only a single-layer network has such images."""
    weights = network.weights
    is_single_layer = len(weights) <= 2 and weights[0].shape[0] == IMAGE_SIZE**2
    return encode_weight_images(weights[0].numpy()) if is_single_layer else ""


def _round_metrics(metrics: dict[str, float]) -> dict[str, float]:
    return {name: _round_value(value) for name, value in metrics.items()}


def _round_value(value: float) -> float:
    """Round to five significant digits, which keeps the history file small."""
    return float(f"{value:.5g}")

"""The training step: get a batch, forward pass, loss, backward pass, optimizer update.

`TrainStep._train_on_batch` is the step. The optimizers and the learning rate schedule follow it.
"""

import keras
import numpy as np
import tensorflow as tf

from mnist_demo.array_types import FloatArray, LabelArray
from mnist_demo.datasets.synthetic.generation import NEGATIVE_LABEL
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.sample_batch import SAMPLE_BATCH_SIZE, SampleBatch
from mnist_demo.runs.config import RunPlan
from mnist_demo.training.augmentation import augment_images
from mnist_demo.training.data_loader import DataLoader
from mnist_demo.training.network import INPUT_SHAPE, compute_logits

WARMUP_FRACTION = 0.15  # of the steps of a cosine schedule


class TrainStep:
    """The training step of one network, compiled to a TensorFlow graph.

    Args:
        network: The network to update in place. Its last layer is a softmax.
        recipe: The hyperparameters.
        plan: The classes, the framing and the total step count of the run.
        data_loader: The source of the batches.

    Example:
        train_step = TrainStep(network, recipe, plan, DataLoader(recipe, plan))
        logits, labels = train_step.run_steps(100)
    """

    def __init__(
        self, network: keras.Sequential, recipe: Recipe, plan: RunPlan, data_loader: DataLoader
    ) -> None:
        self._network = network
        self._recipe = recipe
        self._data_loader = data_loader
        self._framing = plan.datasets[0].framing
        self._images = tf.constant(data_loader.train.images[..., None])
        self._targets = tf.constant(
            encode_targets(data_loader.train.labels, len(plan.classes), recipe.label_smoothing)
        )
        self._weights = [variable.value for variable in network.trainable_variables]
        self._optimizers = [OPTIMIZERS[recipe.optimizer](weight) for weight in self._weights]
        self._learning_rates = compute_learning_rates(recipe, plan.step_count)
        self._completed_steps = 0
        # The latest batch, for `get_sample_batch`.
        self._latest_indices = np.zeros(0, np.int32)
        self._augmented_images = tf.Variable(tf.zeros([recipe.batch_size, *INPUT_SHAPE]))

        # The loop over batches is part of the graph, because returning to Python takes longer
        # than one step of a small network.
        self._train_on_batches = tf.function(
            lambda *inputs: tf.map_fn(
                lambda step_inputs: self._train_on_batch(*step_inputs),
                inputs,
                fn_output_signature=tf.float32,
                parallel_iterations=1,
            ),
            autograph=False,
        ).get_concrete_function(
            tf.TensorSpec([None, recipe.batch_size], tf.int32),
            tf.TensorSpec([None]),
            tf.TensorSpec([None]),
        )

    def _train_on_batch(
        self, indices: tf.Tensor, learning_rate: tf.Tensor, step: tf.Tensor
    ) -> tf.Tensor:
        """Update the weights once and return the logits of the batch. `step` starts at 1."""
        recipe = self._recipe

        # 1. Get the batch.
        images = tf.cast(tf.gather(self._images, indices), tf.float32)
        targets = tf.gather(self._targets, indices)
        if recipe.distortion:
            images = augment_images(images, recipe.distortion, self._framing)
            self._augmented_images.assign(images)

        with tf.GradientTape() as tape:
            # 2. Forward pass: one logit per image and class.
            logits = compute_logits(self._network, images, training=True)

            # 3. Loss: the cross-entropy between softmax(logits) and the targets, as one scalar.
            # This fused operation has far less overhead per call than `tf.nn.softmax`.
            losses, _ = tf.raw_ops.SoftmaxCrossEntropyWithLogits(features=logits, labels=targets)
            loss = tf.reduce_sum(losses) if recipe.sum_loss else tf.reduce_mean(losses)

        # 4. Backward pass: the gradient of the loss with respect to each weight.
        gradients = tape.gradient(loss, self._weights)

        # 5. Optimizer update: move each weight in the direction that reduces the loss.
        for weight, gradient, optimizer in zip(
            self._weights, gradients, self._optimizers, strict=True
        ):
            if recipe.weight_decay:
                weight.assign(weight * (1 - learning_rate * recipe.weight_decay))
            optimizer.apply_gradient(gradient, learning_rate, step)
        return logits

    def run_steps(self, step_count: int) -> tuple[FloatArray, LabelArray]:
        """Train on the next `step_count` batches, and return their logits and labels."""
        indices = self._data_loader.get_batch_indices(step_count)
        steps = np.arange(self._completed_steps, self._completed_steps + step_count)
        logits = self._train_on_batches(
            tf.constant(indices),
            tf.constant(self._learning_rates[steps]),
            tf.constant(steps + 1, "float32"),
        ).numpy()
        self._completed_steps += step_count
        self._latest_indices = indices[-1]
        labels = self._data_loader.train.labels[indices.ravel()]
        # Negative samples have no class, so the metrics exclude them unless nothing else remains.
        metrics_mask = (labels != NEGATIVE_LABEL) | (labels == NEGATIVE_LABEL).all()
        return logits.reshape(indices.size, -1)[metrics_mask], labels[metrics_mask]

    def get_sample_batch(self) -> SampleBatch:
        """Return the first images of the latest batch, exactly as the network received them."""
        indices = self._latest_indices[:SAMPLE_BATCH_SIZE]
        original_images, labels = self._data_loader.train.take(indices)
        images = original_images
        if self._recipe.distortion:
            images = self._augmented_images.numpy()[: len(indices), ..., 0].round().astype(np.uint8)
        return SampleBatch(original_images, images, labels, self._data_loader.true_labels[indices])


def encode_targets(labels: LabelArray, class_count: int, label_smoothing: float) -> FloatArray:
    """Return smoothed one-hot targets. A negative sample gets the uniform distribution."""
    one_hot = np.eye(class_count, dtype=np.float32)[labels]
    one_hot[labels == NEGATIVE_LABEL] = 1 / class_count
    return one_hot * (1 - label_smoothing) + label_smoothing / class_count


# Each optimizer updates one weight tensor. It gives the same result as the Keras optimizer, but
# in a single fused operation.


class SGD:
    """Stochastic gradient descent: weight -= learning_rate * gradient."""

    def __init__(self, weight: tf.Variable) -> None:
        self._weight = weight

    def apply_gradient(
        self, gradient: tf.Tensor, learning_rate: tf.Tensor, step: tf.Tensor
    ) -> None:
        tf.raw_ops.ResourceApplyGradientDescent(
            var=self._weight.handle, alpha=learning_rate, delta=gradient
        )


class Momentum:
    """SGD with momentum: velocity = 0.9 * velocity - learning_rate * gradient.

    The update is weight += velocity.
    """

    def __init__(self, weight: tf.Variable) -> None:
        self._weight = weight
        self._velocity = tf.Variable(tf.zeros_like(weight))

    def apply_gradient(
        self, gradient: tf.Tensor, learning_rate: tf.Tensor, step: tf.Tensor
    ) -> None:
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=self._weight.handle,
            accum=self._velocity.handle,
            lr=learning_rate,
            grad=gradient,
            momentum=0.9,
        )


class Adam:
    """Adam: weight -= learning_rate * first_moment / sqrt(second_moment).

    The moments are bias-corrected moving averages of the gradient and of its square.
    """

    def __init__(self, weight: tf.Variable) -> None:
        self._weight = weight
        self._first_moment = tf.Variable(tf.zeros_like(weight))
        self._second_moment = tf.Variable(tf.zeros_like(weight))

    def apply_gradient(
        self, gradient: tf.Tensor, learning_rate: tf.Tensor, step: tf.Tensor
    ) -> None:
        tf.raw_ops.ResourceApplyAdam(
            var=self._weight.handle,
            m=self._first_moment.handle,
            v=self._second_moment.handle,
            beta1=0.9,
            beta2=0.999,
            beta1_power=0.9**step,
            beta2_power=0.999**step,
            epsilon=1e-7,
            lr=learning_rate,
            grad=gradient,
        )


OPTIMIZERS: dict[str, type[SGD | Momentum | Adam]] = {
    "sgd": SGD,
    "momentum": Momentum,
    "adam": Adam,
}


def compute_learning_rates(recipe: Recipe, step_count: int) -> FloatArray:
    """Return the learning rate of each step: constant, or linear warmup and cosine decay."""
    factors = np.ones(step_count)
    if recipe.schedule == "cosine":
        warmup_steps = int(WARMUP_FRACTION * step_count)
        angles = np.linspace(0, np.pi, step_count - warmup_steps, endpoint=False)
        factors[:warmup_steps] = np.arange(warmup_steps) / max(warmup_steps, 1)
        factors[warmup_steps:] = (1 + np.cos(angles)) / 2
    return (recipe.learning_rate * factors).astype(np.float32)

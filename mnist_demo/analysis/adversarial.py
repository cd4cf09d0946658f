"""Find a small change to an image that makes a model predict another class.

Training changes the weights to lower the loss. This search keeps the weights, and changes the
pixels: projected gradient descent (Madry et al., 2018) with momentum (Dong et al., 2018).
"""

from collections.abc import Callable
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from mnist_demo.analysis import DEFAULT_MAX_PERTURBATION
from mnist_demo.analysis.interpretability import compute_log_odds
from mnist_demo.analysis.network_loading import load_network
from mnist_demo.array_types import IMAGE_SIZE, FloatArray, ImageArray
from mnist_demo.errors import UserError
from mnist_demo.models.metrics import softmax
from mnist_demo.models.model import Model

BACKPROPAGATION_STEP_COUNT = 40
FINITE_DIFFERENCE_STEP_COUNT = 12  # each costs 784 forward passes
FINITE_DIFFERENCE_GRAY_LEVELS = 12  # a smaller difference would be lost in a quantized model
TARGET_PROBABILITY = 0.999  # the search stops here
MOMENTUM = 0.7
STEP_SIZE_RANGE = (0.3, 0.1)  # the mean change of a pixel, as a fraction of `max_perturbation`


def generate_adversarial_example(
    model: Model,
    image: ArrayLike,
    target_label: str | int,
    max_perturbation: int = DEFAULT_MAX_PERTURBATION,
    on_progress: Callable[[float], object] = lambda fraction: None,
) -> ImageArray:
    """Return the image near `image` for which the search found `target_label` most probable.

    The search can fail, so check the model's prediction for the result.

    Args:
        model: The model to fool.
        image: One preprocessed 28x28 image, with gray levels from 0 to 255.
        target_label: The name of the class that the model should predict, or its index.
        max_perturbation: The largest change to any pixel, in gray levels.
        on_progress: Called before each step, with the fraction of the steps that are complete.

    Raises:
        UserError: If `image`, `target_label` or `max_perturbation` is invalid.

    Example:
        >>> model, seven = load_model("fast-cnn"), load_dataset("mnist").test.images[0]
        >>> model.predict_batch(generate_adversarial_example(model, seven, "3")[None])[0].label
        '3'
    """
    original, label = _validate_image(image), _find_label(model.classes, target_label)
    if not (isinstance(max_perturbation, Real) and 0 <= float(max_perturbation) <= 255):
        raise UserError(f"max_perturbation must be between 0 and 255; got {max_perturbation!r}.")
    radius = int(max_perturbation)
    lower, upper = (original - radius).clip(min=0), (original + radius).clip(max=255)
    has_gradients = load_network(model).is_complete
    compute_gradient = _backpropagate if has_gradients else _estimate_gradient
    step_count = BACKPROPAGATION_STEP_COUNT if has_gradients else FINITE_DIFFERENCE_STEP_COUNT

    rng = np.random.default_rng(0)
    pixels, velocity = original, np.zeros_like(original)
    best_image, best_log_odds = original.astype(np.uint8), -np.inf
    # The first steps cross the allowed range, and the last ones refine the result.
    for step, step_size in enumerate(np.geomspace(*STEP_SIZE_RANGE, step_count) * radius):
        on_progress(step / step_count)
        candidate = pixels.round().astype(np.uint8)
        logits, gradient = compute_gradient(model, candidate, label)
        if (log_odds := float(compute_log_odds(logits, label))) > best_log_odds:
            best_image, best_log_odds = candidate, log_odds
        if softmax(logits)[label] > TARGET_PROBABILITY:
            break
        if gradient.any():
            velocity = MOMENTUM * velocity + (1 - MOMENTUM) * gradient / np.abs(gradient).mean()
            pixels = pixels + step_size * velocity
        else:  # a layer of inactive ReLUs gives no direction, so restart with a random line
            pixels, velocity = original + _draw_random_line(rng), np.zeros_like(original)
        pixels = pixels.clip(lower, upper)
    return best_image


def _draw_random_line(rng: np.random.Generator) -> FloatArray:
    y, x = np.indices((IMAGE_SIZE, IMAGE_SIZE)) - IMAGE_SIZE / 2
    angle = rng.uniform(0, np.pi)
    is_on_line = (np.abs(x * np.cos(angle) + y * np.sin(angle)) < 1.5) & (np.hypot(x, y) < 10)
    return is_on_line * np.float32(255)


def _backpropagate(model: Model, image: ImageArray, label: int) -> tuple[FloatArray, FloatArray]:
    """Return the logits, and the gradient of the log-odds of `label` with respect to `image`."""

    def get_logit_gradient(logits: FloatArray) -> FloatArray:
        return np.insert(-softmax(np.delete(logits, label)), label, 1)

    return load_network(model).compute_pixel_gradient(image, get_logit_gradient)


def _estimate_gradient(
    model: Model, image: ImageArray, label: int
) -> tuple[FloatArray, FloatArray]:
    """Approximate `_backpropagate` with forward passes only, by changing one pixel at a time."""
    differences = np.where(image.ravel() < 128, 1, -1) * FINITE_DIFFERENCE_GRAY_LEVELS
    perturbed = (image.ravel() + np.diag(differences)).reshape(-1, *image.shape)
    logits = model.compute_logits(np.concatenate([image[None], perturbed]).astype(np.uint8))
    log_odds = compute_log_odds(logits, label)
    return logits[0], ((log_odds[1:] - log_odds[0]) / differences).reshape(image.shape)


def _validate_image(image: ArrayLike) -> FloatArray:
    try:
        array = np.asarray(image)
    except ValueError as error:
        raise UserError("image must be a 28x28 array; got rows of different lengths.") from error
    if array.shape != (IMAGE_SIZE, IMAGE_SIZE) or array.dtype.kind not in "iuf":
        raise UserError(
            f"image must be a 28x28 array of numbers; got shape {array.shape} of {array.dtype}. "
            "For a file or a photo, pass model.predict(source).image."
        )
    if not (array.min() >= 0 and array.max() <= 255):
        raise UserError(
            f"image must have gray levels from 0 to 255; got {array.min()} to {array.max()}."
        )
    if array.dtype.kind == "f" and 0 < array.max() <= 1:
        raise UserError("image must have gray levels from 0 to 255; got values from 0 to 1.")
    return array.round().astype(np.float32)


def _find_label(classes: tuple[str, ...], target_label: str | int) -> int:
    if len(classes) < 2:
        raise UserError(f"The model must have at least 2 classes; got {len(classes)}.")
    if str(target_label) in classes:
        return classes.index(str(target_label))
    is_index = isinstance(target_label, Integral) and not isinstance(target_label, bool)
    if is_index and 0 <= int(target_label) < len(classes):
        return int(target_label)
    raise UserError(
        f"target_label must be one of the model's classes ({', '.join(classes[:12])}"
        f"{', ...' * (len(classes) > 12)}); got {target_label!r}."
    )

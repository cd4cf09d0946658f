"""Explain a prediction: the steps of softmax, the images that excite a unit, and occlusion."""

from typing import NamedTuple

import numpy as np

from mnist_demo.analysis.sampling import sample_indices
from mnist_demo.array_types import IMAGE_SIZE, FloatArray, ImageArray, LabelArray, MaskArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.model import Model, flatten_activations
from mnist_demo.utils.cache import array_cache

ACTIVATION_SAMPLE_SIZE = 1000
OCCLUSION_PATCH_SIZE = 4


class SoftmaxSteps(NamedTuple):
    """The intermediate values of softmax, with one element per class."""

    shifted_logits: FloatArray  # (logit - max logit) / temperature
    exponentials: FloatArray
    probabilities: FloatArray


def compute_softmax_steps(logits: FloatArray, temperature: float) -> SoftmaxSteps:
    """Compute softmax for one image, and keep every intermediate value."""
    shifted_logits = (logits - logits.max()) / temperature
    exponentials = np.exp(shifted_logits)
    return SoftmaxSteps(shifted_logits, exponentials, exponentials / exponentials.sum())


def find_top_classes(logits: FloatArray, max_count: int) -> LabelArray:
    """Return the labels of the `max_count` highest logits, in ascending label order."""
    return np.sort(np.argsort(-logits, kind="stable")[:max_count])


def normalize_max_abs(values: FloatArray, per_image: bool = False) -> FloatArray:
    """Scale to [-1, 1] by the maximum absolute value of the whole array, or of each image."""
    max_abs = np.abs(values).max(axis=(-2, -1) if per_image else None, keepdims=True)
    return np.divide(values, np.maximum(max_abs, 1e-12))


def find_top_activating_images(
    model: Model, dataset: Dataset, layer_name: str, image_count: int
) -> LabelArray:
    """Return the indices of the test images that give each unit its highest activations.

    The result has the shape (unit_count, image_count), and comes from a fixed sample.
    """

    def compute_indices() -> LabelArray:
        indices = sample_indices(dataset.split_sizes["test"], ACTIVATION_SAMPLE_SIZE)
        outputs = model.compute_activations(dataset.test.images[indices], [layer_name])
        activations = flatten_activations(outputs[layer_name])
        return indices[np.argsort(-activations.T, kind="stable")[:, :image_count]]

    key = "top activating images", model.model_card.id, dataset.id, layer_name, image_count
    return array_cache.get_or_compute(key, compute_indices)


def _build_occlusion_masks() -> MaskArray:
    """Return one 28x28 mask for each of the 625 positions of the patch inside the image."""
    offsets = np.arange(IMAGE_SIZE) - np.arange(IMAGE_SIZE - OCCLUSION_PATCH_SIZE + 1)[:, None]
    axis_masks = (offsets >= 0) & (offsets < OCCLUSION_PATCH_SIZE)
    masks = axis_masks[:, None, :, None] & axis_masks[None, :, None, :]
    return masks.reshape(-1, IMAGE_SIZE, IMAGE_SIZE)


OCCLUSION_MASKS = _build_occlusion_masks()


class OcclusionResult(NamedTuple):
    """A model's logits for an image, and for that image with each patch set to zero."""

    logits: FloatArray  # (class_count,)
    occluded_logits: FloatArray  # (patch_count, class_count)

    def compute_log_odds_drops(self, label: int) -> FloatArray:
        """Return each patch's decrease in log-odds, which unlike probability does not saturate."""
        return compute_log_odds(self.logits, label) - compute_log_odds(self.occluded_logits, label)

    def compute_importance(self, label: int) -> FloatArray:
        """Return each pixel's mean log-odds decrease over the patches that contain it."""
        total_drops = np.einsum("p,pyx->yx", self.compute_log_odds_drops(label), OCCLUSION_MASKS)
        return total_drops / OCCLUSION_MASKS.sum(axis=0)


def compute_occlusion(model: Model, image: ImageArray) -> OcclusionResult:
    """Run the model on `image` with each patch of `OCCLUSION_MASKS` set to zero.

    Args:
        model: The model to explain.
        image: One preprocessed 28x28 image.

    Example:
        >>> heatmap = compute_occlusion(model, image).compute_importance(label=7)
    """
    logits = model.compute_logits(image[None])[0]
    occluded_logits = np.tile(logits, (len(OCCLUSION_MASKS), 1))
    # A patch that contains only background leaves the logits unchanged.
    has_foreground = (OCCLUSION_MASKS & (image > 0)).any(axis=(1, 2))
    occluded_logits[has_foreground] = model.compute_logits(image * ~OCCLUSION_MASKS[has_foreground])
    return OcclusionResult(logits, occluded_logits)


def compute_log_odds(logits: FloatArray, label: int) -> FloatArray:
    """Return log(p / (1 - p)) for `label`, from logits so that p never rounds to 0 or 1."""
    return logits[..., label] - np.logaddexp.reduce(np.delete(logits, label, axis=-1), axis=-1)

"""Detection of transposed images, as EMNIST publishes them, from what the images show.

Each sampled image and its transpose are matched to the nearest synthetic digit or letter. The
orientation whose matches agree with the labels is the correct one.
"""

import string
from functools import cache

import numpy as np
from scipy import ndimage

from mnist_demo.array_types import IMAGE_SIZE, ImageArray
from mnist_demo.datasets.importers import emnist
from mnist_demo.datasets.importers.base import ImageBatch, ImportResult
from mnist_demo.datasets.synthetic.digit_templates import DIGIT_TEMPLATES
from mnist_demo.datasets.synthetic.generation import render_paths
from mnist_demo.datasets.synthetic.negative_samples import LETTER_TEMPLATES
from mnist_demo.datasets.synthetic.stroke_synthesis import synthesize_paths
from mnist_demo.preprocessing.connected_components import FOREGROUND_THRESHOLD
from mnist_demo.preprocessing.normalization import crop_and_center

SAMPLE_SIZE = 200
MIN_SAMPLE_SIZE = 10
MIN_CLASS_COUNT = 3  # a circle labeled 0 and a dash labeled 1 are not transposed digits
MIN_AGREEMENT = 0.35  # chance is 0.1 for digits, and less for letters
MIN_UNLABELED_VOTE = 0.75
MIN_UNLABELED_SIMILARITY = 0.88


def correct_orientation(import_result: ImportResult) -> None:
    """Transpose the batches of `import_result` that are stored transposed."""
    batches = import_result.batches
    decisions = [_detect_transposition(batch, import_result.class_names) for batch in batches]
    # A file that is too small to decide follows the others or, failing that, its name. Files of
    # one class each can decide only together.
    consensus = set(decisions) - {None}
    if not consensus and len(batches) > 1:
        pooled_decision = _detect_transposition(_pool_samples(batches), import_result.class_names)
        consensus = {pooled_decision} - {None}
    for index, (batch, is_transposed) in enumerate(zip(batches, decisions, strict=True)):
        if is_transposed is None:
            is_transposed = all(consensus) if consensus else _has_emnist_name(batch)
        if is_transposed:
            batches[index] = batch._replace(images=batch.images.transpose(0, 2, 1).copy())
            import_result.warnings.append(
                f"The images of {batch.source_name} were stored transposed, as EMNIST's are, "
                "and were transposed back."
            )


def _pool_samples(batches: list[ImageBatch]) -> ImageBatch:
    """Return one batch with the first images of each of `batches`."""
    return batches[0]._replace(
        images=np.concatenate([batch.images[:SAMPLE_SIZE] for batch in batches]),
        labels=[label for batch in batches for label in batch.labels[:SAMPLE_SIZE]],
    )


def _has_emnist_name(batch: ImageBatch) -> bool:
    return any(emnist.parse_variant(name) for name in batch.source_name.split("/"))


def _detect_transposition(batch: ImageBatch, class_names: dict[str, str]) -> bool | None:
    """Return whether `batch` is transposed, or None if its content does not show."""
    indices = np.random.default_rng(0).permutation(len(batch.images))[:SAMPLE_SIZE]
    indices = indices[batch.images[indices].max(axis=(1, 2)) > FOREGROUND_THRESHOLD]
    if len(indices) < MIN_SAMPLE_SIZE or len(set(batch.labels)) == 1:
        return None
    # Upright handwriting is taller than wide, which decides the usual case without references.
    if _is_taller_than_wide(batch.images[indices]) and not _has_emnist_name(batch):
        return False
    images = np.stack([crop_and_center(image, "digit").image for image in batch.images[indices]])
    references, characters = _render_references()
    upright, transposed = (
        _compute_features(candidates) @ references.T
        for candidates in (images, images.transpose(0, 2, 1))
    )
    if not batch.labels:
        vote = np.mean(transposed.max(axis=1) > upright.max(axis=1))
        is_handwriting = np.median(transposed.max(axis=1)) > MIN_UNLABELED_SIMILARITY
        if is_handwriting and vote > MIN_UNLABELED_VOTE:
            return True
        return False if vote < 1 - MIN_UNLABELED_VOTE else None
    labels = [class_names.get(batch.labels[index], batch.labels[index]) for index in indices]
    upright_agreement, transposed_agreement = (
        _measure_agreement(similarities, characters, labels)
        for similarities in (upright, transposed)
    )
    worse, better = sorted([upright_agreement, transposed_agreement])
    if better < max(MIN_AGREEMENT, 2 * worse):
        return None
    return transposed_agreement > upright_agreement


def _is_taller_than_wide(images: ImageArray) -> bool:
    mean_image = images.mean(axis=0)
    squared_offsets = (np.arange(IMAGE_SIZE) - IMAGE_SIZE / 2) ** 2
    return bool(
        mean_image.sum(axis=1) @ squared_offsets > 1.2 * mean_image.sum(0) @ squared_offsets
    )


def _measure_agreement(
    similarities: np.ndarray, characters: np.ndarray, labels: list[str]
) -> float:
    """Return the accuracy of the nearest reference, under the best mapping of numeric labels."""
    accuracies = [0.0]
    for alphabet in (string.digits, string.ascii_lowercase, " " + string.ascii_lowercase):
        character_by_label = {str(index): character for index, character in enumerate(alphabet)}
        expected = np.array([character_by_label.get(label, label.lower()) for label in labels])
        is_candidate = np.isin(characters, list(alphabet))
        is_known = np.isin(expected, characters[is_candidate])
        if is_known.sum() >= MIN_SAMPLE_SIZE and len(set(expected[is_known])) >= MIN_CLASS_COUNT:
            nearest = characters[is_candidate][similarities[:, is_candidate].argmax(axis=1)]
            accuracies.append(float(np.mean(nearest[is_known] == expected[is_known])))
    return max(accuracies)


@cache
def _render_references() -> tuple[np.ndarray, np.ndarray]:
    """Return the features of every stroke template, and the lowercase character of each."""
    rng = np.random.default_rng(0)
    templates = dict(zip(string.digits, DIGIT_TEMPLATES, strict=True)) | LETTER_TEMPLATES
    images, characters = [], []
    for character, variants in templates.items():
        for template in variants:
            images.append(render_paths(synthesize_paths(template, rng, noise_scale=0.3), rng))
            characters.append(character.lower())
    return _compute_features(np.stack(images)), np.array(characters)


def _compute_features(images: ImageArray) -> np.ndarray:
    """Return blurred pixels of unit length, whose dot product tolerates small displacements."""
    features = ndimage.gaussian_filter(images.astype(np.float32), (0, 1.5, 1.5))
    features = features.reshape(len(images), -1)
    return features / np.linalg.norm(features, axis=1, keepdims=True)

"""Embed images by a model's features, and project the embeddings to 2D."""

from typing import NamedTuple

import numpy as np

from mnist_demo.analysis.sampling import sample_indices
from mnist_demo.analysis.tsne import tsne_runner
from mnist_demo.array_types import FloatArray, ImageArray, LabelArray, MaskArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.model import Model
from mnist_demo.models.novelty_detection import normalize_rows
from mnist_demo.utils.cache import array_cache

MAX_PROJECTION_POINTS = 1500
_MAX_EMBEDDING_SIZE = 128
_BATCH_SIZE = 500  # small enough for inference to use one core, leaving the other for drawings


def compute_embeddings(model: Model, images: ImageArray) -> FloatArray:
    """Return each image's features, reduced to at most 128 dimensions and L2-normalized."""
    batches = (images[start : start + _BATCH_SIZE] for start in range(0, len(images), _BATCH_SIZE))
    embeddings = [_hash_features(model.extract_features(batch)) for batch in batches]
    return normalize_rows(np.concatenate(embeddings))


def _hash_features(features: FloatArray) -> FloatArray:
    """Sum features in groups with random signs, which approximately preserves cosine similarity."""
    image_count, feature_count = features.shape
    if feature_count <= _MAX_EMBEDDING_SIZE:
        return features
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), feature_count)
    padded = np.pad(features * signs, ((0, 0), (0, -feature_count % _MAX_EMBEDDING_SIZE)))
    return padded.reshape(image_count, -1, _MAX_EMBEDDING_SIZE).sum(axis=1)


class Projection(NamedTuple):
    """A 2D t-SNE projection of a sample of test images."""

    indices: LabelArray  # into the test split
    coordinates: FloatArray  # (image_count, 2), from 0 to 1
    embeddings: FloatArray  # (image_count, embedding_size): the input to t-SNE


def compute_projection(dataset: Dataset, model: Model | None) -> Projection:
    """Project test images by the model's last hidden layer, or by pixels if `model` is None."""
    indices = sample_indices(dataset.split_sizes["test"], MAX_PROJECTION_POINTS)
    source_ids = dataset.id, model.model_card.id if model else ""
    embeddings = array_cache.get_or_compute(
        ("projection embeddings", *source_ids),
        lambda: _embed_images(dataset.test.images[indices], model),
    )
    coordinates = array_cache.get_or_compute(
        ("projection coordinates", *source_ids), lambda: tsne_runner.fit_transform(embeddings)
    )
    return Projection(indices, coordinates, embeddings)


def project_image(projection: Projection, image: ImageArray, model: Model | None) -> FloatArray:
    """Return coordinates for a new image: the medoid of its five nearest neighbors.

    t-SNE has no transform for new points, and the neighbors' mean could lie between two clusters.
    """
    similarity = projection.embeddings @ _embed_images(image[None], model)[0]
    coordinates = projection.coordinates[np.argsort(-similarity)[:5]]
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2)
    return coordinates[distances.sum(axis=1).argmin()]


def find_label_position(coordinates: FloatArray, class_mask: MaskArray) -> FloatArray:
    """Return the point in `class_mask` where the class's kernel density most exceeds the others'.

    A class label drawn there does not overlap another class's cluster.
    """
    candidates = coordinates[class_mask][:60]
    kernel_weights = np.exp(-np.square((candidates[:, None] - coordinates) / 0.07).sum(axis=2))
    return candidates[(kernel_weights @ np.where(class_mask, 1, -1)).argmax()]


def _embed_images(images: ImageArray, model: Model | None) -> FloatArray:
    if model:
        return compute_embeddings(model, images)
    return normalize_rows(images.reshape(len(images), -1).astype(np.float32))

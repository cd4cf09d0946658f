"""Find the training images whose features are nearest to those of a query image.

A large model needs tens of seconds for a whole training split, so it only ranks candidates. They
come from the cached embeddings of as many images as `MAX_MULTIPLICATION_COUNT` allows and, if those
are not all, from a comparison of every image's pixels. The result is then approximate.
"""

import math
from typing import NamedTuple

import numpy as np

from mnist_demo.analysis.embeddings import compute_embeddings
from mnist_demo.analysis.sampling import sample_indices
from mnist_demo.array_types import FloatArray, ImageArray, LabelArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.model import Model
from mnist_demo.models.novelty_detection import normalize_rows
from mnist_demo.utils.cache import array_cache

MAX_SEARCH_IMAGES = 60_000  # a larger training split is subsampled
MAX_MULTIPLICATION_COUNT = 22 * 10**9  # under a second on one core; fast-cnn embeds all of MNIST
EMBEDDING_CANDIDATE_COUNT = 120
PIXEL_CANDIDATE_COUNT = 500


class Neighbors(NamedTuple):
    """Training images by decreasing similarity to a query image."""

    indices: LabelArray  # into the training split
    similarity: FloatArray  # the cosine similarity of the features


def find_nearest_neighbors(
    model: Model, dataset: Dataset, image: ImageArray, neighbor_count: int
) -> Neighbors:
    """Select candidates by their embeddings and their pixels, then rank them by their features.

    Args:
        model: The model whose last hidden layer defines similarity.
        dataset: The dataset whose training split is searched. That split must not be empty.
        image: The 28x28 query image.
        neighbor_count: The number of neighbors to return.

    Example:
        >>> neighbors = find_nearest_neighbors(model, dataset, image, neighbor_count=10)
        >>> similar_images = dataset.train.images[neighbors.indices]
    """
    image_count = min(dataset.split_sizes["train"], MAX_SEARCH_IMAGES)
    embedded_count = min(
        image_count, math.ceil(MAX_MULTIPLICATION_COUNT / _count_multiplications(model))
    )
    candidates = _select_by_embeddings(model, dataset, image, embedded_count)
    if embedded_count < image_count:
        candidates = np.union1d(candidates, _select_by_pixels(dataset, image, image_count))

    query_and_candidates = np.concatenate([image[None], dataset.train.images[candidates]])
    features = normalize_rows(model.extract_features(query_and_candidates))
    similarity = features[1:] @ features[0]
    sort_indices = np.argsort(-similarity, kind="stable")[:neighbor_count]
    return Neighbors(candidates[sort_indices], similarity[sort_indices])


def _count_multiplications(model: Model) -> int:
    """Estimate the cost of one image: each parameter is used once at each output position."""
    layers = model.model_card.layers
    return max(sum(layer.parameter_count * math.prod(layer.shape[:-1]) for layer in layers), 1)


def _select_by_embeddings(
    model: Model, dataset: Dataset, image: ImageArray, image_count: int
) -> LabelArray:
    indices = sample_indices(dataset.split_sizes["train"], image_count)
    embeddings = array_cache.get_or_compute(
        ("training embeddings", model.model_card.id, dataset.id, image_count),
        lambda: compute_embeddings(model, dataset.train.images[indices]).astype(np.float16),
    )
    similarity = embeddings.astype(np.float32) @ compute_embeddings(model, image[None])[0]
    return indices[np.argsort(-similarity)[:EMBEDDING_CANDIDATE_COUNT]]


def _select_by_pixels(dataset: Dataset, image: ImageArray, image_count: int) -> LabelArray:
    indices = sample_indices(dataset.split_sizes["train"], image_count)
    descriptors = array_cache.get_or_compute(
        ("pixel descriptors", dataset.id, image_count),
        lambda: _compute_pixel_descriptors(dataset.train.images[indices]),
    )
    similarity = descriptors @ _compute_pixel_descriptors(image[None])[0]
    return indices[np.argsort(-similarity)[:PIXEL_CANDIDATE_COUNT]]


def _compute_pixel_descriptors(images: ImageArray) -> FloatArray:
    """Return the L2-normalized sums of 3x3 blocks, which tolerate a small shift of a stroke."""
    block_sums = np.zeros((len(images), 9, 9), np.uint16)
    for y, x in np.ndindex(3, 3):
        block_sums += images[:, y:27:3, x:27:3]
    return normalize_rows(block_sums.reshape(len(images), -1).astype(np.float32))

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from mnist_demo import load_model
from mnist_demo.analysis import nearest_neighbors
from mnist_demo.analysis.nearest_neighbors import find_nearest_neighbors
from tests.helpers.factories import save_mnist_subset


def fit_reference(model, dataset):
    features = model.extract_features(dataset.train.images)
    return NearestNeighbors(n_neighbors=10, metric="cosine").fit(features)


@pytest.mark.parametrize("model_name", ["softmax", "fast-cnn", "cnn"])
def test_complete_search_matches_scikit_learn_and_caches_embeddings(mnist, model_name, monkeypatch):
    model, dataset = load_model(model_name), save_mnist_subset("subset", 600)
    reference, image_counts = fit_reference(model, dataset), []
    compute_embeddings = nearest_neighbors.compute_embeddings

    def record_image_count(model, images):
        image_counts.append(len(images))
        return compute_embeddings(model, images)

    monkeypatch.setattr(nearest_neighbors, "compute_embeddings", record_image_count)
    for image in mnist.test.images[:4]:
        [distances], [expected_indices] = reference.kneighbors(model.extract_features(image[None]))
        neighbors = find_nearest_neighbors(model, dataset, image, 10)
        assert set(neighbors.indices) == set(expected_indices)
        assert np.allclose(neighbors.similarity, 1 - distances, atol=1e-4)
    assert image_counts == [600, 1, 1, 1, 1]


def test_approximate_search_finds_neighbors_outside_the_embedded_sample(mnist, monkeypatch):
    monkeypatch.setattr(nearest_neighbors, "MAX_MULTIPLICATION_COUNT", 10**7)  # about 30 images
    model, dataset = load_model("fast-cnn"), save_mnist_subset("subset", 4000)
    images = mnist.validation.images[:20]
    _, expected = fit_reference(model, dataset).kneighbors(model.extract_features(images))
    actual = [find_nearest_neighbors(model, dataset, image, 10).indices for image in images]
    assert np.mean(list(map(np.isin, expected, actual, strict=True))) > 0.9
    assert find_nearest_neighbors(model, dataset, dataset.train.images[-1], 1).indices == [3999]

import pytest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from mnist_demo import load_model
from mnist_demo.analysis.embeddings import (
    compute_projection,
    find_label_position,
    project_image,
)
from tests.helpers.factories import save_mnist_subset


@pytest.mark.slow
def test_projection_separates_classes_and_positions_new_images_and_labels_in_their_cluster(mnist):
    model, dataset = load_model("fast-cnn"), save_mnist_subset("subset", 300)
    projection, labels = compute_projection(dataset, model), dataset.test.labels
    coordinates = projection.coordinates
    assert coordinates.min() == 0 and coordinates.max() == 1
    assert cross_val_score(KNeighborsClassifier(), coordinates, labels).mean() > 0.95

    classifier = KNeighborsClassifier().fit(coordinates, labels)
    new_images, new_labels = mnist.validation.take(slice(50))
    new_coordinates = [project_image(projection, image, model) for image in new_images]
    assert classifier.score(new_coordinates, new_labels) > 0.9

    label_positions = [find_label_position(coordinates, labels == label) for label in range(10)]
    assert list(classifier.predict(label_positions)) == list(range(10))

from mnist_demo.analysis.provenance import find_training_dataset
from mnist_demo.datasets.registry import delete_dataset
from mnist_demo.models.model_card import DatasetUsage
from mnist_demo.models.registry import load_model_card
from tests.helpers.factories import copy_model, save_mnist_subset


def test_find_training_dataset_ignores_a_new_dataset_with_the_same_name():
    dataset = save_mnist_subset("subset", 20)
    copy_model("softmax", "copy", datasets=[DatasetUsage("subset", dataset.id, "", 20)])
    model_card = load_model_card("copy")
    assert find_training_dataset(model_card) == dataset
    delete_dataset("subset")
    save_mnist_subset("subset", 40)
    assert find_training_dataset(model_card) is None

"""Create a model that is recorded as fine-tuned on the current class, without training."""

from mnist_demo.classroom.fine_tuning import build_fine_tuning_config
from mnist_demo.datasets.registry import load_dataset
from mnist_demo.models.model_card import DatasetUsage
from mnist_demo.models.registry import load_model_card
from tests.helpers.factories import copy_model


def make_fine_tuned_model(name="fine-tuned", **changes):
    """Copy the MLP to `name`, with the lesson's recipe and the class dataset. Return the card."""
    class_usage = DatasetUsage("class", load_dataset("class").id, "", 1)
    datasets = [*load_model_card("mlp").datasets, class_usage]
    changes.setdefault("recipe", build_fine_tuning_config(load_model_card("mlp")).recipe)
    copy_model("mlp", name, datasets=datasets, parent_name="mlp", **changes)
    return load_model_card(name)

"""Helpers that execute training runs in the test process."""

from mnist_demo.datasets.dataset import SPLIT_NAMES
from mnist_demo.datasets.registry import load_dataset, save_dataset
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import load_model
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.runs.queue import submit_run
from mnist_demo.training.callbacks import Callback
from mnist_demo.training.data_loader import DataLoader

TINY_CNN = Recipe(conv="5x5x6/2, pool", dense="16", batch_norm=True, dropout=0.1, steps=20)


class HistoryRecorder(Callback):
    def __init__(self):
        self.points = []

    def on_evaluation_end(self, state, point):
        self.points.append(point)


def claim_and_execute_run(run):
    from mnist_demo.training.job import execute_run  # imports TensorFlow

    with run.claim():
        return execute_run(run)


def train_model(recipe, dataset_names=("mnist",), **config_fields):
    run = submit_run(RunConfig("test", recipe, dataset_names, **config_fields))
    status = claim_and_execute_run(run)
    assert status.state == "finished", status.error_message
    return load_model(run.config.model_name)


def train_network_only(run_config):
    """Train without the export, which takes longer than a short run. Return network and history."""
    from mnist_demo.training.trainer import train_network  # imports TensorFlow

    plan, recorder = plan_run(run_config), HistoryRecorder()
    result = train_network(run_config, plan, DataLoader(run_config.recipe, plan), [recorder])
    return result.network, recorder.points


def save_three_class_dataset():
    """Save the dataset "small", whose class names need escaping in generated code."""
    mnist = load_dataset("mnist")
    splits = {name: mnist.get_split(name).take(slice(1500)) for name in SPLIT_NAMES}
    splits = {name: split.take(split.labels < 3) for name, split in splits.items()}
    return save_dataset("small", ('"""zero', "it's {one}", "deux\\"), splits, "digit")

"""Execute one run, from its configuration to a registered model, for the worker and the CLI."""

import logging
from datetime import UTC, datetime

import tensorflow as tf

from mnist_demo.datasets.dataset import SPLIT_NAMES
from mnist_demo.errors import UserError, format_error
from mnist_demo.models.history import HISTORY_FILE
from mnist_demo.models.model import SCRIPT_FILE, TENSORBOARD_DIRECTORY
from mnist_demo.models.model_card import DatasetUsage, ModelCard, write_model_card
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import (
    choose_color_index,
    get_models_directory,
    load_model_card,
)
from mnist_demo.models.sample_batch import SAMPLE_BATCH_FILE
from mnist_demo.runs.config import RunConfig, RunPlan, plan_run
from mnist_demo.runs.run import Run, RunState, RunStatus
from mnist_demo.training.callbacks import create_run_callbacks
from mnist_demo.training.data_loader import DataLoader
from mnist_demo.training.evaluation import Evaluator
from mnist_demo.training.model_export import export_model
from mnist_demo.training.network import build_network
from mnist_demo.training.script_export import generate_training_script
from mnist_demo.training.tensorboard_export import write_tensorboard_events
from mnist_demo.training.train_step import TrainStep
from mnist_demo.training.trainer import TrainingResult, train_network
from mnist_demo.utils.storage import create_staging_directory, generate_id

logger = logging.getLogger(__name__)
tf.get_logger().setLevel("ERROR")

SYNTHETIC_DATA_NOTE = "Also trained on {:,} generated digits, letters, shapes and scribbles."


def execute_run(run: Run) -> RunStatus:
    """Train and save the model of `run`, and write the outcome, which records any failure.

    The caller must have claimed `run` and must hold the training lock.
    """
    try:
        status = _train_and_save_model(run)
    except UserError as error:
        status = RunStatus("failed", format_error(error))
    except OSError as error:
        logger.warning("Run %s failed: %s", run.id, error)
        status = RunStatus("failed", format_error(error))
    except (MemoryError, tf.errors.ResourceExhaustedError) as error:
        logger.warning("Run %s ran out of memory: %r", run.id, error)
        status = RunStatus("failed", "Training ran out of memory: use a smaller batch or network.")
    except Exception as error:  # the worker must continue with the next run
        logger.exception("Run %s failed", run.id)
        message = f"Training failed with {type(error).__name__}: see the terminal."
        status = RunStatus("failed", message)
    run.write_outcome(status)
    return status


def warm_up_tensorflow() -> None:
    """Load MNIST and train a minimal network that has every layer type for one step.

    TensorFlow initializes lazily, and that time would otherwise count toward the first run.
    """
    recipe = Recipe(conv="3x3x2, pool", dense="2", batch_norm=True, batch_size=2, examples=2)
    config = RunConfig("", recipe, ("mnist",))
    plan = plan_run(config)
    plan.datasets[0].get_split("test")
    network, data_loader = build_network(recipe, plan.layers), DataLoader(recipe, plan)
    TrainStep(network, recipe, plan, data_loader).run_steps(1)
    Evaluator(network, config, plan, data_loader.validation)  # traces the inference graph


def _train_and_save_model(run: Run) -> RunStatus:
    config, callbacks = run.config, create_run_callbacks(run)  # starts the time limit's timer
    plan = plan_run(config)
    run.write_plan(plan)
    # Read all that the export needs first, so that a deletion during the run cannot make it fail.
    for dataset in plan.datasets:
        for split_name in SPLIT_NAMES:
            dataset.get_split(split_name)
    dataset_usages = _list_dataset_usages(config, plan)

    result = train_network(config, plan, DataLoader(config.recipe, plan), callbacks)
    model_id = _save_model(run, plan, dataset_usages, result).id if result.step_count else ""
    state: RunState = "finished" if result.step_count == plan.step_count else "stopped"
    return RunStatus(state, result.stop_reason, model_id)


def _list_dataset_usages(config: RunConfig, plan: RunPlan) -> list[DatasetUsage]:
    usages = [
        DatasetUsage(dataset.name, dataset.id, dataset.credit, image_count)
        for dataset, image_count in zip(plan.datasets, plan.image_counts, strict=True)
    ]
    if config.parent_name:  # the parent's datasets also shaped the weights, so they are credited
        dataset_names = {usage.name for usage in usages}
        parent_usages = load_model_card(config.parent_name).datasets
        usages += [usage for usage in parent_usages if usage.name not in dataset_names]
    return usages


def _save_model(
    run: Run, plan: RunPlan, dataset_usages: list[DatasetUsage], result: TrainingResult
) -> ModelCard:
    config, network = run.config, result.network
    with create_staging_directory(get_models_directory()) as directory:
        accuracies = export_model(network, plan.layers, plan.datasets, plan.classes, directory)
        for file_name in (HISTORY_FILE, SAMPLE_BATCH_FILE):
            (run.directory / file_name).copy_into(directory)
        write_tensorboard_events(run.read_history(), network, directory / TENSORBOARD_DIRECTORY)
        script = generate_training_script(config, plan, result.step_count)
        (directory / SCRIPT_FILE).write_text(script, encoding="utf-8")
        model_card = ModelCard(
            name=config.model_name,
            id=generate_id(),
            created_at=datetime.now(UTC).isoformat(timespec="seconds"),
            classes=plan.classes,
            framing=plan.datasets[0].framing,
            datasets=dataset_usages,
            layers=plan.layers,
            test_accuracy=accuracies.test,
            validation_accuracy=accuracies.validation,
            color_index=choose_color_index(),
            preset_name=config.preset_name,
            recipe=config.recipe,
            step_count=result.step_count,
            train_seconds=round(result.elapsed_seconds, 3),
            parent_name=config.parent_name,
            owner_id=config.owner_id,
            note=SYNTHETIC_DATA_NOTE.format(plan.synthetic_count) if plan.synthetic_count else "",
        )
        write_model_card(model_card, directory)
        return run.publish_model(directory)

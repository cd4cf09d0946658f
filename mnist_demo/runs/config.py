"""The configuration of a training run, and the validated plan derived from it."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from msgspec import Struct, field

from mnist_demo.datasets.dataset import Dataset, Split, are_digit_classes
from mnist_demo.datasets.importers.naming import format_name_list
from mnist_demo.datasets.registry import load_dataset
from mnist_demo.errors import UserError
from mnist_demo.models.architecture import (
    LayerSpec,
    count_activations,
    count_multiplications,
    count_parameters,
    plan_layers,
)
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.presets import FINE_TUNING_RECIPE, get_preset
from mnist_demo.models.recipe import MAX_STEPS, OMITTED_SETTING_DEFAULTS, SETTINGS, Recipe
from mnist_demo.models.registry import load_model_card

MAX_HISTORY_POINTS = 200  # so that a long run is no slower to chart than a short one
MIN_DATASET_FRACTION = 0.25  # a smaller dataset is oversampled to this fraction of the first


class RunConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """A request for one training run, stored as order.json."""

    preset_name: str = field(name="preset")  # the preset that `recipe` was derived from
    recipe: Recipe
    # The first dataset provides the validation and test splits.
    dataset_names: tuple[str, ...] = field(name="datasets")
    model_name: str = field(name="name", default="")  # if empty, the queue generates one
    parent_name: str = field(name="parent", default="")  # the model to fine-tune, if any
    owner_id: str = field(name="owner", default="")  # a student's ID; empty for the teacher
    # The 784 pixels of a drawing whose probabilities are stored at every history point.
    drawing_pixels: tuple[int, ...] = field(name="drawing", default=())
    # After this long the run stops and keeps its model; 0 is no limit.
    time_limit_seconds: float = field(name="time_limit", default=0.0)
    # The classroom challenge that the model is entered in, if any.
    challenge_id: str = field(name="challenge", default="")

    OMITTED_DEFAULTS: ClassVar = {"time_limit": 0.0, "challenge": "", **OMITTED_SETTING_DEFAULTS}


class RunPlan(NamedTuple):
    """The quantities that follow from a `RunConfig` and the current dataset sizes."""

    datasets: list[Dataset]
    classes: tuple[str, ...]
    layers: list[LayerSpec]
    image_counts: list[int]  # training images used from each dataset
    repeat_counts: list[int]  # occurrences per epoch of each dataset's images
    step_count: int
    steps_per_epoch: float
    report_interval: int  # steps between history points
    estimated_seconds: float  # on two laptop cores; accurate only to an order of magnitude
    synthetic_count: int  # synthetic images, each used once per epoch
    excluded_labels: tuple[int, ...]  # indices into `classes` that have no training images
    needs_calibration: bool  # whether label smoothing shaped the weights, in this run or before


def plan_run(run_config: RunConfig) -> RunPlan:
    """Validate `run_config` and compute its plan, without loading any images.

    Raises:
        UserError: If the run cannot be executed or exceeds a limit.
    """
    recipe = run_config.recipe
    if not run_config.dataset_names:
        raise UserError("Choose a dataset to train on.")
    datasets = [load_dataset(name) for name in dict.fromkeys(run_config.dataset_names)]
    if run_config.parent_name:
        parent_card = load_model_card(run_config.parent_name)
        classes, framing, layers = parent_card.classes, parent_card.framing, parent_card.layers
        _check_parent(parent_card, recipe)
        parent_recipe = parent_card.recipe or Recipe()
    else:
        parent_recipe = Recipe()
        classes, framing = datasets[0].classes, datasets[0].framing
        layers = plan_layers(recipe, len(classes))
    for dataset in datasets:
        if not dataset.is_compatible_with(classes) or dataset.framing != framing:
            reference_name = run_config.parent_name or datasets[0].name
            raise UserError(
                f"The dataset {dataset.name!r} has other classes or framing than "
                f"{reference_name!r}: expected {format_name_list(classes)} with {framing} framing, "
                f"got {format_name_list(dataset.classes)} with {dataset.framing} framing."
            )
        for split_name, split_size in dataset.split_sizes.items():
            if not split_size:
                raise UserError(
                    f"The dataset {dataset.name!r} has too few images to train on: "
                    f"its {split_name} split is empty."
                )
    if recipe.batch_norm and recipe.batch_size < 2:
        raise UserError(f"batch_size must be 2 or more with batch_norm; got {recipe.batch_size}.")

    excluded_labels = _parse_excluded_labels(recipe.exclude_classes, classes)
    excluded_classes = {classes[label] for label in excluded_labels}
    train_sizes = [_count_train_images(dataset, excluded_classes) for dataset in datasets]
    image_counts = [min(size, recipe.examples or size) for size in train_sizes]
    # Fine-tuning is short, so a small first dataset beside MNIST would hardly be sampled.
    reference_count = max(image_counts) if run_config.parent_name else image_counts[0]
    repeat_counts = [
        math.ceil(MIN_DATASET_FRACTION * reference_count / count) for count in image_counts
    ]
    real_count = int(math.sumprod(image_counts, repeat_counts))
    synthetic_count = 0
    if are_digit_classes(classes, framing):
        # Synthesis is slow, so it is limited to half of the samples that the run will draw.
        sample_count = recipe.steps * recipe.batch_size or int(recipe.epochs * real_count)
        synthetic_count = min(recipe.generated, real_count, sample_count // 2)
    steps_per_epoch = (real_count + synthetic_count) / recipe.batch_size
    step_count = recipe.steps or math.ceil(recipe.epochs * steps_per_epoch)
    if step_count > MAX_STEPS:
        raise UserError(f"The run needs {step_count:,} steps; the limit is {MAX_STEPS:,}.")
    estimated_seconds = (
        step_count * _estimate_step_seconds(layers, recipe.batch_size)
        + (3e-5 * step_count * recipe.batch_size if recipe.distortion else 0)
        + 1e-3 * synthetic_count
        + _estimate_evaluation_seconds(layers, datasets[0])
    )
    return RunPlan(
        datasets=datasets,
        classes=classes,
        layers=layers,
        image_counts=image_counts,
        repeat_counts=repeat_counts,
        step_count=step_count,
        steps_per_epoch=steps_per_epoch,
        report_interval=_choose_report_interval(recipe, step_count, steps_per_epoch),
        estimated_seconds=estimated_seconds,
        synthetic_count=synthetic_count,
        excluded_labels=excluded_labels,
        needs_calibration=bool(recipe.label_smoothing or parent_recipe.label_smoothing),
    )


def get_validation_split(dataset: Dataset, classes: tuple[str, ...]) -> Split:
    """Return the validation split, with labels that index `classes`.

    A split that is sorted by class is shuffled, because most history points use only a prefix.
    """
    split = dataset.get_remapped_split("validation", classes)
    is_sorted = np.count_nonzero(np.diff(split.labels)) < len(classes)
    if is_sorted:
        return split.take(np.random.default_rng(0).permutation(len(split.labels)))
    return split


def inherit_architecture(parent_card: ModelCard, recipe: Recipe) -> Recipe:
    """Return `recipe` with the "Network" settings of the model that it fine-tunes."""
    parent_recipe = parent_card.recipe or Recipe()
    names = [name for name, setting in SETTINGS.items() if setting.group == "Network"]
    return recipe.with_settings(**{name: getattr(parent_recipe, name) for name in names})


def get_fine_tuning_recipe(parent_card: ModelCard) -> Recipe:
    """Return the default recipe for training a model further, on a dataset of any size."""
    parent_recipe = parent_card.recipe or Recipe()
    return inherit_architecture(parent_card, FINE_TUNING_RECIPE).with_settings(
        distortion=parent_recipe.distortion,
        label_smoothing=parent_recipe.label_smoothing,
        track_mse=parent_recipe.track_mse,
        seed=(parent_recipe.seed + 1) % 2**31,  # so that the parent's batches are not repeated
    )


def create_run_config(
    preset_name: str,
    dataset_names: Sequence[str] = (),
    model_name: str = "",
    parent_name: str = "",
    **settings: Any,
) -> RunConfig:
    """Configure a run from a preset, or from the fine-tuning defaults if it has a parent.

    Args:
        preset_name: A key of `PRESETS`.
        dataset_names: By default the preset's dataset, or the parent's first.
        model_name: By default "my-" and `preset_name`.
        parent_name: The model to train further.
        **settings: Fields of `Recipe`, which override the defaults unless they are None.

    Example:
        run_config = create_run_config("mlp", ["mnist"], epochs=2)
    """
    preset = get_preset(preset_name)
    recipe, default_dataset_name = preset.recipe, preset.dataset_name
    if parent_name:
        parent_card = load_model_card(parent_name)
        recipe = get_fine_tuning_recipe(parent_card)
        default_dataset_name = parent_card.datasets[0].name
    overrides = {name: value for name, value in settings.items() if value is not None}
    return RunConfig(
        preset_name=preset_name,
        recipe=recipe.with_settings(**overrides),
        dataset_names=tuple(dataset_names) or (default_dataset_name,),
        model_name=model_name,
        parent_name=parent_name,
    )


def _parse_excluded_labels(text: str, classes: tuple[str, ...]) -> tuple[int, ...]:
    """Return the labels of the comma-separated class names or indices in `text`."""
    labels_by_token = {str(label): label for label in range(len(classes))}
    labels_by_token |= {name: label for label, name in enumerate(classes)}  # names take precedence
    tokens = [token.strip() for token in text.split(",") if token.strip()]
    for token in tokens:
        if token not in labels_by_token:
            raise UserError(
                f"exclude_classes must be class names, or indices below {len(classes)}, "
                f"separated by commas; got {token[:30]!r}."
            )
    return tuple(sorted({labels_by_token[token] for token in tokens}))


def _count_train_images(dataset: Dataset, excluded_classes: set[str]) -> int:
    if not excluded_classes:
        return dataset.split_sizes["train"]
    is_included = np.array([name not in excluded_classes for name in dataset.classes])
    if not (image_count := int(is_included[dataset.get_labels("train")].sum())):
        raise UserError(
            f"exclude_classes leaves no training image in {dataset.name!r}; "
            f"got {format_name_list(sorted(excluded_classes))}."
        )
    return image_count


def _check_parent(parent_card: ModelCard, recipe: Recipe) -> None:
    if not parent_card.is_trainable:
        raise UserError(
            f"The model {parent_card.name!r} was imported without its Keras layers, so it cannot "
            "be trained further."
        )
    expected_recipe = inherit_architecture(parent_card, recipe)
    for name in SETTINGS:
        expected, actual = getattr(expected_recipe, name), getattr(recipe, name)
        if actual != expected:
            raise UserError(
                f"{name} cannot change when {parent_card.name!r} is fine-tuned: "
                f"expected {expected!r}, got {actual!r}."
            )


def _choose_report_interval(recipe: Recipe, step_count: int, steps_per_epoch: float) -> int:
    if recipe.report_every:
        interval = recipe.report_every
    elif step_count >= 25 * steps_per_epoch:
        interval = round(steps_per_epoch)
    else:
        point_count = min(max(step_count * recipe.batch_size // 10_000, 16), 100)
        interval = step_count // point_count
    return max(interval, math.ceil(step_count / MAX_HISTORY_POINTS))


def _estimate_step_seconds(layers: list[LayerSpec], batch_size: int) -> float:
    seconds_per_image = 1.5e-11 * count_multiplications(layers) + 2e-9 * count_activations(layers)
    return 1e-4 + 1e-9 * count_parameters(layers) + batch_size * seconds_per_image


def _estimate_evaluation_seconds(layers: list[LayerSpec], dataset: Dataset) -> float:
    image_count = dataset.split_sizes["validation"] + dataset.split_sizes["test"] + 25_000
    # A forward pass costs about a third of a training step.
    return _estimate_step_seconds(layers, image_count // 3)

"""Detect the training dataset and input scaling of a network by evaluating each candidate."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE
from mnist_demo.datasets.dataset import Dataset, Split
from mnist_demo.datasets.registry import list_datasets, load_dataset
from mnist_demo.errors import UserError
from mnist_demo.model_import.loaded_network import LogitsFunction
from mnist_demo.models.graph_adapter import PixelScaling
from mnist_demo.models.input_scaling import INPUT_SCALINGS
from mnist_demo.models.metrics import compute_metrics

MAX_SAMPLE_SIZE = 2000  # images from the validation split of each dataset
SCREENING_SAMPLE_SIZE = 250  # for a first pass, which only eliminates candidates
SCREENING_TOLERANCE = 0.04
RESCORED_SCALING_COUNT = 3  # the best of the first pass, which are scored on the full sample
# The required fraction of the range from chance to 100%: 46% for ten classes, 70% for two.
MIN_ADJUSTED_ACCURACY = 0.4
MAX_SURPLUS_FRACTION = 0.001  # of predictions, for outputs beyond a dataset's classes to be unused
ACCURACY_TOLERANCE = 0.01  # a smaller difference may be sampling noise
CONCLUSIVE_ACCURACY = 0.85  # a network this good on digits is not one for objects, and vice versa

_FIXED_SCALINGS = {
    "0-1": PixelScaling(1 / 255),
    "0-255": PixelScaling(),
    "-1-1": PixelScaling(2 / 255, -1.0),  # Normalize((0.5,), (0.5,)) in torchvision
    "l2-columns": PixelScaling(l2_axes=(1,)),  # keras.utils.normalize(images, axis=1)
    "l2-rows": PixelScaling(l2_axes=(2,)),  # keras.utils.normalize(images)
    "l2": PixelScaling(l2_axes=(1, 2)),  # either, on flattened images
    "-0.5-0.5": PixelScaling(1 / 255, -0.5),
    "mnist-standardised": PixelScaling(1 / 255 / 0.3081, -0.1307 / 0.3081),
    "inverted": PixelScaling(-1 / 255, 1.0),
}


class InputMatch(NamedTuple):
    """The result of evaluating a network on one dataset with one input scaling."""

    dataset: Dataset
    input_scaling: str
    pixel_scaling: PixelScaling
    accuracy: float
    loss: float
    chance_accuracy: float  # of always predicting the most frequent class
    surplus_fraction: float  # of the images for which an output beyond the classes is largest
    alternative_scaling: str = ""  # another input scaling that the evaluation cannot rule out

    @property
    def accuracy_lower_bound(self) -> float:
        """The accuracy minus the maximum of two standard errors, which penalizes small samples."""
        sample_size = min(self.dataset.split_sizes["validation"], MAX_SAMPLE_SIZE)
        return float(self.accuracy - sample_size**-0.5)

    @property
    def min_accuracy(self) -> float:
        return self.chance_accuracy + MIN_ADJUSTED_ACCURACY * (1 - self.chance_accuracy)

    @property
    def is_above_chance(self) -> bool:
        return self.accuracy >= self.min_accuracy


def detect_input(
    logits_function: LogitsFunction,
    class_count: int,
    dataset_name: str | None,
    input_scaling: str | None,
    input_range: tuple[float, float] | None = None,
) -> InputMatch:
    """Return the dataset and the input scaling on which a network performs best.

    Args:
        logits_function: Maps scaled images of shape (count, 28, 28) to logits.
        class_count: The number of logits per image.
        dataset_name: The only dataset to consider, or None for all.
        input_scaling: The only key of `INPUT_SCALINGS` to consider, or None for all.
        input_range: The values that the network's input can represent, if it is quantized.

    Raises:
        UserError: If no candidate is clearly above chance, unless both arguments are given.
    """
    matches: list[InputMatch] = []
    for dataset in _list_candidate_datasets(class_count, dataset_name):
        if any(
            match.accuracy_lower_bound >= CONCLUSIVE_ACCURACY
            and match.dataset.framing != dataset.framing
            for match in matches
        ):
            continue  # loading it would take longer than the rest of the import
        scalings = _list_candidate_scalings(dataset, input_scaling, input_range)
        match = _match_dataset(logits_function, dataset, scalings)
        if match.surplus_fraction <= MAX_SURPLUS_FRACTION:
            matches.append(match)
    if not matches:
        raise _make_class_count_error(class_count, dataset_name)
    is_fully_specified = bool(dataset_name and input_scaling)
    accepted = [match for match in matches if match.is_above_chance or is_fully_specified]
    best_match = max(accepted or matches, key=lambda match: match.accuracy_lower_bound)
    if not accepted:
        raise UserError(
            f"The model does little better than chance, at best {best_match.accuracy:.0%} on "
            f"{best_match.dataset.name!r} with pixels {best_match.input_scaling}: import its "
            "training dataset, or specify both dataset and pixels to add it anyway."
        )
    # Take the first near-best match, so that MNIST precedes a user's copy of it, whose validation
    # images may have been in the model's training set.
    threshold = best_match.accuracy_lower_bound - 2 * ACCURACY_TOLERANCE
    return next(match for match in accepted if match.accuracy_lower_bound >= threshold)


def _list_candidate_scalings(
    dataset: Dataset, input_scaling: str | None, input_range: tuple[float, float] | None
) -> dict[str, PixelScaling]:
    scalings = {
        name: _FIXED_SCALINGS.get(name) or _compute_standardization(dataset)
        for name in ([input_scaling] if input_scaling else INPUT_SCALINGS)
    }
    if dataset.name == "mnist" and not input_scaling:
        del scalings["mnist-standardised"]  # equal to "standardised"
    if not input_range:
        return scalings
    # A quantized input clips a scaling that is too wide, which the scores alone may not reveal.
    low, high = input_range
    margin = (high - low) / 10
    extremes = np.array([[[0, 255]]], np.uint8)
    fitting_scalings = {
        name: scaling
        for name, scaling in scalings.items()
        if scaling.l2_axes
        or all(low - margin <= value <= high + margin for value in scaling.apply(extremes).flat)
    }
    return fitting_scalings or scalings


def _match_dataset(
    logits_function: LogitsFunction, dataset: Dataset, scalings: dict[str, PixelScaling]
) -> InputMatch:
    """Screen `scalings` on a small sample, and choose among the best on the full one."""
    permutation = np.random.default_rng(0).permutation(dataset.split_sizes["validation"])

    def evaluate_scalings(names: Iterable[str], sample_size: int) -> list[InputMatch]:
        sample = dataset.validation.take(permutation[:sample_size])
        return [
            _evaluate_input(logits_function, dataset, sample, name, scalings[name])
            for name in names
        ]

    matches = evaluate_scalings(scalings, SCREENING_SAMPLE_SIZE)
    most_accurate = max(matches, key=lambda match: match.accuracy)
    if most_accurate.accuracy + 3 * SCREENING_TOLERANCE < most_accurate.min_accuracy:
        return most_accurate  # clearly the wrong dataset
    best_matches = _sort_ties_by_loss(matches, SCREENING_TOLERANCE)[:RESCORED_SCALING_COUNT]
    names = dict.fromkeys(match.input_scaling for match in (*best_matches, most_accurate))
    return _select_scaling(evaluate_scalings(names, MAX_SAMPLE_SIZE))


def _sort_ties_by_loss(matches: list[InputMatch], tolerance: float) -> list[InputMatch]:
    """Return the most accurate matches. Scaling a ReLU network's input mostly changes its loss."""
    max_accuracy = max(match.accuracy for match in matches)
    tied = [match for match in matches if match.accuracy >= max_accuracy - tolerance]
    return sorted(tied, key=lambda match: match.loss)


def _select_scaling(matches: list[InputMatch]) -> InputMatch:
    best_match, *alternatives = _sort_ties_by_loss(matches, ACCURACY_TOLERANCE)
    # Early in training, the weights are similar for inputs from 0 to 1 and from 0 to 255.
    is_underconfident = best_match.loss > np.log(len(best_match.dataset.classes)) / 2
    if alternatives and is_underconfident:
        return best_match._replace(alternative_scaling=alternatives[0].input_scaling)
    return best_match


def _list_candidate_datasets(class_count: int, dataset_name: str | None) -> list[Dataset]:
    datasets = [load_dataset(dataset_name)] if dataset_name else list_datasets()[0]
    compatible = [dataset for dataset in datasets if len(dataset.classes) == class_count]
    # An output layer that is too large, such as Dense(128) for ten digits, is a common mistake.
    compatible = compatible or [
        dataset for dataset in datasets if len(dataset.classes) < class_count
    ]
    if not compatible:
        raise _make_class_count_error(class_count, dataset_name)
    candidates = [dataset for dataset in compatible if all(dataset.split_sizes.values())]
    if not candidates:
        raise UserError(f"{compatible[0].name!r} has too few images to evaluate a model on.")
    return candidates


def _make_class_count_error(class_count: int, dataset_name: str | None) -> UserError:
    mismatch = "no dataset has that many"
    if dataset_name:
        mismatch = f"{dataset_name!r} has {len(load_dataset(dataset_name).classes)}"
    return UserError(
        f"The model predicts {class_count:,} classes and {mismatch}: "
        "import its training dataset first."
    )


def _evaluate_input(
    logits_function: LogitsFunction,
    dataset: Dataset,
    sample: Split,
    input_scaling: str,
    pixel_scaling: PixelScaling,
) -> InputMatch:
    images, labels = sample
    with np.errstate(all="ignore"):  # an incorrect scaling may overflow
        logits = logits_function(pixel_scaling.apply(images))
        metrics = compute_metrics(logits, labels)
    return InputMatch(
        dataset,
        input_scaling,
        pixel_scaling,
        accuracy=metrics["accuracy"],
        loss=float(np.nan_to_num(metrics["loss"], nan=np.inf)),
        chance_accuracy=float(np.bincount(labels).max() / len(labels)),
        surplus_fraction=float(np.mean(logits.argmax(axis=1) >= len(dataset.classes))),
    )


def _compute_standardization(dataset: Dataset) -> PixelScaling:
    # Integer sums avoid a floating-point copy of the whole dataset.
    pixels = dataset.train.images.reshape(-1, IMAGE_SIZE**2)
    mean = pixels.sum(axis=1, dtype=np.uint32).sum() / pixels.size
    mean_square = np.einsum("ij,ij->i", pixels, pixels, dtype=np.uint32).sum() / pixels.size
    std = np.sqrt(max(mean_square - mean**2, 0)) or 1.0
    return PixelScaling(float(1 / std), float(-mean / std))

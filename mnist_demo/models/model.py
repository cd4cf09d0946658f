"""The inference interface shared by bundled, trained and imported models."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike

from mnist_demo.array_types import FloatArray, ImageArray
from mnist_demo.datasets.dataset import DIGIT_CLASSES, Dataset
from mnist_demo.models import DEFAULT_MODEL_NAME
from mnist_demo.models.architecture import LOGITS_LAYER
from mnist_demo.models.digit_detection import DIGIT_DATA_KEY, infer_digit_data, score_digits
from mnist_demo.models.input_batch import convert_to_batch
from mnist_demo.models.metrics import softmax
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.novelty_detection import NoveltyDetector
from mnist_demo.models.runtime import get_network_path, load_runtime
from mnist_demo.utils.storage import make_corrupt_file_error

if TYPE_CHECKING:
    from mnist_demo.preprocessing.image_io import ImageSource

logger = logging.getLogger(__name__)

KERAS_FILE = "model.keras"
ARRAYS_FILE = "arrays.npz"
SCRIPT_FILE = "train.py.txt"  # not .py, so that no tool treats it as a module of this package
TENSORBOARD_DIRECTORY = "tensorboard"

MAX_INLIER_SCORE = 2.0
MISMATCH_SAMPLE_SIZE = 200
NOT_A_DIGIT_REASON = "This does not look like a digit."
NOVELTY_REASON = "This is unlike the images that the model was trained on."


@dataclass(frozen=True)
class Prediction:
    """A model's output for one image.

    Attributes:
        label: The name of the most probable class.
        probabilities: One probability per class, in the order of `Model.classes`.
        unsure: Whether `label` is unreliable, as for an image that belongs to no class.
        image: The preprocessed 28x28 input.
        reason: One sentence that explains `unsure`; otherwise empty.
        inlier_score: How much the image resembles the training data; below 1 sets `unsure`.
    """

    label: str
    probabilities: FloatArray
    unsure: bool
    image: ImageArray = field(repr=False)
    reason: str = ""
    inlier_score: float = field(default=1.0, repr=False)

    @property
    def probability(self) -> float:
        """The probability of `label`."""
        return float(self.probabilities.max())

    def _repr_html_(self) -> str:
        from mnist_demo.models.html_display import format_prediction_html

        return format_prediction_html(self)


class Model:
    """A trained network, run without TensorFlow. Use `load_model` to create one.

    Methods that take `images` expect preprocessed 28x28 images, in any shape and pixel range that
    `convert_to_batch` accepts.
    """

    def __init__(self, directory: Path, model_card: ModelCard) -> None:
        self.directory = directory
        self.model_card = model_card
        self.name = model_card.name
        self.classes = model_card.classes
        # The last hidden layer, or None for a one-layer model.
        self.feature_layer_name = model_card.layers[-2].name if model_card.layers[:-1] else None
        path = get_network_path(directory)
        try:
            self.runtime = load_runtime(directory)
            path = directory / ARRAYS_FILE
            with path.open("rb") as file, np.load(file) as archive:
                self._arrays = {key: archive[key].astype(np.float32) for key in archive.files}
        except (OSError, ValueError, RuntimeError, BadZipFile, EOFError) as error:
            logger.warning("Could not load %s: %s", path, error)
            raise make_corrupt_file_error(f"The model {self.name!r}", path) from error
        self._novelty_detector = NoveltyDetector.from_arrays(self._arrays)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {self.model_card.test_accuracy:.2%} test accuracy>"

    def _repr_html_(self) -> str:
        from mnist_demo.models.html_display import format_model_html

        return format_model_html(self)

    def predict(self, source: ImageSource) -> Prediction:
        """Preprocess and classify one drawing or photo.

        Args:
            source: A path, an open binary file, a PIL image or an array, of any size.

        Raises:
            UserError: If `source` cannot be decoded or has no foreground.

        Example:
            >>> load_model("handwriting").predict("seven.png").label
            '7'
        """
        # Imported lazily, because preprocessing imports SciPy.
        from mnist_demo.models.digit_recognition import recognize_digit

        return recognize_digit(self, source).prediction

    def predict_batch(self, images: ArrayLike) -> list[Prediction]:
        """Return one prediction for each of the preprocessed `images`."""
        images = convert_to_batch(images)
        logits, inlier_scores = self._compute_logits_and_inlier_scores(images)
        is_digit_model = self.has_digit_data and len(self.classes) == len(DIGIT_CLASSES)
        reason = NOT_A_DIGIT_REASON if is_digit_model else NOVELTY_REASON
        return [
            Prediction(
                label=self.classes[probabilities.argmax()],
                probabilities=probabilities,
                unsure=inlier_score < 1,
                image=image,
                reason=reason if inlier_score < 1 else "",
                inlier_score=inlier_score,
            )
            for probabilities, inlier_score, image in zip(
                softmax(logits), inlier_scores.tolist(), images, strict=True
            )
        ]

    def compute_inlier_scores(self, images: ArrayLike) -> FloatArray:
        """Return a score for each of `images`, which is below 1 if it is unlike training data."""
        return self._compute_logits_and_inlier_scores(convert_to_batch(images))[1]

    def describe_data_mismatch(self, images: ArrayLike) -> str:
        """Return a warning if most of `images` are unlike the training data, and otherwise "".

        Args:
            images: Preprocessed images. A random sample of `MISMATCH_SAMPLE_SIZE` is examined.

        Example:
            >>> load_model("softmax").describe_data_mismatch(load_dataset("mnist").test.images)
            ''
        """
        images = convert_to_batch(images)
        sample = images[np.random.default_rng(0).permutation(len(images))[:MISMATCH_SAMPLE_SIZE]]
        if np.count_nonzero(self.compute_inlier_scores(sample) < 1) <= len(sample) / 2:
            return ""
        return (
            f"Most of these images are unlike those that {self.model_card.title} was trained on, "
            "so its score on them says little."
        )

    @cached_property
    def has_digit_data(self) -> bool:
        """Whether the classes are digits, and the training images really were digits."""
        if DIGIT_DATA_KEY in self._arrays:
            return bool(self._arrays[DIGIT_DATA_KEY])
        return infer_digit_data(self)

    def _compute_logits_and_inlier_scores(
        self, images: ImageArray
    ) -> tuple[FloatArray, FloatArray]:
        uses_digit_detector = self.has_digit_data and self.name != DEFAULT_MODEL_NAME
        inlier_scores = (
            score_digits(images)
            if uses_digit_detector
            else np.full(len(images), MAX_INLIER_SCORE, np.float32)
        )
        # The model's own detector adds something only if some digits are not among its classes.
        has_all_digits = uses_digit_detector and len(self.classes) == len(DIGIT_CLASSES)
        if has_all_digits or not self._novelty_detector:
            return self.compute_logits(images), inlier_scores
        if self.feature_layer_name:
            outputs = self.compute_activations(images, [LOGITS_LAYER, self.feature_layer_name])
            logits, features = outputs[LOGITS_LAYER], outputs[self.feature_layer_name]
        else:
            logits, features = self.compute_logits(images), images.astype(np.float32)
        own_scores = self._novelty_detector.compute_inlier_scores(flatten_activations(features))
        return logits, np.minimum(inlier_scores, own_scores)

    def probabilities(self, images: ArrayLike) -> FloatArray:
        """Return class probabilities, with shape (n, len(classes)).

        Args:
            images: Preprocessed images, with pixel values from 0 to 1, to 255 or to 65,535.

        Example:
            >>> images, labels = load_dataset("mnist").test
            >>> load_model("handwriting").probabilities(images[:100]).shape
            (100, 10)
        """
        return softmax(self.compute_logits(images))

    def compute_logits(self, images: ArrayLike) -> FloatArray:
        return self.compute_activations(images, [LOGITS_LAYER])[LOGITS_LAYER]

    def compute_activations(
        self, images: ArrayLike, layer_names: Sequence[str] = ()
    ) -> dict[str, FloatArray]:
        """Return the outputs of `layer_names`, by default of every layer in the model card."""
        layer_names = layer_names or [layer.name for layer in self.model_card.layers]
        return self.runtime.compute_outputs(convert_to_batch(images), layer_names)

    def extract_features(self, images: ArrayLike) -> FloatArray:
        """Return the last hidden layer's flattened outputs, or the logits if there is none."""
        layer_name = self.feature_layer_name or LOGITS_LAYER
        return flatten_activations(self.compute_activations(images, [layer_name])[layer_name])

    def get_stored_logits(self, dataset: Dataset, split_name: str) -> FloatArray | None:
        """Return the logits saved at export if the split is the model's test set, else None."""
        is_test_set = split_name == "test" and dataset.id == self.model_card.datasets[0].id
        return self._arrays["test_scores"] if is_test_set else None


def flatten_activations(activations: FloatArray) -> FloatArray:
    """Reshape `activations` to one row per image."""
    # An explicit row length, because NumPy cannot infer -1 for an empty batch.
    return activations.reshape(len(activations), math.prod(activations.shape[1:]))

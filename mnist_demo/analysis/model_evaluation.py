"""One model's results on one split, as `mnist-demo evaluate` and `evaluate_model` report them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mnist_demo.analysis.classification_metrics import (
    compute_accuracy_interval,
    compute_confusion_matrix,
    compute_mcnemar_table,
)
from mnist_demo.analysis.predictions import SplitPredictions, find_confident_errors
from mnist_demo.array_types import ImageArray, LabelArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.errors import UserError
from mnist_demo.models.metrics import softmax
from mnist_demo.models.model import Model
from mnist_demo.utils.progress import create_progress_bar

# pandas and Altair take longer to import than a small model takes to evaluate.
if TYPE_CHECKING:
    import pandas as pd

    from mnist_demo.analysis.figures import Chart

PROGRESS_CHUNK_SIZE = 2500  # images between two updates of the progress bar


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model's predictions for a split, and the figures derived from them.

    Attributes:
        model: The evaluated model. All labels are indices into its `classes`.
        dataset: The dataset that the images are from.
        split_name: "train", "validation", "test" or "all".
        images: The split's images, of shape (image_count, 28, 28).
        predictions: The `probabilities`, `predicted_labels` and true `labels` of `images`.
        warning: A sentence if most of `images` are unlike the model's training data, else "".
    """

    model: Model
    dataset: Dataset
    split_name: str
    images: ImageArray
    predictions: SplitPredictions
    warning: str

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes

    @property
    def accuracy(self) -> float:
        return float(self.predictions.is_correct.mean())

    @property
    def confidence_interval(self) -> tuple[float, float]:
        """The 95% Wilson interval of `accuracy`."""
        return compute_accuracy_interval(int(self.predictions.is_correct.sum()), len(self.images))

    @property
    def confusion_matrix(self) -> LabelArray:
        """Image counts by true class (rows) and predicted class (columns)."""
        _, predicted_labels, labels = self.predictions
        return compute_confusion_matrix(labels, predicted_labels, len(self.classes))

    @property
    def per_class(self) -> pd.DataFrame:
        """The image count, precision, recall and F1 score of each class."""
        import pandas as pd

        return pd.DataFrame(self.list_class_metrics()).set_index("class")

    @property
    def misclassified_indices(self) -> LabelArray:
        """The indices of the misclassified images in the split, most confident first."""
        return find_confident_errors(self.predictions)

    @property
    def misclassified_images(self) -> ImageArray:
        return self.images[self.misclassified_indices]

    def list_class_metrics(self) -> list[dict[str, Any]]:
        """Return the rows of `per_class`. A ratio whose denominator is 0 is None."""
        matrix = self.confusion_matrix
        columns = (matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0))
        return [
            {
                "class": class_name,
                "count": true_count,
                "correct": correct_count,
                "precision": _divide(correct_count, predicted_count),
                "recall": _divide(correct_count, true_count),
                "f1": _divide(2 * correct_count, true_count + predicted_count),
            }
            for class_name, (correct_count, true_count, predicted_count) in zip(
                self.classes, np.column_stack(columns).tolist(), strict=True
            )
        ]

    def plot_confusion_matrix(self) -> Chart:
        """Return the confusion matrix as an Altair chart.

        Example:
            >>> evaluate_model("mlp").plot_confusion_matrix().save("matrix.png")
        """
        from mnist_demo.analysis.figures import plot_confusion_matrix

        return plot_confusion_matrix(self.confusion_matrix, self.classes, self._title)

    def plot_mistakes(self, max_count: int = 40) -> Chart:
        """Return a grid of the most confident mistakes, as an Altair chart.

        Args:
            max_count: The largest number of images to include.

        Example:
            >>> evaluate_model("mlp").plot_mistakes(20).save("mistakes.png")
        """
        from mnist_demo.analysis.figures import plot_mistakes

        indices = self.misclassified_indices
        _, predicted_labels, labels = self.predictions
        return plot_mistakes(
            self.images[indices],
            labels[indices],
            predicted_labels[indices],
            self.classes,
            self._title,
            max_count,
        )

    @property
    def _title(self) -> str:
        return f"{self.model.name} on {self.dataset.name} ({self.split_name})"

    def _format_summary(self) -> str:
        low, high = self.confidence_interval
        return (
            f"{self.accuracy:.2%} of {len(self.images):,} images "
            f"(95% interval: {low:.2%} to {high:.2%})"
        )

    def __repr__(self) -> str:
        warning_suffix = f". {self.warning}" if self.warning else ""
        return f"<Evaluation of {self._title}: {self._format_summary()}{warning_suffix}>"

    def _repr_html_(self) -> str:
        from markupsafe import Markup

        summary = Markup("<p><b>{}</b>: {}. <b>{}</b></p>").format(
            self._title, self._format_summary(), self.warning
        )
        table = self.per_class.to_html(float_format="{:.1%}".format, na_rep="", max_rows=60)
        return f"{summary}{table}"


def evaluate_split(model: Model, dataset: Dataset, split_name: str) -> Evaluation:
    """Run `model` on a split of `dataset`, with a progress bar on stderr if that takes long."""
    images, labels = dataset.get_remapped_split(split_name, model.classes)
    if not len(labels):
        raise UserError(f"The {split_name} split of {dataset.name!r} has no images yet.")
    chunk_logits = []
    with create_progress_bar(model.name, len(images), unit="image") as progress_bar:
        for start in range(0, len(images), PROGRESS_CHUNK_SIZE):
            chunk_logits.append(model.compute_logits(images[start : start + PROGRESS_CHUNK_SIZE]))
            progress_bar.update(len(chunk_logits[-1]))
    logits = np.concatenate(chunk_logits)
    predictions = SplitPredictions(softmax(logits), logits.argmax(axis=1), labels)
    is_training_dataset = model.model_card.datasets[0].id == dataset.id
    warning = "" if is_training_dataset else model.describe_data_mismatch(images)
    return Evaluation(model, dataset, split_name, images, predictions, warning)


def tabulate_evaluations(evaluations: Iterable[Evaluation]) -> pd.DataFrame:
    """Return one row per evaluation of the same images, by decreasing accuracy."""
    import pandas as pd

    ranking = sorted(evaluations, key=lambda evaluation: -evaluation.accuracy)
    is_best_correct = ranking[0].predictions.is_correct
    rows = []
    for evaluation in ranking:
        is_correct = evaluation.predictions.is_correct
        low, high = evaluation.confidence_interval
        row = {
            "model": evaluation.model.name,
            "accuracy": evaluation.accuracy,
            "low_95": low,
            "high_95": high,
            "mistakes": int(np.count_nonzero(~is_correct)),
            "p_value": round(compute_mcnemar_table(is_best_correct, is_correct).p_value, 6),
            "parameters": evaluation.model.model_card.parameter_count,
        }
        if any(other.warning for other in ranking):
            row["warning"] = evaluation.warning
        rows.append(row)
    return pd.DataFrame(rows)


def _divide(numerator: int, denominator: int) -> float | None:
    return numerator / denominator if denominator else None

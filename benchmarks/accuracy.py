"""Accuracy of the bundled models on unseen writers, and how often they report `unsure`.

python -m benchmarks.accuracy DATA
"""

import argparse
import gzip
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import ImageArray
from mnist_demo.datasets.importers.base import ImportResult
from mnist_demo.datasets.importers.source_files import SourceFile
from mnist_demo.datasets.importers.unipen_reader import parse_unipen
from mnist_demo.datasets.registry import load_dataset
from mnist_demo.datasets.synthetic.negative_samples import generate_scribble_paths
from mnist_demo.models.metrics import compute_accuracy
from mnist_demo.models.model import Model
from mnist_demo.models.registry import BUNDLED_MODEL_NAMES, load_model
from mnist_demo.preprocessing.normalization import resize_without_cropping
from mnist_demo.preprocessing.strokes import (
    CANVAS_SIZE,
    fit_paths_to_canvas,
    preprocess_strokes,
    render_strokes,
)

SIZE_FRACTION_RANGE = (0.35, 0.9)  # of the canvas
SCRIBBLE_COUNT = 300
STROKE_WIDTH = 18  # the Draw page's default, in canvas pixels

type Paths = list[np.ndarray]


class EvaluationSet(NamedTuple):
    images: ImageArray  # preprocessed as in the app
    resized_images: ImageArray  # the whole canvas resized to 28x28
    labels: np.ndarray


def load_pen_digit_test_set(directory: Path) -> EvaluationSet:
    source = SourceFile.from_path(next(directory.glob("pendigits-orig.tes*")))
    characters = parse_unipen(source, ImportResult())
    return render_at_random_positions(
        [character.get_stroke_paths() for character in characters],
        [character.label for character in characters],
    )


def load_stroke_records(path: Path) -> EvaluationSet:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        records = [json.loads(line) for line in file]
    return render_at_random_positions(
        [[np.array(points) for points in record["strokes"]] for record in records],
        [record.get("text", "") for record in records],
    )


def render_at_random_positions(characters: list[Paths], labels: list[str]) -> EvaluationSet:
    rng = np.random.default_rng(0)
    drawings = [
        fit_paths_to_canvas(
            paths,
            CANVAS_SIZE * rng.uniform(*SIZE_FRACTION_RANGE),
            STROKE_WIDTH,
            (rng.random(), rng.random()),
        )
        for paths in characters
    ]
    return EvaluationSet(
        np.stack([preprocess_strokes(strokes, "digit").image for strokes in drawings]),
        np.stack([resize_without_cropping(render_strokes(strokes)).image for strokes in drawings]),
        np.array(labels),
    )


def measure_accuracy(model: Model, images: ImageArray, labels: np.ndarray) -> float:
    predicted_labels = [prediction.label for prediction in model.predict_batch(images)]
    return float(np.mean(predicted_labels == labels))


def measure_unsure_fraction(model: Model, images: ImageArray) -> float:
    return float(np.mean([prediction.unsure for prediction in model.predict_batch(images)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds pendigits/, crohme/ and letters/")
    directory = parser.parse_args().data
    pen_digits = load_pen_digit_test_set(directory / "pendigits")
    crohme = load_stroke_records(directory / "crohme" / "digits.jsonl.gz")
    letters = load_stroke_records(directory / "letters" / "letters.jsonl")
    rng = np.random.default_rng(1)
    scribble_paths = [generate_scribble_paths(rng) for _ in range(SCRIBBLE_COUNT)]
    scribbles = render_at_random_positions(scribble_paths, [""] * SCRIBBLE_COUNT).images
    columns = (
        "test set",
        "confidence",
        "pen digits",
        "resized only",
        "CROHME",
        "letters unsure",
        "scribbles unsure",
        "digits unsure",
    )
    print(f"{'model':16}", *(f"{column:>16}" for column in columns))
    for model in map(load_model, BUNDLED_MODEL_NAMES):
        images, labels = load_dataset(model.model_card.datasets[0].name).test
        probabilities = model.probabilities(images)
        figures = [compute_accuracy(probabilities, labels), probabilities.max(axis=1).mean()]
        if model.model_card.framing == "digit":
            figures += [
                measure_accuracy(model, pen_digits.images, pen_digits.labels),
                measure_accuracy(model, pen_digits.resized_images, pen_digits.labels),
                measure_accuracy(model, crohme.images, crohme.labels),
                measure_unsure_fraction(model, letters.images),
                measure_unsure_fraction(model, scribbles),
                measure_unsure_fraction(model, pen_digits.images),
            ]
        print(f"{model.name:16}", *(f"{figure:>16.2%}" for figure in figures))


if __name__ == "__main__":
    main()

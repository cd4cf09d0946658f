"""Accuracy and speed on photos: python -m benchmarks.photos PHOTOS_DIRECTORY NUMBERS_DIRECTORY

A photo is named LABEL_N.jpg. A number's file name is its text, with "-" between lines.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import mnist_demo
from benchmarks.commands import time_call
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model
from mnist_demo.models.number_recognition import recognize_number
from mnist_demo.preprocessing.image_io import IMAGE_SUFFIXES, load_image
from mnist_demo.preprocessing.image_ops import resize_to_shape, to_grayscale
from mnist_demo.preprocessing.normalization import resize_without_cropping
from mnist_demo.preprocessing.pipeline import preprocess_image
from tests.helpers.synthetic_photos import (
    get_digit_paths,
    render_paths,
    sample_difficult_scene,
    simulate_photo,
)


def predict_digit(model: Model, path: Path) -> str:
    return model.predict(path).label


def predict_number(model: Model, path: Path) -> str:
    return recognize_number(model, path).text.replace("\n", "-")


def predict_without_preprocessing(model: Model, path: Path) -> str:
    image = resize_without_cropping(255 - to_grayscale(load_image(path))).image
    return model.predict_batch(image[None])[0].label


def evaluate_directory(title: str, predict: Callable[[Path], str], directory: Path) -> list[str]:
    """Print the accuracy, and return a line for each misclassified file."""
    paths = sorted(path for path in directory.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
    errors = []
    for path in paths:
        try:
            text = predict(path)
        except UserError as error:
            text = str(error)
        if text != path.stem.split("_")[0]:
            errors.append(f"  {path.name}: {text}")
    print(f"{title}: {len(paths) - len(errors)} of {len(paths)}")
    return errors


def save_photo(path: Path, size: tuple[int, int]) -> None:
    """Save a 7 on a noisy background, since noise makes a JPEG slow to decode."""
    image = Image.fromarray(np.random.default_rng(0).integers(200, 216, size[::-1], np.uint8))
    corners = np.multiply([(0.4, 0.3), (0.6, 0.3), (0.47, 0.7)], size)
    ImageDraw.Draw(image).line(corners.tolist(), fill=40, width=size[0] // 100)
    image.convert("RGB").save(path, quality=90)


def evaluate_synthetic_photos(model: Model, photo_count: int = 100) -> None:
    """Evaluate scenes with several degradations at once, each with and without a digit."""
    rng = np.random.default_rng(100)  # preprocessing was tuned on other seeds
    correct_count = rejected_count = unsure_count = 0
    for seed in range(photo_count):
        label, scene = str(seed % 10), sample_difficult_scene(rng)
        foreground = render_paths(
            get_digit_paths(label),
            fill_fraction=rng.uniform(0.25, 0.6),
            stroke_width=rng.uniform(0.015, 0.06),
        )
        with suppress(UserError):
            correct_count += model.predict(simulate_photo(foreground, scene, seed)).label == label
        try:
            unsure_count += model.predict(simulate_photo(0 * foreground, scene, seed)).unsure
        except UserError:
            rejected_count += 1
    print(f"{photo_count} synthetic photos: {correct_count} correct")
    print(f"  the same scenes without a digit: {rejected_count} rejected, {unsure_count} unsure")


def evaluate_thumbnails(model: Model, directory: Path) -> None:
    """Evaluate and time the photos in `directory` at 35x45 pixels, as some datasets store them."""
    paths = sorted(path for path in directory.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
    thumbnails = [resize_to_shape(load_image(path), (45, 35)) for path in paths]
    correct_count, start_time = 0, time.process_time()
    for path, thumbnail in zip(paths, thumbnails, strict=True):
        with suppress(UserError):
            image = preprocess_image(thumbnail, "digit").image
            correct_count += model.predict_batch(image[None])[0].label == path.stem.split("_")[0]
    milliseconds = 1000 * (time.process_time() - start_time) / len(paths)
    print(f"photos at 35x45: {correct_count} of {len(paths)}, {milliseconds:.1f} ms each")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("numbers", type=Path)
    arguments = parser.parse_args()
    model = mnist_demo.load_model("handwriting")

    baseline = partial(predict_without_preprocessing, model)
    evaluate_directory("photos, only inverted and resized", baseline, arguments.photos)
    for title, predict, directory in (
        ("photos", predict_digit, arguments.photos),
        ("numbers, exact", predict_number, arguments.numbers),
    ):
        for error in evaluate_directory(title, partial(predict, model), directory):
            print(error)

    evaluate_thumbnails(model, arguments.photos)
    evaluate_synthetic_photos(model)
    with tempfile.TemporaryDirectory() as scratch_directory:
        path = Path(scratch_directory) / "seven.jpg"
        for megapixels, size in ((12, (4000, 3000)), (50, (8160, 6120))):
            save_photo(path, size)
            seconds = time_call(partial(predict_digit, model, path), repeat_count=5)
            label = predict_digit(model, path)
            print(f"{megapixels}-megapixel JPEG of a 7: read as {label} in {seconds:.2f} s")


if __name__ == "__main__":
    main()

"""Create users, drawings and saved models for tests, without training."""

import shutil

import numpy as np
from msgspec.structs import replace

from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.submissions import accept_drawing, submit_drawing
from mnist_demo.datasets.dataset import DIGIT_CLASSES, SPLIT_NAMES
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.datasets.registry import load_dataset, save_dataset
from mnist_demo.datasets.synthetic.generation import generate_digit_paths
from mnist_demo.models.model_card import write_model_card
from mnist_demo.models.registry import (
    get_model_directory,
    get_models_directory,
    load_model,
    load_model_card,
)
from mnist_demo.preprocessing.strokes import fit_paths_to_canvas
from mnist_demo.utils.storage import generate_id

TEACHER = User("teacher", is_teacher=True)
STUDENT = User("student", is_teacher=False)
FIRST_SUBMITTED_INDEX = 100  # lower MNIST test indices are left for tests to submit directly


def get_digit_sample(index=0):
    """Return the image and label at `index` of MNIST's test split."""
    images, labels = load_dataset("mnist").test
    return images[index], int(labels[index])


def make_digit_strokes(digit, size=150, center=(0.5, 0.5)):
    """Return canvas strokes for `digit`, spanning `size` canvas pixels."""
    return fit_paths_to_canvas(
        generate_digit_paths(digit, np.random.default_rng(0)), size, 18, center
    )


def make_noise_image(seed=0):
    """Return a random binary image that the default model marks as `unsure`."""
    blocks = np.random.default_rng(seed).integers(2, size=(50, 14, 14), dtype=np.uint8) * 255
    predictions = load_model().predict_batch(blocks.repeat(2, axis=1).repeat(2, axis=2))
    return next(prediction.image for prediction in predictions if prediction.unsure)


def submit_drawings(writer_id, drawing_count=1):
    """Submit distinct MNIST images as `writer_id`, accept any that are flagged, and return ids."""
    drawing_ids = []
    for _ in range(drawing_count):
        # The test's own database counts the submissions, so no state is shared between tests.
        versions = get_drawing_database().list_versions()
        index = FIRST_SUBMITTED_INDEX + sum(version.added_count for version in versions)
        result = submit_drawing(User(writer_id, is_teacher=False), *get_digit_sample(index))
        if result.is_flagged:
            accept_drawing(TEACHER, result.drawing_id)
        drawing_ids.append(result.drawing_id)
    return drawing_ids


def populate_class(writer_count=4, drawings_per_writer=10):
    """Submit drawings from "writer 0", "writer 1" and so on, and return the class's snapshot."""
    for writer_index in range(writer_count):
        submit_drawings(f"writer {writer_index}", drawings_per_writer)
    return get_drawing_database().read_current_snapshot()


def save_mnist_subset(name, image_count):
    """Save the first `image_count` images of each MNIST split as the dataset `name`."""
    mnist = load_dataset("mnist")
    splits = {
        split_name: mnist.get_split(split_name).take(slice(image_count))
        for split_name in SPLIT_NAMES
    }
    return save_dataset(name, DIGIT_CLASSES, splits, "digit")


def copy_model(bundled_name, name, **changes):
    """Copy a bundled model to `name`, apply `changes` to its card, and return its directory."""
    directory = shutil.copytree(get_model_directory(bundled_name), get_models_directory() / name)
    model_card = replace(
        load_model_card(bundled_name), id=generate_id(), display_name="", **changes
    )
    write_model_card(model_card, directory)
    return directory

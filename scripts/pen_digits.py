"""UCI's pen digits as training data for `handwriting`. The test writers' file is never opened."""

from pathlib import Path

import numpy as np

from mnist_demo.datasets.dataset import DIGIT_CLASSES, Split
from mnist_demo.datasets.importers.base import ImportResult
from mnist_demo.datasets.importers.source_files import SourceFile
from mnist_demo.datasets.importers.unipen_reader import UCI_CREDIT, parse_unipen
from mnist_demo.datasets.registry import save_dataset
from mnist_demo.datasets.synthetic.generation import render_paths
from mnist_demo.datasets.synthetic.stroke_synthesis import perturb_paths

VALIDATION_WRITER_IDS = ("10", "20")  # of 30; the novelty threshold needs unseen writers


def save_pen_digits(directory: Path, name: str, variant_count: int) -> None:
    """Save `variant_count` perturbations of each path, which generalize better than pixel warps."""
    rng = np.random.default_rng(0)
    source = SourceFile.from_path(next(directory.glob("pendigits-orig.tra*")))
    characters = parse_unipen(source, ImportResult())
    train_digits = [digit for digit in characters if digit.writer_id not in VALIDATION_WRITER_IDS]
    train_digits *= variant_count
    validation_digits = [digit for digit in characters if digit.writer_id in VALIDATION_WRITER_IDS]
    train = Split(
        np.stack(
            [
                render_paths(perturb_paths(digit.get_stroke_paths(), rng), rng)
                for digit in train_digits
            ]
        ),
        np.array([int(digit.label) for digit in train_digits]),
    )
    validation = Split(
        np.stack([render_paths(digit.get_stroke_paths(), rng) for digit in validation_digits]),
        np.array([int(digit.label) for digit in validation_digits]),
    )
    splits = {"train": train, "validation": validation, "test": validation}
    save_dataset(name, DIGIT_CLASSES, splits, "digit", UCI_CREDIT)

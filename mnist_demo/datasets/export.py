"""Export of a dataset to one .npz file, which NumPy and Keras read and which imports losslessly."""

import io
from typing import Any

import numpy as np

from mnist_demo.datasets.dataset import SPLIT_NAMES, Dataset


def export_npz(dataset: Dataset) -> bytes:
    """Serialize `dataset` as `x_<split>` and `y_<split>` arrays, plus its metadata."""
    arrays: dict[str, Any] = {}
    for split_name in SPLIT_NAMES:
        arrays[f"x_{split_name}"], arrays[f"y_{split_name}"] = dataset.get_split(split_name)
    buffer = io.BytesIO()
    np.savez_compressed(
        buffer,
        allow_pickle=False,
        classes=dataset.classes,
        framing=dataset.framing,
        credit=dataset.credit,
        **arrays,
    )
    return buffer.getvalue()

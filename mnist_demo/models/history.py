"""Training history: one JSON line for each evaluation during a run."""

import base64
import json
import logging
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct, field

from mnist_demo.array_types import IMAGE_SIZE, FloatArray
from mnist_demo.utils.csv_export import format_csv

logger = logging.getLogger(__name__)

HISTORY_FILE = "history.jsonl"
TRACKED_IMAGE_COUNT = 40  # validation images whose predicted labels are stored at every point


class WeightStatistics(Struct, frozen=True, forbid_unknown_fields=True):
    """The distribution of the values in one kernel or bias."""

    mean: float
    std: float = field(name="sd")
    min: float
    max: float
    histogram_counts: list[int] = field(name="counts")  # equal-width bins from min to max


class HistoryPoint(Struct, frozen=True, forbid_unknown_fields=True):
    """The metrics of a network after `step` training steps."""

    step: int
    epoch: float
    elapsed_seconds: float = field(name="seconds")
    # "loss", "accuracy" and optionally "mse", averaged over the current report interval.
    train_metrics: dict[str, float] = field(name="train")
    validation_metrics: dict[str, float] = field(name="validation")
    # For the first TRACKED_IMAGE_COUNT validation images.
    predicted_labels: list[int] = field(name="guesses")
    # Empty unless the run tracks a user's drawing.
    drawing_probabilities: list[float] = field(name="drawing")
    # Keyed by "layer/variable".
    weight_statistics: dict[str, WeightStatistics] = field(name="weights")
    # The output of `encode_weight_images` for a one-layer model; otherwise empty.
    weight_images: str = field(name="pictures")

    def get_metrics(self, split_name: str) -> dict[str, float]:
        """Return the metrics of the "train" or the "validation" split."""
        return {"train": self.train_metrics, "validation": self.validation_metrics}[split_name]


def append_history_point(path: Path, point: HistoryPoint) -> None:
    # Format 1 requires the json module's float notation (1e-05, Infinity), not msgspec's.
    line = json.dumps(msgspec.to_builtins(point), separators=(",", ":"))
    with path.open("a", encoding="utf-8") as file:
        file.write(line + "\n")


def read_history(path: Path) -> tuple[HistoryPoint, ...]:
    """Return the points in `path`, logging and skipping any invalid line.

    An imported model and a queued run have no history file, and give an empty tuple.
    """
    try:
        file_stat = path.stat()
    except FileNotFoundError:
        return ()
    return _read_history_version(path, file_stat.st_size, file_stat.st_mtime_ns)


@lru_cache(maxsize=32)
def _read_history_version(path: Path, size: int, mtime_ns: int) -> tuple[HistoryPoint, ...]:
    # `size` and `mtime_ns` are cache keys only. The text after the last newline is dropped,
    # because the worker may still be writing it.
    lines = path.read_bytes().split(b"\n")[:-1]
    return tuple(point for line in lines if (point := _decode_line(line, path)))


@lru_cache(maxsize=1024)
def _decode_line(line: bytes, path: Path) -> HistoryPoint | None:
    """Decode one line. Cached, so that polling an active run decodes only its new lines."""
    try:
        try:
            return msgspec.json.decode(line, type=HistoryPoint)
        except msgspec.DecodeError:
            # A diverging run can store NaN or Infinity, which only the slower json module parses.
            return msgspec.convert(json.loads(line), HistoryPoint)
    except (ValueError, msgspec.ValidationError) as error:
        logger.warning("Skipping an invalid line in %s: %s", path, error)
        return None


def encode_weight_images(kernel: FloatArray) -> str:
    """Quantize a (784, class_count) kernel to int8, with a maximum magnitude of 127, as base64."""
    scaled = kernel.T * (127 / max(np.abs(kernel).max(), 1e-12))
    return base64.b64encode(scaled.round().astype(np.int8).tobytes()).decode()


def decode_weight_images(encoded: str) -> FloatArray:
    """Invert `encode_weight_images`, giving shape (class_count, 28, 28) and values in [-1, 1]."""
    quantized = np.frombuffer(base64.b64decode(encoded), np.int8)
    return (quantized / 127).astype(np.float32).reshape(-1, IMAGE_SIZE, IMAGE_SIZE)


def downsample_history[T](points: Sequence[T], max_count: int = 40) -> list[T]:
    """Return at most `max_count` points, including the first and the last.

    The first quarter are consecutive, because metrics change fastest early in training. The
    others are evenly spaced.
    """
    if len(points) <= max_count:
        return list(points)
    head_count = max_count // 4
    indices = np.linspace(head_count, len(points) - 1, max_count - head_count).round().astype(int)
    return [*points[:head_count], *(points[index] for index in indices)]


def smooth_values(values: Sequence[float], smoothing: float) -> list[float]:
    """Return the exponential moving average, where `smoothing` weights the previous average."""
    return list(
        accumulate(values, lambda average, value: smoothing * average + (1 - smoothing) * value)
    )


def format_history_csv(points: Sequence[HistoryPoint]) -> str:
    """Return a CSV table with one row per point and one column per split and metric."""
    columns = [
        (split_name, metric_name)
        for metric_name in points[0].validation_metrics
        for split_name in ("train", "validation")
    ]
    header = ["step", "epoch", "seconds", *map("_".join, columns)]
    rows = (
        [
            point.step,
            point.epoch,
            point.elapsed_seconds,
            *(point.get_metrics(split_name).get(metric, "") for split_name, metric in columns),
        ]
        for point in points
    )
    return format_csv(header, rows)

"""MNIST and Fashion-MNIST, bundled as their published IDX files, and the IDX parser."""

import gzip
import io
import math
import struct
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mnist_demo.array_types import ImageArray
from mnist_demo.datasets.dataset import DIGIT_CLASSES, Dataset, Split
from mnist_demo.errors import UserError

BUNDLED_DIRECTORY = Path(__file__).parent / "bundled"
SPLIT_SIZES = {"train": 55_000, "validation": 5_000, "test": 10_000}
FASHION_MNIST_CLASSES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip

# An IDX magic number is two zero bytes, the data type and the dimension count.
IDX_DTYPE_BY_MAGIC = {
    b"\x00\x00\x08\x01": "uint8",  # labels
    b"\x00\x00\x08\x03": "uint8",  # images
    b"\x00\x00\x0c\x01": ">i4",  # labels
    b"\x00\x00\x0c\x02": ">i4",  # a row per image: its label, then metadata
}
MAX_IDX_BYTES = 4 * 10**9


def read_idx(stream: BinaryIO, file_name: str, max_item_count: int) -> np.ndarray:
    """Parse an IDX file: a magic number, a big-endian uint32 per dimension, then the array.

    Args:
        stream: The uncompressed file content.
        file_name: The name to use in error messages.
        max_item_count: The largest accepted size of the first dimension.

    Returns:
        Labels with one or two dimensions, or images with three.
    """
    magic = stream.read(4)
    if magic not in IDX_DTYPE_BY_MAGIC:
        raise UserError(
            f"{file_name} is not an IDX file of labels or images: expected a magic number such as "
            f"00000801 or 00000803, got {magic.hex() or 'no data'}."
        )
    dimension_count = magic[3]
    header_size = len(magic) + 4 * dimension_count
    header = magic + stream.read(header_size - len(magic))
    if len(header) < header_size:
        raise UserError(
            f"{file_name} has a truncated header: expected {header_size} bytes, got {len(header)}."
        )
    shape = struct.unpack_from(f">{dimension_count}I", header, len(magic))
    if dimension_count == 3 and shape[1] != shape[2]:
        raise UserError(f"The images in {file_name} must be square; got {shape[1]}x{shape[2]}.")
    if shape[0] > max_item_count:
        raise UserError(f"{file_name} has {shape[0]:,} items; the limit is {max_item_count:,}.")
    dtype = np.dtype(IDX_DTYPE_BY_MAGIC[magic])
    data_size = math.prod(shape) * dtype.itemsize
    if data_size > MAX_IDX_BYTES:
        raise UserError(f"{file_name} has {data_size:,} bytes; the limit is {MAX_IDX_BYTES:,}.")
    data = stream.read(data_size)
    if len(data) < data_size:
        raise UserError(
            f"{file_name} is truncated: expected {header_size + data_size:,} bytes, "
            f"got {header_size + len(data):,}."
        )
    if stream.read(1):
        raise UserError(
            f"{file_name} contains more than the {shape[0]:,} items that its header declares."
        )
    return np.frombuffer(data, dtype).reshape(shape)


@cache
def _read_idx_file(path: Path) -> ImageArray:
    stream = io.BytesIO(gzip.decompress(path.read_bytes()))
    return read_idx(stream, path.name, max_item_count=60_000)


def _read_split(dataset_name: str, split_name: str) -> Split:
    directory = BUNDLED_DIRECTORY / dataset_name
    prefix = "t10k" if split_name == "test" else "train"
    images = _read_idx_file(directory / f"{prefix}-images-idx3-ubyte.gz")
    labels = _read_idx_file(directory / f"{prefix}-labels-idx1-ubyte.gz").astype(np.int64)
    # As in TensorFlow's tutorials, the validation split is the start of the training file.
    validation_size = SPLIT_SIZES["validation"]
    split_slices = {
        "validation": slice(validation_size),
        "train": slice(validation_size, None),
        "test": slice(None),
    }
    return Split(images, labels).take(split_slices[split_name])


BUNDLED_DATASETS = {
    "mnist": Dataset(
        name="mnist",
        id="mnist",
        title="MNIST",
        classes=DIGIT_CLASSES,
        framing="digit",
        credit="Y. LeCun, C. Cortes, C. Burges (CC BY-SA 3.0)",
        split_sizes=SPLIT_SIZES,
        read_split=partial(_read_split, "mnist"),
    ),
    "fashion-mnist": Dataset(
        name="fashion-mnist",
        id="fashion-mnist",
        title="Fashion-MNIST",
        classes=FASHION_MNIST_CLASSES,
        framing="object",
        credit="H. Xiao, K. Rasul, R. Vollgraf, Zalando SE (MIT)",
        split_sizes=SPLIT_SIZES,
        read_split=partial(_read_split, "fashion-mnist"),
    ),
}

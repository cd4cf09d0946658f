"""Convert the arrays that users pass to a model into a batch of 28x28 bytes."""

import numpy as np
from numpy.typing import ArrayLike

from mnist_demo.array_types import IMAGE_SIZE, ImageArray
from mnist_demo.errors import UserError

_IMAGE_SHAPES = ([IMAGE_SIZE, IMAGE_SIZE], [IMAGE_SIZE**2])  # ignoring axes of length 1


def convert_to_batch(images: ArrayLike) -> ImageArray:
    """Return `images` as bytes of shape (n, 28, 28).

    Args:
        images: One image or a batch. Each is 28x28 or flattened, with or without a channel axis,
            and has pixel values from 0 (background) to 1, to 255 or to 65,535.

    Raises:
        UserError: If the shape or the pixel range is another.
    """
    requirement = "images must have shape (n, 28, 28) or (n, 784)"
    try:
        array = np.asarray(images)
    except ValueError as error:
        raise UserError(f"{requirement}; got images of different sizes.") from error
    is_valid = array.shape == (0,) or any(
        [length for length in shape if length != 1] in _IMAGE_SHAPES
        for shape in (array.shape[1:], array.shape)
    )
    if not is_valid:
        raise UserError(
            f"{requirement}; got shape {array.shape}. `predict` accepts one image of any size."
        )
    batch = array.reshape(array.size // IMAGE_SIZE**2, IMAGE_SIZE, IMAGE_SIZE)
    if not batch.size or (batch.dtype == np.uint8 and batch.max() != 1):
        return batch.astype(np.uint8, copy=False)
    from mnist_demo.preprocessing.image_io import convert_to_uint8  # imports Pillow

    return convert_to_uint8(batch)

"""Conversion of square images of any size to 28x28."""

import numpy as np
from PIL import Image

from mnist_demo.array_types import IMAGE_SIZE, Framing, ImageArray
from mnist_demo.preprocessing.connected_components import FOREGROUND_THRESHOLD
from mnist_demo.preprocessing.normalization import crop_and_center

UPSAMPLED_SIZE = 48  # pixels; cropping a smaller image directly would shift it by whole pixels


def resize_images(
    images: ImageArray, framing: Framing, source_name: str, warnings: list[str]
) -> ImageArray:
    """Return `images` with the layout of `framing`. Images that are 28x28 are left unchanged."""
    size = images.shape[1]
    if size == IMAGE_SIZE:
        return images
    warnings.append(f"The {size}x{size} images of {source_name} were resized to 28x28.")
    resized_images = np.zeros((len(images), IMAGE_SIZE, IMAGE_SIZE), np.uint8)
    for index, image in enumerate(images):
        if size < IMAGE_SIZE and framing == "digit":
            image = _upsample_strokes(image)
        if image.max() > FOREGROUND_THRESHOLD:
            resized_images[index] = crop_and_center(image, framing).image
    return resized_images


def _upsample_strokes(image: ImageArray) -> ImageArray:
    """Enlarge `image`, and restore the sharp edges that interpolation blurs."""
    size = (UPSAMPLED_SIZE, UPSAMPLED_SIZE)
    upsampled = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC), float)
    return np.clip(2 * (upsampled - image.max() / 4), 0, 255).astype(np.uint8)

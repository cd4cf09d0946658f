"""Decode an image file, Pillow image or array to an upright 8-bit array of bounded size."""

import io
import logging
import math
import struct
import threading
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from mnist_demo.array_types import IMAGE_SIZE, ImageArray
from mnist_demo.errors import UserError

logger = logging.getLogger(__name__)

type ImageSource = str | Path | BinaryIO | Image.Image | np.ndarray

IMAGE_SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".avif",
    ".webp", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm", ".pbm",
)  # fmt: skip
MAX_MEGAPIXELS = 120  # most phone cameras produce 12 to 50, and a few 108
MAX_FILE_MEGABYTES = 200
MAX_IMAGE_SIDE = 1600  # pixels; larger images are downscaled while they are decoded

# Pillow supports many more formats, and decodes some of them (EPS) with external programs.
_ALLOWED_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# Each of Pillow's decoders raises different exception types.
_DECODER_ERRORS = (
    OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError, struct.error
)  # fmt: skip
_PIXEL_LIMIT_MESSAGE = f"The image must be at most {MAX_MEGAPIXELS} megapixels"
_warning_filter_lock = threading.Lock()  # `warnings.catch_warnings` is not thread-safe

# A 2 MB PNG can decode to 480 MB, so a process decodes one large image at a time.
_MIN_LARGE_PIXEL_COUNT = 16 * 10**6
_large_image_lock = threading.Lock()
_STRIP_PIXEL_COUNT = 10**6
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def load_image(source: ImageSource, max_side: int = MAX_IMAGE_SIDE) -> ImageArray:
    """Decode `source`, applying its EXIF orientation and flattening any transparency.

    Args:
        source: A path, a binary file, a Pillow image or an array.
        max_side: The size in pixels above which the image is downscaled.

    Returns:
        A grayscale (height, width) or RGB (height, width, 3) array, at most `max_side` a side.

    Raises:
        UserError: `source` is unreadable, corrupt, too large or in an unsupported format.
    """
    if isinstance(source, str | Path):
        try:
            file = Path(source).open("rb")  # noqa: SIM115
        except OSError as error:
            raise UserError(f"The file could not be opened: {error.strerror}.") from error
        with file:
            return load_image(file, max_side)
    if isinstance(source, np.ndarray):
        source = _convert_array_to_image(source)
    try:
        return _decode_image(
            source if isinstance(source, Image.Image) else _open_image(source), max_side
        )
    except UnidentifiedImageError as error:
        raise UserError(
            "The file is not a readable PNG, JPEG, HEIC, AVIF, WebP, BMP, GIF or TIFF image."
        ) from error
    except Image.DecompressionBombError as error:  # raised before the dimensions are available
        raise UserError(f"{_PIXEL_LIMIT_MESSAGE}; got a larger one.") from error
    except _DECODER_ERRORS as error:
        raise UserError("The image file is corrupt or truncated.") from error


def _open_image(file: BinaryIO) -> Image.Image:
    """Validate the size of `file` and parse its header, without decoding the pixels."""
    max_bytes = MAX_FILE_MEGABYTES * 10**6
    is_seekable = file.seekable()
    if not is_seekable:
        file = io.BytesIO(file.read(max_bytes + 1))
    byte_count = file.seek(0, io.SEEK_END)
    if byte_count == 0:
        raise UserError("The file is empty.")
    if byte_count > max_bytes:
        actual_size = f"{math.ceil(byte_count / 10**6):,} MB" if is_seekable else "a longer stream"
        raise UserError(f"The file must be at most {MAX_FILE_MEGABYTES} MB; got {actual_size}.")
    file.seek(0)
    formats: tuple[str, ...] = _ALLOWED_FORMATS
    if file.read(12)[8:] in _HEIF_BRANDS:
        from pillow_heif import register_heif_opener  # slow to import, and rarely needed

        register_heif_opener()
        formats = ("AVIF", "HEIF")
    # Pillow warns above 89 megapixels, which is below MAX_MEGAPIXELS.
    with (
        _warning_filter_lock,
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
    ):
        return Image.open(file, formats=formats)


def _decode_image(image: Image.Image, max_side: int) -> ImageArray:
    _validate_dimensions(image.width, image.height)
    if max(image.size) > max_side:
        # A JPEG can be decoded directly at 1/2, 1/4 or 1/8 scale.
        scale = 0.6 * max_side / max(image.size)
        image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
    with (
        _large_image_lock if image.width * image.height > _MIN_LARGE_PIXEL_COUNT else nullcontext()
    ):
        image.load()
        transpose = _read_orientation(image)
        image = _downscale_image(image, max_side)  # releases the full-size pixels before the lock
    if transpose is not None:
        image = image.transpose(transpose)
    if image.mode == "F":
        return convert_to_uint8(np.asarray(image))
    return np.asarray(_flatten_alpha(image) if image.mode == "RGBA" else image)


def _read_orientation(image: Image.Image) -> Image.Transpose | None:
    """Read only the orientation tag: `exif_transpose` rewrites all tags, and fails on odd ones."""
    try:
        return _TRANSPOSE_BY_ORIENTATION.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except _DECODER_ERRORS as error:
        logger.warning("Ignored an image's unreadable EXIF metadata: %s", error)
        return None


def _downscale_image(image: Image.Image, max_side: int) -> Image.Image:
    """Convert to L, RGB, RGBA or F and fit `max_side`, in strips to avoid full-size copies."""
    if image.mode.startswith(("I", "F")):
        mode = "F"
    elif image.has_transparency_data:
        mode = "RGBA"
    else:
        mode = "L" if image.mode in ("1", "L") else "RGB"
    factor = math.ceil(max(image.size) / max_side)
    if factor == 1:
        return image if image.mode == mode else image.convert(mode)
    downscaled = Image.new(
        mode, (math.ceil(image.width / factor), math.ceil(image.height / factor))
    )
    strip_height = factor * math.ceil(_STRIP_PIXEL_COUNT / image.width / factor)
    for top in range(0, image.height, strip_height):
        strip = image.crop((0, top, image.width, min(top + strip_height, image.height)))
        downscaled.paste(strip.convert(mode).reduce(factor), (0, top // factor))
    return downscaled


def _flatten_alpha(image: Image.Image) -> Image.Image:
    """Composite a dark foreground over white and a light one over black, to keep its contrast."""
    grayscale, alpha = np.asarray(image.convert("L")), np.asarray(image.getchannel("A"))
    is_light = alpha.any() and np.average(grayscale, weights=alpha) > 127
    background = Image.new("RGBA", image.size, "black" if is_light else "white")
    return Image.alpha_composite(background, image).convert("RGB")


def _convert_array_to_image(array: np.ndarray) -> Image.Image:
    shape = array.shape
    if array.squeeze().shape in ((IMAGE_SIZE * IMAGE_SIZE,), (IMAGE_SIZE, IMAGE_SIZE)):
        array = array.reshape(IMAGE_SIZE, IMAGE_SIZE)
    elif array.ndim == 3 and shape[2] == 1:
        array = array[:, :, 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and shape[2] in (2, 3, 4))):
        raise UserError(f"The array must be one grayscale, RGB or RGBA image; got shape {shape}.")
    _validate_dimensions(width=array.shape[1], height=array.shape[0])
    return Image.fromarray(convert_to_uint8(array))


def convert_to_uint8(values: np.ndarray) -> ImageArray:
    """Rescale `values` to 0-255, inferring their range (1, 255 or 65,535) from the maximum."""
    if values.dtype == np.uint8 and values.max() != 1:
        return values
    requirement = "Pixel values must be numbers from 0 to 1, to 255 or to 65,535"
    if values.dtype.kind not in "buif":
        raise UserError(f"{requirement}; got dtype {values.dtype}.")
    min_value, max_value = float(values.min()), float(values.max())
    if not (min_value >= 0 and max_value < 2**16):
        raise UserError(f"{requirement}; got {min_value:g} to {max_value:g}.")
    # Bicubic resizing overshoots the range, and the next larger one would turn the image black.
    white_level = next(level for level in (1, 255, 2**16) if max_value < 2 * level)
    return (values * np.float32(255 / max(white_level, max_value))).round().astype(np.uint8)


def _validate_dimensions(width: int, height: int) -> None:
    if width * height > MAX_MEGAPIXELS * 10**6:
        raise UserError(f"{_PIXEL_LIMIT_MESSAGE}; got {width:,}x{height:,} pixels.")
    if width * height == 0:
        raise UserError(f"The image must have at least one pixel; got {width:,}x{height:,}.")

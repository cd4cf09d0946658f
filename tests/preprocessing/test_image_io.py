import io
import struct
import subprocess
import sys
import warnings

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from mnist_demo.errors import UserError
from mnist_demo.preprocessing.connected_components import find_bounding_box
from mnist_demo.preprocessing.image_io import MAX_MEGAPIXELS, load_image
from mnist_demo.preprocessing.normalization import normalize_foreground
from mnist_demo.preprocessing.pipeline import preprocess_image
from tests.helpers.server import ROOT
from tests.helpers.synthetic_photos import (
    compute_similarity,
    encode_image,
    get_digit_paths,
    render_paths,
)

FOREGROUND = render_paths(get_digit_paths("7"), size=(160, 120), stroke_width=0.08)
DARK_ON_LIGHT = Image.fromarray(255 - FOREGROUND)
EXPECTED = normalize_foreground(FOREGROUND, "digit").image


def make_rgba_array(gray_level):
    return np.dstack([np.full_like(FOREGROUND, gray_level)] * 3 + [FOREGROUND])


def encode_with_exif_rotation(image_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encode_image(DARK_ON_LIGHT.transpose(Image.Transpose.ROTATE_90), image_format, exif=exif)


def encode_heic():
    file = io.BytesIO()
    pillow_heif.from_pillow(DARK_ON_LIGHT.convert("RGB")).save(file)
    return file


SOURCE_FACTORIES = {
    **{
        image_format: lambda image_format=image_format: encode_image(DARK_ON_LIGHT, image_format)
        for image_format in ("BMP", "GIF", "TIFF", "WEBP", "AVIF")
    },
    "HEIC": encode_heic,
    "black on transparent": lambda: encode_image(make_rgba_array(0), "PNG"),
    "white on transparent": lambda: encode_image(make_rgba_array(255), "PNG"),
    "palette": lambda: encode_image(Image.fromarray(make_rgba_array(0)).quantize(8), "PNG"),
    "16-bit": lambda: encode_image(np.asarray(DARK_ON_LIGHT).astype(np.uint16) * 200 + 5000, "PNG"),
    "1-bit": lambda: encode_image(FOREGROUND < 128, "PNG"),
    "CMYK": lambda: encode_image(DARK_ON_LIGHT.convert("CMYK"), "JPEG"),
    "rotated JPEG": lambda: encode_with_exif_rotation("JPEG"),
    "rotated TIFF": lambda: encode_with_exif_rotation("TIFF"),
    "12 megapixels": lambda: encode_image(DARK_ON_LIGHT.resize((4000, 3000)), "JPEG"),
    "tightly cropped": lambda: EXPECTED[find_bounding_box(EXPECTED)],
    "boolean": lambda: FOREGROUND > 127,
    "float from 0 to 1": lambda: FOREGROUND / 255,
    "float from 0 to 255": lambda: FOREGROUND.astype(float),
    "flattened": EXPECTED.ravel,
    "single channel": lambda: EXPECTED[..., None],
}


@pytest.mark.parametrize("source_name", SOURCE_FACTORIES)
def test_preprocess_image_gives_same_digit_for_every_supported_format(source_name):
    image = preprocess_image(SOURCE_FACTORIES[source_name](), "digit").image
    assert compute_similarity(image, EXPECTED) > 0.93


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "empty"),
        (b"seven", "not a readable"),
        (encode_image(DARK_ON_LIGHT, "EPS").read(), "not a readable"),
        (encode_image(DARK_ON_LIGHT, "JPEG").read()[:-300], "truncated"),
        (encode_image(DARK_ON_LIGHT, "PNG").read()[:-300], "truncated"),
        (encode_image(FOREGROUND * 0, "PNG").read(), "blank"),
        (b"P5 12000 12000 255 ", f"{MAX_MEGAPIXELS} megapixels; got 12,000x12,000"),
        (b"P5 90000 90000 255 ", f"{MAX_MEGAPIXELS} megapixels"),
        (None, "could not be opened"),
    ],
    ids=range(9),
)
def test_preprocess_image_rejects_invalid_file_without_revealing_path(
    tmp_path, content, expected_message
):
    path = tmp_path / "SEVEN.JPG"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match=expected_message) as error_info:
        preprocess_image(path, "digit")
    assert "SEVEN" not in str(error_info.value)


@pytest.mark.parametrize(
    "array", [np.ones(5), np.ones((9, 28, 28)), FOREGROUND * np.nan, FOREGROUND - 9.0]
)
def test_preprocess_image_rejects_invalid_array(array):
    with pytest.raises(UserError, match=r"shape|values"):
        preprocess_image(array, "digit")


def test_load_image_suppresses_size_warning_without_changing_filters(recwarn):
    original_filters = list(warnings.filters)
    with pytest.raises(UserError, match="truncated"):
        load_image(io.BytesIO(b"P5 10000 10000 255 "))
    assert not recwarn.list and warnings.filters == original_filters


@pytest.mark.slow
def test_importing_image_io_changes_no_warning_filter():
    script = (
        "import warnings, numpy, PIL.Image; original_filters = list(warnings.filters);"
        "import mnist_demo.preprocessing.image_io; assert warnings.filters == original_filters"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


def test_load_image_applies_orientation_beside_a_mistyped_exif_tag():
    # Orientation 6, and XResolution stored as text where the standard asks for a rational.
    entries = struct.pack("<HHII", 0x112, 3, 1, 6) + struct.pack("<HHI4s", 0x11A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    file = io.BytesIO()
    Image.new("L", (40, 30)).save(file, "JPEG", exif=exif)
    assert load_image(file).shape == (40, 30)


@pytest.mark.parametrize("mode", ["1", "P", "RGB", "RGBA", "I;16"])
def test_load_image_downscales_in_strips_without_seams(mode):
    pixels = np.random.default_rng(0).integers(2, size=(700, 3301), dtype=np.uint8) * np.uint8(255)
    expected = np.asarray(Image.fromarray(pixels).reduce(3), int)
    actual = np.atleast_3d(load_image(Image.fromarray(pixels).convert(mode)))[..., 0]
    assert np.abs(actual - expected).max() <= 1

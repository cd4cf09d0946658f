import io
import zipfile

import pytest
from PIL import Image, ImageDraw

from mnist_demo.datasets.importers import limits
from mnist_demo.datasets.importers.pipeline import read_dataset_source
from mnist_demo.datasets.mnist import BUNDLED_DATASETS
from mnist_demo.errors import UserError
from tests.helpers.dataset_files import (
    are_previews_equal,
    get_samples,
    sort_samples,
    write_directory,
)

IMAGES = BUNDLED_DATASETS["mnist"].test.images[:12]
LABELS = ["car", "train", "é 2"] * 4


def encode_png(image):
    buffer = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(buffer, "PNG")
    return buffer.getvalue()


def make_image_files(path_template="{label}/{index}.png"):
    files = {}
    for index, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        split_name = "test" if index >= 9 else "train"
        files[path_template.format(label=label, index=index, split=split_name)] = encode_png(image)
    return files


def write_zip(parent, content_by_name):
    with zipfile.ZipFile(parent / "source.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in content_by_name.items():
            archive.writestr(name, content)
    return parent / "source.zip"


parametrize_source_type = pytest.mark.parametrize("write_source", [write_directory, write_zip])


@parametrize_source_type
@pytest.mark.parametrize(
    "path_template",
    [
        "{label}/{index}.png",
        "test data/all/{label}/{index}.PNG",
        "{split}/{label}/{index}.png",
        "mnist_png/{split}ing/{label}/{index}.png",
        "seg_{split}/seg_{split}/{label}/{index}.png",
        "{label}/{split}/{index}.png",
    ],
)
def test_subdirectories_determine_classes_and_splits(tmp_path, write_source, path_template):
    preview = read_dataset_source(write_source(tmp_path, make_image_files(path_template)))
    assert preview.classes == ("car", "train", "é 2")
    assert get_samples(preview) == sort_samples(IMAGES, LABELS)
    if "{split}" in path_template:
        assert get_samples(preview, ["test"]) == sort_samples(IMAGES[9:], LABELS[9:])


def test_zip_with_backslashes_and_decomposed_names_matches_directory(tmp_path):
    expected = read_dataset_source(write_directory(tmp_path, make_image_files()))
    files = {
        name.replace("/", "\\").replace("é", "e\u0301"): content
        for name, content in reversed(make_image_files().items())
    }
    assert are_previews_equal(read_dataset_source(write_zip(tmp_path, files)), expected)


@parametrize_source_type
def test_skipped_files_are_listed_in_warnings(tmp_path, write_source):
    extra_names = ["__MACOSX/car/._0.png", "car/Thumbs.db", "car/notes.txt", "cover.png"]
    files = make_image_files() | dict.fromkeys(extra_names, b"x")
    preview = read_dataset_source(write_source(tmp_path, files))
    assert preview.image_count == 12
    for name in ("__MACOSX", "car/Thumbs.db", "car/notes.txt", "cover.png"):
        assert name in " ".join(preview.warnings)


@parametrize_source_type
@pytest.mark.parametrize("content", [b"", b"not an image", encode_png(IMAGES[0])[:90]], ids=len)
def test_invalid_image_error_gives_relative_path(tmp_path, write_source, content):
    with pytest.raises(UserError, match=r"^car/invalid\.png: "):
        read_dataset_source(
            write_source(tmp_path, make_image_files() | {"car/invalid.png": content})
        )


@pytest.mark.parametrize(
    ("path_template", "expected_message"),
    [
        ("{index}.png", "one subdirectory for each"),
        ("{split}/{index}.png", "one subdirectory for each"),
        ("writer {index}/{label}/a.png", "is ambiguous"),
        ("../{label}/{index}.png", "outside the archive"),
        ("/{label}/{index}.png", "outside the archive"),
        ("{label}/{index}.doc", "no file in a supported format"),
    ],
)
def test_zip_with_invalid_layout_is_rejected(tmp_path, path_template, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_dataset_source(write_zip(tmp_path, make_image_files(path_template)))
    assert [path.name for path in tmp_path.iterdir()] == ["source.zip"]


def test_source_over_limits_is_rejected_before_decoding_images(tmp_path, monkeypatch):
    files = dict.fromkeys(make_image_files(), b"not an image" * 100)
    monkeypatch.setattr(limits, "MAX_SIZE_GIGABYTES", 1e-5)
    with pytest.raises(UserError, match="limit of 1e-05 GB"):
        read_dataset_source(write_zip(tmp_path, files))
    monkeypatch.setattr(limits, "MAX_FILE_COUNT", 11)
    for write_source in (write_directory, write_zip):
        with pytest.raises(UserError, match="limit of 11 files"):
            read_dataset_source(write_source(tmp_path, files))


@pytest.mark.parametrize(
    ("fill_color", "expected_framing", "expected_height"),
    [(None, "digit", 20), ("black", "object", 28)],
)
def test_framing_is_digit_for_outlines_and_object_for_filled_shapes(
    tmp_path, fill_color, expected_framing, expected_height
):
    files = {}
    for index in range(6):
        image = Image.new("RGB", (200, 160), "white")
        ImageDraw.Draw(image).ellipse((40, 30, 110 + index, 130), fill_color, "black", width=8)
        files[f"{index % 2}/{index}.png"] = encode_png(image)
    directory = write_directory(tmp_path, files)
    preview = read_dataset_source(directory)
    assert preview.framing == expected_framing
    assert preview.splits["train"].images[0].any(axis=1).sum() == expected_height
    assert read_dataset_source(directory, "object").framing == "object"


def test_fashion_mnist_png_files_import_unchanged(tmp_path):
    images, labels = BUNDLED_DATASETS["fashion-mnist"].test.take(slice(30))
    class_names = [f"item {label}" for label in labels]
    files = {
        f"{class_name}/{index}.png": encode_png(images[index])
        for index, class_name in enumerate(class_names)
    }
    preview = read_dataset_source(write_zip(tmp_path, files))
    assert preview.framing == "object"
    assert get_samples(preview) == sort_samples(images, class_names)

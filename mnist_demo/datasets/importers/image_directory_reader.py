"""Reader for image files in one subdirectory per class, optionally under train/ and test/."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, Framing, ImageArray
from mnist_demo.datasets.importers import limits
from mnist_demo.datasets.importers.base import ImageBatch, ImportResult
from mnist_demo.datasets.importers.framing_detection import (
    infer_framing_from_size,
    infer_framing_from_stroke_width,
)
from mnist_demo.datasets.importers.naming import format_name_list, infer_split_name, normalize_name
from mnist_demo.datasets.importers.pixel_normalization import normalize_pixels
from mnist_demo.datasets.importers.source_files import SourceFile
from mnist_demo.errors import UserError
from mnist_demo.preprocessing.image_io import IMAGE_SUFFIXES, MAX_FILE_MEGABYTES, load_image
from mnist_demo.preprocessing.pipeline import preprocess_image
from mnist_demo.utils.progress import create_progress_bar

FRAMING_SAMPLE_SIZE = 20

type DirectoryPath = tuple[str, ...]  # path components, relative to the source


class DirectoryLabel(NamedTuple):
    """The split and class that the path of a directory implies for its images."""

    split_name: str | None
    class_name: str


def select_files(files: list[SourceFile]) -> list[SourceFile]:
    """Return the files that have an image suffix."""
    return [file for file in files if file.path.suffix.lower() in IMAGE_SUFFIXES]


def read_files(files: list[SourceFile], import_result: ImportResult) -> None:
    """Preprocess the images to 28x28, and add one batch per split to `import_result`."""
    directory_labels = _label_directories({file.path.parent.parts for file in files})
    class_count = len({label.class_name for label in directory_labels.values()})
    if not 2 <= class_count <= limits.MAX_CLASS_COUNT:
        raise UserError(
            f"Images must be in one subdirectory for each of 2 to {limits.MAX_CLASS_COUNT} "
            f"classes; got {class_count}."
        )
    samples_by_split: dict[str | None, list[tuple[SourceFile, str]]] = defaultdict(list)
    unlabeled_names = []
    for file in files:
        if label := directory_labels.get(file.path.parent.parts):
            samples_by_split[label.split_name].append((file, label.class_name))
        else:
            unlabeled_names.append(file.name)
    if unlabeled_names:
        import_result.warnings.append(
            f"Skipped images that are in no class directory: {format_name_list(unlabeled_names)}."
        )
    framing = import_result.framing or _infer_framing(
        [file for samples in samples_by_split.values() for file, _ in samples]
    )
    for split_name, samples in samples_by_split.items():
        images = np.empty((len(samples), IMAGE_SIZE, IMAGE_SIZE), np.uint8)
        with create_progress_bar("Reading images", len(samples), unit="image") as progress_bar:
            for index, (file, _) in enumerate(samples):
                images[index] = _preprocess_file(file, framing)
                progress_bar.update()
        labels = [class_name for _, class_name in samples]
        source_name = f"the {split_name or 'other'} images"
        import_result.add_batch(ImageBatch(source_name, split_name, images, labels))


def _label_directories(directories: set[DirectoryPath]) -> dict[DirectoryPath, DirectoryLabel]:
    """Return the split and class of each directory of images, omitting those with no class."""
    prefix_length = 0  # most zips wrap their content in directories common to all paths
    while True:
        top_level_names = {path[prefix_length] for path in directories if len(path) > prefix_length}
        if len(top_level_names) != 1:
            break
        prefix_length += 1
    relative_paths = {
        path: path[prefix_length:] for path in directories if len(path) > prefix_length
    }
    # Next to "car" and "plane", a directory named "train" is a class.
    has_split_directories = all(infer_split_name(name) for name in top_level_names)
    children_by_name = defaultdict(set)
    for components in relative_paths.values():
        children_by_name[components[0]].add(components[1:2])
    directory_labels, ambiguous_paths = {}, []
    for path, components in relative_paths.items():
        split_name = None
        if has_split_directories:
            has_single_child = len(children_by_name[components[0]]) == 1
            split_name, components = infer_split_name(components[0]), components[1:]
            # Extracting train.zip often produces train/train/, with no sibling of the inner one.
            if components and has_single_child and infer_split_name(components[0]):
                components = components[1:]
        elif len(components) == 2 and infer_split_name(components[1]):
            split_name, components = infer_split_name(components[1]), components[:1]
        if components:
            directory_labels[path] = DirectoryLabel(split_name, normalize_name(components[0]))
            if len(components) > 1 and path[: 1 - len(components)] not in directories:
                ambiguous_paths.append("/".join(path))
    if ambiguous_paths:
        raise UserError(
            f"The class of the images in {min(ambiguous_paths)} is ambiguous: "
            "put them directly in one directory per class."
        )
    return directory_labels


def _infer_framing(files: list[SourceFile]) -> Framing:
    sample_files = files[:: max(1, len(files) // FRAMING_SAMPLE_SIZE)]
    images = [_load_file(file) for file in sample_files]
    if all(image.shape[:2] == (IMAGE_SIZE, IMAGE_SIZE) for image in images):
        grayscale_images = np.stack([np.atleast_3d(image)[:, :, 0] for image in images])
        return infer_framing_from_size(
            normalize_pixels(grayscale_images, "the sample", warnings=[])
        )
    object_images = []
    for image in images:
        with suppress(UserError):  # object extraction is expected to miss some faint strokes
            object_images.append(preprocess_image(image, "object").image)
    return infer_framing_from_stroke_width(object_images)


def _preprocess_file(file: SourceFile, framing: Framing) -> ImageArray:
    image = _load_file(file)
    with _prefix_errors(file.name):
        return preprocess_image(image, framing).image


def _load_file(file: SourceFile) -> ImageArray:
    with file.open() as stream:
        content = stream.read(min(file.size, MAX_FILE_MEGABYTES * 10**6 + 1))
    with _prefix_errors(file.name):
        return load_image(io.BytesIO(content))


@contextmanager
def _prefix_errors(file_name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{file_name}: {error}") from error

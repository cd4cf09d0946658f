"""Mapping from the labels of a source to validated class names."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from mnist_demo.array_types import Framing
from mnist_demo.datasets.dataset import DIGIT_CLASSES, SPLIT_NAMES
from mnist_demo.datasets.importers import limits
from mnist_demo.datasets.importers.base import ImageBatch, ImportResult
from mnist_demo.datasets.importers.naming import format_name_list, get_natural_sort_key
from mnist_demo.datasets.mnist import BUNDLED_DATASETS, FASHION_MNIST_CLASSES
from mnist_demo.errors import UserError

_FASHION_MNIST_SAMPLE_SIZE = 20


def resolve_class_names(
    import_result: ImportResult, requested_names: Sequence[str] | None, framing: Framing
) -> dict[str, str]:
    """Return the class name of each label, in the order of the dataset's classes.

    Args:
        import_result: The reader's output. Warnings are appended to it.
        requested_names: The user's names for integer labels, in ascending label order.
        framing: The framing of the images.
    """
    unique_labels = {label for batch in import_result.batches for label in batch.labels}
    labels = sorted(unique_labels, key=lambda label: (get_natural_sort_key(label), label))
    if len(labels) > limits.MAX_CLASS_COUNT:
        raise UserError(
            f"There are {len(labels):,} distinct labels; "
            f"the limit is {limits.MAX_CLASS_COUNT} classes."
        )
    if requested_names:
        class_names = _map_requested_names(labels, [name.strip() for name in requested_names])
    elif import_result.class_names and all(label.isdecimal() for label in labels):
        class_names = import_result.class_names
        if unnamed_labels := [label for label in labels if label not in class_names]:
            raise UserError(
                "The list of classes has no name for the labels "
                f"{format_name_list(unnamed_labels)}."
            )
    elif framing == "object" and unique_labels <= set(DIGIT_CLASSES):
        class_names = _infer_object_class_names(labels, import_result)
    else:
        class_names = {label: label for label in labels}
    names = list(class_names.values())
    _validate_class_names(names)
    if len(labels) < 2:
        raise UserError(
            f"A dataset needs at least 2 classes, but every image is labeled {labels[0]!r}."
        )
    if case_variants := _find_case_variants(names):
        import_result.warnings.append(
            "These differ only in case, and are separate classes: "
            f"{format_name_list(case_variants)}."
        )
    return class_names


def _map_requested_names(labels: list[str], requested_names: list[str]) -> dict[str, str]:
    if not all(label.isdecimal() for label in labels):
        raise UserError(
            f"classes can only name integer labels; got the labels {format_name_list(labels)}."
        )
    if len(requested_names) == len(labels):
        return dict(zip(labels, requested_names, strict=True))
    class_names = {str(label): name for label, name in enumerate(requested_names)}
    if not set(labels) <= set(class_names):
        raise UserError(
            f"classes must name each of the {len(labels)} labels from {labels[0]} to "
            f"{labels[-1]}; got {len(requested_names)} class names."
        )
    return class_names


def _infer_object_class_names(labels: list[str], import_result: ImportResult) -> dict[str, str]:
    """Name the labels 0 to 9 of images that fill their frame, which MNIST's digits never do."""
    if all(_is_fashion_mnist(batch) for batch in import_result.batches):
        import_result.warnings.append(
            "These are Fashion-MNIST's images, so its class names are used."
        )
        import_result.credit = import_result.credit or BUNDLED_DATASETS["fashion-mnist"].credit
        return {label: FASHION_MNIST_CLASSES[int(label)] for label in labels}
    import_result.warnings.append(
        "The classes are numbered like digits, but the images are not framed like MNIST's: "
        "if they show something else, give the classes names."
    )
    return {label: label for label in labels}


def _is_fashion_mnist(batch: ImageBatch) -> bool:
    """Return whether most of the first images are in Fashion-MNIST, with the same labels."""
    sample_images = batch.images[:_FASHION_MNIST_SAMPLE_SIZE]
    samples = {
        (image.tobytes(), label) for image, label in zip(sample_images, batch.labels, strict=False)
    }
    fashion_mnist = BUNDLED_DATASETS["fashion-mnist"]
    matches = {
        sample
        for split_name in SPLIT_NAMES
        for image, label in zip(*fashion_mnist.get_split(split_name), strict=True)
        if (sample := (image.tobytes(), str(label))) in samples
    }
    return len(matches) * 2 > len(samples)


def _find_case_variants(names: list[str]) -> list[str]:
    """Return the names, other than single letters, that differ from another only in case."""
    casefolded_counts = Counter(name.casefold() for name in names)
    return [name for name in names if len(name) > 1 and casefolded_counts[name.casefold()] > 1]


def _validate_class_names(names: list[str]) -> None:
    if len(names) > limits.MAX_CLASS_COUNT:
        raise UserError(f"There are {len(names):,} classes; the limit is {limits.MAX_CLASS_COUNT}.")
    for name, occurrence_count in Counter(names).items():
        is_unprintable = any(unicodedata.category(character) in ("Cc", "Cs") for character in name)
        if not 0 < len(name) <= limits.MAX_CLASS_NAME_LENGTH or is_unprintable:
            raise UserError(
                f"A class name must have 1 to {limits.MAX_CLASS_NAME_LENGTH} printable "
                f"characters; got {name[:80]!r}."
            )
        if occurrence_count > 1:
            raise UserError(f"Class names must be unique; got {name!r} {occurrence_count} times.")

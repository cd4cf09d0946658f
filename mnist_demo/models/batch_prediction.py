"""Predict from files: images, directories of images, CSV rows and multi-digit numbers."""

import logging
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import cv2

from mnist_demo.errors import UserError, format_error
from mnist_demo.models.digit_recognition import classify_inputs
from mnist_demo.models.model import Model, Prediction
from mnist_demo.models.number_recognition import check_digit_model, recognize_number
from mnist_demo.models.registry import load_model, silence_litert_banner
from mnist_demo.preprocessing.image_io import IMAGE_SUFFIXES
from mnist_demo.preprocessing.pipeline import preprocess_with_context

logger = logging.getLogger(__name__)

# Starting a process pool takes about half a second, so it pays only for this many files.
MIN_POOL_DIGIT_FILE_COUNT = 600
MIN_POOL_NUMBER_FILE_COUNT = 150
MAX_PROCESS_COUNT = 8
BATCH_SIZE = 16  # files; the network stays in the CPU cache for a batch, which is a third faster


class NumberText(NamedTuple):
    text: str
    reason: str  # why it is unsure, or ""


class FileResult(NamedTuple):
    path: Path
    result: Prediction | NumberText | UserError
    row_number: int | None = None  # for a CSV file; starts at 1
    has_several_digits: bool = False


type _FileReader = Callable[[Model, Sequence[Path]], list[FileResult]]


def find_image_files(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield `paths`, replacing each directory with the images under it, if it has any."""
    for path in paths:
        # Unlike `rglob`, `walk` needs no system call per file to tell files from directories.
        image_files = [
            directory / name
            for directory, _, names in path.walk()
            for name in names
            if name.lower().endswith(IMAGE_SUFFIXES) and name[0] != "."
        ]
        yield from sorted(filter(os.path.isfile, image_files), key=lambda file: file.parts) or [
            path
        ]


def predict_files(model: Model, paths: Iterable[Path]) -> Iterator[FileResult]:
    """Yield one result per image or CSV row, in order. An invalid file yields its error."""
    return _map_files(_read_digit_files, model, paths, MIN_POOL_DIGIT_FILE_COUNT)


def predict_number_files(model: Model, paths: Iterable[Path]) -> Iterator[FileResult]:
    """Yield the multi-digit number in each image, in order. An invalid file yields its error."""
    check_digit_model(model)
    return _map_files(_read_number_files, model, paths, MIN_POOL_NUMBER_FILE_COUNT)


def _map_files(
    read_files: _FileReader, model: Model, paths: Iterable[Path], min_pool_file_count: int
) -> Iterator[FileResult]:
    files = list(find_image_files(paths))
    batches = batched(files, BATCH_SIZE, strict=False)
    if len(files) < min_pool_file_count:
        for batch in batches:
            yield from _read_or_report(read_files, model, batch)
        return
    process_count = min(os.process_cpu_count() or 1, MAX_PROCESS_COUNT)
    with multiprocessing.get_context("spawn").Pool(process_count) as pool:
        for results in pool.imap(partial(_read_in_worker, read_files, model.name), batches):
            yield from results


def _read_in_worker(
    read_files: _FileReader, model_name: str, paths: Sequence[Path]
) -> list[FileResult]:
    return _read_or_report(read_files, _initialize_worker(model_name), paths)


@cache
def _initialize_worker(model_name: str) -> Model:
    cv2.setNumThreads(1)  # there is already one process per core
    silence_litert_banner()
    return load_model(model_name)


def _read_or_report(
    read_files: _FileReader, model: Model, paths: Sequence[Path]
) -> list[FileResult]:
    """Return the results for `paths`. Whatever one file raises becomes the result of that file."""
    try:
        return read_files(model, paths)
    except (UserError, OSError) as error:
        message = format_error(error)
    except Exception as error:
        logger.debug("Could not process %s", paths, exc_info=True)
        detail = " ".join(str(error).split())
        message = f"The file could not be processed ({type(error).__name__}: {detail})."
    if len(paths) > 1:
        return [result for path in paths for result in _read_or_report(read_files, model, [path])]
    if paths[0].is_dir():
        message = "The directory contains no images."  # or `find_image_files` had replaced it
    return [FileResult(paths[0], UserError(message))]


def _read_digit_files(model: Model, paths: Sequence[Path]) -> list[FileResult]:
    if len(paths) == 1 and not paths[0].name.lower().endswith(IMAGE_SUFFIXES):
        # A table fails to decode as an image, so its batch has been split up by now. The import
        # is lazy, so that predicting images does not load the dataset importers.
        from mnist_demo.datasets.importers.pipeline import CSV_SUFFIXES, read_csv_images

        if paths[0].name.lower().endswith(CSV_SUFFIXES):
            rows = enumerate(model.predict_batch(read_csv_images(paths[0])), start=1)
            return [FileResult(paths[0], prediction, row_number) for row_number, prediction in rows]
    inputs = [preprocess_with_context(path, model.model_card.framing) for path in paths]
    return [
        FileResult(path, digit.prediction, has_several_digits=digit.has_several_digits)
        for path, digit in zip(paths, classify_inputs(model, inputs), strict=True)
    ]


def _read_number_files(model: Model, paths: Sequence[Path]) -> list[FileResult]:
    numbers = (recognize_number(model, path) for path in paths)
    return [
        FileResult(path, NumberText(number.text, number.reason))
        for path, number in zip(paths, numbers, strict=True)
    ]

"""Accuracy and speed on pen-written numbers: python -m benchmarks.numbers CROHME_DIRECTORY

The directory has integers, decimals, negatives and digits, each a .jsonl.gz file of objects with
`text` and `strokes` on a 560x280 canvas. Segmentation was tuned on the even rows, so this reads
the odd rows.
"""

import argparse
import gzip
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import mnist_demo
from mnist_demo.errors import UserError
from mnist_demo.models.digit_recognition import recognize_digit_strokes
from mnist_demo.models.model import Model
from mnist_demo.models.number_recognition import (
    RecognizedNumber,
    recognize_number,
    recognize_number_strokes,
)
from mnist_demo.preprocessing.strokes import Stroke, fit_paths_to_canvas, render_strokes
from tests.helpers.synthetic_photos import encode_image

CANVAS_SIZE = (560, 280)
STROKE_WIDTH = 11


class Sample(NamedTuple):
    text: str
    strokes: list[Stroke]


def load_held_out_samples(path: Path) -> list[Sample]:
    with gzip.open(path, "rt") as file:
        rows = [json.loads(line) for line in file][1::2]
    return [
        Sample(row["text"], [Stroke(np.array(s, np.float32), STROKE_WIDTH) for s in row["strokes"]])
        for row in rows
    ]


def recognize_file(model: Model, is_inverted: bool, strokes: list[Stroke]) -> RecognizedNumber:
    canvas = render_strokes(strokes, CANVAS_SIZE)
    file = encode_image(255 - canvas, "JPEG") if is_inverted else encode_image(canvas, "PNG")
    return recognize_number(model, file)


def evaluate_numbers(
    title: str, recognize: Callable[[list[Stroke]], RecognizedNumber], samples: list[Sample]
) -> None:
    correct_count = unsure_count = sure_error_count = 0
    start_time = time.process_time()
    for text, strokes in samples:
        try:
            number = recognize(strokes)
        except UserError:
            continue
        correct_count += number.text == text
        unsure_count += number.unsure
        sure_error_count += number.text != text and not number.unsure
    milliseconds = 1000 * (time.process_time() - start_time) / len(samples)
    print(
        f"{title:<33} {correct_count / len(samples):6.1%} of {len(samples)} exact, "
        f"{unsure_count} unsure, {sure_error_count} wrong and sure, {milliseconds:.1f} ms each",
        flush=True,
    )


def evaluate_several_digits_check(model: Model, title: str, samples: list[Sample]) -> None:
    several_count = 0
    start_time = time.process_time()
    for _, strokes in samples:
        fitted = fit_paths_to_canvas([stroke.points for stroke in strokes], 220, STROKE_WIDTH)
        several_count += recognize_digit_strokes(model, fitted).has_several_digits
    milliseconds = 1000 * (time.process_time() - start_time) / len(samples)
    print(
        f"{title} in Digit mode: {several_count} of {len(samples):,} called several digits, "
        f"{milliseconds:.1f} ms each"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    model = mnist_demo.load_model("handwriting")
    recognizers: dict[str, Callable[[list[Stroke]], RecognizedNumber]] = {
        "canvas": partial(recognize_number_strokes, model, size=CANVAS_SIZE),
        "PNG, white on black": partial(recognize_file, model, False),
        "JPEG, black on white": partial(recognize_file, model, True),
    }
    for set_name in ("integers", "decimals", "negatives"):
        samples = load_held_out_samples(directory / f"{set_name}.jsonl.gz")
        for source_name, recognize in recognizers.items():
            evaluate_numbers(f"{set_name}, {source_name}", recognize, samples)
    for set_name in ("digits", "integers"):
        samples = load_held_out_samples(directory / f"{set_name}.jsonl.gz")
        evaluate_several_digits_check(model, set_name, samples)


if __name__ == "__main__":
    main()

"""Recognize a handwritten number: its digits, its decimal point and its minus sign."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mnist_demo.array_types import ImageArray, MaskArray
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model
from mnist_demo.models.number_symbols import Symbol, read_symbols
from mnist_demo.preprocessing.image_io import ImageSource
from mnist_demo.preprocessing.page_extraction import preprocess_page
from mnist_demo.preprocessing.strokes import Stroke, render_strokes


@dataclass(frozen=True)
class RecognizedNumber:
    """The symbols of a number, and the image that contains them.

    Attributes:
        lines: The symbols from top to bottom, then from left to right.
        image: The canvas, or the part of the photo that has writing on it.
        reason: One sentence on why `text` may be wrong, or "" if it is sure.
        stray_symbols: Marks outside the lines, which are not part of `text`.
    """

    lines: list[list[Symbol]]
    image: ImageArray = field(repr=False)
    reason: str
    stray_symbols: Sequence[Symbol] = ()

    @property
    def text(self) -> str:
        """The number, such as "-3.14", with a newline between lines."""
        return "\n".join("".join(symbol.label for symbol in line) for line in self.lines)

    @property
    def symbols(self) -> list[Symbol]:
        return [symbol for line in (*self.lines, self.stray_symbols) for symbol in line]

    @property
    def unsure(self) -> bool:
        return bool(self.reason)


def recognize_number(model: Model, source: ImageSource) -> RecognizedNumber:
    """Recognize the number, on one line or several, in a drawing, a photo or a scan.

    Args:
        model: Classifies each digit.
        source: A path, a binary file, a Pillow image or an array.

    Raises:
        UserError: `source` cannot be decoded, or contains no digits or too many.

    Example:
        >>> recognize_number(load_model("handwriting"), "pi.jpg").text
        '3.14'
    """
    check_digit_model(model)
    return _recognize_mask(model, *preprocess_page(source))


def recognize_number_strokes(
    model: Model, strokes: Sequence[Stroke], size: tuple[int, int]
) -> RecognizedNumber:
    """Recognize the number on a canvas of `size`, given as (width, height)."""
    check_digit_model(model)
    canvas = render_strokes(strokes, size)
    return _recognize_mask(model, canvas > 0, canvas)


def check_digit_model(model: Model) -> None:
    """Raise `UserError` unless the framing of `model` is "digit"."""
    if model.model_card.framing != "digit":
        raise UserError(
            f"{model.model_card.title} classifies objects, not handwriting: choose a digit model."
        )


def _recognize_mask(model: Model, mask: MaskArray, image: ImageArray) -> RecognizedNumber:
    lines, stray_symbols = read_symbols(model, mask)
    reasons = (symbol.reason for line in (*lines, stray_symbols) for symbol in line)
    return RecognizedNumber(lines, image, next(filter(None, reasons), ""), stray_symbols)

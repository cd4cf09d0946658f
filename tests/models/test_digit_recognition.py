import numpy as np
import pytest

from mnist_demo import load_model
from mnist_demo.models.digit_recognition import (
    MINUS_SIGN_REASON,
    SEVERAL_DIGITS_REASON,
    recognize_digit_strokes,
)
from mnist_demo.preprocessing.strokes import fit_paths_to_canvas, render_strokes
from tests.helpers.synthetic_photos import (
    DIGIT_STROKES,
    Scene,
    arrange_in_row,
    get_digit_paths,
    parse_paths,
    simulate_photo,
)

CIRCLE = np.c_[np.cos(np.linspace(0, 6.3, 20)), np.sin(np.linspace(0, 6.3, 20))]


def predict_all_ways(paths, model_name="handwriting"):
    """Return the predictions for `paths` on the canvas, in a clean file and in a photo."""
    model, strokes = load_model(model_name), fit_paths_to_canvas(paths, 200, 12)
    canvas = render_strokes(strokes)
    sources = (255 - canvas, simulate_photo(canvas, Scene()))
    return [recognize_digit_strokes(model, strokes).prediction, *map(model.predict, sources)]


@pytest.mark.parametrize(
    ("text", "gap", "model_name"),
    [
        ("12", 0.3, "handwriting"),
        ("12", 2, "softmax"),
        ("11", 0.3, "handwriting"),
        ("38", 0, "handwriting"),
        ("13540", 0.3, "handwriting"),
    ],
)
def test_several_digits_are_unsure(text, gap, model_name):
    for prediction in predict_all_ways(arrange_in_row(map(get_digit_paths, text), gap), model_name):
        assert (prediction.unsure, prediction.reason) == (True, SEVERAL_DIGITS_REASON)


def test_minus_sign_is_not_dropped_silently():
    paths = arrange_in_row([parse_paths("0 5 4 5"), get_digit_paths("7")], gap=0.4)
    assert {prediction.reason for prediction in predict_all_ways(paths)} == {MINUS_SIGN_REASON}


@pytest.mark.parametrize(
    "paths",
    [
        parse_paths(DIGIT_STROKES["5"][0], "2.2 0 7 0"),
        parse_paths("1 0 0 5.5 4 5.5", "5 0 5 10"),
        parse_paths("0 3 3 0 3 9", "0 10 6 10"),
        parse_paths("6 0 1 0 0.5 5 2.5 4.3", "4 4.5 5.5 6 5.7 8 4.5 9.5 2.5 10 0 9"),
        parse_paths("0 0.4 7 0 6.5 5 5 10", "1.5 6.5 4.3 6"),
        [CIRCLE, np.add(CIRCLE, (0, 2.35))],
    ],
)
def test_digit_in_separate_strokes_is_one_digit(paths):
    reasons = {prediction.reason for prediction in predict_all_ways(paths)}
    assert not reasons & {SEVERAL_DIGITS_REASON, MINUS_SIGN_REASON}

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mnist_demo import load_model
from mnist_demo.errors import UserError
from mnist_demo.models import number_symbols
from mnist_demo.models.number_recognition import recognize_number, recognize_number_strokes
from mnist_demo.models.number_segmentation import MAX_DIGIT_COUNT
from mnist_demo.preprocessing.normalization import NoForegroundError
from mnist_demo.preprocessing.strokes import Stroke, render_strokes
from tests.helpers.synthetic_photos import (
    CHALK,
    DIGIT_STROKES,
    Scene,
    arrange_in_row,
    encode_image,
    get_digit_paths,
    parse_paths,
    render_paths,
    simulate_photo,
)

SYMBOL_STROKES = DIGIT_STROKES | {
    ".": ["0 9.8 0.1 9.8"],
    ",": ["1 8.5 0.8 10.5 0 12"],
    "-": ["0 5 4.5 4.8"],
    "/": ["5 -1 0 11"],
    "+": ["3 2 3 8", "0 5 6 5"],
    "=": ["0 4 5 4", "0 6.5 5 6.5"],
    "(": ["2.5 -1.5 0.8 1 0 5 0.8 9 2.5 11.5"],
    "X": ["0 0 7 10", "7 0 0 10"],
    "E": ["6 0 0 0 0 10 6 10", "0 5 5 5"],
    "M": ["0 10 1 0 4.5 7 8 0 9 10"],
    "²": ["0 -2 1.2 -3 2.6 -2.3 2.2 -0.5 0 2 3.2 2"],
    "o": ["1.5 6 0.3 6.6 0 8 0.5 9.6 1.5 10 2.7 9.4 3 8 2.6 6.5 1.5 6"],  # a small 0
    "S": [DIGIT_STROKES["5"][0], "2.2 0 7 0"],  # a 5 with a detached top stroke
    "L": ["1 0 0 5.5 4 5.5", "5 0 5 10"],  # a 4 in two detached strokes
}


def arrange_text(text, **style):
    """Return the paths of `text`, in which spaces separate lines."""
    return [
        path
        for index, line in enumerate(text.split())
        for path in arrange_in_row(
            [parse_paths(*SYMBOL_STROKES[symbol]) for symbol in line], top=1.5 * index, **style
        )
    ]


def render_number(text, extra_paths=(), **style):
    paths = [*arrange_text(text, **style), *extra_paths]
    return render_paths(paths, (640, 400), fill_fraction=0.75, stroke_width=0.06)


def recognize(source):
    return recognize_number(load_model(), source)


@settings(max_examples=20)
@given(st.lists(st.text("0123456789", min_size=1, max_size=7), min_size=1, max_size=3))
def test_recognize_number_reads_each_line(lines):
    assert recognize(render_number(" ".join(lines))).text.split() == lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3.14", "3.14"),
        ("3,14", "3.14"),
        ("-7", "-7"),
        ("-0.5 7.1", "-0.5\n7.1"),
        (".5", ".5"),
        ("42.", "42"),
        ("3o8", "308"),
        ("SL1", "541"),
        ("52746", "52746"),
    ],
)
def test_canvas_and_file_in_either_polarity_give_the_same_sure_text(text, expected):
    strokes = [Stroke(path * 90 + (30, 20), 9) for path in arrange_text(text)]
    canvas = render_strokes(strokes, (560, 280))
    for number in (
        recognize_number_strokes(load_model(), strokes, (560, 280)),
        recognize(encode_image(canvas, "PNG")),
        recognize(encode_image(255 - canvas, "JPEG")),
    ):
        assert (number.text, number.reason, number.unsure) == (expected, "", False)


@pytest.mark.parametrize(
    ("text", "style"),
    [
        ("1234567 8901234", {"slope": 0.25}),
        ("1234567 8901234", {"slope": -0.25}),
        ("71710", {"slant": 0.5, "gap": 0.15}),
        ("80", {"gap": 0.04}),
        ("38", {"gap": 0}),
        ("100", {"gap": 0.04}),
        ("3608", {"gap": 0.04}),
    ],
)
def test_recognize_number_reads_sloped_slanted_and_touching_digits(text, style):
    assert recognize(render_number(text, **style)).text.split() == text.split()


@pytest.mark.parametrize(
    "text", ["1/2", "2+3", "4=4", "(5", "7X2", "E5", "3M4", "3²", "8-2", "1.2.3"]
)
def test_other_marks_make_the_number_unsure(text):
    number = recognize(render_number(text))
    assert number.unsure and number.reason.endswith(".")
    assert any(symbol.unsure for symbol in number.symbols)


def test_fraction_bar_makes_the_number_unsure():
    number = recognize(render_number("3 4", parse_paths("-3 12.5 9 12.5")))
    assert number.reason == number_symbols.FRACTION_REASON


@pytest.mark.parametrize("row", [9.5, 10.3, 12])
def test_underline_adds_no_digits(row):
    underline = parse_paths(f"-2 {row} 18 {row + 0.2} 39 {row - 0.1}")
    assert recognize(render_number("13540", underline)).text == "13540"


def test_each_box_is_classified_by_the_chosen_model():
    softmax = load_model("softmax")
    symbols = recognize_number(softmax, render_number("30")).symbols
    expected = softmax.probabilities([symbol.prediction.image for symbol in symbols])
    assert len(symbols) == 2
    np.testing.assert_allclose([s.prediction.probabilities for s in symbols], expected, rtol=1e-5)


@pytest.mark.parametrize(
    "scene",
    [
        Scene(shadow_opacity=0.5, speckle_count=8),
        Scene(ruling="grid"),
        Scene(**CHALK),
    ],
)
def test_recognize_number_reads_photo_with_boxes_in_image_coordinates(scene):
    foreground = render_number("20417 9586")
    number = recognize(simulate_photo(foreground, scene))
    assert number.text == "20417\n9586"
    scale = len(number.image) / len(foreground)
    actual_box, expected_box = number.lines[1][2].box, recognize(foreground).lines[1][2].box
    assert actual_box[1].start == pytest.approx(expected_box[1].start * scale, abs=5)


def test_recognize_number_does_not_take_page_on_desk_for_writing():
    foreground = render_paths(arrange_text("-4.5"), fill_fraction=0.4)
    assert recognize(simulate_photo(foreground, Scene(desk_color=(95, 60, 35)))).text == "-4.5"


def test_recognize_number_reads_small_writing_on_large_scan():
    lines = ["20417", "9.586", "-371"]
    strokes = [Stroke(path * 30 + (300, 400), 3) for path in arrange_text(" ".join(lines))]
    scan = encode_image(250 - render_strokes(strokes, (2481, 3507)) // 255 * 200, "JPEG")
    assert recognize(scan).text.split() == lines


def test_recognize_number_rejects_blank_canvas_and_single_dot():
    with pytest.raises(NoForegroundError, match="blank"):
        recognize_number_strokes(load_model(), [], (560, 280))
    with pytest.raises(NoForegroundError, match="dots"):
        recognize_number_strokes(load_model(), [Stroke(np.array([[50.0, 50]]), 11)], (560, 280))


def test_recognize_number_rejects_more_than_max_digit_count():
    digit_image = render_paths(get_digit_paths("0"), (30, 40), stroke_width=0.1)
    with pytest.raises(UserError, match=f"at most {MAX_DIGIT_COUNT} digits; got 220"):
        recognize(np.tile(digit_image, (11, 20)))


@given(st.integers(0, 9999))
def test_random_strokes_give_a_number_or_a_user_error(seed):
    rng = np.random.default_rng(seed)
    strokes = [
        Stroke(
            rng.uniform(0, 280, 2) + rng.normal(0, rng.uniform(0, 60, 2), (rng.integers(1, 7), 2)),
            rng.uniform(1, 30),
            is_eraser=rng.random() < 0.15,
        )
        for _ in range(rng.integers(1, 6))
    ]
    try:
        number = recognize_number_strokes(load_model(), strokes, (560, 280))
    except NoForegroundError:
        return
    assert number.text and number.unsure == any(symbol.unsure for symbol in number.symbols)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mnist_demo import load_dataset, load_model
from mnist_demo.datasets.synthetic.generation import generate_digit_paths
from mnist_demo.preprocessing.connected_components import find_bounding_box, get_box_size
from mnist_demo.preprocessing.normalization import (
    NoForegroundError,
    normalize_foreground,
    resize_without_cropping,
)
from mnist_demo.preprocessing.strokes import (
    Stroke,
    fit_paths_to_canvas,
    preprocess_strokes,
    render_strokes,
)
from tests.helpers.synthetic_photos import get_digit_paths, render_paths

DIGITS, FRACTIONS = st.integers(0, 9), st.floats(0, 1)


def make_digit_strokes(digit, size=200, stroke_width=18, position=(0.5, 0.5)):
    paths = generate_digit_paths(digit, np.random.default_rng(digit))
    return fit_paths_to_canvas(paths, size, stroke_width, position)


def make_stroke(*points, width=18, is_eraser=False):
    return Stroke(np.array(points, np.float32), width, is_eraser)


def predict_label(strokes):
    return load_model().predict_batch(preprocess_strokes(strokes, "digit").image[None])[0].label


@given(DIGITS, st.floats(40, 250), FRACTIONS, FRACTIONS)
def test_prediction_is_invariant_to_position_and_size(digit, size, x, y):
    assert predict_label(make_digit_strokes(digit, size, position=(x, y))) == str(digit)


@pytest.mark.parametrize(("size", "stroke_width"), [(240, 1), (30, 18), (150, 48)])
@pytest.mark.parametrize("digit", range(10))
def test_prediction_is_correct_at_extreme_sizes_and_stroke_widths(digit, size, stroke_width):
    assert predict_label(make_digit_strokes(digit, size, stroke_width)) == str(digit)


@given(DIGITS, st.integers(-60, 60), st.integers(-60, 60))
def test_normalize_foreground_is_translation_invariant(digit, x_shift, y_shift):
    foreground = render_strokes(make_digit_strokes(digit, 120))
    shifted = np.roll(foreground, (y_shift, x_shift), axis=(0, 1))
    expected = normalize_foreground(foreground, "digit").image
    assert np.array_equal(normalize_foreground(shifted, "digit").image, expected)


def test_normalize_foreground_approximately_preserves_mnist_images():
    images = load_dataset("mnist").validation.images[:200]
    normalized = np.array([normalize_foreground(image, "digit").image for image in images])
    assert np.median(np.abs(normalized.astype(int) - images).mean(axis=(1, 2))) < 4


@pytest.mark.parametrize(("row", "column"), [(5, 5), (60, 150), (86, 97)])
def test_normalize_foreground_removes_isolated_dot_even_inside_bounding_box(row, column):
    foreground = render_paths(get_digit_paths("7"), size=(160, 120), stroke_width=0.08)
    with_dot = foreground.copy()
    with_dot[row : row + 4, column : column + 4] = 255
    expected = normalize_foreground(foreground, "digit").image
    assert np.array_equal(normalize_foreground(with_dot, "digit").image, expected)


@given(DIGITS, st.floats(60, 220), st.floats(2, 48))
def test_preprocess_strokes_matches_mnist_framing(digit, size, stroke_width):
    image = preprocess_strokes(make_digit_strokes(digit, size, stroke_width), "digit").image
    assert image.shape == (28, 28) and image.max() == 255
    assert get_box_size(find_bounding_box(image)) in (19, 20)
    assert ndimage.center_of_mass(image) == pytest.approx((14, 14), abs=0.51)


@given(DIGITS)
def test_preprocess_strokes_ignores_stray_dot(digit):
    strokes = make_digit_strokes(digit, 130, position=(0, 0))
    with_dot = [*strokes, make_stroke((260, 255), (260.1, 255))]
    expected = preprocess_strokes(strokes, "digit").image
    assert np.array_equal(preprocess_strokes(with_dot, "digit").image, expected)


def test_preprocess_strokes_clips_stroke_to_canvas():
    assert predict_label([make_stroke((140, -500), (140, 200))]) == "1"


@pytest.mark.parametrize(
    ("strokes", "expected_message"),
    [
        ([], "blank"),
        (
            [
                make_stroke((50, 50), (50, 90)),
                make_stroke((50, 40), (50, 99), width=40, is_eraser=True),
            ],
            "blank",
        ),
        ([make_stroke((-90, -90), (-50, -50))], "blank"),
        ([make_stroke((100, 100))], "dot"),
        ([make_stroke((0, y), (280, y), width=48) for y in range(0, 300, 40)], "painted over"),
    ],
)
def test_preprocess_strokes_rejects_canvas_without_digit(strokes, expected_message):
    with pytest.raises(NoForegroundError, match=expected_message):
        preprocess_strokes(strokes, "digit")


def test_preprocess_strokes_scales_object_to_full_size_and_centers_its_box():
    image = preprocess_strokes([make_stroke((30, 40), (130, 40), width=40)], "object").image
    rows, columns = find_bounding_box(image)
    assert (columns.start, columns.stop) == (0, 28)
    assert abs(rows.start - (28 - rows.stop)) <= 1


def test_resize_without_cropping_preserves_position():
    canvas = render_strokes(make_digit_strokes(3, 80, position=(0, 0)))
    image = resize_without_cropping(canvas).image
    assert image[:11, :11].any() and not image[11:].any()

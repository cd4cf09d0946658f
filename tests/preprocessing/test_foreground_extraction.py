import numpy as np
import pytest
from PIL import Image, ImageDraw

from mnist_demo.preprocessing.normalization import NoForegroundError, normalize_foreground
from mnist_demo.preprocessing.pipeline import preprocess_image
from tests.helpers.synthetic_photos import (
    DEGRADATIONS,
    Scene,
    compute_similarity,
    get_digit_paths,
    parse_paths,
    render_paths,
    simulate_photo,
    simulate_screenshot,
)


def assert_extracts_foreground(source, foreground, min_similarity=0.88):
    actual = preprocess_image(source, "digit").image
    expected = normalize_foreground(foreground, "digit").image
    assert compute_similarity(actual, expected) > min_similarity


@pytest.mark.parametrize(("seed", "degradation"), list(enumerate(DEGRADATIONS)))
def test_extraction_recovers_foreground_from_degraded_photo(seed, degradation):
    render_options, scene = DEGRADATIONS[degradation]
    foreground = render_paths(get_digit_paths(str(seed % 10)), **render_options)
    assert_extracts_foreground(simulate_photo(foreground, scene, seed), foreground)


@pytest.mark.parametrize("degradation", ["pencil on a grid", "black lines", "tight crop"])
def test_extraction_distinguishes_straight_digit_one_from_ruled_line(degradation):
    render_options, scene = DEGRADATIONS[degradation]
    foreground = render_paths(parse_paths("0 0 0 10"), **render_options)
    photo = simulate_photo(foreground, scene._replace(angle_degrees=0))
    assert_extracts_foreground(photo, foreground)


@pytest.mark.parametrize(
    "degradation",
    [
        "hard shadow",
        "dim and noisy",
        "chalk",
        "lined, with a margin",
        "curled page",
        "speckles",
        "finger shadow",
    ],
)
def test_extraction_rejects_blank_page(degradation):
    _, scene = DEGRADATIONS[degradation]
    with pytest.raises(NoForegroundError):
        preprocess_image(simulate_photo(np.zeros((360, 480), np.uint8), scene), "digit")


@pytest.mark.parametrize(
    "colors", [("white", "white", "black"), ("white", "black", "white"), ("#111", "white", "red")]
)
def test_extraction_excludes_user_interface_in_screenshot(colors):
    foreground = render_paths(get_digit_paths("5"), fill_fraction=0.5)
    assert_extracts_foreground(simulate_screenshot(foreground, *colors), foreground)


def test_extraction_excludes_neighbor_clipped_by_image_edge():
    foreground = render_paths(get_digit_paths("3"), size=(240, 300))
    neighbor = np.roll(render_paths(get_digit_paths("0"), size=(240, 300)), 150, axis=1)
    neighbor[:, :150] = 0
    assert_extracts_foreground(simulate_photo(foreground | neighbor, Scene()), foreground)


def test_extraction_removes_grid_across_shadow_edge():
    foreground = render_paths(get_digit_paths("3"), stroke_width=0.025, fill_fraction=0.3)
    scene = Scene(
        stroke_color=(60, 70, 160),
        stroke_texture=0.2,
        ruling="grid",
        line_spacing=0.13,
        angle_degrees=15,
        shadow_opacity=0.55,
        blur_sigma=1.5,
    )
    photo = simulate_photo(foreground, scene, seed=5)
    assert_extracts_foreground(photo, foreground, min_similarity=0.95)


def test_extraction_excludes_low_contrast_line_from_digit_to_image_edge():
    foreground = render_paths(get_digit_paths("3"), stroke_width=0.03, fill_fraction=0.3)
    line = Image.new("L", (480, 360))
    ImageDraw.Draw(line).line((255, 200, 480, 260), fill=95, width=3)
    assert_extracts_foreground(simulate_photo(np.maximum(foreground, line), Scene()), foreground)


def test_extraction_keeps_all_fragments_of_broken_stroke():
    foreground = render_paths(get_digit_paths("3"), stroke_width=0.015)
    fragmented = foreground * (np.indices(foreground.shape).sum(axis=0) % 30 < 22)
    assert_extracts_foreground(simulate_photo(fragmented, Scene()), foreground)

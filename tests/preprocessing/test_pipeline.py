import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnist_demo import load_model
from mnist_demo.datasets.mnist import BUNDLED_DATASETS
from mnist_demo.errors import UserError
from mnist_demo.models.number_recognition import recognize_number
from mnist_demo.preprocessing.normalization import normalize_foreground
from mnist_demo.preprocessing.pipeline import preprocess_image
from tests.helpers.synthetic_photos import (
    Scene,
    compute_similarity,
    get_digit_paths,
    render_paths,
    simulate_photo,
)

SIDE_LENGTHS = st.sampled_from([1, 2, 5, 28, 70, 900])


@pytest.mark.parametrize("dataset_name", BUNDLED_DATASETS)
def test_preprocess_image_returns_dataset_image_unchanged_even_if_inverted(dataset_name):
    dataset = BUNDLED_DATASETS[dataset_name]
    for image in dataset.get_split("test").images[::10]:
        for source in (image, 255 - image):
            assert np.array_equal(preprocess_image(source, dataset.framing).image, image)


def test_preprocess_image_normalizes_small_off_center_digit_in_28x28_image():
    paths = get_digit_paths("7")
    expected = normalize_foreground(render_paths(paths, (160, 120), stroke_width=0.08), "digit")
    source = render_paths(
        paths, (28, 28), fill_fraction=0.4, stroke_width=0.12, position=(0.1, 0.1)
    )
    assert compute_similarity(preprocess_image(source, "digit").image, expected.image) > 0.85


def test_preprocess_image_returns_downscaled_steps_from_photo_to_result():
    photo = simulate_photo(render_paths(get_digit_paths("2")), Scene(ruling="grid"))
    image, steps = preprocess_image(photo, "digit")
    assert steps[0].image.ndim == 3
    assert "Ruled lines removed" in [step.caption for step in steps]
    assert all(max(step.image.shape) <= 320 for step in steps)
    assert np.array_equal(steps[-1].image, image)


@pytest.mark.slow
@given(SIDE_LENGTHS, SIDE_LENGTHS.filter(lambda side: side < 900), st.booleans(), st.floats(0, 1))
def test_preprocessing_random_image_succeeds_or_raises_user_error(
    height, width, is_transposed, density
):
    shape = (width, height) if is_transposed else (height, width)
    image = np.random.default_rng(0).random(shape) < density
    for framing in ("digit", "object"):
        with contextlib.suppress(UserError):
            assert preprocess_image(image, framing).image.shape == (28, 28)
    with contextlib.suppress(UserError):
        assert all(recognize_number(load_model(), image).lines)
    with contextlib.suppress(UserError):
        assert load_model().predict(image).image.shape == (28, 28)

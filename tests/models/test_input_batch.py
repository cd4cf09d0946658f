import numpy as np
import pytest

from mnist_demo import UserError, load_dataset, load_model
from mnist_demo.models.input_batch import convert_to_batch


@pytest.fixture
def images():
    return load_dataset("mnist").test.images[:28]  # 28, so that a batch axis could be a row axis


@pytest.mark.parametrize(
    "convert",
    [
        lambda images: images / 255,
        lambda images: images.astype(np.float16) / 255,
        lambda images: images.astype(np.float32),
        lambda images: images.astype(np.int64),
        lambda images: images.astype(np.uint16) * 257,
        lambda images: images.reshape(-1, 784) / 255,
        lambda images: images[..., None],
        lambda images: images[:, None] / 255,
        lambda images: images.tolist(),
    ],
)
def test_convert_to_batch_accepts_common_ranges_and_shapes(images, convert):
    actual = convert_to_batch(convert(images))
    assert actual.dtype == np.uint8
    assert np.abs(actual.astype(int) - images).max() <= 1


def test_convert_to_batch_keeps_binary_and_overshooting_images_bright(images):
    for values in ((images > 127).astype(np.uint8), images / 240, images * 1.05):
        assert convert_to_batch(values).max() == 255


@pytest.mark.parametrize("shape", [(28, 28), (784,), (28, 28, 1), (1, 28, 28)])
def test_convert_to_batch_accepts_one_image(images, shape):
    assert np.array_equal(convert_to_batch(images[0].reshape(shape)), images[:1])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.zeros((2, 32, 32)), r"got shape \(2, 32, 32\)"),
        (np.zeros((2, 28, 28, 3)), r"got shape \(2, 28, 28, 3\)"),
        ([np.zeros((28, 28)), np.zeros((9, 9))], "different sizes"),
        ("seven.png", r"got shape \(\)"),
        (np.full((1, 28, 28), -1.0), "got -1 to -1"),
        (np.full((1, 28, 28), np.nan), "got nan"),
    ],
)
def test_convert_to_batch_rejects_other_input(values, message):
    with pytest.raises(UserError, match=message):
        convert_to_batch(values)


def test_every_model_method_accepts_pixels_from_zero_to_one(images):
    model = load_model("mlp")
    for method in (
        model.probabilities,
        model.compute_logits,
        model.extract_features,
        model.compute_inlier_scores,
        lambda images: model.compute_activations(images)["dense_1"],
        lambda images: [prediction.probabilities for prediction in model.predict_batch(images)],
    ):
        assert np.array_equal(method(images / 255), method(images))

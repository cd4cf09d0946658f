import numpy as np
import pytest

from mnist_demo import load_dataset, load_model

pytestmark = pytest.mark.slow


@pytest.fixture
def augment_images():
    """The function under test, imported here so that test collection does not load TensorFlow."""
    from mnist_demo.training.augmentation import augment_images

    return augment_images


@pytest.mark.parametrize(
    ("dataset_name", "model_name"), [("mnist", "handwriting"), ("fashion-mnist", "fashion-cnn")]
)
def test_augment_images_changes_pixels_and_preserves_classes(
    augment_images, dataset_name, model_name
):
    dataset = load_dataset(dataset_name)
    images, labels = dataset.validation.take(slice(300))
    inputs = images[..., None].astype(np.float32)
    augmented = augment_images(inputs, 1.0, dataset.framing).numpy()[..., 0]
    assert augmented.min() >= 0 and augmented.max() < 255.01
    assert np.mean(np.abs(augmented - images).max(axis=(1, 2)) > 50) > 0.8
    logits = load_model(model_name).compute_logits(augmented.astype(np.uint8))
    assert np.mean(logits.argmax(axis=1) == labels) > 0.85


def test_augment_images_is_the_identity_at_zero_strength(augment_images):
    images = load_dataset("mnist").validation.images[:20, ..., None].astype(np.float32)
    images *= 255 / images.max(axis=(1, 2), keepdims=True)
    assert np.allclose(augment_images(images, 0.0, "digit"), images, atol=0.01)

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mnist_demo.preprocessing.normalization import normalize_foreground
from mnist_demo.preprocessing.pipeline import preprocess_image
from tests.helpers.synthetic_photos import compute_similarity

SHIRT_POLYGON = [
    (90, 40), (250, 40), (250, 90), (215, 90), (215, 230), (125, 230), (125, 90), (90, 90),
]  # fmt: skip


@pytest.mark.parametrize(
    ("background_level", "object_color"), [(245, "navy"), (190, "white"), (20, "orange")]
)
def test_extracted_object_fills_image_on_black(background_level, object_color):
    rng = np.random.default_rng(0)
    background = np.linspace(-10, 10, 400) + rng.normal(background_level, 1, (300, 400))
    photo = Image.fromarray(background.clip(0, 255).astype(np.uint8)).convert("RGB")
    mask = Image.new("L", photo.size)
    ImageDraw.Draw(mask).polygon(SHIRT_POLYGON, 255)
    photo.paste(object_color, mask=mask)
    image = preprocess_image(photo, "object").image
    assert compute_similarity(image, normalize_foreground(np.asarray(mask), "object").image) > 0.97
    assert image[-1, 0] == 0

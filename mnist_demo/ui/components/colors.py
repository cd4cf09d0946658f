"""Colors that are color-blind safe and legible in both the light and the dark theme."""

import numpy as np

from mnist_demo.array_types import FloatArray, ImageArray
from mnist_demo.models.model_card import ModelCard

# The first six belong to the bundled models. Users' models take the others in order, so neighbors
# differ most. None is near the light blue and the oranges that mean "for", "against" and "wrong".
MODEL_COLORS = (
    "#6a5ce8", "#3fa82a", "#008f9c", "#d98ab8", "#ad3489", "#8b8f98",
    "#d63fd6", "#b0a014", "#2b7099", "#f2508f", "#96754f",
    "#b08ff0", "#66801f", "#7fb8a8", "#8a4fa8",
)  # fmt: skip
CLASS_COLORS = (
    "#2f7fdb", "#e69f00", "#009e73", "#cc79a7", "#ad3489",
    "#8c6be0", "#33b5cc", "#a3a332", "#a8713e", "#8b8f98",
)  # fmt: skip
CORRECT_COLOR, INCORRECT_COLOR = "#009e73", "#e8590c"
TEXT_COLOR = "currentColor"  # for text and rules in a chart; follows the theme
POSITIVE_COLOR, NEGATIVE_COLOR = "#4da3ff", "#ff9d2e"


def get_model_color(model_card: ModelCard) -> str:
    return MODEL_COLORS[model_card.color_index % len(MODEL_COLORS)]


def apply_diverging_colormap(values: FloatArray) -> ImageArray:
    """Map `values` in [-1, 1] to RGB: orange for negative, black for zero, blue for positive."""
    positive_rgb, negative_rgb = (
        np.frombuffer(bytes.fromhex(color[1:]), np.uint8)
        for color in (POSITIVE_COLOR, NEGATIVE_COLOR)
    )
    values = np.clip(values, -1, 1)[..., None]
    rgb = np.abs(values) ** 0.8 * np.where(values > 0, positive_rgb, negative_rgb)
    return rgb.astype(np.uint8)

"""Named recipes: four classic tutorials, three networks of our own, and deliberate failures."""

from typing import NamedTuple

from mnist_demo.errors import UserError
from mnist_demo.models.recipe import Recipe


class Preset(NamedTuple):
    title: str
    description: str
    recipe: Recipe
    dataset_name: str = "mnist"


_SOFTMAX_RECIPE = Recipe(init="auto", optimizer="sgd", learning_rate=0.01, batch_size=100)

# The presets' learning rates suit random weights, and would erase what a trained model has learned.
FINE_TUNING_RECIPE = Recipe(learning_rate=2e-4, schedule="cosine", batch_size=64, steps=300)

PRESETS = {
    "fast-cnn": Preset(
        "Fast CNN",
        "A small convolutional network reaches 99% while the class watches.",
        Recipe(
            conv="5x5x16/2, pool, 3x3x64",
            dense="128",
            padding="valid",
            batch_norm=True,
            learning_rate=0.025,
            schedule="cosine",
            weight_decay=0.1,
            label_smoothing=0.1,
            epochs=1.1,
        ),
    ),
    "softmax-quick": Preset(
        "Quick softmax",
        "The simplest model there is: one weight for each pixel and class, learned in 1,000 steps.",
        _SOFTMAX_RECIPE.with_settings(sum_loss=True, steps=1000),
    ),
    "softmax": Preset(
        "Softmax",
        "A hundred passes over the data gain little: one layer is limited to about 92%.",
        _SOFTMAX_RECIPE.with_settings(epochs=100.0),
    ),
    "tiny-mlp": Preset(
        "Tiny MLP",
        "Two hidden layers of 16 neurons: small enough to look at each one, and past 95%.",
        Recipe(
            dense="16, 16", learning_rate=0.01, schedule="cosine", weight_decay=0.1, epochs=10.0
        ),
    ),
    "mlp": Preset(
        "MLP",
        "Hidden layers combine pixels into features. Training accuracy soon exceeds validation.",
        Recipe(dense="256, 128, 64, 32", epochs=30.0, track_mse=True),
        dataset_name="fashion-mnist",
    ),
    "cnn": Preset(
        "Classic CNN",
        "The tutorial convolutional network: small filters slide over the image to find strokes.",
        Recipe(
            conv="5x5x32, pool, 5x5x64, pool",
            dense="1024",
            dropout=0.5,
            init="normal",
            learning_rate=1e-4,
            batch_size=100,
            steps=1001,
            report_every=100,
        ),
    ),
    "best-cnn": Preset(
        "Best CNN",
        "Distorted images and a deeper network read other people's writing. It takes minutes.",
        Recipe(
            conv="3x3x32, pool, 3x3x64, 3x3x64, pool, 3x3x128, 3x3x128, pool",
            dense="128",
            batch_norm=True,
            dropout=0.1,
            learning_rate=0.004,
            schedule="cosine",
            weight_decay=0.1,
            label_smoothing=0.1,
            distortion=1.0,
            generated=40_000,
            epochs=10.0,
        ),
    ),
    "too-fast": Preset(
        "Goes wrong: rate too high",
        "Each step overshoots the minimum: the loss jumps, and accuracy stays near chance.",
        Recipe(dense="128", learning_rate=1.0, steps=600),
    ),
    "overfit": Preset(
        "Goes wrong: 200 examples",
        "It memorizes 200 images: training reaches 100% while the validation loss rises.",
        Recipe(dense="256, 128", examples=200, batch_size=50, epochs=100.0),
    ),
    "no-activation": Preset(
        "Goes wrong: no activations",
        "Without a nonlinearity, five layers are equivalent to one and only match softmax.",
        Recipe(dense="256, 128, 64, 32", activation="none", epochs=4.0, schedule="cosine"),
    ),
    "missing-class": Preset(
        "Goes wrong: a class left out",
        "It never sees the first class, so it never predicts it, and mistakes it for the others.",
        Recipe(dense="128", exclude_classes="0", epochs=3.0),
    ),
    "noisy-labels": Preset(
        "Goes wrong: wrong labels",
        "With 40% of the labels wrong, validation peaks early, then falls as it memorizes them.",
        Recipe(dense="256, 128", examples=2000, label_noise=0.4, batch_size=100, epochs=50.0),
    ),
}


def get_preset(name: str) -> Preset:
    """Return the preset `name`, or raise `UserError` with the valid names."""
    if name not in PRESETS:
        raise UserError(f"Unknown recipe {name!r}: choose from {', '.join(PRESETS)}.")
    return PRESETS[name]

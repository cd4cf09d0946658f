"""Generate synthetic training images and example drawings.

Images pass through the same preprocessing as a drawing on the canvas.
"""

from functools import lru_cache

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, Framing, ImageArray
from mnist_demo.datasets.dataset import DIGIT_CLASSES, Split
from mnist_demo.datasets.synthetic.digit_templates import DIGIT_TEMPLATES
from mnist_demo.datasets.synthetic.negative_samples import (
    generate_negative_paths,
    generate_scribble_paths,
)
from mnist_demo.datasets.synthetic.stroke_synthesis import synthesize_paths
from mnist_demo.preprocessing.strokes import Stroke, fit_paths_to_canvas, preprocess_strokes

NEGATIVE_LABEL = -1  # the label of an image that belongs to no class
NEGATIVE_FRACTION = 0.4
NOVELTY_SEED = 2**31  # above every recipe's seed, so that no model trains on these images
RENDER_SIZE_RANGE_PIXELS = (28, 90)  # the smallest sizes are aliased, as small drawings are
STROKE_WIDTH_FRACTION_RANGE = (0.07, 0.17)  # relative to the render size

# Garments are filled shapes, drawn with wide strokes: (stroke width, paths as x, y, x, y, ...).
_GARMENT_TEMPLATES = (
    (46, [[105, 45, 175, 45], [108, 50, 100, 240], [172, 50, 180, 240], [140, 50, 140, 80]]),
    (48, [[45, 100, 95, 55, 185, 55, 235, 100], [100, 60, 100, 230, 140, 230, 140, 60],
          [180, 60, 180, 230, 140, 230]]),
    (48, [[175, 80, 220, 80, 228, 200, 45, 205, 130, 170, 175, 85], [190, 110, 180, 180, 90, 195]]),
)  # fmt: skip


def generate_samples(
    sample_count: int, classes: tuple[str, ...], rng: np.random.Generator
) -> Split:
    """Generate a mix of digit images and negative samples.

    Args:
        sample_count: The number of images.
        classes: The ten digit names, in any order. A digit's label is its index in `classes`,
            and a negative sample's label is `NEGATIVE_LABEL`.
        rng: The source of all randomness.

    Example:
        >>> images, labels = generate_samples(100, DIGIT_CLASSES, np.random.default_rng(0))
    """
    images, labels = [], []
    for _ in range(sample_count):
        if rng.random() < NEGATIVE_FRACTION:
            paths, label = generate_negative_paths(rng), NEGATIVE_LABEL
        else:
            digit = rng.integers(10)
            template = DIGIT_TEMPLATES[digit][rng.integers(len(DIGIT_TEMPLATES[digit]))]
            paths, label = synthesize_paths(template, rng), classes.index(DIGIT_CLASSES[digit])
        images.append(render_paths(paths, rng))
        labels.append(label)
    return Split(np.stack(images), np.array(labels))


@lru_cache(maxsize=4)  # the worker needs the same images at the end of every run
def generate_outliers(sample_count: int, framing: Framing) -> Split:
    """Return two scribbles to each texture, always the same, to fit a novelty detector."""
    rng = np.random.default_rng(NOVELTY_SEED)
    images = [
        _generate_texture(rng)
        if index % 3 == 2
        else render_paths(generate_scribble_paths(rng), rng, framing)
        for index in range(sample_count)
    ]
    return Split(np.stack(images), np.full(sample_count, NEGATIVE_LABEL))


def _generate_texture(rng: np.random.Generator) -> ImageArray:
    """Return noise with a random amount of blur, which resembles a small photo."""
    from scipy.ndimage import gaussian_filter  # imported lazily: the server starts without SciPy

    noise = gaussian_filter(rng.normal(size=(IMAGE_SIZE, IMAGE_SIZE)), rng.uniform(0.5, 5, 2))
    texture: np.ndarray = np.maximum(noise - np.quantile(noise, rng.uniform(0, 0.7)), 0)
    return (texture * (rng.uniform(120, 255) / texture.max())).astype(np.uint8)


def render_paths(
    paths: list[np.ndarray], rng: np.random.Generator, framing: Framing = "digit"
) -> ImageArray:
    """Render `paths` at a random size and stroke width, and preprocess the result to 28x28."""
    size = rng.uniform(*RENDER_SIZE_RANGE_PIXELS)
    stroke_width = size * rng.uniform(*STROKE_WIDTH_FRACTION_RANGE)
    return preprocess_strokes(fit_paths_to_canvas(paths, size, stroke_width), framing).image


def generate_digit_paths(digit: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return low-noise paths for the standard form of `digit`, in template coordinates."""
    return synthesize_paths(DIGIT_TEMPLATES[digit][0], rng, noise_scale=0.35)


def generate_example_strokes(framing: Framing, is_multi_digit: bool = False) -> list[Stroke]:
    """Return strokes for "Try an example": a garment, a digit or a four-digit number.

    The generator is unseeded, so no model has been trained on the result.
    """
    rng = np.random.default_rng()
    if framing == "object":
        stroke_width, garment_paths = _GARMENT_TEMPLATES[rng.integers(len(_GARMENT_TEMPLATES))]
        return [
            Stroke(np.array(path, np.float32).reshape(-1, 2), stroke_width)
            for path in garment_paths
        ]
    if not is_multi_digit:
        paths = generate_digit_paths(int(rng.integers(10)), rng)
        return fit_paths_to_canvas(paths, rng.uniform(130, 220), 18, (rng.random(), rng.random()))
    strokes, left = [], np.float32(45)
    for digit in rng.integers(10, size=4):
        digit_strokes = fit_paths_to_canvas(
            generate_digit_paths(int(digit), rng), 115, 11, (0, 0.5)
        )
        offset = np.array([left, 0], np.float32)
        strokes += [stroke._replace(points=stroke.points + offset) for stroke in digit_strokes]
        left += max(stroke.points[:, 0].max() for stroke in digit_strokes) + 24
    return strokes

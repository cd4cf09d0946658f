"""Stroke paths for negative samples: letters, symbols, shapes, scribbles and touching digits.

Letters that resemble a digit, such as b, G, g, l, O, q, S and Z, are deliberately excluded.
"""

import numpy as np

from mnist_demo.datasets.synthetic.digit_templates import DIGIT_TEMPLATES
from mnist_demo.datasets.synthetic.stroke_synthesis import interpolate_spline, synthesize_paths

type Templates = dict[str, tuple[str, ...]]

_STEM = "20,0 20,100"
_BOWL = "66,22 44,8 16,30 12,72 34,90 62,60 70,14"

LETTER_TEMPLATES: Templates = {
    "A": (
        "10,100 50,0 | 90,100 / 22,64 80,62",
        "16,100 24,30 50,0 74,30 82,100 / 8,58 92,54",
        "0,96 30,60 58,0 | 66,56 80,100 / 24,66 92,56",
        "22,100 24,4 | 72,0 | 78,100 / 22,54 78,52",
        "20,100 50,0 | 78,100 | 12,56 | 90,54",
    ),
    "a": (
        _BOWL + " | 72,66 82,90 100,84",
        _BOWL + " | 72,96",
    ),
    "B": ("16,0 16,100 / 10,4 60,2 72,24 36,48 | 78,58 82,86 50,100 8,98",),
    "C": ("84,16 58,0 22,16 10,52 24,88 58,100 90,84", "80,4 40,6 14,44 26,88 84,96"),
    "d": (
        "64,56 40,48 18,70 28,98 58,88 68,50 70,0 | 68,70 74,98 88,96",
        "70,0 70,100 / 70,58 40,50 20,76 38,100 70,88",
    ),
    "E": (
        _STEM + " / 20,0 82,0 / 20,50 70,50 / 20,100 84,100",
        "24,0 20,90 40,100 84,96 / 16,6 80,0 / 18,52 72,46",
        "82,0 22,4 | 18,98 | 86,96 / 20,50 66,48",
        "76,10 48,0 24,18 54,44 | 18,64 26,96 58,100 84,86",
    ),
    "e": (
        "14,54 82,46 | 70,10 40,2 14,36 20,84 52,100 86,86",
        "0,76 44,56 68,22 52,0 28,26 28,78 56,100 96,78",
    ),
    "F": (_STEM + " / 20,0 84,0 / 20,48 68,48", "84,0 26,4 | 24,100 / 12,54 70,48"),
    "f": (
        "78,12 62,0 44,16 42,56 42,100 / 18,46 72,44",
        "22,52 54,26 56,2 42,10 38,60 40,100 54,88 42,56 | 76,52",
    ),
    "H": ("16,0 16,100 / 84,0 84,100 / 16,50 84,50", "26,0 22,100 / 76,0 74,100 / 6,56 92,46"),
    "h": (
        _STEM + " | 26,66 52,46 72,60 74,100",
        "4,72 34,36 40,4 26,6 22,54 22,100 | 36,62 58,56 66,92 90,92",
        "30,0 26,100 | 36,68 56,60 62,100",
    ),
    "K": (
        _STEM + " / 80,0 22,54 | 84,100",
        _STEM + " / 78,2 20,60 / 40,42 84,100",
        _STEM + " / 82,4 50,38 14,52 | 50,62 86,98",
    ),
    "k": (
        "28,0 28,100 / 68,40 28,72 | 74,100",
        "26,0 24,100 | 34,62 60,46 66,62 32,74 | 56,84 78,100",
        "6,66 36,30 38,2 26,12 24,100 | 40,56 62,58 38,76 | 62,98 84,92",
    ),
    "L": ("24,0 22,100 | 84,100",),
    "M": (
        "4,100 12,0 | 50,66 | 88,0 | 96,100",
        "0,100 26,0 | 50,96 | 76,0 | 100,100",
        "14,0 12,100 / 14,0 50,42 | 84,0 | 86,100",
        "4,100 14,30 28,2 48,52 | 72,0 86,34 94,100",
    ),
    "m": (
        "4,22 6,84 | 14,40 34,22 48,40 50,84 | 58,40 78,22 94,42 96,84",
        "0,30 4,76 | 26,30 | 46,72 | 72,28 | 90,76 106,70",
        "6,10 8,96 | 16,30 34,10 48,34 50,90 | 58,30 78,10 92,34 94,96",
        "-10,44 6,26 16,44 14,80 | 30,36 46,28 50,78 | 66,34 82,30 86,74 108,70",
    ),
    "N": ("16,100 16,0 | 84,100 | 84,0", "10,100 26,2 | 46,60 66,98 82,60 92,-4"),
    "n": (
        "16,6 18,96 | 26,36 56,6 80,26 84,96",
        "14,10 16,92 | 62,10 | 74,84 94,88",
        "-6,34 14,12 26,36 24,90 | 42,30 66,14 76,50 80,88 104,78",
    ),
    "P": ("24,0 24,100 / 20,4 60,0 80,24 62,50 24,54", "30,100 30,8 | 62,0 84,20 60,46 12,52"),
    "p": (
        "28,0 28,100 / 28,16 54,0 76,20 60,48 28,44",
        "4,30 28,2 | 26,100 | 30,30 54,4 72,24 42,48 | 92,40",
    ),
    "Q": ("48,0 14,16 6,56 34,90 74,80 88,40 72,6 44,0 / 52,62 98,102",),
    "R": (
        _STEM + " / 16,4 58,0 76,22 56,46 22,50 | 84,100",
        "18,100 22,6 | 56,0 72,20 34,52 | 60,74 92,98",
        "28,8 22,100 / 4,22 44,0 76,14 62,42 30,50 | 56,64 72,94 94,96",
    ),
    "r": ("26,4 28,100 | 32,44 54,8 86,10", "0,90 24,40 30,6 | 42,22 70,18 | 64,70 76,92 100,80"),
    "T": ("4,0 96,0 / 50,0 50,100",),
    "t": (
        "42,0 40,70 50,98 78,90 / 16,34 74,32",
        "14,84 40,44 46,0 | 42,76 58,100 86,82 / 22,30 78,28",
    ),
    "U": ("10,0 12,62 28,94 50,100 74,92 88,60 90,0",),
    "u": (
        "10,10 10,66 32,92 64,72 78,8 | 78,66 86,92 102,86",
        "-6,50 14,16 | 14,70 36,86 68,18 | 70,72 86,86 106,66",
    ),
    "V": ("8,0 50,100 | 92,0", "0,20 18,10 32,60 46,96 66,54 74,6 | 86,18 104,12"),
    "W": (
        "-4,4 24,96 | 50,24 | 76,96 | 104,4",
        "0,20 6,70 26,86 48,40 | 56,78 78,84 96,52 96,16",
        "4,0 20,100 | 50,56 | 78,100 | 98,0",
        "-10,30 8,22 12,66 28,80 46,34 | 50,70 70,80 86,50 82,20 | 110,26",
    ),
    "X": (
        "12,0 88,100 / 88,0 12,100",
        "6,14 94,88 / 84,8 18,94",
        "4,20 24,10 52,50 76,92 98,82 / 86,6 50,50 12,96",
        "6,22 30,10 50,48 30,90 6,82 / 94,18 70,10 50,48 70,90 98,80",
    ),
    "Y": ("10,0 50,50 | 90,0 / 50,50 50,100",),
    "y": (
        "16,0 50,56 / 86,0 52,58 24,100",
        "18,0 20,30 40,42 68,4 | 66,70 46,102 28,90 54,62 92,48",
    ),
}

SHAPE_TEMPLATES: Templates = {
    "square": ("0,0 100,0 | 100,100 | 0,100 | 0,0 / ?0,0 100,100 / ?100,0 0,100",),
    "triangle": ("50,4 100,92 | 0,92 | 50,4", "0,8 100,8 | 50,96 | 0,8"),
    "star": (
        "20,100 50,0 | 80,100 | 0,38 | 100,38 | 20,100",
        "50,0 50,100 / 6,24 94,76 / 94,24 6,76 / ?0,50 100,50",
    ),
    "heart": ("50,100 8,50 6,14 30,4 50,30 | 70,4 94,14 92,50 50,100",),
    "face": (
        "50,0 14,14 0,50 14,86 50,100 86,86 100,50 86,14 50,0"
        " / 34,30 34,40 / 66,30 66,40 / 26,62 50,78 74,62",
        "32,10 32,40 / 68,10 68,40 / 6,60 28,88 72,88 94,60",
    ),
    "house": ("10,44 10,100 | 90,100 | 90,44 | 50,0 | 10,44 / ?10,44 90,44",),
    "person": ("50,30 36,16 50,0 64,16 50,30 | 50,68 | 26,100 / 50,68 74,100 / 20,44 80,44",),
    "arrow": (
        "0,50 100,50 / 68,20 100,50 | 68,80",
        "100,50 0,50 / 32,20 0,50 | 32,80",
        "50,0 50,100 / 18,66 50,100 | 82,66",
    ),
    "dashes": ("0,50 100,50", "0,32 100,32 / 0,68 100,68 / ?0,0 100,0"),
    "grid": ("36,0 30,100 / 70,0 64,100 / 0,32 100,32 / 0,68 100,68",),
    "tick": ("0,60 30,96 | 100,4",),
}

OPERATOR_TEMPLATES: Templates = {
    "plus": ("50,0 50,100 / 0,50 100,50", "42,0 54,100 / 6,58 100,44", "56,14 52,86 / 0,48 100,52"),
    "times": ("0,0 100,100 / 100,0 0,100",),
    "equals": ("0,32 100,32 / 0,68 100,68", "10,36 84,30 / 0,66 100,62"),
    "divide": ("0,50 100,50 / 48,14 52,18 / 48,82 52,86",),
    "less": ("100,10 0,50 | 100,90",),
    "percent": ("86,0 14,100 / 22,4 6,18 22,34 36,18 22,4 / 78,66 64,82 78,98 94,82 78,66",),
    "root": ("0,56 12,50 | 26,96 | 42,6 | 110,6",),
}  # "/", "(" and ")" resemble a 1, and ">" a 7


def generate_negative_paths(rng: np.random.Generator) -> list[np.ndarray]:
    """Return the paths of a scribble, touching digits, an operator, a shape or a letter."""
    category_sample = rng.random()
    if category_sample < 0.14:
        return generate_scribble_paths(rng)
    if category_sample < 0.28:
        return generate_touching_digit_paths(rng)
    if category_sample < 0.35:
        templates_by_name = OPERATOR_TEMPLATES
    else:
        templates_by_name = SHAPE_TEMPLATES if category_sample < 0.45 else LETTER_TEMPLATES
    templates = templates_by_name[str(rng.choice(list(templates_by_name)))]
    return synthesize_paths(templates[rng.integers(len(templates))], rng, noise_scale=1.2)


def generate_touching_digit_paths(rng: np.random.Generator) -> list[np.ndarray]:
    """Return the paths of two or three digits side by side, which touch or almost touch."""
    paths, left = [], 0.0
    for digit in rng.integers(10, size=2 + (rng.random() < 0.2)):
        templates = DIGIT_TEMPLATES[digit]
        digit_paths = synthesize_paths(templates[rng.integers(len(templates))], rng)
        x = np.concatenate(digit_paths)[:, 0]
        paths += [path + np.array([left - x.min(), 0]) for path in digit_paths]
        left += max(np.ptp(x), 25) + rng.uniform(0, 20)  # a narrow 1 must stay a separate stroke
    return paths


def generate_scribble_paths(rng: np.random.Generator) -> list[np.ndarray]:
    """Return the paths of random polylines (half of all calls), a zigzag or a spiral."""
    generators = (_generate_polylines, _generate_polylines, _generate_zigzag, _generate_spiral)
    return generators[rng.integers(len(generators))](rng)


def _generate_polylines(rng: np.random.Generator) -> list[np.ndarray]:
    stroke_count = rng.integers(1, 4)
    paths = rng.uniform(0, 100, (stroke_count, rng.integers(9, 18) // stroke_count, 2))
    return [interpolate_spline(path) if rng.random() < 0.7 else path for path in paths]


def _generate_zigzag(rng: np.random.Generator) -> list[np.ndarray]:
    point_count = rng.integers(6, 16)
    x = np.linspace(0, 100, point_count)
    y = np.arange(point_count) % 2 * rng.uniform(25, 100)
    path = _rotate_randomly(np.stack([x, y]).T + rng.normal(0, 5, (point_count, 2)), rng)
    return [interpolate_spline(path) if rng.random() < 0.5 else path]


def _generate_spiral(rng: np.random.Generator) -> list[np.ndarray]:
    """Return a spiral with a fixed center, or loops of fixed radius around a moving center."""
    t = np.linspace(0, 1, 80)
    angle = t * 2 * np.pi * rng.uniform(2.2, 5) * rng.choice([-1, 1])
    radius, center_shift = (50 * t, 0) if rng.random() < 0.5 else (25, rng.uniform(60, 140))
    points = np.stack([radius * np.cos(angle) + center_shift * t, radius * np.sin(angle)])
    return [_rotate_randomly(points.T, rng)]


def _rotate_randomly(path: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return path @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

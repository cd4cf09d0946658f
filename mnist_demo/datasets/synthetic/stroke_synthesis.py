"""Convert a stroke template to randomly perturbed paths that resemble handwriting.

A template lists control points "x,y" in a 100x100 square, with y pointing down, and a spline
interpolates them. "|" makes the preceding point a sharp corner, "/" starts a new stroke, and a
stroke that starts with "?" is included with probability 0.5.
"""

from functools import cache
from itertools import pairwise

import numpy as np

SAMPLES_PER_INTERVAL = 5  # spline samples from one control point to the next

type Segments = list[np.ndarray]  # the smooth sections of one stroke, which meet at corners


def synthesize_paths(
    template: str, rng: np.random.Generator, noise_scale: float = 1.0
) -> list[np.ndarray]:
    """Return one path of shape (point_count, 2) for each included stroke of `template`.

    Args:
        template: Control points, in the notation of this module's docstring.
        rng: The source of all randomness.
        noise_scale: Multiplies every random perturbation; 0 disables them.

    Example:
        >>> paths = synthesize_paths("16,2 84,0 | 42,100", np.random.default_rng(0))  # a 7
    """
    strokes = [
        segments
        for is_optional, segments in _parse_template(template)
        if not is_optional or rng.random() < 0.5
    ]
    paths = [_synthesize_stroke(segments, rng, noise_scale) for segments in strokes]
    return _warp_paths(paths, rng, noise_scale, mean_slant=0.08)


def perturb_paths(paths: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Return a random variant of recorded handwriting, scaled to a size of about 100."""
    size = max(np.ptp(np.concatenate(paths), axis=0).max(), 1e-6)
    displaced_paths = []
    for path in paths:
        # The displacement varies along the path, so loops can open or close and bars can move.
        t = np.linspace(0, 1, len(path))[:, None]
        sinusoids = np.sin(t * rng.normal(0, 6, 3) + rng.uniform(0, 2 * np.pi, 3))
        displacement = sinusoids @ rng.normal(0, 1.5, (3, 2)) + rng.normal(0, 1.5, 2)
        displaced_paths.append(path * 100 / size + displacement)
    return _warp_paths(displaced_paths, rng, noise_scale=0.9, mean_slant=0)


def interpolate_spline(points: np.ndarray) -> np.ndarray:
    """Return samples of the Catmull-Rom spline through `points`."""
    padded = np.concatenate([points[:1], points, points[-1:]])
    before, start, end, after = (
        padded[offset : offset + len(points) - 1, None] for offset in range(4)
    )
    t = np.arange(SAMPLES_PER_INTERVAL)[:, None] / SAMPLES_PER_INTERVAL
    smoothstep = t * t * (3 - 2 * t)
    tangent_term = t * (1 - t) * ((1 - t) * (end - before) - t * (after - start)) / 2
    samples = start + smoothstep * (end - start) + tangent_term
    return np.concatenate([samples.reshape(-1, 2), points[-1:]])


def _warp_paths(
    paths: list[np.ndarray], rng: np.random.Generator, noise_scale: float, mean_slant: float
) -> list[np.ndarray]:
    """Apply the same elastic and linear transform to all paths, which preserves intersections."""
    frequencies = rng.normal(0, 0.03, (2, 3))
    phases = rng.uniform(0, 2 * np.pi, 3)
    amplitudes = rng.normal(0, 3.5 * noise_scale, (3, 2))
    log_x_scale, slant, y_shear = rng.normal(0, [0.18, 0.17, 0.06]) * noise_scale
    transform = np.array([[np.exp(log_x_scale), y_shear], [-slant - mean_slant, 1]])
    return [(path + np.sin(path @ frequencies + phases) @ amplitudes) @ transform for path in paths]


def _synthesize_stroke(
    segments: Segments, rng: np.random.Generator, noise_scale: float
) -> np.ndarray:
    jittered = [segment + rng.normal(0, 1.8 * noise_scale, segment.shape) for segment in segments]
    for previous_segment, segment in pairwise(jittered):
        segment[0] = previous_segment[-1]
    # Real strokes start and end slightly early or late, so move both endpoints along the stroke.
    for segment, end_index, inner_index in ((jittered[0], 0, 1), (jittered[-1], -1, -2)):
        direction = segment[end_index] - segment[inner_index]
        length = max(np.hypot(*direction), 10)
        segment[end_index] += direction * rng.normal(0, 4 * noise_scale) / length
    path = np.concatenate([interpolate_spline(segment) for segment in jittered])
    if rng.random() < 0.1 * noise_scale:  # some real strokes end in a short hook
        path = np.concatenate([path, path[-1:] + rng.normal(0, 6 * noise_scale, 2)])
    return path + rng.normal(0, 1.5 * noise_scale, 2)


@cache
def _parse_template(template: str) -> list[tuple[bool, Segments]]:
    """Return (is_optional, segments) for each stroke."""
    strokes = []
    for stroke_text in template.split("/"):
        segments: Segments = []
        for segment_text in stroke_text.replace("?", "").split("|"):
            points = np.array([point.split(",") for point in segment_text.split()], float)
            segments.append(np.concatenate([segments[-1][-1:], points]) if segments else points)
        strokes.append(("?" in stroke_text, segments))
    return strokes

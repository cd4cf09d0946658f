"""Render handwriting, and simulate photos of it with known degradations."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from mnist_demo.preprocessing.strokes import Stroke, render_strokes

# Each stroke is a sequence of x y pairs in a box of height 10, with y pointing down.
DIGIT_STROKES = {
    "0": ["3 0 1 1 0 4 0 7 1 9 3 10 5 9 6 6 6 3 5 1 3 0"],
    "1": ["1 0 0.6 5 0 10"],
    "2": ["0 2 1 0.5 3 0 5 1 5.5 3 4 6 0 10 3 9.7 6.5 10"],
    "3": ["0 1 3 0 5 1 5 3 2.5 4.7 5 5.5 6 7.5 5 9.3 3 10 0 9"],
    "4": ["1.5 0 0 6 6.5 6", "5 1 4.5 10"],
    "5": ["1 0 0.5 4.5 3 4 5.3 5.3 5.7 7.5 4.5 9.5 2.5 10 0 9", "1 0 6 0"],
    "6": ["5 0 2 1.5 0.3 5 0 8 2 10 4.5 9.7 6 7.5 5 5.3 3 5 0.3 7"],
    "7": ["0 0.4 6 0 4 5 2.5 10"],
    "8": ["3 0 0.7 1 0.7 3 5.5 6.5 5.5 9 3 10 0.3 9 0.3 6.5 5.3 3 5.3 1 3 0"],
    "9": ["5.5 1.5 3 0 1 0.7 0 3 1.5 5 4 4.7 5.5 1.5 5.3 6 4.5 10"],
}


def parse_paths(*strokes):
    """Parse strokes in the format of DIGIT_STROKES to paths of unit height."""
    return [np.array(stroke.split(), float).reshape(-1, 2) / 10 for stroke in strokes]


def get_digit_paths(label):
    return parse_paths(*DIGIT_STROKES[label])


def arrange_in_row(digits, gap=0.25, slope=0.0, slant=0.0, top=0.0):
    """Return the paths of unit-height `digits`, from left to right, rotated by `slope` radians."""
    row_paths, left = [], 0.0
    for paths in digits:
        row_paths += [path + np.outer(0.5 - path[:, 1], (slant, 0)) + (left, 0) for path in paths]
        left += np.concatenate(paths)[:, 0].max() + gap
    rotation = np.array([[np.cos(slope), np.sin(slope)], [-np.sin(slope), np.cos(slope)]])
    return [path @ rotation + (0, top) for path in row_paths]


def render_paths(
    paths, size=(480, 360), fill_fraction=0.55, stroke_width=0.04, position=(0.5, 0.5)
):
    """Render `paths` bright on black. `stroke_width` is a fraction of a digit's height."""
    points = np.concatenate(paths)
    extent = np.ptp(points, axis=0) + stroke_width
    canvas_size = np.multiply(size, 2)  # supersampled for antialiasing
    scale = fill_fraction * (canvas_size / extent).min()
    offset = np.multiply(position, canvas_size - extent * scale) + stroke_width * scale / 2
    strokes = [
        Stroke((path - points.min(axis=0)) * scale + offset, stroke_width * scale) for path in paths
    ]
    return np.asarray(Image.fromarray(render_strokes(strokes, tuple(canvas_size))).reduce(2))


class Scene(NamedTuple):
    """The parameters of a simulated photo."""

    background_color: tuple = (225, 222, 212)
    stroke_color: tuple = (35, 35, 45)
    stroke_texture: float = 0  # the variation in opacity, as in pencil and chalk
    ruling: str = ""  # "lines" or "grid"
    line_color: tuple = (150, 175, 205)
    line_spacing: float = 0.11
    angle_degrees: float = 3
    warp: float = 0  # perspective and page curl
    has_margin_line: bool = False
    speckle_count: int = 0
    desk_color: tuple | None = None
    light_falloff: float = 0.15
    shadow_opacity: float = 0
    finger_shadow_opacity: float = 0  # a long, narrow shadow
    blur_sigma: float = 0.7
    noise_sigma: float = 2.5
    jpeg_quality: int = 80


def simulate_photo(foreground, scene, seed=0):
    """Return a JPEG file of `foreground` with the degradations of `scene`."""
    rng = np.random.default_rng(seed)
    shape = height, width = foreground.shape
    y, x = (np.indices(shape, np.float32) - [[[height / 2]], [[width / 2]]]) / max(shape)

    def project_coordinates(degrees):
        return x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))

    def sample_smooth_noise(sigma):
        noise = ndimage.gaussian_filter(rng.standard_normal(shape), sigma)
        return noise / noise.std()

    def compute_line_alpha(distance):
        return np.clip(1.3 - abs(distance) / max(0.002, 1 / max(shape)), 0, 1)

    def blend_color(alpha, color):
        image[:] += alpha[..., None] * (np.array(color) - image)

    image = np.full((height, width, 3), scene.background_color, np.float32)
    page_x = project_coordinates(scene.angle_degrees)
    page_y = project_coordinates(scene.angle_degrees + 90)
    page_x, page_y = page_x / (1 + scene.warp * page_y), page_y / (1 + scene.warp * page_x)
    page_y = page_y + 0.15 * scene.warp * page_x**2
    for axis in {"": [], "lines": [page_y], "grid": [page_y, page_x]}[scene.ruling]:
        offset = (axis + rng.random()) % scene.line_spacing - scene.line_spacing / 2
        blend_color(compute_line_alpha(offset), scene.line_color)
    if scene.has_margin_line:
        blend_color(compute_line_alpha(page_x + 0.3 * width / max(shape)), (205, 80, 90))
    for _ in range(scene.speckle_count):
        distance = np.hypot(x - rng.uniform(-0.5, 0.5), y - rng.uniform(-0.5, 0.5))
        blend_color(compute_line_alpha(distance / 2), scene.stroke_color)
    texture = 0.8 + 0.6 * sample_smooth_noise(0.8) + 0.4 * sample_smooth_noise(12)
    alpha = foreground / 255 * (1 - np.clip(scene.stroke_texture * texture, 0, 1))
    if sum(scene.stroke_color) < sum(scene.background_color):  # multiply blend over ruled lines
        image *= 1 - alpha[..., None] * (1 - np.divide(scene.stroke_color, scene.background_color))
    else:
        blend_color(alpha, scene.stroke_color)
        residue_alpha = np.clip(0.05 * sample_smooth_noise(15), 0, 1)  # an erased chalkboard
        blend_color(residue_alpha, scene.stroke_color)
    if scene.desk_color:
        half_extent = rng.uniform(0.33, 0.45, 2) * shape / max(shape)
        desk_mask = (abs(page_y) > half_extent[0]) | (abs(page_x) > half_extent[1])
        desk_texture = 1 + 0.12 * sample_smooth_noise((1, 25))
        image[desk_mask] = desk_texture[desk_mask][:, None] * scene.desk_color

    light_direction = project_coordinates(rng.uniform(0, 360))
    illumination = 1 - scene.light_falloff * (0.5 + light_direction + x**2 + y**2)
    edge_distance = (
        project_coordinates(rng.uniform(0, 360))
        + 0.02 * sample_smooth_noise(30)
        + rng.uniform(-0.15, 0.15)
    )
    penumbra_width = rng.uniform(0.004, 0.05)
    illumination *= 1 - scene.shadow_opacity * (1 + np.tanh(edge_distance / penumbra_width)) / 2
    finger_angle = rng.uniform(0, 360)
    finger_x = project_coordinates(finger_angle + 90) - 0.05
    finger_y = np.maximum(project_coordinates(finger_angle), 0)
    finger_distance = np.hypot(finger_x, finger_y) - 0.08
    illumination *= 1 - scene.finger_shadow_opacity * (1 - np.tanh(finger_distance / 0.02)) / 2
    sigmas = (scene.blur_sigma, scene.blur_sigma, 0)
    image = ndimage.gaussian_filter(image * illumination[..., None], sigmas)
    image += scene.noise_sigma * rng.standard_normal((height, width, 1))
    return encode_image(image.clip(0, 255).astype(np.uint8), "JPEG", quality=scene.jpeg_quality)


def sample_difficult_scene(rng):
    """Return a scene with a random combination of degradations."""
    parameters = {
        "blur_sigma": rng.uniform(0.5, 2),
        "light_falloff": rng.uniform(0, 0.4),
        "noise_sigma": rng.uniform(1, 5),
    }
    ruled_paper = {
        "ruling": rng.choice(["lines", "grid"]),
        "line_spacing": rng.uniform(0.05, 0.2),
        "angle_degrees": rng.normal(0, 8),
        "warp": rng.uniform(0, 0.15),
        "has_margin_line": rng.random() < 0.3,
    }
    for probability, degradation in (
        (0.5, ruled_paper),
        (0.5, {"shadow_opacity": rng.uniform(0.2, 0.55)}),
        (0.2, {"finger_shadow_opacity": rng.uniform(0.2, 0.45)}),
        (0.25, {"desk_color": tuple(rng.uniform(40, 160, 3))}),
        (0.2, {"speckle_count": 8}),
        (0.5, {"stroke_color": (60, 70, 160), "stroke_texture": 0.2}),
        (0.33, PENCIL),
    ):
        parameters |= degradation if rng.random() < probability else {}
    return Scene(**parameters)


def simulate_screenshot(foreground, window_color="white", canvas_color="white", color="black"):
    """Return a PNG file of a drawing program, with a title bar, a button and a scroll bar."""
    height, width = foreground.shape
    image = Image.new("RGB", (width, height), window_color)
    draw = ImageDraw.Draw(image)
    canvas_box = (0.1 * width, 0.14 * height, 0.9 * width, 0.87 * height)
    draw.rectangle(canvas_box, canvas_color, "gray", 2)
    draw.rectangle((0, 0, width, 0.06 * height), "#24466e")
    draw.text((6, 2), "Untitled - Sketch", "white", font_size=0.04 * height)
    draw.rectangle((0.975 * width, 0.2 * height, 0.99 * width, 0.7 * height), "#606060")
    draw.rounded_rectangle((0.1 * width, 0.9 * height, 0.3 * width, 0.98 * height), 5, None, "gray")
    draw.text((0.13 * width, 0.91 * height), "Clear", "#777", font_size=0.05 * height)
    image.paste(color, mask=Image.fromarray(foreground))
    return encode_image(image, "PNG")


def encode_image(image, image_format, **options):
    """Return an in-memory file that holds `image`, an array or a Pillow image."""
    file = io.BytesIO()
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(file, image_format, **options)
    file.seek(0)
    return file


def compute_similarity(first, second):
    """Return the correlation of two images, blurred to tolerate a one-pixel shift."""
    blurred = [ndimage.gaussian_filter(image.astype(float), 1).ravel() for image in (first, second)]
    return np.corrcoef(blurred)[0, 1]


PENCIL = {"stroke_color": (150, 150, 152), "stroke_texture": 0.3}
CHALK = {"background_color": (45, 70, 58), "stroke_color": (230, 230, 222), "stroke_texture": 0.45}

# Maps each degradation to the options of `render_paths` and the scene for `simulate_photo`.
DEGRADATIONS = {
    "none": ({}, Scene()),
    "hard shadow": ({}, Scene(shadow_opacity=0.6)),
    "finger shadow": (
        {"stroke_width": 0.025},
        Scene(finger_shadow_opacity=0.5, stroke_color=(70, 75, 140)),
    ),
    "uneven illumination": ({}, Scene(light_falloff=0.6)),
    "dim and noisy": (
        {},
        Scene(
            background_color=(80, 72, 60), stroke_color=(35, 30, 30), noise_sigma=7, jpeg_quality=50
        ),
    ),
    "blur": ({}, Scene(blur_sigma=5)),
    "thin ballpoint": (
        {"stroke_width": 0.01},
        Scene(stroke_color=(60, 70, 160), stroke_texture=0.3, shadow_opacity=0.3),
    ),
    "faint pencil": (
        {"stroke_width": 0.02},
        Scene(stroke_color=(185, 183, 180), stroke_texture=0.3, shadow_opacity=0.3),
    ),
    "red ink": ({}, Scene(stroke_color=(215, 40, 50))),
    "yellow marker": ({"stroke_width": 0.1}, Scene(stroke_color=(225, 210, 70))),
    "blue on yellow": ({}, Scene(background_color=(240, 220, 90), stroke_color=(40, 60, 90))),
    "thick marker": ({"stroke_width": 0.17, "fill_fraction": 0.85}, Scene(shadow_opacity=0.3)),
    "chalk": ({"stroke_width": 0.06}, Scene(**CHALK)),
    "lined, with a margin": (
        {"stroke_width": 0.025},
        Scene(ruling="lines", has_margin_line=True, shadow_opacity=0.4),
    ),
    "black lines": ({"stroke_width": 0.02}, Scene(ruling="lines", line_color=(40, 40, 40))),
    "rotated grid": (
        {"stroke_width": 0.02},
        Scene(ruling="grid", angle_degrees=27, stroke_color=(70, 80, 160)),
    ),
    "pencil on a grid": ({"stroke_width": 0.02}, Scene(ruling="grid", line_spacing=0.06, **PENCIL)),
    "curled page": ({"stroke_width": 0.02}, Scene(ruling="grid", warp=0.2, **PENCIL)),
    "speckles": ({}, Scene(speckle_count=25)),
    "small digit in a large image": (
        {"size": (1200, 900), "fill_fraction": 0.06, "stroke_width": 0.06, "position": (0.3, 0.65)},
        Scene(shadow_opacity=0.4),
    ),
    "dark desk": ({"fill_fraction": 0.35}, Scene(desk_color=(95, 60, 35), angle_degrees=8)),
    "lined page on a desk": (
        {"fill_fraction": 0.3},
        Scene(
            desk_color=(150, 115, 80),
            ruling="lines",
            line_spacing=0.05,
            stroke_color=(70, 80, 160),
            shadow_opacity=0.3,
        ),
    ),
    "tight crop": ({"size": (130, 190), "fill_fraction": 1.0, "stroke_width": 0.07}, Scene()),
    "tight crop of marker": (
        {"size": (130, 190), "fill_fraction": 1.0, "stroke_width": 0.18},
        Scene(),
    ),
    "thumbnail": (
        {"size": (40, 40), "fill_fraction": 0.7, "stroke_width": 0.08},
        Scene(blur_sigma=0.4, light_falloff=0.3),
    ),
}

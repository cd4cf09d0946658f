"""Duration of the command line and the Python API, on small and large inputs."""

import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

import mnist_demo
from benchmarks.baseline import prepare_plain_app
from benchmarks.environment import use_temporary_data_directory
from mnist_demo.datasets.synthetic.generation import generate_digit_paths
from mnist_demo.preprocessing.strokes import fit_paths_to_canvas, render_strokes
from tests.helpers.server import ROOT

# The usual alternative: load Keras, resize each file, and predict them in one batch.
BASELINE_PREDICT_SCRIPT = """
import sys, pathlib, keras, numpy as np
from PIL import Image
files = sorted(pathlib.Path(sys.argv[2]).iterdir())
images = np.array([Image.open(file).convert("L").resize((28, 28)) for file in files])
print(keras.saving.load_model(sys.argv[1]).predict(images / 255, 128, verbose=0).argmax(1))
"""


def time_call(function: Callable[[], object], repeat_count: int = 1) -> float:
    return median(timeit.repeat(function, number=1, repeat=repeat_count))


def time_python(*arguments: object, repeat_count: int = 1) -> float:
    command = [sys.executable, *map(str, arguments)]
    run_command = partial(subprocess.run, command, cwd=ROOT, check=True, capture_output=True)
    return time_call(run_command, repeat_count)


def write_drawings(directory: Path, image_count: int) -> Path:
    """Write 280x280 drawings, dark on light. Each is saved up to twenty times, shifted."""
    directory.mkdir()
    rng = np.random.default_rng(image_count)
    for index in range(image_count):
        if index % 20 == 0:
            paths = generate_digit_paths(index // 20 % 10, rng)
            strokes = fit_paths_to_canvas(paths, rng.uniform(100, 220), rng.uniform(8, 20))
            foreground = render_strokes(strokes)
        shifted = np.roll(foreground, rng.integers(-15, 15, 2), axis=(0, 1))
        Image.fromarray(255 - shifted).save(directory / f"{index}.png", compress_level=1)
    return directory


def write_numbers(directory: Path, image_count: int) -> Path:
    """Write 560x280 images of three digits, dark on light."""
    directory.mkdir()
    rng = np.random.default_rng(image_count)
    for index in range(image_count):
        digits = [
            render_strokes(fit_paths_to_canvas(generate_digit_paths(digit, rng), 130, 11))
            for digit in rng.integers(10, size=3).tolist()
        ]
        foreground = np.pad(np.hstack([digit[:, 60:220] for digit in digits]), ((0, 0), (40, 40)))
        Image.fromarray(255 - foreground).save(directory / f"{index}.png")
    return directory


def print_duration(description: str, seconds: float, baseline: float | None = None) -> None:
    comparison = f"   baseline {baseline:.2f} s   {baseline / seconds:.1f}x" if baseline else ""
    print(f"{description:<30} {seconds:7.3f} s{comparison}", flush=True)


def main(scratch_directory: Path) -> None:
    time_command = partial(time_python, "-m", "mnist_demo")
    for argument in ("--help", "list"):
        print_duration(argument, time_command(argument, repeat_count=5))
    keras_path = Path(prepare_plain_app().name, "convnet.keras")
    for file_count in (1, 1000, 10_000):
        directory = write_drawings(scratch_directory / str(file_count), file_count)
        print_duration(
            f"predict, {file_count:,} files",
            time_command("predict", directory, "--json", repeat_count=5 if file_count == 1 else 1),
            time_python("-c", BASELINE_PREDICT_SCRIPT, keras_path, directory),
        )
    for split_name in ("validation", "train"):
        seconds = time_command("evaluate", "handwriting", "--split", split_name)
        print_duration(f"evaluate, {split_name}", seconds)
    print_duration("train fast-cnn, end to end", time_command("train", "fast-cnn"))
    print_duration("import-model", time_command("import-model", keras_path, "--name", "plain"))

    model, drawing = mnist_demo.load_model(), Image.open(scratch_directory / "1" / "0.png")
    for size in (280, 2800):
        predict = partial(model.predict, drawing.resize((size, size)))
        print_duration(f"Python predict, {size} px", time_call(predict, repeat_count=9))
    for digit_count in (4, 40):
        path = scratch_directory / "number.png"
        Image.fromarray(np.tile(np.asarray(drawing), (digit_count // 4, 4))).save(path)
        seconds = time_command("predict", path, "--number")
        print_duration(f"predict --number, {digit_count} digits", seconds)
    directory = write_numbers(scratch_directory / "numbers", 200)
    print_duration("predict --number, 200 files", time_command("predict", directory, "--number"))


if __name__ == "__main__":
    with use_temporary_data_directory() as data_directory:
        main(data_directory.parent)

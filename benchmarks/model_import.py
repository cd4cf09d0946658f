"""Duration of each import format, against loading the file in its own framework and predicting.

Usage: python -m benchmarks.model_import [PYTHON_WITH_TORCH]

Each side is a new process that predicts MNIST's test split, or one image. PyTorch is not a
dependency, so its rows need the path of an interpreter that has `torch` and `onnx`.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import mnist_demo
from benchmarks.commands import print_duration, time_call, time_python
from benchmarks.environment import use_temporary_data_directory

# Both scripts write a small and a large network, and train neither: only the time is measured.
WRITE_KERAS_SCRIPT = """
import sys, pathlib, keras, tensorflow as tf
from keras import layers
hidden_layers = {
    "small": [layers.Flatten(), layers.Dense(128, "relu")],
    "large": [layers.Conv2D(32, 3, activation="relu"), layers.Conv2D(64, 3, activation="relu"),
              layers.MaxPooling2D(), layers.Flatten(), layers.Dense(128, "relu")],
}
for size, hidden in hidden_layers.items():
    model = keras.Sequential([keras.Input((28, 28, 1)), *hidden, layers.Dense(10, "softmax")])
    path = pathlib.Path(sys.argv[1], size)
    model.export(str(path), verbose=False)
    model.save_weights(path.with_suffix(".weights.h5"))
    path.with_suffix(".json").write_text(model.to_json())
    converter = tf.lite.TFLiteConverter.from_saved_model(str(path))
    path.with_suffix(".tflite").write_bytes(converter.convert())
"""
WRITE_PYTORCH_SCRIPT = """
import sys, torch
from torch import nn
hidden_layers = {
    "small": [nn.Flatten(), nn.Linear(784, 128)],
    "large": [nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2),
              nn.Flatten(), nn.Linear(9216, 128)],
}
for size, hidden in hidden_layers.items():
    model, path = nn.Sequential(*hidden, nn.ReLU(), nn.Linear(128, 10)), f"{sys.argv[1]}/{size}"
    torch.save(model, path + ".pt")
    torch.onnx.export(model, (torch.zeros(1, 1, 28, 28),), path + ".onnx", dynamo=False)
"""
BASELINE_PREAMBLE = """
import sys, numpy as np
path, images = sys.argv[1], np.load(sys.argv[2])[..., None] / np.float32(255)
batches = np.split(images, range(128, len(images), 128))
"""
# By file suffix. A SavedModel is a directory, and has none.
BASELINE_SCRIPTS = {
    ".onnx": """
import torch
model = torch.load(path.replace(".onnx", ".pt"), weights_only=False).eval()  # written above
with torch.no_grad():
    [model(torch.from_numpy(batch).reshape(-1, 1, 28, 28)) for batch in batches]
""",
    ".tflite": """
import tensorflow as tf
run = tf.lite.Interpreter(path).get_signature_runner()
[run(**dict.fromkeys(run.get_input_details(), batch)) for batch in batches]
""",
    ".json": """
import keras
model = keras.models.model_from_json(open(path).read())
model.load_weights(path.replace(".json", ".weights.h5"))
model.predict(images, 128, verbose=0)
""",
    "": """
import tensorflow as tf
model = tf.saved_model.load(path)
[model.serve(batch) for batch in batches]
""",
}


def time_script(python: str, script: str, *arguments: Path) -> float:
    command = [python, "-c", script, *arguments]
    return time_call(partial(subprocess.run, command, check=True, capture_output=True))


def main(directory: Path, torch_python: str | None) -> None:
    images = mnist_demo.load_dataset("mnist").test.images
    np.save(directory / "all.npy", images)
    np.save(directory / "one.npy", images[:1])
    Image.fromarray(images[0]).save(directory / "one.png")
    time_script(sys.executable, WRITE_KERAS_SCRIPT, directory)
    interpreters = dict.fromkeys((".tflite", ".json", ""), sys.executable)
    if torch_python:
        time_script(torch_python, WRITE_PYTORCH_SCRIPT, directory)
        interpreters = {".onnx": torch_python} | interpreters

    time_command = partial(time_python, "-m", "mnist_demo")
    for suffix, python in interpreters.items():
        for size in ("small", "large"):
            path, name = directory / f"{size}{suffix}", f"{size}{suffix or '.saved_model'}"
            script = BASELINE_PREAMBLE + BASELINE_SCRIPTS[suffix]
            one_seconds, all_seconds = (
                time_script(python, script, path, directory / filename)
                for filename in ("one.npy", "all.npy")
            )
            options = ("--name", name, "--dataset", "mnist", "--pixels", "0-1")
            for arguments, baseline_seconds in (
                (("import-model", path, *options), all_seconds),
                (("predict", directory / "one.png", "--model", name), one_seconds),
                (("evaluate", name), all_seconds),
            ):
                print_duration(f"{name} {arguments[0]}", time_command(*arguments), baseline_seconds)


if __name__ == "__main__":
    with use_temporary_data_directory() as data_directory:
        main(data_directory.parent, next(iter(sys.argv[1:]), None))

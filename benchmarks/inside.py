"""Time the computations of the Inside page, without a browser: python -m benchmarks.inside

`benchmarks.draw` measures the page's frame rate in a browser.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import click
import numpy as np

from benchmarks.environment import use_temporary_data_directory
from mnist_demo import load_dataset, load_model
from mnist_demo.analysis.adversarial import generate_adversarial_example
from mnist_demo.analysis.gradient_descent import (
    apply_gradients,
    compute_class_accuracies,
    compute_gradients,
    compute_losses_along_gradient,
)
from mnist_demo.analysis.nearest_neighbors import find_nearest_neighbors
from mnist_demo.analysis.network_loading import load_network
from mnist_demo.datasets.synthetic.generation import generate_example_strokes
from mnist_demo.ui.components.drawing import encode_strokes
from mnist_demo.ui.components.gallery import select_dataset_image
from mnist_demo.ui.components.markup import format_html
from mnist_demo.ui.inside.context import InputSource
from mnist_demo.ui.inside.filters import render_filter
from mnist_demo.ui.inside.learning_effects import LEARNING_RATES, OTHER_IMAGE_COUNT
from mnist_demo.ui.inside.network_overview import render_network
from mnist_demo.ui.inside.neuron import prepare_neuron_data, render_neuron
from mnist_demo.ui.live.view import LiveInput


def measure_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


def print_frame_times(model_name: str) -> None:
    """Print the time from strokes to HTML for each live tab."""
    dataset, strokes = load_dataset(), encode_strokes(generate_example_strokes("digit", False))
    example_image = select_dataset_image(dataset, "test", 0)
    source = InputSource(load_model(model_name), dataset, strokes, None, example_image)
    renderers: dict[str, Callable] = {
        "Network": render_network,
        "Neuron": partial(render_neuron, data=prepare_neuron_data(source)),
    }
    if source.model.model_card.layers[0].kind == "conv":
        renderers["Filter"] = partial(render_filter, layer_indices=[0])

    def render_frame(render: Callable) -> str:
        return format_html(render(source.create_context(LiveInput(strokes))))

    for tab_name, render in renderers.items():
        milliseconds = 1000 * measure_seconds(partial(render_frame, render), 30)
        kilobytes = len(render_frame(render)) / 1000
        print(f"{model_name}, {tab_name}: {milliseconds:.1f} ms and {kilobytes:.0f} kB a frame")


def print_learning_step_time() -> None:
    """Print the time of the Learn tab's computation: a step, and the curve on other images."""
    network, split = load_network(load_model("tiny-mlp")), load_dataset().test
    other_images = split.take(slice(OTHER_IMAGE_COUNT))

    def take_step() -> None:
        gradients = compute_gradients(network, split.images[0], label=3).gradients
        compute_class_accuracies(apply_gradients(network, gradients, 0.05), other_images)
        compute_losses_along_gradient(network, gradients, (0, *LEARNING_RATES), other_images)

    print(f"tiny-mlp, Learn: {1000 * measure_seconds(take_step, 30):.1f} ms a step")


def print_attack_results(model_name: str, image_count: int) -> None:
    """Attack the first test images, each with a random wrong class, within 80 gray levels."""
    model, (images, labels) = load_model(model_name), load_dataset().test.take(slice(image_count))
    targets = (labels + np.random.default_rng(0).integers(1, 10, image_count)) % 10
    durations, fooled_count = [], 0
    for image, target in zip(images, targets.tolist(), strict=True):
        start_time = time.perf_counter()
        example = generate_adversarial_example(model, image, target, 80)
        durations.append(time.perf_counter() - start_time)
        fooled_count += int(model.compute_logits(example[None]).argmax() == target)
    print(
        f"{model_name}, Fool it: {fooled_count} of {image_count} fooled; "
        f"median {statistics.median(durations):.3f} s, slowest {max(durations):.3f} s"
    )


@click.command()
@click.option("--images", "image_count", default=200, help="Test images to attack.")
def main(image_count: int) -> None:
    with use_temporary_data_directory():
        dataset = load_dataset()
        search = partial(find_nearest_neighbors, load_model(), dataset, dataset.test.images[0], 27)
        print(f"First look-alikes: {measure_seconds(search):.2f} s")
        print(f"Later look-alikes: {measure_seconds(search, 5):.2f} s")
        for model_name in ("tiny-mlp", "fast-cnn", "handwriting"):
            print_frame_times(model_name)
        print_learning_step_time()
        for model_name in ("fast-cnn", "handwriting"):
            print_attack_results(model_name, image_count)


if __name__ == "__main__":
    main()

"""The training loop, with live metrics, against Keras's Model.fit. Both are warmed up first.

python -m benchmarks.training [fast-cnn softmax mlp cnn] [--baseline-runs 3]
"""

import argparse
import os
import subprocess
import sys
from statistics import median

from benchmarks.environment import use_temporary_data_directory
from mnist_demo.models.architecture import plan_layers
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.presets import PRESETS
from mnist_demo.runs.config import create_run_config
from mnist_demo.training.foreground import train_in_foreground
from mnist_demo.training.network import build_network

EVALUATION_SEEDS = (101, 102, 103, 104, 105)  # recipes were tuned on seeds below 100
TUNED_VARIABLES = ("TF_ENABLE_ONEDNN_OPTS", "TF_NUM_INTEROP_THREADS")  # set by mnist_demo.training


def train_preset(preset_name: str, seed: int) -> ModelCard:
    return train_in_foreground(create_run_config(preset_name, seed=seed))


def time_baseline(preset_name: str, seed: int) -> float:
    """Return the seconds that Keras takes in a process with TensorFlow's default settings."""
    recipe = PRESETS[preset_name].recipe
    output = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.keras_baseline", preset_name, str(seed)],
        input=build_network(recipe, plan_layers(recipe, 10)).to_json(),
        env={name: value for name, value in os.environ.items() if name not in TUNED_VARIABLES},
        text=True,
    )
    return float(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset_names", nargs="*", default=["fast-cnn"], metavar="RECIPE")
    parser.add_argument("--baseline-runs", type=int, default=1, choices=range(1, 6))
    arguments = parser.parse_args()
    for name in arguments.preset_names:
        seeds = EVALUATION_SEEDS if name == "fast-cnn" else (0,)
        model_cards = [train_preset(name, seed) for seed in seeds]
        baselines = [time_baseline(name, seed) for seed in seeds[: arguments.baseline_runs]]
        print(f"{name} seeds:", *(f"{card.test_accuracy:.2%}" for card in model_cards))
        print("Keras runs, s:", *(f"{seconds:.1f}" for seconds in baselines))
        seconds = median(model_card.train_seconds for model_card in model_cards)
        accuracy = median(model_card.test_accuracy for model_card in model_cards)
        baseline = median(baselines)
        print(
            f"{name} {accuracy:.2%}: {seconds:.2f} s, Keras {baseline:.1f} s, "
            f"{baseline / seconds:.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    with use_temporary_data_directory():
        main()

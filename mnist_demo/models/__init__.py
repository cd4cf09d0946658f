"""Recipes, model cards, the model registry, and inference without TensorFlow."""

# Defined here so that the CLI can read it without importing NumPy or LiteRT.
DEFAULT_MODEL_NAME = "handwriting"

"""Release tooling, which is not part of the wheel."""

import mnist_demo.training  # noqa: F401  # configures TensorFlow, so it must precede Keras

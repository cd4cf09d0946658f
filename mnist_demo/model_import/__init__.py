"""Import of users' models. Some formats need TensorFlow, so it never runs in the server process.

Start with `pipeline.py`. A Keras file is rebuilt as a standard network (`keras_import.py`), and
every other format is stored as the ONNX or LiteRT graph that it is (`graph_import.py`).
"""

import mnist_demo.training  # noqa: F401  # sets the environment variables that Keras reads on import

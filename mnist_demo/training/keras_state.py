"""Isolate this package's use of Keras from a notebook that runs in the same process."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import keras
import numpy as np


@contextmanager
def preserve_keras_state() -> Iterator[None]:
    """Build float32 layers, then restore the caller's dtype policy and global random states.

    `keras.utils.set_random_seed` also reseeds Python and NumPy.
    """
    dtype_policy = keras.config.dtype_policy()
    python_state, numpy_state = random.getstate(), np.random.get_state()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(dtype_policy)
        random.setstate(python_state)
        np.random.set_state(numpy_state)

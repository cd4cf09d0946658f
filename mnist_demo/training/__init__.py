"""Training with TensorFlow, in the worker process or the CLI but never in the server.

Start with `train_step.py`, then `trainer.py` (the loop) and `job.py` (a run from start to finish).
"""

import os
import platform

# TensorFlow and Keras read these variables on import, which happens after this module runs.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
# The steps of a small network are too short to gain from running operations in parallel.
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
# oneDNN halves the time of convolutions, but TensorFlow enables it only on some x86 processors.
if platform.machine().lower() in ("x86_64", "amd64"):
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

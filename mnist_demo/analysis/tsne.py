"""Run t-SNE in a subprocess, so that scikit-learn is never loaded into the server."""

import io
import sys
import threading
from subprocess import PIPE

import numpy as np

from mnist_demo.array_types import FloatArray
from mnist_demo.errors import UserError
from mnist_demo.utils.processes import lower_process_priority, start_module_process

MIN_TSNE_POINTS = 5
_MAX_PCA_COMPONENTS = 50
_SINGLE_THREAD_ENV = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class TsneRunner:
    """Runs one single-threaded subprocess at a time, leaving the other cores for drawings."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def fit_transform(self, embeddings: FloatArray) -> FloatArray:
        """Return coordinates in [0, 1] x [0, 1] for each row of `embeddings`."""
        with self._lock:
            process = start_module_process(
                __name__, extra_env=_SINGLE_THREAD_ENV, stdin=PIPE, stdout=PIPE
            )
            output, _ = process.communicate(_serialize_array(embeddings))
        if process.returncode:
            raise UserError(
                f"The t-SNE process exited with code {process.returncode}: see the terminal."
            )
        return np.load(io.BytesIO(output))


tsne_runner = TsneRunner()


def _fit_tsne(embeddings: FloatArray) -> FloatArray:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if not np.ptp(embeddings, axis=0).any():  # dead units give every image the same embedding
        return np.full((len(embeddings), 2), 0.5, np.float32)
    if min(embeddings.shape) > _MAX_PCA_COMPONENTS:  # the remaining components are mostly noise
        embeddings = PCA(_MAX_PCA_COMPONENTS, random_state=0).fit_transform(embeddings)
    tsne = TSNE(
        perplexity=min(20, len(embeddings) / 4),
        angle=0.9,  # a coarse Barnes-Hut approximation: much faster, with equally distinct clusters
        max_iter=400,
        init="pca" if embeddings.shape[1] > 1 else "random",
        random_state=0,
    )
    coordinates = tsne.fit_transform(embeddings)
    return (coordinates - coordinates.min(axis=0)) / np.maximum(np.ptp(coordinates, axis=0), 1e-9)


def _serialize_array(array: FloatArray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def main() -> None:
    """Read embeddings from stdin and write coordinates to stdout, both in .npy format."""
    lower_process_priority(niceness=5)  # predictions for drawings take precedence
    embeddings = np.load(io.BytesIO(sys.stdin.buffer.read()))
    sys.stdout.buffer.write(_serialize_array(_fit_tsne(embeddings)))


if __name__ == "__main__":
    main()

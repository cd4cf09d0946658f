"""Caches for results that all users share. Each is computed once, while other callers wait."""

import hashlib
import io
import logging
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache, cached
from cachetools.keys import hashkey

from mnist_demo.utils.storage import get_data_directory, write_atomically

logger = logging.getLogger(__name__)

MAX_MEMORY_BYTES = 100 * 2**20
MAX_DISK_BYTES = 500 * 2**20

# The name of the computation and the IDs of its inputs. Never use an input's name: it is reusable.
type CacheKey = tuple[str | int, ...]


def shared_cache[FunctionT: Callable[..., Any]](
    max_size: int, key: Callable[..., Hashable] = hashkey
) -> Callable[[FunctionT], FunctionT]:
    """Return a memoizing decorator, under which concurrent callers of one key share one call.

    With `functools.lru_cache`, thirty users who open a page together would compute thirty copies.

    Args:
        max_size: The number of results to retain. The least recently used is evicted first.
        key: Maps the function's arguments to the cache key. By default it is all of them.

    Example:
        @shared_cache(max_size=8, key=lambda dataset: dataset.id)
        def compute_mean_image(dataset: Dataset) -> FloatArray: ...
    """
    return cached(LRUCache(max_size), key, condition=threading.Condition())  # type: ignore[return-value]


class ArrayCache:
    """A thread-safe LRU cache in memory, backed by files in the data directory.

    Args:
        max_memory_bytes: The limit on the total size of the arrays in memory. A single array
            that exceeds it is retained as the only entry.
        max_disk_bytes: The limit on the total size of the files. The oldest are evicted first.

    Example:
        logits = array_cache.get_or_compute(("logits", model_id, dataset_id), compute_logits)
    """

    def __init__(
        self, max_memory_bytes: int = MAX_MEMORY_BYTES, max_disk_bytes: int = MAX_DISK_BYTES
    ) -> None:
        self._max_disk_bytes = max_disk_bytes
        self._memory: LRUCache[Path, np.ndarray] = LRUCache(
            max_memory_bytes, getsizeof=lambda array: min(array.nbytes, max_memory_bytes)
        )
        self._key_locks: WeakValueDictionary[Path, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()  # guards both mappings; never held during a computation

    def __contains__(self, key: CacheKey) -> bool:
        """Return whether `key` is cached, so that a page can decide to display progress."""
        path = _get_cache_path(key)
        with self._lock:
            is_in_memory = path in self._memory
        return is_in_memory or path.exists()

    def get_or_compute(self, key: CacheKey, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return the array for `key`. Concurrent callers share a single call to `compute`."""
        path = _get_cache_path(key)
        with self._lock:
            key_lock = self._key_locks.setdefault(path, threading.Lock())
        with key_lock:
            with self._lock:
                array = self._memory.get(path)
            if array is not None:
                return array
            array = _read_array(path)
            if array is None:
                array = compute()
                self._write_array(path, array)
            with self._lock:
                self._memory[path] = array
            return array

    def clear_memory(self) -> None:
        """Evict every array from memory, and keep the files."""
        with self._lock:
            self._memory.clear()

    def _write_array(self, path: Path, array: np.ndarray) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, array, allow_pickle=False)  # unlike .npy, .npz has a checksum
        try:
            write_atomically(path, buffer.getvalue())
            self._evict_oldest_files(path.parent)
        except OSError as error:  # a full or read-only disk leaves the memory cache usable
            logger.warning("Could not update the disk cache: %s", error)

    def _evict_oldest_files(self, directory: Path) -> None:
        remaining_bytes = self._max_disk_bytes
        with suppress(FileNotFoundError):  # another thread or process is evicting concurrently
            for path in sorted(directory.glob("*.npz"), key=lambda path: -path.stat().st_mtime):
                remaining_bytes -= path.stat().st_size
                if remaining_bytes < 0:
                    path.unlink()


def _get_cache_path(key: CacheKey) -> Path:
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    return get_data_directory() / "cache" / f"{digest}.npz"


def _read_array(path: Path) -> np.ndarray | None:
    """Return the array stored at `path`, or None if the file is missing or corrupt."""
    try:
        with np.load(io.BytesIO(path.read_bytes())) as archive:
            [array] = archive.values()
            return array
    except FileNotFoundError:
        return None
    except Exception as error:  # corruption raises many types, and recomputing handles them all
        logger.warning("Ignoring the unreadable cache file %s: %r", path, error)
        return None


array_cache = ArrayCache()  # shared, so that the size limits apply to the whole process

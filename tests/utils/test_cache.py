import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mnist_demo.analysis.predictions import are_predictions_cached, predict_split
from mnist_demo.datasets.dataset import SPLIT_NAMES
from mnist_demo.datasets.registry import load_dataset, save_dataset
from mnist_demo.models.registry import delete_model_directory, load_model
from mnist_demo.utils.cache import ArrayCache, shared_cache
from tests.helpers.factories import copy_model

TIMEOUT_SECONDS = 60


@pytest.fixture
def cache():
    return ArrayCache()


def fail_if_called():
    pytest.fail("A cached array was recomputed.")


def make_array(length=3):
    return np.arange(length, dtype=np.uint8)


def test_get_or_compute_computes_once_and_persists_to_disk(cache):
    assert ("sum", 1) not in cache
    cache.get_or_compute(("sum", 1), make_array)
    cache.get_or_compute(("sum", 1), fail_if_called)
    cache.clear_memory()
    assert ("sum", 1) in cache and ("sum", "1") not in cache
    assert cache.get_or_compute(("sum", 1), fail_if_called).tolist() == [0, 1, 2]


def test_get_or_compute_shares_one_computation_without_blocking_other_keys(cache):
    started, released, calls = threading.Event(), threading.Event(), []

    def compute_when_released():
        calls.append(1)
        started.set()
        assert released.wait(TIMEOUT_SECONDS)
        return make_array()

    with ThreadPoolExecutor(5) as executor:
        futures = [
            executor.submit(cache.get_or_compute, ("slow",), compute_when_released)
            for _ in range(5)
        ]
        assert started.wait(TIMEOUT_SECONDS)
        cache.get_or_compute(("fast",), make_array)
        released.set()
    assert len(calls) == 1 and all(len(future.result()) == 3 for future in futures)


def test_get_or_compute_does_not_cache_exceptions(cache):
    with pytest.raises(ZeroDivisionError):
        cache.get_or_compute(("sum",), lambda: 1 / 0)
    assert len(cache.get_or_compute(("sum",), make_array)) == 3


@pytest.mark.parametrize("end_index", [0, 10, -10])
def test_get_or_compute_recomputes_truncated_file(cache, data_directory, caplog, end_index):
    cache.get_or_compute(("sum",), make_array)
    assert not caplog.records
    (path,) = (data_directory / "cache").iterdir()
    path.write_bytes(path.read_bytes()[:end_index])
    cache.clear_memory()
    assert len(cache.get_or_compute(("sum",), lambda: make_array(5))) == 5
    assert path.name in caplog.text


def test_get_or_compute_returns_correct_array_after_any_byte_is_corrupted(cache, data_directory):
    cache.get_or_compute(("sum",), make_array)
    (path,) = (data_directory / "cache").iterdir()
    content = path.read_bytes()
    for index in range(len(content)):
        path.write_bytes(content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :])
        cache.clear_memory()
        assert cache.get_or_compute(("sum",), make_array).tolist() == [0, 1, 2]


def test_array_cache_enforces_memory_and_disk_limits(data_directory):
    cache = ArrayCache(max_memory_bytes=25_000, max_disk_bytes=45_000)
    for key in range(10):
        cache.get_or_compute((key,), lambda: make_array(10_000))
        cache.get_or_compute((0,), fail_if_called)  # a recently used entry is not evicted
    assert len(cache._memory) == 2
    assert len(list((data_directory / "cache").iterdir())) == 4


def test_array_cache_retains_oversized_array_as_only_entry():
    cache = ArrayCache(max_memory_bytes=100, max_disk_bytes=0)
    cache.get_or_compute(("small",), make_array)
    cache.get_or_compute(("large",), lambda: make_array(200))
    assert ("large",) in cache and ("small",) not in cache


def test_array_cache_uses_memory_when_disk_is_full(cache, monkeypatch, caplog):
    def raise_disk_full(path, content):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("mnist_demo.utils.cache.write_atomically", raise_disk_full)
    cache.get_or_compute(("sum",), make_array)
    assert len(cache.get_or_compute(("sum",), fail_if_called)) == 3
    assert "No space left on device" in caplog.text


def test_cached_predictions_are_not_reused_for_new_model_with_same_name():
    mnist = load_dataset("mnist")
    splits = dict.fromkeys(SPLIT_NAMES, mnist.test.take(slice(50)))
    dataset = save_dataset("small", mnist.classes, splits, "digit")
    for bundled_name in ("softmax", "mlp"):
        copy_model(bundled_name, "mine")
        model = load_model("mine")
        assert not are_predictions_cached(model, dataset)
        expected = load_model(bundled_name).probabilities(dataset.test.images)
        np.testing.assert_allclose(predict_split(model, dataset).probabilities, expected, atol=1e-6)
        assert are_predictions_cached(model, dataset)
        delete_model_directory("mine")


def test_shared_cache_makes_concurrent_callers_share_one_call():
    caller_count, calls = 8, []
    barrier = threading.Barrier(caller_count, timeout=TIMEOUT_SECONDS)

    @shared_cache(max_size=1, key=lambda name, caller_index: name)
    def load(name, caller_index):
        calls.append(name)
        time.sleep(0.05)  # releases the GIL, so that the other callers arrive
        return object()

    def load_together(caller_index):
        barrier.wait()
        return load("first", caller_index)

    with ThreadPoolExecutor(caller_count) as executor:
        assert len(set(executor.map(load_together, range(caller_count)))) == 1
    load("second", 0)
    load("first", 0)
    assert calls == ["first", "second", "first"]

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from mnist_demo.models.history import (
    HISTORY_FILE,
    append_history_point,
    downsample_history,
    read_history,
    smooth_values,
)
from mnist_demo.models.registry import load_history
from tests.helpers.factories import copy_model


@given(st.integers(0, 300))
def test_downsample_history_preserves_endpoints_and_order(point_count):
    points = list(range(point_count))
    sampled = downsample_history(points)
    assert len(sampled) == min(point_count, 40) and sampled == sorted(set(sampled))
    assert sampled[:1] + sampled[-1:] == points[:1] + points[-1:]


def test_smooth_values_returns_exponential_moving_average():
    assert smooth_values([4, 0, 0], 0.5) == [4, 2, 1]


@pytest.mark.parametrize(
    ("original", "replacement", "expected_reason"),
    [(b'"guesses"', b'"labels"', "unknown field `labels`"), (b"{", b"?", "Expecting value")],
)
def test_read_history_logs_and_skips_invalid_line(caplog, original, replacement, expected_reason):
    path = copy_model("mlp", "mine") / HISTORY_FILE
    path.write_bytes(path.read_bytes().replace(original, replacement, 1))
    assert load_history("mine") == load_history("mlp")[1:]
    [message] = caplog.messages
    assert str(path) in message and expected_reason in message


def test_read_history_ignores_incomplete_last_line_without_logging(tmp_path, caplog):
    path, point = tmp_path / HISTORY_FILE, load_history("mlp")[0]
    append_history_point(path, point)
    path.write_bytes(path.read_bytes() + b'{"step":')
    assert read_history(path) == (point,)
    assert caplog.messages == []


def test_read_history_accepts_non_finite_metrics(tmp_path):
    point = replace(load_history("mlp")[0], train_metrics={"loss": math.inf})
    append_history_point(tmp_path / HISTORY_FILE, point)
    assert read_history(tmp_path / HISTORY_FILE) == (point,)

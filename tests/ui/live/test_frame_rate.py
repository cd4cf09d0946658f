import pytest

from mnist_demo.ui.live.frame_rate import (
    MIN_INTERVAL_SECONDS,
    TARGET_UTILIZATION,
    FrameRateController,
)

FRAME_SECONDS = 0.003


def test_interval_converges_to_target_utilization_and_recovers():
    now = 0.0
    controller = FrameRateController(lambda: now)
    for pen_count in (1, 10, 100, 1):
        for index in range(3000):
            now += controller.interval_seconds / pen_count
            controller.record_frame(str(index % pen_count), FRAME_SECONDS)
        expected = max(pen_count * FRAME_SECONDS / TARGET_UTILIZATION, MIN_INTERVAL_SECONDS)
        assert controller.interval_seconds == pytest.approx(expected, rel=0.01)


def test_single_user_is_not_slowed_however_long_a_frame_takes():
    now = 0.0
    controller = FrameRateController(lambda: now)
    for _ in range(100):
        now += 0.04
        controller.record_frame("token", 0.04)
    assert controller.interval_seconds == MIN_INTERVAL_SECONDS

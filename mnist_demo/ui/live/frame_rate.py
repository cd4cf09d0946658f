"""Lower the frame rate under load, so that finished drawings do not wait in a queue."""

import time
from collections.abc import Callable

MIN_INTERVAL_SECONDS, MAX_INTERVAL_SECONDS = 1 / 60, 4.0
TARGET_UTILIZATION = 0.6  # the fraction of time that rendering may take
_WINDOW_SECONDS = 0.25


class FrameRateController:
    """Adjusts one interval between frames, shared by all users, to the time spent rendering.

    Durations are wall-clock times, so other work on the machine also lengthens the interval.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.interval_seconds = MIN_INTERVAL_SECONDS
        self._clock = clock
        self._window_start_time = clock()
        self._busy_seconds = 0.0
        self._tokens: set[str] = set()  # of the sessions that had a frame in this window

    def record_frame(self, token: str, duration_seconds: float) -> None:
        """Add one frame's duration, and update `interval_seconds` at the end of each window."""
        self._busy_seconds += duration_seconds
        self._tokens.add(token)
        window_seconds = self._clock() - self._window_start_time
        if window_seconds < _WINDOW_SECONDS:
            return
        # The load is proportional to the frame rate. The limit of 2 damps a single slow frame.
        factor = min(self._busy_seconds / window_seconds / TARGET_UTILIZATION, 2)
        if len(self._tokens) == 1:  # nobody is waiting for a single user's frames
            factor = min(factor, 0.5)
        interval_seconds = self.interval_seconds * factor
        self.interval_seconds = min(
            max(interval_seconds, MIN_INTERVAL_SECONDS), MAX_INTERVAL_SECONDS
        )
        self._window_start_time, self._busy_seconds = self._clock(), 0.0
        self._tokens.clear()

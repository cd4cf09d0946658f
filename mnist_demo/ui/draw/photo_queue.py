"""One low-priority thread for all users' photos, so that they never hold up a pen.

Decoding a photo takes tens of megabytes, so reading one at a time also bounds the memory.
"""

import io
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from mnist_demo.errors import UserError
from mnist_demo.models.model import Model

MAX_QUEUED_PHOTOS = 100
_NICENESS = 10

type Recognizer[T] = Callable[[Model, BinaryIO], T]


def _lower_thread_priority() -> None:
    if sys.platform == "linux":  # elsewhere a priority applies to the whole process
        os.nice(_NICENESS)


_executor = ThreadPoolExecutor(1, "photo", _lower_thread_priority)
_queue_slots = threading.BoundedSemaphore(MAX_QUEUED_PHOTOS)


@dataclass
class Photo:
    """An uploaded file, and the last job that was queued for it."""

    content: bytes = field(repr=False)
    _job_key: tuple[object, str] | None = None
    _job: Future[Any] = field(default_factory=Future)

    def recognize[T](self, recognizer: Recognizer[T], model: Model) -> T:
        """Wait for `recognizer(model, file)`. A rerun reuses the job instead of queuing another.

        Raises:
            UserError: The queue is full, or `recognizer` raised it.
        """
        job_key = recognizer, model.model_card.id
        if job_key != self._job_key:
            if not _queue_slots.acquire(blocking=False):
                raise UserError(
                    f"{MAX_QUEUED_PHOTOS} photos are already waiting: try again in a minute."
                )
            self._job = _executor.submit(_run_recognizer, recognizer, model, self.content)
            self._job.add_done_callback(lambda job: _queue_slots.release())
            self._job_key = job_key
        result: T | str = self._job.result()
        if isinstance(result, str):
            raise UserError(result)
        return result


def _run_recognizer[T](recognizer: Recognizer[T], model: Model, content: bytes) -> T | str:
    try:
        return recognizer(model, io.BytesIO(content))
    except UserError as error:
        return str(error)  # the exception's traceback would keep the decoded image in memory

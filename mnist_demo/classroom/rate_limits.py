"""Limits on students' connections and uploads, which the server keeps in memory."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mnist_demo.classroom.authentication import User
from mnist_demo.errors import UserError

MAX_STUDENT_WEBSOCKETS = 1500  # a tab has two: Streamlit's and the live route's
MAX_PHOTO_MEGABYTES = 50
MAX_STORED_MEGABYTES = 1000  # all students' files that are in memory at one time
WINDOW_SECONDS = 60
# Limits per window. Thirty phones that each upload five 5 MB photos stay well below them.
MAX_FILES_PER_STUDENT = 30
MAX_MEGABYTES_PER_STUDENT = 200
MAX_FILES_PER_CLASS = 600
MAX_MEGABYTES_PER_CLASS = 1500


class _Upload(NamedTuple):
    timestamp: float
    user_id: str
    megabytes: float


class UploadRateLimiter:
    """A sliding window limit on the count and total size of uploads.

    It has no lock, because only the server's event loop calls it.

    Args:
        clock: Returns a monotonic time in seconds.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._uploads: deque[_Upload] = deque()

    def admit_upload(self, user: User, megabytes: float, stored_megabytes: float = 0) -> None:
        """Record an upload, or raise `UserError` if it exceeds a limit.

        Args:
            user: The uploader. The teacher is exempt.
            megabytes: The size of the upload.
            stored_megabytes: The size of the students' files that are already in memory.
        """
        if user.is_teacher:
            return
        if not 0 <= megabytes < MAX_PHOTO_MEGABYTES + 1:  # 1 MB allows for multipart encoding
            raise UserError(
                f"A student can upload up to {MAX_PHOTO_MEGABYTES} MB; got {megabytes:,.0f} MB."
            )
        if stored_megabytes + megabytes > MAX_STORED_MEGABYTES:
            raise UserError(
                f"The server holds {stored_megabytes:,.0f} MB of students' files, and the limit "
                f"is {MAX_STORED_MEGABYTES:,} MB: try again when others have removed theirs."
            )
        now = self._clock()
        while self._uploads and self._uploads[0].timestamp < now - WINDOW_SECONDS:
            self._uploads.popleft()
        new_upload = _Upload(now, user.id, megabytes)
        class_uploads = [*self._uploads, new_upload]
        user_uploads = [upload for upload in class_uploads if upload.user_id == user.id]
        _check_limits(user_uploads, MAX_FILES_PER_STUDENT, MAX_MEGABYTES_PER_STUDENT, "You")
        _check_limits(class_uploads, MAX_FILES_PER_CLASS, MAX_MEGABYTES_PER_CLASS, "The class")
        self._uploads.append(new_upload)


def _check_limits(
    uploads: Sequence[_Upload], max_file_count: int, max_megabytes: int, uploader: str
) -> None:
    total_megabytes = sum(upload.megabytes for upload in uploads)
    if len(uploads) > max_file_count or total_megabytes > max_megabytes:
        raise UserError(
            f"{uploader} can upload {max_file_count} files and {max_megabytes:,} MB per minute, "
            f"and this would make {len(uploads)} files and {total_megabytes:,.0f} MB: "
            "wait a minute."
        )

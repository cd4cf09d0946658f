from unittest.mock import Mock

import pytest

from mnist_demo import UserError
from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.rate_limits import UploadRateLimiter
from tests.helpers.factories import TEACHER


@pytest.mark.parametrize(
    ("student_count", "files_per_student", "megabytes", "message"),
    [
        (1, 30, 0.1, "You can upload 30 files .* would make 31 files"),
        (1, 4, 50, "You can upload .* 200 MB .* 250 MB"),
        (20, 30, 0.1, "class can upload 600 files .* would make 601 files"),
        (30, 1, 50, "class can upload .* 1,500 MB .* 1,550 MB"),
    ],
)
def test_admit_upload_enforces_student_limits_for_one_minute(
    student_count, files_per_student, megabytes, message
):
    clock = Mock(return_value=0)
    rate_limiter = UploadRateLimiter(clock)
    for student_index in list(range(student_count)) * files_per_student:
        rate_limiter.admit_upload(User(str(student_index), is_teacher=False), megabytes)
    next_student = User("0" if student_count == 1 else "other", is_teacher=False)
    with pytest.raises(UserError, match=message):
        rate_limiter.admit_upload(next_student, megabytes)
    rate_limiter.admit_upload(TEACHER, 500)
    clock.return_value = 61
    rate_limiter.admit_upload(next_student, megabytes)

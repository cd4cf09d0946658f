import io
import tempfile

import pytest

from mnist_demo.classroom.permissions import (
    delete_dataset,
    preview_dataset_upload,
    save_dataset_upload,
)
from mnist_demo.errors import UserError
from tests.helpers.csv_datasets import make_two_class_csv
from tests.helpers.factories import STUDENT, TEACHER


@pytest.fixture
def uploaded_files():
    indices_by_name = {"../train.csv": range(30), "C:\\data\\test.csv": range(30, 40)}
    return [
        (name, io.BytesIO(make_two_class_csv(indices))) for name, indices in indices_by_name.items()
    ]


def test_preview_dataset_upload_leaves_no_temporary_files(uploaded_files, tmp_path, monkeypatch):
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    preview = preview_dataset_upload(TEACHER, uploaded_files)
    assert preview.image_count == 40 and len(preview.splits["test"].labels) == 10
    with pytest.raises(UserError, match="twice"):
        preview_dataset_upload(TEACHER, uploaded_files * 2)
    assert not list(temporary_directory.iterdir())


def test_dataset_actions_require_teacher(uploaded_files):
    preview = preview_dataset_upload(TEACHER, uploaded_files)
    save_dataset_upload(TEACHER, "teacher-dataset", preview)
    for action, arguments in (
        (preview_dataset_upload, [uploaded_files]),
        (save_dataset_upload, ["student-dataset", preview]),
        (delete_dataset, ["teacher-dataset"]),
    ):
        with pytest.raises(UserError, match="Only the teacher"):
            action(STUDENT, *arguments)

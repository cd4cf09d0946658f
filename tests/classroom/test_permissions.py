import pytest

from mnist_demo import UserError
from mnist_demo.classroom import permissions
from mnist_demo.classroom.permissions import set_student_training_enabled, upload_model
from tests.helpers.factories import STUDENT, TEACHER


@pytest.mark.parametrize(
    ("action", "arguments"),
    [
        (set_student_training_enabled, [True]),
        (permissions.rename_model, ["model", "renamed"]),
        (permissions.delete_model, ["model"]),
        (permissions.delete_student_models, []),
        (upload_model, [b"", "model.keras", "model"]),
    ],
)
def test_management_actions_reject_students(action, arguments):
    with pytest.raises(UserError, match="Only the teacher"):
        action(STUDENT, *arguments)


def test_upload_model_rejects_a_name_in_use():
    with pytest.raises(UserError, match="already in use"):
        upload_model(TEACHER, b"", "model.keras", "softmax")

"""The protocol between the server and the import subprocess, with a stub for the subprocess."""

import pytest

from mnist_demo import UserError
from mnist_demo.models import upload

pytestmark = pytest.mark.slow

STUB_WORKER_TEMPLATE = """
import sys
from pathlib import Path
from mnist_demo.errors import UserError
from mnist_demo.models.registry import load_model_card
from mnist_demo.models.upload import handle_import_request

def import_model(path, request):
    assert path.read_bytes() == b"content"
    assert (request.name, request.dataset_name, request.input_scaling) == ("mine", None, "0-1")
    {statement}

handle_import_request(Path(sys.argv[1]), import_model)
print("Traceback in an unrelated log line", file=sys.stderr)
"""


@pytest.fixture
def stub_importer(tmp_path, monkeypatch):
    """A function that uploads a model to a worker whose import ends with `statement`."""

    def import_with_stub(statement):
        source = STUB_WORKER_TEMPLATE.format(statement=statement)
        (tmp_path / "stub_worker.py").write_text(source, encoding="utf-8")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setattr(upload, "IMPORT_WORKER_MODULE", "stub_worker")
        return upload.import_uploaded_model(b"content", "a.h5", "mine", None, "0-1")

    return import_with_stub


def test_import_uploaded_model_returns_model_card_named_in_response(stub_importer):
    assert stub_importer("return load_model_card('mlp')").name == "mlp"


def test_import_uploaded_model_raises_user_error_regardless_of_stderr(stub_importer):
    with pytest.raises(UserError, match=r"^a\.h5: The layer 'é' is invalid\.$"):
        stub_importer("raise UserError(\"The layer 'é' is invalid.\")")


def test_import_uploaded_model_sends_crash_details_to_terminal_only(stub_importer, capfd):
    with pytest.raises(UserError, match="exited with code 1") as exception_info:
        stub_importer("raise RuntimeError('internal detail')")
    assert "internal detail" not in str(exception_info.value)
    assert "internal detail" in capfd.readouterr().err

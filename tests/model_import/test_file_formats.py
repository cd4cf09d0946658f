"""Tests that a file is identified, and if need be refused, by its content alone."""

import gzip
import io
import json
import pickle
import subprocess
import sys
import zipfile

import h5py
import pytest

from mnist_demo.models.registry import get_model_directory
from tests.helpers.onnx_models import write_onnx_classifier
from tests.helpers.server import ROOT


def make_archive(member_name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member_name, b"")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "error_pattern"),
    [
        (make_archive("model/data.pkl"), r"(?s)PyTorch.*model\.eval\(\)\n.*torch\.onnx\.export"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "PyTorch"),  # before version 1.6
        (pickle.dumps({"weights": []}), "Python pickle"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\n\n<!DOCTYPE html>", "web page"),
        (b'\x08\0\0\0\0\0\0\0{"fc.weight": {}}', "safetensors"),
        (b'{"modelTopology": {}}', "JSON is not a Keras architecture"),
        (b'{"class_name": "Sequential"}', "only an architecture"),
        (make_archive("notes.txt"), "archive is not a Keras model"),
        (b"hello", "not a model in a supported format"),
        (b"", "file is empty"),
        (gzip.compress(b"model"), "compressed with gzip"),
        (b"\n\x39\n\x05input\x12\x0bPlaceholder", "frozen graph"),
    ],
    ids=range(13),
)
def test_import_model_names_a_refused_format(tmp_path, assert_rejected, content, error_pattern):
    (tmp_path / "model.bin").write_bytes(content)
    assert_rejected(tmp_path / "model.bin", error_pattern)


@pytest.mark.slow
def test_graph_formats_and_oversized_files_do_not_load_tensorflow(tmp_path):
    with (tmp_path / "large.keras").open("wb") as file:
        file.truncate(301 * 10**6)
    with h5py.File(tmp_path / "wide.h5", "w") as file:
        file.attrs["model_config"] = "{}"
        file.create_dataset("model_weights/kernel", (21 * 10**6,), "f4", chunks=True)
    paths = [
        get_model_directory("softmax") / "model.tflite",
        tmp_path / "large.keras",
        tmp_path / "wide.h5",
        write_onnx_classifier(tmp_path / "linear.onnx"),
    ]
    script = """
import json, sys, mnist_demo
for path in sys.argv[1:]:
    try:
        result = mnist_demo.import_model(path, dataset="mnist").model_card.note
    except mnist_demo.UserError as error:
        result = str(error)
    print(json.dumps([result, sorted({"tensorflow", "onnxruntime"} & set(sys.modules))]))
"""
    command = [sys.executable, "-c", script, *paths]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    results, loaded_modules = zip(*map(json.loads, output.splitlines()), strict=True)
    assert loaded_modules == ([], [], [], ["onnxruntime"])
    assert "from 0 to 255" in results[0]
    assert "301 MB; the limit is 300 MB" in results[1]
    assert "21,000,000 parameters" in results[2]
    assert "from 0 to 1" in results[3]

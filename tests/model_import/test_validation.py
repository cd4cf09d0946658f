"""Tests that an invalid model file is rejected with its cause and writes no files."""

import json
import zipfile

import h5py
import keras
import pytest
from keras import layers

from mnist_demo.errors import UserError
from mnist_demo.models import upload

pytestmark = pytest.mark.slow


class Doubler(layers.Layer):
    def call(self, inputs):
        return 2 * inputs


def halve_values(values):
    return values / 2


def build_network(*hidden_layers, shape=(784,), units=10):
    return keras.Sequential([keras.Input(shape), *hidden_layers, layers.Dense(units)])


@pytest.fixture
def h5_path(tmp_path):
    build_network().save(tmp_path / "model.h5")
    return tmp_path / "model.h5"


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.parametrize(
    ("network_factory", "error_pattern"),
    [
        (lambda: build_network(layers.Lambda(lambda x: x / 255)), "Lambda, which would run code"),
        (lambda: build_network(keras.Sequential([layers.Lambda(halve_values)])), "Lambda"),
        (lambda: build_network(layers.Discretization([0.5])), "Discretization, which is for"),
        (lambda: build_network(Doubler()), "'Doubler'.*custom object"),
        (lambda: build_network(layers.Dense(2, halve_values)), "'halve_values'.*custom object"),
        (lambda: build_network(layers.Flatten(), shape=(32, 32, 3)), "input shape.*got 32x32x3"),
        (lambda: build_network(shape=(28, 28)), "one value per class; got shape 28x10"),
        (lambda: build_network(units=7), "7 classes and no dataset"),
    ],
)
def test_import_model_rejects_unsupported_networks(
    tmp_path, assert_rejected, network_factory, error_pattern, suffix
):
    network_factory().save(tmp_path / f"model{suffix}")
    assert_rejected(tmp_path / f"model{suffix}", error_pattern)


def test_import_model_rejects_multiple_outputs(tmp_path, assert_rejected):
    inputs, path = keras.Input((784,)), tmp_path / "model.keras"
    keras.Model(inputs, [layers.Dense(10)(inputs) for _ in range(2)]).save(path)
    assert_rejected(path, "one input and one output; got 2")


def test_import_model_rejects_incomplete_files(tmp_path, assert_rejected, h5_path):
    build_network().save_weights(tmp_path / "only.weights.h5")
    assert_rejected(tmp_path / "only.weights.h5", "only weights")
    assert_rejected(tmp_path, "is a directory")
    assert_rejected(tmp_path / "missing.keras", "could not be read")
    build_network().save(tmp_path / "model.keras")
    for path in (h5_path, tmp_path / "model.keras"):
        path.write_bytes(path.read_bytes()[:3000])
        assert_rejected(path, "corrupt or truncated")
    h5_path.write_text("hello")
    assert_rejected(h5_path, "not a model in a supported format")


def test_import_model_rejects_invalid_arguments(assert_rejected, h5_path):
    assert_rejected(h5_path, "pixels must be one of .*; got '0-2'", pixels="0-2")
    assert_rejected(h5_path, "no dataset 'unknown'", dataset="unknown")


@pytest.mark.parametrize(
    ("units", "error_pattern"), [(10**9, "parameters; the limit"), (9, "do not match")]
)
def test_import_model_rejects_a_config_that_differs_from_the_weights(
    assert_rejected, h5_path, units, error_pattern
):
    with h5py.File(h5_path, "r+") as file:
        model_config = json.loads(file.attrs["model_config"])
        model_config["config"]["layers"][-1]["config"]["units"] = units
        file.attrs["model_config"] = json.dumps(model_config)
    assert_rejected(h5_path, error_pattern)


@pytest.mark.parametrize("reference_type", ["link", "storage"])
def test_import_model_rejects_references_to_other_files(
    tmp_path, assert_rejected, h5_path, reference_type
):
    other_path = str(tmp_path / "other")
    with h5py.File(h5_path, "r+") as file:
        if reference_type == "link":
            file["model_weights/extra"] = h5py.ExternalLink(other_path, "/")
        else:
            file.create_dataset("model_weights/extra", (4,), "f4", external=[(other_path, 0, 16)])
    assert_rejected(h5_path, "refers to other files")


def test_import_model_enforces_size_limits(tmp_path, assert_rejected, h5_path, monkeypatch):
    monkeypatch.setattr(upload, "MAX_MODEL_MEGABYTES", 1)
    with h5py.File(h5_path, "r+") as file:
        file.create_dataset("empty", (10**9,), "f4", chunks=True)
    assert_rejected(h5_path, "uncompressed weight data is 4,000 MB")
    with zipfile.ZipFile(tmp_path / "large.keras", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config.json", bytes(2_000_000))
    assert_rejected(tmp_path / "large.keras", "uncompressed archive is 2 MB")
    h5_path.write_bytes(bytes(2_000_000))
    assert_rejected(h5_path, "file is 2 MB; the limit is 1 MB")


def test_import_uploaded_model_reports_errors_without_paths():
    with pytest.raises(UserError, match="already in use"):
        upload.import_uploaded_model(b"", "a.h5", "mlp", None, None)
    with pytest.raises(UserError, match=r"^a\.h5: The file is not a model in[^/]*$"):
        upload.import_uploaded_model(b"hello", r"C:\models\a.h5", "imported", None, None)
    with pytest.raises(UserError, match="timed out after"):
        upload.import_uploaded_model(b"hello", "a.h5", "imported", None, None, timeout_seconds=0)

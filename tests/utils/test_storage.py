import json
import math

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mnist_demo.errors import UserError
from mnist_demo.utils.storage import (
    FORMAT_VERSION,
    make_valid_name,
    read_record,
    validate_new_name,
    write_record,
)


class Record(msgspec.Struct):
    name: str
    accuracy: float
    color_index: int = msgspec.field(name="colour", default=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "record.json"


def test_write_record_stores_format_version_and_encoded_keys(path):
    write_record(path, Record("é", np.float64(0.5), 2))
    expected = '{\n "format": 1,\n "name": "\\u00e9",\n "accuracy": 0.5,\n "colour": 2\n}'
    assert path.read_text() == expected


def test_read_record_restores_excluded_key_and_nan(path):
    write_record(path, Record("before", math.nan), exclude=("name",))
    assert "name" not in json.loads(path.read_text())
    record = read_record(path, Record, "The model", overrides={"name": "after"})
    assert record.name == "after" and math.isnan(record.accuracy)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ('{"format": 1, "name": "a", "accuracy": "0.9"}', r"record\.json .*`str`.*accuracy"),
        ('{"format": 1, "name": "a"}', r"record\.json .*missing.*accuracy"),
        ('{"name": "a", "accuracy": 0.9}', r"corrupt: record\.json"),
        ("[]", r"corrupt: record\.json"),
        ("{", r"corrupt: record\.json"),
        (json.dumps({"format": FORMAT_VERSION + 1}), "newer mnist-demo"),
    ],
)
def test_read_record_rejects_invalid_content(path, content, expected_message):
    path.write_text(content)
    with pytest.raises(UserError, match=expected_message) as error_info:
        read_record(path, Record, "The model")
    assert str(path.parent) not in str(error_info.value)


@pytest.mark.parametrize(
    ("suggestion", "expected"),
    [
        ("My digits.v2", "My digits.v2"),
        ("digits (1)", "digits-1"),
        ("../a/b?", "a-b"),
        ("हिन्दी (2)", "हिन्दी-2"),
        ("MNIST", "MNIST-2"),
        ("class", "my-class"),
        ("con.txt", "my-con.txt"),
        ("🙂", "untitled"),
        ("x" * 39 + " y", "x" * 39),
    ],
)
def test_make_valid_name_stays_close_to_the_suggestion(suggestion, expected):
    assert make_valid_name(suggestion, ["mnist"], is_reserved="class".__eq__) == expected


@settings(max_examples=300)
@given(st.text() | st.text("a ._-(\u0301", max_size=60))
def test_make_valid_name_is_always_accepted(suggestion):
    existing_names = []
    for _ in range(3):
        name = make_valid_name(suggestion, existing_names)
        validate_new_name(name, existing_names)
        existing_names.append(name)

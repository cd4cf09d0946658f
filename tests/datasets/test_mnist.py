import io

import numpy as np
import pytest

from mnist_demo.datasets.mnist import read_idx
from mnist_demo.errors import UserError
from tests.helpers.dataset_files import encode_idx

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 28, 28))


@pytest.mark.parametrize("array", [IMAGES, np.arange(3)])
def test_read_idx_parses_images_and_labels(array):
    assert np.array_equal(read_idx(io.BytesIO(encode_idx(array)), "a", max_item_count=3), array)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "not an IDX file"),
        (b"<html>Not found", "not an IDX file"),
        (encode_idx(IMAGES)[:10], "truncated header: expected 16 bytes, got 10"),
        (encode_idx(IMAGES)[:-1], "truncated: expected 2,368 bytes, got 2,367"),
        (encode_idx(IMAGES) + b"\0", "more than the 3 items"),
        (encode_idx(np.zeros((1, 32, 30))), "must be square; got 32x30"),
        (b"\0\0\x08\x01\xff\xff\xff\xff", "the limit is 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_idx_rejects_invalid_content(content, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_idx(io.BytesIO(content), "a", max_item_count=3)

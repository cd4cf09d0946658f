import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mnist_demo.preprocessing.connected_components import label_components


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 40), st.floats(0, 1))
def test_label_components_matches_scipy(seed, height, width, density):
    mask = np.random.default_rng(seed).random((height, width)) < density
    labels, boxes = label_components(mask)
    assert len(boxes) == ndimage.label(mask, np.ones((3, 3)))[1]
    assert boxes == dict(enumerate(ndimage.find_objects(labels), start=1))

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mnist_demo.datasets.importers.pipeline import read_dataset_source
from tests.helpers.dataset_files import generate_samples, get_samples, sort_samples, write_npz

CLASS_SIZES = st.lists(st.integers(1, 60), min_size=2, max_size=6)


@given(class_sizes=CLASS_SIZES.filter(lambda class_sizes: max(class_sizes) > 2))
def test_splits_are_stratified_and_include_every_image(tmp_path_factory, class_sizes):
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    images, _ = generate_samples(len(labels))
    preview = read_dataset_source(write_npz(tmp_path_factory.mktemp("split"), x=images, y=labels))
    assert get_samples(preview) == sort_samples(images, labels)
    assert set(preview.splits["train"].labels) == set(labels)
    for split_name in ("validation", "test"):
        class_counts = np.bincount(preview.splits[split_name].labels, minlength=len(class_sizes))
        assert (abs(class_counts - np.divide(class_sizes, 10)) < 1).all()
        assert class_counts[np.greater(class_sizes, 2)].all()

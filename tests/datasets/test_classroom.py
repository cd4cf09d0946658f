import io
from itertools import chain

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mnist_demo import UserError, load_dataset
from mnist_demo.classroom.submissions import (
    delete_drawing,
    delete_writer_drawings,
    relabel_drawing,
    start_new_class,
)
from mnist_demo.datasets.classroom import (
    HOLDOUT_PARTITION,
    MAX_LAG_SECONDS,
    SharedClassroomDataset,
    assign_partition,
    select_holdout_set,
    split_drawings,
)
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.datasets.export import export_npz
from mnist_demo.datasets.registry import list_dataset_names
from tests.helpers.factories import TEACHER, populate_class, save_mnist_subset, submit_drawings


def get_writer_ids(drawings):
    return {drawing.writer_id for drawing in drawings}


def test_classroom_dataset_is_immutable_and_its_id_changes_with_its_content():
    snapshot = populate_class(writer_count=1)
    first_dataset = load_dataset("class")
    assert load_dataset("class") is first_dataset
    submit_drawings("other writer")
    second_dataset = load_dataset("class")
    relabel_drawing(TEACHER, snapshot.drawings[0].id, 5)
    assert len({first_dataset.id, second_dataset.id, load_dataset("class").id}) == 3
    assert len(first_dataset.get_split("all").labels) == 10
    assert sum(first_dataset.split_sizes.values()) == 10


def test_start_new_class_archives_the_previous_class_as_a_read_only_dataset():
    snapshot = populate_class(writer_count=2)
    original_dataset = load_dataset("class")
    start_new_class(TEACHER)
    assert get_drawing_database().read_current_snapshot().drawings == ()
    assert list_dataset_names()[2:] == ["class-1"]
    archived_dataset = load_dataset("class-1")
    assert archived_dataset.id == original_dataset.id
    with np.load(io.BytesIO(export_npz(archived_dataset))) as arrays:
        assert np.array_equal(arrays["x_train"], original_dataset.train.images)
    with pytest.raises(UserError, match="no longer in this class"):
        delete_drawing(TEACHER, snapshot.drawings[0].id)
    with pytest.raises(UserError, match="no drawings yet"):
        start_new_class(TEACHER)


@pytest.mark.parametrize("name", ["class", "Class", "class-7"])
def test_save_dataset_rejects_classroom_dataset_names(name):
    with pytest.raises(UserError, match="reserved for classroom datasets"):
        save_mnist_subset(name, 3)


@pytest.mark.slow
@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from("abcdefg"), st.integers(0, 7)), min_size=4, max_size=10))
def test_training_drawings_never_move_to_an_evaluation_split(events):
    """An event is (writer_id, drawing_count); a count of 0 deletes the writer's drawings."""
    database = get_drawing_database()
    if database.read_current_snapshot().drawings:  # left by the previous Hypothesis example
        start_new_class(TEACHER)
    training_drawings = set()
    for writer_id, drawing_count in events:
        submit_drawings(writer_id, drawing_count or 1)
        if not drawing_count:
            delete_writer_drawings(TEACHER, writer_id)
        snapshot = database.read_current_snapshot()
        splits, holdout_set = split_drawings(snapshot), select_holdout_set(snapshot)
        training_drawings |= set(splits["train"])
        evaluation_drawings = {*splits["validation"], *splits["test"], *holdout_set.drawings}
        assert snapshot.drawings == database.read_snapshot(snapshot.version).drawings
        assert sorted(chain.from_iterable(splits.values())) == snapshot.accepted_drawings
        assert not training_drawings & evaluation_drawings
        if holdout_set.is_writer_independent:
            assert not get_writer_ids(training_drawings) & get_writer_ids(holdout_set.drawings)


def test_select_holdout_set_assigns_every_fourth_writer():
    holdout_set = select_holdout_set(populate_class(writer_count=12, drawings_per_writer=4))
    assert holdout_set.is_writer_independent
    assert get_writer_ids(holdout_set.drawings) == {"writer 2", "writer 6", "writer 10"}


def test_assign_partition_holds_out_digits_evenly_when_drawn_in_order():
    partitions = np.array([assign_partition(False, count) for count in range(50)]).reshape(5, 10)
    assert (partitions == HOLDOUT_PARTITION).sum(axis=0).tolist() == [1] * 10


def test_shared_classroom_dataset_lags_only_by_a_few_recent_drawings():
    now = 0
    shared_dataset = SharedClassroomDataset(clock=lambda: now)
    snapshot = populate_class(writer_count=2)
    first_dataset = shared_dataset.load()
    submit_drawings("writer", 2)
    assert shared_dataset.load() is first_dataset
    submit_drawings("writer")  # now over a tenth
    assert shared_dataset.load() == load_dataset("class")
    submit_drawings("writer")
    now += MAX_LAG_SECONDS
    assert shared_dataset.load() == load_dataset("class")
    delete_drawing(TEACHER, snapshot.drawings[0].id)
    assert shared_dataset.load() == load_dataset("class")

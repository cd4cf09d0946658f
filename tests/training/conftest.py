import pytest

from tests.helpers.training import save_three_class_dataset


@pytest.fixture
def small_dataset(data_directory):
    return save_three_class_dataset()

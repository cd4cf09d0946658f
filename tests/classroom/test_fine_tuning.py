"""The "Teach it" lesson uses only its own run."""

import pytest
from msgspec.structs import replace

from mnist_demo import UserError
from mnist_demo.classroom.fine_tuning import (
    build_fine_tuning_config,
    evaluate_latest_fine_tuning,
    find_active_fine_tuning_run,
    start_fine_tuning,
)
from mnist_demo.models.registry import load_model_card
from mnist_demo.runs.queue import submit_run
from tests.helpers.factories import STUDENT, TEACHER, populate_class
from tests.helpers.fine_tuned_models import make_fine_tuned_model


def test_lesson_ignores_runs_and_models_from_the_train_page():
    snapshot, parent_card = populate_class(writer_count=1), load_model_card("mlp")
    lesson_config = replace(build_fine_tuning_config(parent_card), model_name="")
    other_recipe = lesson_config.recipe.with_settings(steps=5)
    for index, changes in enumerate([{"owner_id": STUDENT.id}, {"recipe": other_recipe}]):
        submit_run(replace(lesson_config, **changes))
        make_fine_tuned_model(f"other-{index}", **changes)
    assert find_active_fine_tuning_run(parent_card) is None
    assert evaluate_latest_fine_tuning(parent_card, snapshot) is None

    with pytest.raises(UserError, match="Only the teacher"):
        start_fine_tuning(STUDENT, parent_card)
    run = start_fine_tuning(TEACHER, parent_card)
    assert start_fine_tuning(TEACHER, parent_card) == run
    assert find_active_fine_tuning_run(parent_card) == run

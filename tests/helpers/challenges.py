"""Create a challenge and completed attempts at it, without training."""

from mnist_demo.classroom.challenge_attempts import start_attempt
from mnist_demo.classroom.challenges import open_challenge
from mnist_demo.models.presets import PRESETS
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.run import RunStatus
from tests.helpers.factories import TEACHER, copy_model


def open_test_challenge(**rules):
    defaults = {"max_parameters": 20_000, "max_seconds": 15, "max_attempts": 2}
    return open_challenge(TEACHER, **{"dataset_name": "mnist", **defaults, **rules})


def make_attempt_config(**settings):
    recipe = PRESETS["softmax-quick"].recipe.with_settings(**settings)
    return RunConfig("softmax-quick", recipe, ("mnist",))


def finish_run(run, validation_accuracy=0.9111, test_accuracy=0.8765):
    """End `run` as the worker does, with a copy of the bundled softmax model."""
    directory = copy_model(
        "softmax",
        ".staging",
        validation_accuracy=validation_accuracy,
        test_accuracy=test_accuracy,
        owner_id=run.config.owner_id,
        recipe=run.config.recipe,
    )
    run.write_outcome(RunStatus("finished", model_id=run.publish_model(directory).id))
    return run


def make_attempt(user, challenge, seed=0, **accuracies):
    """Complete an attempt of `user`, and return its ID. Attempts with one `seed` are duplicates."""
    run = start_attempt(user, challenge, make_attempt_config(seed=seed))
    return finish_run(run, **accuracies).id

"""The directories of the models that are attempts at a challenge.

They are outside the model registry. No selector, link or download can therefore reach such a model,
which is what keeps its test accuracy hidden until the challenge closes.
"""

from pathlib import Path

from mnist_demo.utils.storage import get_data_directory


def get_challenges_directory() -> Path:
    """Return the directory that has one subdirectory for each challenge ID."""
    return get_data_directory() / "challenges"


def get_attempts_directory(challenge_id: str, owner_id: str) -> Path:
    """Return the parent of one owner's model directories. The teacher's `owner_id` is empty."""
    return get_challenges_directory() / challenge_id / (owner_id or "teacher")

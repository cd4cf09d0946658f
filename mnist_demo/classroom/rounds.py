"""Rounds: a writer is asked for each of the ten digits once, in a random order."""

import random
from collections.abc import Sequence

ROUND_LENGTH = 10


def choose_next_digit(writer_id: str, labels: Sequence[int]) -> int:
    """Return a digit that the writer's current round still lacks.

    Each round has its own permutation, so a class covers every digit early. The permutation is
    seeded, so a client that reconnects during a drawing is prompted for the same digit.

    Args:
        writer_id: Seeds the permutation.
        labels: The labels of all that the writer has sent, oldest first.
    """
    round_index = len(labels) // ROUND_LENGTH
    round_labels = labels[round_index * ROUND_LENGTH :]
    digits = random.Random(f"{writer_id} {round_index}").sample(range(10), 10)
    return next(digit for digit in digits if digit not in round_labels)

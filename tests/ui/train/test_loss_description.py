import pytest
from msgspec.structs import replace

from mnist_demo.models.registry import load_history
from mnist_demo.ui.train.loss_description import describe_loss


@pytest.mark.parametrize(
    ("train_losses", "validation_losses", "expected"),
    [
        ([2.3], [2.3], "Lower is better"),
        ([2.3, 2.3], [2.3, 2.29], "close to where it began"),
        ([2.8, 1.0, 0.3], [2.3, 0.9, 0.3], "has pushed it down"),
        ([2.3, 2.7, 3.2], [2.3, 3.2, 4.1], "rose from 2.3 to 4.1, and is now 4.1"),
        ([2.3, 3.2, 0.4], [2.3, 4.1, 0.3], "rose from 2.3 to 4.1 when steps overshot"),
        ([2.3, 2900, 2.3], [2.3, 40, 2.3], "rose from 2.3 to 2,900, and is now 2.3"),
        ([2.3, 0.2, 0.01], [2.3, 0.6, 0.9], "since step 1 it has risen on the validation"),
    ],
)
def test_describe_loss_matches_the_curve(train_losses, validation_losses, expected):
    history = [
        replace(
            load_history("softmax")[0],
            step=step,
            train_metrics={"loss": train_loss},
            validation_metrics={"loss": validation_loss},
        )
        for step, (train_loss, validation_loss) in enumerate(
            zip(train_losses, validation_losses, strict=True)
        )
    ]
    assert expected in describe_loss(history)

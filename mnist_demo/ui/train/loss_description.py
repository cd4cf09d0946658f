"""The sentence under the loss chart, which describes the curve that is displayed."""

from collections.abc import Sequence

from mnist_demo.models.history import HistoryPoint

SIGNIFICANT_RATIO = 1.15  # smaller changes are within the noise of a validation subset


def describe_loss(history: Sequence[HistoryPoint]) -> str:
    """Return a caption for the training and validation loss in `history`."""
    definition = "How surprised it is by the right answers."
    if len(history) < 2:
        return f"{definition} Lower is better."
    losses = [point.validation_metrics["loss"] for point in history]
    train_losses = [point.train_metrics["loss"] for point in history if point.train_metrics]
    initial_loss, latest_loss, peak_loss = losses[0], losses[-1], max(losses + train_losses)
    best_index = losses.index(min(losses))

    has_risen_since_best = latest_loss > SIGNIFICANT_RATIO * losses[best_index]
    best_train_loss = history[best_index].train_metrics.get("loss", initial_loss)
    latest_train_loss = history[-1].train_metrics.get("loss", initial_loss)
    if has_risen_since_best and SIGNIFICANT_RATIO * latest_train_loss < min(
        best_train_loss, latest_loss / SIGNIFICANT_RATIO
    ):
        return (
            f"It falls on the training images, but since step {history[best_index].step:,} it has "
            "risen on the validation images."
        )
    has_fallen = SIGNIFICANT_RATIO * latest_loss < initial_loss
    # With batch normalization or dropout, the training loss starts above the validation loss.
    if peak_loss > SIGNIFICANT_RATIO * max([initial_loss, *train_losses[:1]]):
        rise = f"It rose from {_format_loss(initial_loss)} to {_format_loss(peak_loss)}"
        if has_fallen:
            return f"{rise} when steps overshot. Later steps pushed it down."
        return f"{rise}, and is now {_format_loss(latest_loss)}. Steps that are too long overshoot."
    if has_fallen:
        return f"{definition} Training has pushed it down."
    return f"{definition} It is still close to where it began."


def _format_loss(loss: float) -> str:
    return f"{loss:,.0f}" if loss >= 10 else f"{loss:.2g}"

"""What a learning step does: the loss along the gradient, and the accuracy on other images."""

import math

import altair as alt
import numpy as np

from mnist_demo.analysis.gradient_descent import (
    BackwardPass,
    compute_class_accuracies,
    compute_losses_along_gradient,
)
from mnist_demo.analysis.interpretability import find_top_classes
from mnist_demo.analysis.sampling import interleave_classes
from mnist_demo.array_types import ImageArray
from mnist_demo.datasets.dataset import Split
from mnist_demo.ui.components.charts import cache_chart_spec, rows_to_columns, show_chart
from mnist_demo.ui.components.colors import TEXT_COLOR
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.probability_bars import MAX_BARS
from mnist_demo.ui.inside.context import InputSource
from mnist_demo.ui.inside.heatmaps import format_signed
from mnist_demo.ui.session_state.inside import PrivateCopy

LEARNING_RATES = (0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 3)
OTHER_IMAGE_COUNT = 500
_CURVE_NAMES = ("This image", "Other images")
_CURVE_COLORS = ("#009e73", "#cc79a7")


def load_other_images(source: InputSource) -> Split | None:
    """Return test images of every class, or None if the model's dataset is missing."""
    if not source.dataset or not source.dataset.is_compatible_with(source.model.classes):
        return None
    split = source.dataset.get_remapped_split("test", source.model.classes)
    return interleave_classes(split, OTHER_IMAGE_COUNT)


def show_loss_chart(
    private_copy: PrivateCopy,
    backward_pass: BackwardPass,
    image: ImageArray,
    label: int,
    learning_rate: float,
    other_images: Split | None,
) -> None:
    """Plot the loss after a step of each size, and mark the step of size `learning_rate`."""
    rates, rows = (0, *LEARNING_RATES), []
    splits = Split(image[None], np.array([label])), other_images
    for name, split in zip(_CURVE_NAMES, splits, strict=True):
        if split:
            losses = compute_losses_along_gradient(
                private_copy.network, backward_pass.gradients, rates, split
            )
            rows += [
                (name, float(rate), loss, rate in (0, learning_rate), rate == learning_rate)
                for rate, loss in zip(rates, losses, strict=True)
            ]
    columns = rows_to_columns(("curve", "rate", "loss", "is_on_step", "is_step_end"), rows)
    start_loss = max(loss for _, rate, loss, *_ in rows if rate == 0)
    max_loss = 6 * 2 ** math.ceil(math.log2(max(start_loss / 4, 1)))  # doubles, so it rarely moves
    show_chart(_build_loss_chart(max_loss), columns, "The loss after one step, by learning rate")


@cache_chart_spec
def _build_loss_chart(max_loss: int) -> alt.TopLevelMixin:
    x = (
        alt.X("rate:Q", title="Learning rate")
        .scale(type="symlog", constant=0.002, domain=[0, LEARNING_RATES[-1]], nice=False)
        .axis(values=[0, 0.01, 0.1, 1], format="~g")
    )
    y = alt.Y("loss:Q", title="Loss after the step").scale(domain=[0, max_loss], nice=False)
    scale = alt.Scale(domain=_CURVE_NAMES, range=_CURVE_COLORS)
    color = alt.Color("curve:N", scale=scale).legend(orient="top", title=None, offset=4)
    base = alt.Chart().encode(x=x, y=y)
    # A step that ends above the chart is drawn at its top edge.
    step = (
        base.transform_filter("datum.is_on_step")
        .transform_calculate(visible_loss=f"min(datum.loss, {max_loss})")
        .encode(y=alt.Y("visible_loss:Q"), detail="curve:N")
    )
    step_end = step.transform_filter("datum.is_step_end")
    is_own_loss = f"datum.curve == '{_CURVE_NAMES[0]}'"
    text_offset = alt.expr(f"{is_own_loss} && datum.loss > {max_loss / 10} ? 15 : -13")
    return alt.layer(
        base.mark_line(strokeWidth=2.5, interpolate="monotone", clip=True).encode(color=color),
        step.mark_line(color=TEXT_COLOR, strokeWidth=1.2, strokeDash=[4, 3]),
        step_end.mark_circle(size=110, opacity=1).encode(color=color),
        step_end.mark_text(
            dy=text_offset, dx=alt.expr(f"{is_own_loss} ? -14 : 14"), color=TEXT_COLOR
        ).encode(text=alt.Text("loss:Q", format=".2f")),
    ).properties(height=285)


def show_class_accuracies(
    private_copy: PrivateCopy, classes: tuple[str, ...], other_images: Split
) -> None:
    """Show the copy's accuracy on each class, and how the steps so far have changed it."""
    before, after = (
        compute_class_accuracies(network, other_images)
        for network in (private_copy.initial_network, private_copy.network)
    )
    changes = np.nan_to_num(after - before, nan=0)
    cells = [
        t"<div><small>{format_signed(100 * changes[label], 0) if changes[label] else ''}</small>"
        t'<i style="--before:{before[label]:.0%}; --after:{after[label]:.0%}"></i>'
        t'<b title="{classes[label]}">{classes[label]}</b></div>'
        for label in find_top_classes(np.abs(changes), MAX_BARS).tolist()
        if not np.isnan(after[label])
    ]
    image_counts = np.bincount(other_images.labels, minlength=len(classes))
    initial_accuracy, accuracy = (
        np.nansum(values * image_counts) / image_counts.sum() for values in (before, after)
    )
    show_html(
        t'<p class="accuracy-summary">On {len(other_images.labels)} other images: '
        t"{initial_accuracy:.1%} right at the start, <b>{accuracy:.1%}</b> now</p>"
        t'<div class="class-accuracies">{cells}</div>'
    )

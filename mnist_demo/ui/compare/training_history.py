"""The "Learning" tab: the models' learning curves, by step or by elapsed time."""

import streamlit as st

from mnist_demo.analysis.comparison import Comparison
from mnist_demo.models.registry import load_history
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.learning_curves import Curve, show_learning_curves, show_legend
from mnist_demo.ui.components.text import escape_markdown
from mnist_demo.ui.session_state import Field, SessionState, is_simple_view

_METRIC_LABELS = {"accuracy": "Accuracy", "loss": "Loss"}
_X_AXIS_LABELS = {"step": "By step", "seconds": "By seconds"}
_X_AXIS_CAPTIONS = {
    "step": "A step is one batch of images: the farther left a curve bends, the fewer it needed.",
    "seconds": "A bigger network takes longer over each step, so the clock can change the order.",
}


def show_training_history_tab(comparison: Comparison) -> None:
    """Show the learning curves of all compared models in one chart."""
    curves = [
        Curve(model.model_card.title, get_model_color(model.model_card), load_history(model.name))
        for model in comparison.models
    ]
    if missing_titles := ", ".join(curve.title for curve in curves if not curve.points):
        missing_titles = escape_markdown(missing_titles)
        st.caption(f"Imported, or with a damaged history, so with no curve: {missing_titles}.")
    curves = [curve for curve in curves if curve.points]
    if not curves:
        return
    metric, include_train_split = "accuracy", False
    with st.container(key="history_toolbar", horizontal=True, vertical_alignment="center"):
        legend_container = st.container()
        if not is_simple_view():
            include_train_split = st.toggle(
                "Training too", help="A gap between the two means overfitting."
            )
            metric = _select_segment(SessionState.history_metric, "Measure", _METRIC_LABELS)
        x_axis = _select_segment(SessionState.history_x_axis, "Along", _X_AXIS_LABELS)
        with legend_container:
            show_legend(curves, include_splits=include_train_split)
    show_learning_curves(
        curves,
        metric,
        x_axis=x_axis,
        split_names=("train", "validation") if include_train_split else ("validation",),
        log_x=True,
        log_y=metric == "loss",
        height=430,
    )
    st.caption(
        f"Validation {metric} as each model trained. {_X_AXIS_CAPTIONS[x_axis]}",
        help="Validation images are held back from training. Each mark along the bottom is ten "
        "times the one before, so that short runs and long ones can both be seen.",
    )


def _select_segment(field: Field[str], label: str, option_labels: dict[str, str]) -> str:
    """Show a segmented control bound to `field`, and return the selected option."""
    return st.segmented_control(
        label,
        list(option_labels),
        default=field.default,
        required=True,
        format_func=option_labels.__getitem__,
        key=field.key,
        label_visibility="collapsed",
        persist_state="session",
    )

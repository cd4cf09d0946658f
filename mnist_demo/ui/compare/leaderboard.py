"""The "Leaderboard" tab: the compared models, or all compatible ones, ranked by test accuracy."""

import logging
import math
from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from mnist_demo.analysis.comparison import Comparison, list_compatible_model_cards
from mnist_demo.analysis.leaderboard import (
    LeaderboardEntry,
    benchmark_model,
    build_leaderboard,
    format_leaderboard_csv,
    is_benchmarked,
)
from mnist_demo.errors import UserError
from mnist_demo.ui.compare.components import (
    check_test_split,
    render_model_title,
    render_table,
    track_progress,
)
from mnist_demo.ui.compare.mcnemar import show_mcnemar_test
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.markup import format_html, show_html
from mnist_demo.ui.session_state import SessionState, state

logger = logging.getLogger(__name__)

MAX_AXIS_SPAN = 0.3  # below the best accuracy; a failed run would otherwise compress the axis


def show_leaderboard_tab(comparison: Comparison) -> None:
    """Show the known metrics immediately, then benchmark the other models and update the table."""
    if not check_test_split(comparison):
        return
    dataset = comparison.dataset
    compatible_cards = list_compatible_model_cards(dataset)
    model_cards = compatible_cards if state.is_leaderboard_complete else comparison.model_cards
    entries = build_leaderboard(model_cards, dataset)
    with st.container(gap="xsmall"):
        table_placeholder = st.empty()
        with table_placeholder:
            show_html(_render_leaderboard(entries))
        footer = st.container(horizontal=True, vertical_alignment="center")
        progress_container = st.container(key="leaderboard_progress")
    footer.caption(
        f"Each dot is a score on {dataset.split_sizes['test']:,} test images and its line is the "
        "room for luck: the most parameters do not always win.",
        help="The line is Wilson's 95% interval: other test sets of this size would give other "
        "scores, and 19 such lines in 20 hold the model's true accuracy.",
        width="stretch",
    )
    footer.toggle(
        f"All {len(compatible_cards)} models",
        key=SessionState.is_leaderboard_complete.key,
        persist_state="session",
    )
    footer.download_button(
        "Download CSV",
        # Excel decodes the file as UTF-8 only if it starts with a byte-order mark.
        lambda: format_leaderboard_csv(entries).encode("utf-8-sig"),
        "leaderboard.csv",
        "text/csv",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )
    show_mcnemar_test(comparison)

    pending_cards = [
        model_card for model_card in model_cards if not is_benchmarked(model_card, dataset)
    ]
    if pending_cards:
        with progress_container:
            for model_card in track_progress(pending_cards, "Measuring each model"):
                try:
                    benchmark_model(model_card, dataset)
                except UserError as error:  # the page reports a corrupt model when it is selected
                    logger.warning("Cannot benchmark the model %r: %s", model_card.name, error)
        entries = build_leaderboard(model_cards, dataset)
        with table_placeholder:
            show_html(_render_leaderboard(entries))


def _render_leaderboard(entries: Sequence[LeaderboardEntry]) -> Markup:
    min_lower_bound = min(
        (
            entry.confidence_interval[0]
            for entry in entries
            if entry.accuracy >= entries[0].accuracy - MAX_AXIS_SPAN
        ),
        default=0,
    )
    axis_min = math.floor(min_lower_bound * 20) / 20  # a multiple of 5%
    axis_labels = format_html(
        t'<span class="endpoint-labels"><span>{axis_min:.0%}</span><span>100%</span></span>'
    )
    column_tooltips = {
        "Model": "",
        "Accuracy": "The share of test images answered rightly.",
        "95% interval": "Where the true accuracy very likely lies.",
        axis_labels: "",
        "Parameters": "How many numbers training had to find.",
        "Size": "The file that gives the answers.",
        "Training": "How long training took, on the machine that trained it.",
        "One image": "How long one answer takes on this machine.",
        "Other data": "What it was trained on besides this dataset.",
    }
    rows = (_render_row_cells(entry, axis_min) for entry in entries)
    return render_table("leaderboard-table", column_tooltips, rows)


def _render_row_cells(entry: LeaderboardEntry, axis_min: float) -> list[str]:
    model_card = entry.model_card
    lower_bound, upper_bound = entry.confidence_interval
    lower_position, estimate_position, upper_position = (
        max(accuracy - axis_min, 0) / (1 - axis_min)
        for accuracy in (lower_bound, entry.accuracy, upper_bound)
    )
    interval_style = (
        f"--lower:{lower_position:.2%};--estimate:{estimate_position:.2%};"
        f"--upper:{upper_position:.2%};--color:{get_model_color(model_card)}"
    )
    interval_class = "confidence-interval" + " below-axis" * (entry.accuracy < axis_min)
    data_sources = entry.other_training_data
    if data_sources is None:
        data_sources = ["unknown: imported"]
    return [
        render_model_title(model_card),
        format_html(t"<b>{entry.accuracy:.2%}</b>"),
        f"{lower_bound * 100:.2f}–{upper_bound:.2%}",
        format_html(t'<span class="{interval_class}" style="{interval_style}"></span>'),
        f"{model_card.parameter_count:,}",
        f"{entry.file_bytes / 1e6:,.2f} MB",
        f"{model_card.train_seconds:,.1f} s" if model_card.recipe else "–",
        "…" if entry.latency_seconds is None else f"{entry.latency_seconds * 1000:.3f} ms",
        Markup(" ").join(format_html(t"<mark>{name}</mark>") for name in data_sources) or "–",
    ]

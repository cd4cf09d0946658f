"""The "Challenge" view: the live leaderboard, and a plot of accuracy against parameters."""

import math
import statistics
from collections.abc import Sequence

import altair as alt
import streamlit as st
from markupsafe import Markup

from mnist_demo.classroom.challenge_results import Entry, list_entries
from mnist_demo.classroom.challenges import Challenge, find_latest_challenge
from mnist_demo.classroom.run_permissions import get_owner_id
from mnist_demo.ui.classroom.challenge_management import (
    format_rules,
    get_challenge_url,
    show_challenge_controls,
)
from mnist_demo.ui.classroom.invitation import render_qr_code
from mnist_demo.ui.components.charts import cache_chart_spec, rows_to_columns, show_chart
from mnist_demo.ui.components.colors import MODEL_COLORS, TEXT_COLOR
from mnist_demo.ui.components.markup import format_html, show_html
from mnist_demo.ui.components.text import display_errors
from mnist_demo.ui.session_state import get_user

TEACHER_REFRESH_SECONDS = 1
STUDENT_REFRESH_SECONDS = 5
MAX_SINGLE_COLUMN_ROWS = 15
MAX_LABELED_RANK = 10
MAX_ACCURACY_BELOW_MEDIAN = 0.1
_PLOT_FIELDS = ("name", "rank", "parameters", "validation", "accuracy")


def show_challenge_leaderboard() -> None:
    """Show the latest challenge, with the teacher's controls or the way to take part."""
    challenge, is_teacher = find_latest_challenge(), get_user().is_teacher
    if not challenge:
        st.info("There is no challenge. The teacher opens one under Manage.")
        return
    with st.container(key="challenge_header", horizontal=True, vertical_alignment="center"):
        title = f"Challenge {challenge.number}{'' if challenge.is_open else ': test scores'}"
        show_html(t'<p class="challenge-title">{title} <span>{format_rules(challenge)}</span></p>')
        if is_teacher:
            show_challenge_controls(challenge)
        elif challenge.is_open:
            st.page_link("pages/train.py", label="Train a model", icon=":material/trending_down:")
    with st.container(key="challenge_view", horizontal=True, gap="medium"):
        if is_teacher and challenge.is_open:
            with st.container(width=230):
                _show_challenge_invitation()
        with st.container():
            interval = TEACHER_REFRESH_SECONDS if is_teacher else STUDENT_REFRESH_SECONDS
            st.fragment(_show_entries, run_every=interval)(challenge)


def _show_challenge_invitation() -> None:
    url = get_challenge_url()
    address = url.removeprefix("http://").removesuffix("/train")
    show_html(
        t'<div class="invitation" style="--character-count:{len(address)}"><p>Scan to compete</p>'
        t'{render_qr_code(url)}<p class="address">{address}<wbr>/train</p></div>'
    )


def _show_entries(challenge: Challenge) -> None:
    if find_latest_challenge() != challenge:
        st.rerun()
    with display_errors():
        entries = list_entries(challenge)
        if not entries:
            message = "Entries appear here as they are submitted."
            message = message if challenge.is_open else "Nothing was submitted."
            show_html(t'<div class="empty-state">{message}</div>')
            return
        with st.container(key="challenge_entries", horizontal=True, gap="medium"):
            with st.container(gap="xsmall"):
                _show_table(entries, challenge.is_open)
            with st.container(gap="xsmall"):
                _show_plot(entries, challenge)


def _show_table(entries: Sequence[Entry], is_open: bool) -> None:
    header = format_html(
        t'<p class="header"><span></span><span></span><small>parameters</small>'
        t"<small>validation</small>{'' if is_open else t'<small>test</small><span></span>'}</p>"
    )
    column_length = len(entries)
    if len(entries) > MAX_SINGLE_COLUMN_ROWS:
        column_length = math.ceil(len(entries) / 2)
    rows = [_render_row(entry) for entry in entries]
    columns = [
        t"<div>{header}{rows[start : start + column_length]}</div>"
        for start in range(0, len(rows), column_length)
    ]
    show_html(t'<div class="challenge-table {"open" if is_open else "closed"}">{columns}</div>')
    if is_open:
        caption = "These are validation scores. Will the order hold on the test set?"
    else:
        caption = "▲ and ▼ are places gained and lost: part of each validation score was luck."
    if any(entry.is_uploaded for entry in entries):
        caption += " † was uploaded, and may have trained on the validation images."
    st.caption(caption)


def _render_row(entry: Entry) -> Markup:
    user, participant = get_user(), entry.participant
    css_class = "own" if participant.owner_id == get_owner_id(user) else ""
    scores = format_html(t"<b>{entry.validation_accuracy:.2%}</b>")
    if entry.test_rank is not None:
        change = entry.validation_rank - entry.test_rank
        direction, arrow = ("up", "▲") if change > 0 else ("down", "▼")
        change_text = f"{arrow}{abs(change)}" if change else ""
        scores = format_html(
            t"<small>{entry.validation_accuracy:.2%}</small><b>{entry.test_accuracy:.2%}</b>"
            t'<small class="{direction}">{change_text}</small>'
        )
    return format_html(
        t'<p class="{css_class}"><b>{entry.test_rank or entry.validation_rank}</b>'
        t"<span>{'† ' * entry.is_uploaded}<bdi>{participant.title}</bdi></span>"
        t"<small>{entry.parameter_count:,}</small>{scores}</p>"
    )


def _show_plot(entries: Sequence[Entry], challenge: Challenge) -> None:
    rows = [
        (
            entry.participant.title,
            entry.test_rank or entry.validation_rank,
            entry.parameter_count,
            entry.validation_accuracy,
            entry.validation_accuracy if entry.test_accuracy is None else entry.test_accuracy,
        )
        for entry in entries
    ]
    accuracies = [accuracy for row in rows for accuracy in row[-2:]]
    # A model that only guesses would compress all others into the top of the axis.
    cutoff = statistics.median_high(accuracies) - MAX_ACCURACY_BELOW_MEDIAN
    lowest_accuracy = min(accuracy for accuracy in accuracies if accuracy >= cutoff)
    min_percent = max(math.floor(lowest_accuracy * 100) - 1, 0)
    domain = (min_percent / 100, math.ceil(max(accuracies) * 100) / 100)
    spec = _build_plot(challenge.max_parameters, domain, challenge.is_open)
    show_chart(spec, rows_to_columns(_PLOT_FIELDS, rows), "Accuracy against parameters")
    caption = "Up and to the left is better: more right, with fewer parameters."
    if not challenge.is_open:
        caption += " Rings are validation, and dots test."
    if lowest_accuracy > min(accuracies):
        caption += " Far lower scores sit on the bottom edge."
    st.caption(caption)


@cache_chart_spec
def _build_plot(max_parameters: int, domain: tuple[float, float], is_open: bool) -> alt.LayerChart:
    y_scale = alt.Scale(domain=domain, clamp=True, nice=False)
    y_title = "validation accuracy" if is_open else "test accuracy"
    color = MODEL_COLORS[0]
    base = alt.Chart().encode(
        x=alt.X("parameters:Q").scale(domain=[0, max_parameters]).axis(tickCount=4, format=","),
        y=alt.Y("accuracy:Q", title=y_title, scale=y_scale).axis(format=".1~%", tickCount=5),
        tooltip=[
            "name:N",
            alt.Tooltip("parameters:Q", format=","),
            alt.Tooltip("accuracy:Q", title=y_title, format=".2%"),
        ],
    )
    validation_y = alt.Y("validation:Q", title=y_title, scale=y_scale)
    return (
        alt.layer(
            base.mark_rule(color=color, opacity=0.5).encode(y2="validation:Q"),
            base.mark_point(color=color, size=50, opacity=0.6).encode(y=validation_y),
            base.mark_circle(color=color, size=130, opacity=1),
            base.mark_text(color=TEXT_COLOR, align="right", dx=-9, fontSize=13)
            .encode(text="rank:Q")
            .transform_filter(alt.datum.rank <= MAX_LABELED_RANK),
        )
        .properties(height=420)
        .configure_axis(labelColor=TEXT_COLOR, labelFontSize=13)
    )

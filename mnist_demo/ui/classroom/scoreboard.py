"""A bar for each model's accuracy on the class's drawings, with a marker for MNIST accuracy."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from mnist_demo.classroom.evaluation import ModelScore
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.markup import format_html, show_html
from mnist_demo.ui.components.text import escape_markdown


def show_scoreboard(scores: Sequence[ModelScore], titles: Sequence[str]) -> None:
    """Show one row for each score, labeled with the title at the same index."""
    rows = [_render_score_row(score, title) for score, title in zip(scores, titles, strict=True)]
    show_html(t'<div class="scoreboard">{rows}</div>')
    if mismatch_titles := [score.model_card.title for score in scores if score.is_data_mismatch]:
        models_text = (
            "the models" if len(mismatch_titles) == len(scores) else ", ".join(mismatch_titles)
        )
        st.warning(
            f"Most of these drawings are unlike the training data of {escape_markdown(models_text)}"
            ", so those scores say little."
        )


def _render_score_row(score: ModelScore, title: str) -> Markup:
    accuracy = score.correct_count / max(score.total_count, 1)
    accuracy_text = f"{accuracy:.1%}" if score.total_count else "–"
    style = (
        f"--class-accuracy:{accuracy:.1%}; --mnist-accuracy:{score.mnist_accuracy:.1%}; "
        f"--color:{get_model_color(score.model_card)}"
    )
    return format_html(
        t'<p style="{style}"><span>{title}</span><b>{accuracy_text}</b>'
        t"<small>MNIST {score.mnist_accuracy:.1%}</small><i></i></p>"
    )

"""McNemar's test for two compared models, and the test images on which they disagree."""

import streamlit as st
from markupsafe import Markup

from mnist_demo.analysis.classification_metrics import McNemarTable, compute_mcnemar_table
from mnist_demo.analysis.comparison import Comparison, EvaluationResult, find_disagreements
from mnist_demo.models.model import Model
from mnist_demo.models.model_card import ModelCard
from mnist_demo.ui.compare.components import evaluate_models, show_test_gallery
from mnist_demo.ui.compare.model_selection import select_one_model
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.markup import format_html, show_html
from mnist_demo.ui.components.text import (
    escape_markdown,
    format_label_pairs,
    has_long_class_names,
    show_section_title,
)
from mnist_demo.ui.session_state import SessionState


def show_mcnemar_test(comparison: Comparison) -> None:
    """Show whether two models' accuracies differ significantly. The top two are the default."""
    if len(comparison.models) < 2:
        st.caption("Choose a second model above to see whether a gap is more than chance.")
        return
    results = evaluate_models(comparison)
    ranked_models = sorted(results, key=lambda model: -results[model].is_correct.sum())
    with st.container(key="mcnemar_layout"):
        with st.container(gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center", key="model_pair"):
                first_model = select_one_model(
                    SessionState.first_model_name, "First model", ranked_models
                )
                st.markdown("against", width="content")
                other_models = [model for model in ranked_models if model is not first_model]
                second_model = select_one_model(
                    SessionState.second_model_name, "Second model", other_models
                )
            table = compute_mcnemar_table(
                results[first_model].is_correct, results[second_model].is_correct
            )
            show_html(_render_test_result(table, first_model.model_card, second_model.model_card))
            st.caption(
                "Only images that one gets right and the other wrong can tell them apart.",
                help="McNemar's exact test. If the two were equally good, each such image would "
                "be a coin toss; p is how often tossing gives a split at least this uneven.",
            )
        with st.container(gap="xsmall"):
            _show_disagreements(comparison, results, first_model, second_model)


def _show_disagreements(
    comparison: Comparison,
    results: dict[Model, EvaluationResult],
    first_model: Model,
    second_model: Model,
) -> None:
    first_result, second_result = results[first_model], results[second_model]
    indices = find_disagreements(first_result, second_result)
    image_count = len(first_result.is_correct)
    show_section_title(f"They answer {len(indices):,} of {image_count:,} images differently")
    column_count = 8 if has_long_class_names(comparison.classes) else 11
    visible_indices = indices[: 2 * column_count].tolist()
    captions = format_label_pairs(
        comparison.classes,
        first_result.predicted_labels[visible_indices],
        "or",
        second_result.predicted_labels[visible_indices],
    )
    show_test_gallery(
        comparison, first_model, visible_indices, "disagreement_images", column_count, captions
    )
    if visible_indices:
        first_title = escape_markdown(first_model.model_card.title)
        second_title = escape_markdown(second_model.model_card.title)
        st.caption(
            f"{first_title}'s answer or {second_title}'s: whose side are you on? "
            "Click an image to look inside."
        )


def _render_test_result(
    table: McNemarTable, first_card: ModelCard, second_card: ModelCard
) -> Markup:
    """Render the conclusion, the p-value and a stacked bar of the two discordant counts."""
    p_value_text = "p < 0.001" if table.p_value < 0.001 else f"p = {table.p_value:.3f}"
    conclusion = "The gap could be chance"
    if table.is_significant:
        is_first_better = table.only_first_correct > table.only_second_correct
        better_card = first_card if is_first_better else second_card
        conclusion = f"{better_card.title} is better, by more than chance"
    discordant_counts = (
        (first_card, table.only_first_correct),
        (second_card, table.only_second_correct),
    )
    segments = [
        t'<i style="flex:{count};background:{get_model_color(model_card)}"></i>'
        for model_card, count in discordant_counts
    ]
    labels = [
        t"<span>Only {model_card.title} is right: <b>{count:,}</b></span>"
        for model_card, count in discordant_counts
    ]
    return format_html(
        t'<p class="comparison-summary">{conclusion} <span>{p_value_text}</span></p>'
        t'<div class="discordance-bar">{segments}</div><div class="endpoint-labels">{labels}</div>'
    )

"""The "Confidence" tab: calibration curves, and the errors made with the highest confidence."""

from collections.abc import Mapping

import altair as alt
import streamlit as st

from mnist_demo.analysis.classification_metrics import CalibrationCurve, compute_calibration_curve
from mnist_demo.analysis.comparison import Comparison
from mnist_demo.analysis.predictions import find_confident_errors, predict_split
from mnist_demo.models.model import Model
from mnist_demo.ui.compare.components import (
    check_test_split,
    evaluate_models,
    render_model_title,
    render_table,
    show_test_gallery,
)
from mnist_demo.ui.compare.model_selection import select_inspected_model
from mnist_demo.ui.components.charts import cache_chart_spec, rows_to_columns, show_chart
from mnist_demo.ui.components.colors import TEXT_COLOR, get_model_color
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.text import (
    format_label_pairs,
    has_long_class_names,
    show_section_title,
)

MIN_BIN_IMAGES = 10  # a smaller bin's accuracy is mostly sampling noise, so the line omits it
_COLUMN_TOOLTIPS = {
    "Model": "",
    "Says": "The mean probability that it gives its own answers.",
    "Is right": "Its accuracy on the test images.",
    "Gap": "Expected calibration error: how far its dots are from the diagonal, over all images.",
}


def show_calibration_tab(comparison: Comparison) -> None:
    """Show each model's calibration curve and expected calibration error."""
    if not check_test_split(comparison):
        return
    results = evaluate_models(comparison)
    curves = {
        model: compute_calibration_curve(result.confidence, result.is_correct)
        for model, result in results.items()
    }
    chart_column, table_column = st.columns(2, gap="medium")
    with chart_column, st.container(gap="xsmall"):
        show_section_title("When it says 80%, is it right 80% of the time?")
        _show_calibration_chart(curves)
        st.caption(
            "A dot below the diagonal is too sure of itself; one above it is too modest.",
            help="This is calibration. Answers are grouped by their probability, in bands of 10%. "
            f"A bigger dot holds more images, and a faint one has under {MIN_BIN_IMAGES}.",
        )
    with table_column, st.container(gap="small"):
        rows = [
            [
                render_model_title(model.model_card),
                f"{result.confidence.mean():.1%}",
                f"{result.is_correct.mean():.1%}",
                f"{curves[model].expected_error:.1%}",
            ]
            for model, result in results.items()
        ]
        show_html(render_table("calibration-table", _COLUMN_TOOLTIPS, rows))
        _show_confident_errors(comparison)


def _show_confident_errors(comparison: Comparison) -> None:
    model = select_inspected_model("Surest mistakes of", comparison.models)
    predictions = predict_split(model, comparison.dataset)
    column_count = 6 if has_long_class_names(model.classes) else 9
    indices = find_confident_errors(predictions)[: 2 * column_count].tolist()
    captions = format_label_pairs(
        model.classes, predictions.labels[indices], "→", predictions.predicted_labels[indices]
    )
    show_test_gallery(comparison, model, indices, "confident_errors", column_count, captions)
    if indices:
        min_confidence_percent = int(predictions.confidence[indices[-1]] * 100)
        st.caption(
            f"Label → its answer, each given {min_confidence_percent}% or more. "
            "Click an image to look inside."
        )
    else:
        st.caption("It made no mistake on this test.")


def _show_calibration_chart(curves: Mapping[Model, CalibrationCurve]) -> None:
    rows = [
        (model.name, model.model_card.title, get_model_color(model.model_card), *bin_statistics)
        for model, curve in curves.items()
        for bin_statistics in zip(curve.confidence, curve.accuracy, curve.counts, strict=True)
    ]
    field_names = ("name", "model", "color", "confidence", "accuracy", "image_count")
    show_chart(
        _build_calibration_chart(),
        rows_to_columns(field_names, rows),
        "Accuracy against confidence for each model",
    )


@cache_chart_spec
def _build_calibration_chart() -> alt.LayerChart:
    unit_scale = alt.Scale(domain=[0, 1])
    base_chart = alt.Chart().encode(
        x=alt.X("confidence:Q", title="how sure it says it is", scale=unit_scale),
        y=alt.Y("accuracy:Q", title="how often it is right", scale=unit_scale),
        color=alt.Color("color:N", scale=None),
        detail="name:N",
    )
    diagonal = (
        alt.Chart()
        .transform_sample(1)
        .mark_rule(color=TEXT_COLOR, opacity=0.5, strokeDash=[5, 4], tooltip=None, aria=False)
        .encode(x=alt.datum(0), y=alt.datum(0), x2=alt.datum(1), y2=alt.datum(1))
    )
    is_large_bin = f"datum.image_count >= {MIN_BIN_IMAGES}"
    lines = base_chart.mark_line(strokeWidth=2.5).transform_filter(is_large_bin)
    points = base_chart.mark_circle().encode(
        opacity=alt.when(is_large_bin).then(alt.value(0.8)).otherwise(alt.value(0.3)),
        size=alt.Size("image_count:Q", legend=None).scale(type="log", range=[12, 240]),
        tooltip=[
            "model:N",
            alt.Tooltip("confidence:Q", title="says", format=".1%"),
            alt.Tooltip("accuracy:Q", title="right", format=".1%"),
            alt.Tooltip("image_count:Q", title="images"),
        ],
    )
    chart = alt.layer(diagonal, lines, points).properties(height=440)
    return chart.configure_axis(labelColor=TEXT_COLOR, labelFontSize=13, format="%", tickCount=5)

"""The Altair source of probability_chart.json. After a change, run this module to regenerate it.

Draw is the first page that opens, and importing Altair for its one chart would cost 0.3 s and
33 MB. `probability_bars.build_probability_spec` sets the parameters of the stored specification:
barColor, fontSize and axisWidth.
"""

import json

import altair as alt

from mnist_demo.ui.components.charts import cache_chart_spec
from mnist_demo.ui.components.colors import TEXT_COLOR
from mnist_demo.ui.components.probability_bars import CHART_SPEC_PATH


@cache_chart_spec
def build_probability_chart() -> alt.TopLevelMixin:
    axis_width = alt.expr("axisWidth")
    class_axis = alt.Axis(
        labelFontSize=alt.expr("fontSize"),
        labelColor=TEXT_COLOR,
        labelOverlap=False,
        labelLimit=axis_width,
        minExtent=axis_width,
        maxExtent=axis_width,
    )
    y_scale = alt.Scale(paddingInner=0.22)
    base = alt.Chart().encode(
        y=alt.Y("class:N", sort=None, title=None, axis=class_axis, scale=y_scale)
    )
    # A stacked bar gets its rounded corners from a clip path, which WebKit never repaints.
    x = alt.X("probability:Q", title=None, stack=None, scale=alt.Scale(domain=[0, 1])).axis(
        format="%", values=[0, 0.5, 1], grid=False, labelFlush=True, labelPadding=4
    )
    track = base.mark_bar(
        color=TEXT_COLOR, opacity=0.07, cornerRadius=4, tooltip=None, aria=False
    ).encode(x=alt.datum(1))
    bar = base.mark_bar(color=alt.expr("barColor"), cornerRadius=4, tooltip=None).encode(
        x=x, opacity=alt.when("datum.is_top_class").then(alt.value(1)).otherwise(alt.value(0.55))
    )
    is_label_inside = "datum.probability > 0.6"
    label = base.mark_text(
        align=alt.expr(f"{is_label_inside} ? 'right' : 'left'"),
        dx=alt.expr(f"{is_label_inside} ? -6 : 6"),
        color=alt.expr(f"{is_label_inside} ? 'white' : '{TEXT_COLOR}'"),
        fontSize=alt.expr("fontSize - 2"),
        fontWeight=600,
        tooltip=None,
        aria=False,
    ).encode(x=x, text="label:N")
    return alt.layer(track, bar, label).properties(padding={"bottom": 2})


if __name__ == "__main__":
    spec = json.loads(build_probability_chart())
    CHART_SPEC_PATH.write_text(json.dumps(spec, indent=1) + "\n", encoding="utf-8")

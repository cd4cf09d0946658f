"""Altair charts with cached specifications.

Building a chart takes far longer than sending it. So each chart is built once without data and
cached by `cache_chart_spec`; only the rows change, and the browser updates the marks.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, wraps
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import streamlit as st

if TYPE_CHECKING:  # the Draw page shows its chart without importing Altair
    import altair as alt

type Columns = Mapping[str, Sequence[Any] | np.ndarray]


def cache_chart_spec[**P](build_chart: Callable[P, alt.TopLevelMixin]) -> Callable[P, str]:
    """Decorate a chart builder so that it returns cached Vega-Lite JSON.

    Args:
        build_chart: Builds an `alt.Chart()` without data, from hashable arguments.
    """

    @wraps(build_chart)
    def build_spec(*args: P.args, **kwargs: P.kwargs) -> str:
        spec = build_chart(*args, **kwargs).to_dict(validate=False)
        for layer in (spec, *spec.get("layer", [])):
            layer.pop("data", None)
        spec.pop("datasets", None)
        spec.get("config", {}).pop("view", None)  # Altair's default size would override the chart's
        return json.dumps(spec | {"usermeta": {"embedOptions": {"renderer": "svg"}}})

    return lru_cache(maxsize=64)(build_spec)  # type: ignore[return-value]


def show_chart(spec: str, columns: Columns, description: str, **options: Any) -> Any:
    """Show a chart and return the result of `st.vega_lite_chart`.

    Args:
        spec: Vega-Lite JSON from a function decorated with `cache_chart_spec`.
        columns: The data, by field name.
        description: The text for screen readers.
        options: Passed to `st.vega_lite_chart`.
    """
    table = pa.table(dict(columns))
    return st.vega_lite_chart(table, json.loads(spec), alt=description, **options)


def rows_to_columns(fields: Sequence[str], rows: Sequence[Sequence[object]]) -> Columns:
    """Transpose `rows` into the columns that `show_chart` takes."""
    return {field: [row[index] for row in rows] for index, field in enumerate(fields)}


def preload_charts() -> None:
    """Render a hidden chart, so that the browser has loaded Vega before the first visible one."""
    x = np.arange(1, 99)
    with st.container(key="chart_preload"):
        show_chart(_build_preload_chart(), {"x": x, "line": x % 4}, "Hidden")


@cache_chart_spec
def _build_preload_chart() -> alt.Chart:
    import altair as alt

    x = alt.X("x:Q").scale(type="log")
    return alt.Chart().mark_line(point=True).encode(x, y="x:Q", color="line:N", tooltip="x:Q")

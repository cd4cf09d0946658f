"""The Compare page: predictions and metrics of several models on one dataset."""

import streamlit as st

from mnist_demo.analysis.comparison import Comparison
from mnist_demo.ui.compare.calibration import show_calibration_tab
from mnist_demo.ui.compare.error_analysis import show_error_analysis_tab
from mnist_demo.ui.compare.leaderboard import show_leaderboard_tab
from mnist_demo.ui.compare.model_selection import select_compared_models
from mnist_demo.ui.compare.model_upload import show_upload_button
from mnist_demo.ui.compare.predictions import show_predictions_tab
from mnist_demo.ui.compare.robustness import show_robustness_tab
from mnist_demo.ui.compare.training_history import show_training_history_tab
from mnist_demo.ui.components.charts import preload_charts
from mnist_demo.ui.components.data_mismatch import show_data_mismatch
from mnist_demo.ui.components.selectors import rerun_if_deleted, select_dataset
from mnist_demo.ui.components.tabs import show_tabs
from mnist_demo.ui.components.text import show_page_heading
from mnist_demo.ui.session_state import SessionState

TABS = {
    "Side by side": show_predictions_tab,
    "Leaderboard": show_leaderboard_tab,
    "Mistakes": show_error_analysis_tab,
    "Stress test": show_robustness_tab,
    "Learning": show_training_history_tab,
    "Confidence": show_calibration_tab,
}


@st.fragment
def show_comparison(comparison: Comparison) -> None:
    """Show the tabs. Only this fragment reruns when the tab changes."""
    rerun_if_deleted(comparison.model_cards, comparison.dataset)
    show_tabs(SessionState.compare_tab, TABS, comparison)


with st.container(key="tabbed_page"):
    with st.container(key="tabbed_header", horizontal=True, vertical_alignment="center"):
        show_page_heading("Compare", "Which model is better, and where?")
        dataset = select_dataset(width=170)
        comparison = select_compared_models(dataset)
        show_upload_button()

    if comparison:
        show_data_mismatch(comparison.models, comparison.dataset)
        show_comparison(comparison)
        preload_charts()
    else:
        st.info(
            "Choose a model above. Only models that know this dataset's classes are offered: "
            "if there are none, make one on the Train page."
        )
